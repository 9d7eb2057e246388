package server

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/gin-gonic/gin"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/service"
)

func TestAccessRoutes(t *testing.T) {
	s := newSite(t, Config{Version: "v9"})
	const team = "/api/v1/workspaces/team"
	for _, step := range []struct{ method, path, body, want, holds string }{
		{"GET", "/healthz", "", "200", "ok"},
		{"GET", "/readyz", "", "200", "ok"},
		{"GET", "/api/v1/info", "", "200", `{"version":"v9","machine":"` + client.MachineMark()},
		{"GET", "/api/v1/me", "", "200", `"username":"admin"`},
		{"POST", "/api/v1/users", `{"username":"a@b.org","password":"long enough"}`, "201", `"admin":false`},
		{"POST", "/api/v1/users", `{"username":"A","password":"x"}`, "422 invalid", `"field":"password"`},
		{"POST", "/api/v1/login", `{"username":"a@b.org","password":"long enough"}`, "200", `"token":"ey`},
		{"POST", "/api/v1/login", `{"username":"a@b.org","password":"wrong"}`, "401 wrong_credentials", ""},
		{"PATCH", "/api/v1/users/a@b.org", `{"disabled":true}`, "200", `"disabled":true`},
		{"GET", "/api/v1/users", "", "200", "a@b.org"},
		{"POST", "/api/v1/workspaces", `{"name":"team"}`, "201", `"owner":"admin"`},
		{"GET", "/api/v1/workspaces", "", "200", `"name":"team"`},
		{"PUT", team + "/members/a@b.org", `{"roles":["visitor"]}`, "200", `"roles":["visitor"]`},
		{"GET", team + "/members", "", "200", "a@b.org"},
		{"DELETE", team + "/members/a@b.org", "", "204", ""},
		{"DELETE", team, "", "204", ""},
		{"GET", team, "", "404 not_found", ""},
		{"GET", team + "%00%ff", "", "404 not_found", ""},
		{"GET", "/api/v1/jobs", "", "404 no_route", ""},
		{"PUT", "/api/v1/users", "", "405 method_not_allowed", "GET, POST"},
		{"POST", "/api/v1/login", strings.Repeat(" ", maxBodyBytes+1), "413 too_large", ""},
		{"POST", "/api/v1/logout", "", "204", ""},
		{"GET", "/api/v1/me", "", "401 unauthenticated", ""},
	} {
		reply := s.send(step.method, step.path, step.body)
		if statusAndCode(reply) != step.want || !strings.Contains(reply.Body.String(), step.holds) {
			t.Errorf("%s %s: got %d %s, want %s with %s", step.method, step.path, reply.Code, reply.Body, step.want, step.holds)
		}
		if h := reply.Header(); h.Get("X-Content-Type-Options") != "nosniff" || h.Get(requestIDHeader) == "" || h.Get("Cache-Control") != "no-store" {
			t.Errorf("%s %s: headers %v", step.method, step.path, h)
		}
	}
}

func TestEveryOtherRouteNeedsABearerToken(t *testing.T) {
	s := newSite(t, Config{})
	var open []string
	for _, r := range new(api).routes() {
		if r.guard == public {
			open = append(open, r.path)
			continue
		}
		for _, header := range []string{"", "Bearer", "Bearer " + s.token + "x", "Basic " + s.token} {
			reply := s.send(r.method, r.path, "{}", "Authorization", header)
			if statusAndCode(reply) != "401 unauthenticated" || reply.Header().Get("WWW-Authenticate") != "Bearer" {
				t.Errorf("%s %s with %.10q: got %d %s", r.method, r.path, header, reply.Code, reply.Body)
			}
		}
	}
	if got := strings.Join(open, " "); got != "/healthz /readyz /api/v1/info /openapi.json /api/docs /api/v1/login /api/v1/refresh" {
		t.Errorf("these routes need no token: %s", got)
	}
}

func TestABodyOfUnknownLengthIsLimited(t *testing.T) {
	reply := httptest.NewRecorder()
	body := io.MultiReader(strings.NewReader(strings.Repeat(" ", maxBodyBytes+1)))
	newSite(t, Config{}).handler.ServeHTTP(reply, httptest.NewRequest("POST", "/api/v1/login", body))
	if got := statusAndCode(reply); got != "413 too_large" {
		t.Errorf("got %s", got)
	}
}

func echo(name string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host, _, _ := net.SplitHostPort(r.RemoteAddr)
		_, _ = io.WriteString(w, name+" "+host)
	})
}

