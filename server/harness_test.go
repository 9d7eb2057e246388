package server

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/models/modelstest"
	"github.com/trainyard/trainyard/rbac/auth"
	"github.com/trainyard/trainyard/server/apitest"
	"github.com/trainyard/trainyard/service/access"
	"github.com/trainyard/trainyard/service/assets"
)

// site is the server's handler over a new account, with its admin signed in.
type site struct {
	t       *testing.T
	db      *models.DB
	handler http.Handler
	token   string
	log     bytes.Buffer
}

func newSite(t *testing.T, config Config) *site {
	s := &site{t: t, db: modelstest.SQLite(t)}
	config.Access, config.Ready = access.New(s.db, auth.RandomKeyring()), s.db.Ping
	config.Assets = assets.New(s.db, auth.RandomKeyring())
	config.Log = slog.New(slog.NewTextHandler(&s.log, nil))
	if _, err := config.Access.Bootstrap(t.Context(), "pw", "host"); err != nil {
		t.Fatal(err)
	}
	session, err := config.Access.Login(t.Context(), client.Credentials{Username: "admin", Password: "pw"}, "")
	if err != nil {
		t.Fatal(err)
	}
	s.token = session.Token
	if s.handler, err = New(config); err != nil {
		t.Fatal(err)
	}
	return s
}

// send makes a request as the admin. Headers come in pairs of name and value.
func (s *site) send(method, path, body string, headers ...string) *httptest.ResponseRecorder {
	request := httptest.NewRequestWithContext(s.t.Context(), method, path, strings.NewReader(body))
	request.Header.Set("Authorization", "Bearer "+s.token)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	recorder := httptest.NewRecorder()
	s.handler.ServeHTTP(recorder, request)
	if err := apitest.Check(request, recorder.Result()); err != nil {
		s.t.Error(err)
	}
	return recorder
}

// statusAndCode returns a reply's status, and its code if it is a proper problem document.
func statusAndCode(reply *httptest.ResponseRecorder) string {
	var problem client.Problem
	if reply.Header().Get("Content-Type") != problemType || json.Unmarshal(reply.Body.Bytes(), &problem) != nil ||
		problem.Status != reply.Code || problem.Detail == "" {
		return fmt.Sprint(reply.Code)
	}
	return fmt.Sprint(reply.Code, " ", problem.Code)
}
