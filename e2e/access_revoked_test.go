package e2e

import (
	"bufio"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/rbac/auth"
	"github.com/trainyard/trainyard/runner/wire"
)

func TestARemovedMemberLosesTokenAndStreams(t *testing.T) {
	t.Parallel()
	w := &walk{server: startServer(t)}
	w.member("ann", "default", "visitor")
	ann := &person{name: "ann"}
	w.enter(ann)
	spec := shell("while :; do echo tick; sleep 0.1; done", 1)
	spec.Visibility = "workspace"
	job := w.admin.submit(spec)

	var streams []io.Reader
	for _, path := range []string{job.path(), job.consolePath()} {
		request, err := http.NewRequestWithContext(t.Context(), "GET", w.url+path+"/logs/follow", nil)
		check(t, err)
		request.Header.Set("Authorization", "Bearer "+ann.token)
		response, err := ann.browser.Do(request)
		check(t, err)
		defer func() { _ = response.Body.Close() }()
		stream := bufio.NewReader(response.Body)
		for line := ""; !strings.Contains(line, "tick"); {
			line, err = stream.ReadString('\n')
			check(t, err)
		}
		streams = append(streams, stream)
	}

	check(t, w.admin.RemoveMember(t.Context(), "default", "ann"))
	ann.call("GET", job.path(), "").expect(http.StatusNotFound)
	w.browse(ann, "GET", job.consolePath(), "").expect(http.StatusNotFound)
	for _, stream := range streams {
		if _, err := io.Copy(io.Discard, stream); os.IsTimeout(err) {
			t.Error("a removed member's stream went on")
		}
	}
	if state := job.get().State; state != client.Running {
		t.Errorf("the job is %s, which would end its streams too", state)
	}
}

func TestARunnersTokenOpensNothingElse(t *testing.T) {
	t.Parallel()
	secret := auth.NewSecret()
	server := startServer(t, withEnv("TRAINYARD_SECRET_KEY="+secret))
	for range 2 {
		server.admin.submit(shell("sleep 600", 1)).awaitState(client.Running)
	}
	// A token leaves no trace that a test could read, so it is derived as the server does.
	keys, err := auth.NewKeyring(secret)
	check(t, err)
	mac := hmac.New(sha256.New, keys.Derive("runner token"))
	mac.Write([]byte("1.1.1"))
	signature := hex.EncodeToString(mac.Sum(nil))
	token := "1.1.1." + signature

	for _, path := range []string{wire.ConnectPath, wire.CodePath} {
		present := func(token string) reply {
			return server.anonymous().call("GET", path, "", wire.VersionHeader, strconv.Itoa(wire.Version), wire.TokenHeader, token, wire.KeyHeader, strings.Repeat("k", 52))
		}
		present(token).expect(http.StatusConflict) // it is the real one, and already traded
		for _, claim := range []string{"2.2.2", "2.1.1", "1.2.1", "1.1.2"} {
			present(fmt.Sprint(claim, ".", signature)).expect(http.StatusUnauthorized)
		}
		present(server.admin.token).expect(http.StatusUnauthorized)
	}
	for _, row := range accessTable {
		if method, path := row.request(); row.who != anyone {
			path = placeholder.ReplaceAllString(strings.ReplaceAll(path, "{workspace}", "default"), "1")
			got := server.anonymous().call(method, path, "", "Authorization", "Bearer "+token, wire.TokenHeader, token,
				"Cookie", "trainyard_session="+token, "X-Requested-With", "test")
			if got.status != http.StatusUnauthorized {
				t.Errorf("%s answered a runner's token with %d", row.route, got.status)
			}
		}
	}
}