func TestMountsAndProxies(t *testing.T) {
	direct := newSite(t, Config{Console: echo("console"), Runners: echo("runners")})
	proxied := newSite(t, Config{Console: echo("console"), TrustedProxies: []string{"192.0.2.0/24"}})
	for _, c := range []struct {
		site       *site
		path, want string
	}{
		{direct, "/", "console 192.0.2.1"},
		{direct, "/apiary", "console 192.0.2.1"},
		{direct, "/runner/connect", "runners 192.0.2.1"},
		{proxied, "/workspaces", "console 198.51.100.7"},
	} {
		if reply := c.site.send("GET", c.path, "", "X-Forwarded-For", "203.0.113.9, 198.51.100.7"); reply.Code != 200 || reply.Body.String() != c.want {
			t.Errorf("%s: got %d %s, want %s", c.path, reply.Code, reply.Body, c.want)
		}
	}
	if got := statusAndCode(direct.send("GET", "/api", "")); got != "404 no_route" {
		t.Errorf("/api: got %s", got)
	}
}

func TestAccessLog(t *testing.T) {
	s := newSite(t, Config{Console: http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic("the cause") })})
	s.send("GET", "/healthz", "")
	s.send("GET", "/readyz", "")
	if s.log.Len() > 0 {
		t.Errorf("health checks were logged: %s", &s.log)
	}
	s.send("GET", "/api/v1/me?q=private", "", requestIDHeader, "trace-7")
	if line := s.log.String(); !strings.Contains(line, "path=/api/v1/me status=200") || !strings.Contains(line, "id=trace-7 user=admin") ||
		strings.Contains(line, "private") || strings.Contains(line, s.token) {
		t.Errorf("got %s", line)
	}

	reply := s.send("GET", "/page", "", requestIDHeader, "forged level=ERROR")
	if statusAndCode(reply) != "500 internal" || strings.Contains(reply.Body.String(), "the cause") {
		t.Errorf("a panic gave %d %s", reply.Code, reply.Body)
	}
	if log := s.log.String(); !strings.Contains(log, "panic: the cause") || strings.Contains(log, "forged") {
		t.Errorf("got %s", log)
	}
}

func TestPollsOfLivePagesAreLoggedOnlyIfTheyFail(t *testing.T) {
	pages := http.NewServeMux()
	pages.HandleFunc("/page", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusOK) })
	s := newSite(t, Config{Console: pages})
	for _, c := range []struct {
		method, path, script string
		logged               bool
	}{
		{"GET", "/page", "fetch", false},
		{"GET", "/page", "", true},
		{"POST", "/page", "fetch", true},
		{"GET", "/missing", "fetch", true},
		{"GET", "/api/v1/me", "fetch", true},
	} {
		s.log.Reset()
		if s.send(c.method, c.path, "", "X-Requested-With", c.script); s.log.Len() > 0 != c.logged {
			t.Errorf("%+v: the log has %q", c, &s.log)
		}
	}
}

func TestNotReadyWithoutTheDatabase(t *testing.T) {
	s := newSite(t, Config{})
	if err := s.db.Close(); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{"/healthz": "200", "/readyz": "503 not_ready", "/api/v1/me": "500 internal"} {
		if got := statusAndCode(s.send("GET", path, "")); got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}

func TestAFailedDownloadDoesNotLookWhole(t *testing.T) {
	engine := gin.New()
	engine.GET("/", recoverPanic, answer(func(c *gin.Context) error {
		c.String(http.StatusOK, "the first half")
		c.Writer.Flush()
		return errors.New("the disk failed")
	}))
	server := httptest.NewServer(engine)
	defer server.Close()
	response, err := http.Get(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	if body, err := io.ReadAll(response.Body); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %q, %v", body, err)
	}
}

func TestShutdownEndsStreamsAndFinishesChanges(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	arrived, streamEnded := make(chan struct{}), make(chan struct{})
	ctx, shutDown := context.WithCancel(t.Context())
	served := make(chan error)
	go func() {
		served <- Serve(ctx, listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			arrived <- struct{}{}
			if r.Method == http.MethodGet {
				<-r.Context().Done()
				close(streamEnded)
			}
			<-streamEnded
			if cause := context.Cause(r.Context()); cause != nil {
				w.WriteHeader(service.Explain(cause).Status)
			}
		}))
	}()
	want := map[string]int{"GET": http.StatusServiceUnavailable, "POST": http.StatusOK}
	answered := make(chan struct{})
	for method, status := range want {
		go func() {
			defer func() { answered <- struct{}{} }()
			request, _ := http.NewRequest(method, "http://"+listener.Addr().String(), nil)
			response, err := http.DefaultClient.Do(request)
			if err != nil || response.Body.Close() != nil || response.StatusCode != status {
				t.Errorf("%s: got %v, %v; want %d", method, response, err, status)
			}
		}()
		<-arrived
	}
	shutDown()
	for range want {
		<-answered
	}
	if err := <-served; err != nil {
		t.Error(err)
	}
}
