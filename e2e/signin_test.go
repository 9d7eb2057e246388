package e2e

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/trainyard/trainyard/client"
)

// terminal runs the CLI with one saved login.
type terminal struct {
	t    *testing.T
	home string
}

func (term terminal) start(input string, args ...string) *program {
	cmd := exec.Command(binary(term.t), args...)
	cmd.Env, cmd.Stdin = cleanEnv(term.home), strings.NewReader(input)
	return startProgram(term.t, cmd)
}

func (term terminal) run(status int, input string, args ...string) string {
	term.t.Helper()
	run := term.start(input, args...)
	if got := run.wait(); got != status {
		term.t.Fatalf("trainyard %v exited with %d, want %d:\n%s", args, got, status, run.output())
	}
	return strings.TrimSpace(run.stdout.String())
}

func writePEM(t *testing.T, path, kind string, der []byte) string {
	check(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
	return path
}

func TestBehindAProxyWithShortTokens(t *testing.T) {
	t.Parallel()
	front := httptest.NewUnstartedServer(nil)
	external := "https://" + front.Listener.Addr().String()
	s := startServer(t, withFlags("--token-life", "2s", "--external-url", external, "--trusted-proxy", "127.0.0.1"))
	behind, err := url.Parse(s.url)
	check(t, err)
	front.Config.Handler = &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(behind)
		r.SetXForwarded()
	}}
	front.StartTLS()
	defer front.Close()

	session, err := s.admin.Login(t.Context(), client.Credentials{Username: "admin", Password: password})
	check(t, err)
	s.admin.Client, err = client.New(s.url, "", client.WithSession(session, nil))
	check(t, err)
	term := terminal{t, t.TempDir()}
	authority := writePEM(t, filepath.Join(term.home, "ca.pem"), "CERTIFICATE", front.Certificate().Raw)
	term.run(0, password, "login", external, "--ca-file", authority, "-u", "admin", "--password-stdin")

	// The job prints before and after its followers' tokens run out.
	gate := newGate(t)
	job := s.admin.submit(shell("echo first; "+gate.wait+"; echo last", 1))
	var followers []*program
	for range 3 {
		follower := term.start("", "job", "logs", job.arg(), "--follow")
		eventually(t, "a line to pass the proxy", func() bool { return strings.Contains(follower.output(), "first") })
		followers = append(followers, follower)
	}
	later := s.signIn("admin", "default")
	eventually(t, "the token to expire", func() bool { return later.call("GET", "/api/v1/me", "").status == 401 })
	gate.open()
	for _, follower := range followers {
		if follower.wait() != 0 || strings.Count(follower.output(), "first") != 1 || !strings.Contains(follower.output(), "last") {
			t.Errorf("a follower printed:\n%s", follower.output())
		}
	}

	send := func(path, origin string, form url.Values, cookies []*http.Cookie) *http.Response {
		request, err := http.NewRequestWithContext(t.Context(), "POST", external+path, strings.NewReader(form.Encode()))
		check(t, err)
		request.Header = http.Header{"Origin": {origin}, "Content-Type": {"application/x-www-form-urlencoded"}}
		for _, cookie := range cookies {
			request.AddCookie(cookie)
		}
		response, err := front.Client().Transport.RoundTrip(request)
		check(t, err)
		check(t, response.Body.Close())
		return response
	}
	page := s.anonymous().call("GET", "/login", "")
	visitor := (&http.Response{Header: page.header}).Cookies()
	form := url.Values{"username": {"admin"}, "password": {password}, "csrf": {regexp.MustCompile(`name="csrf" value="(\w+)"`).FindStringSubmatch(page.body)[1]}}
	if status := send("/login", "https://elsewhere.example", form, visitor).StatusCode; status != http.StatusForbidden {
		t.Errorf("a form from another origin got %d", status)
	}
	signedIn := send("/login", external, form, visitor)
	if signedIn.Header.Get("Location") != "/workspaces" || !signedIn.Cookies()[0].Secure {
		t.Errorf("signing in gave %d %v", signedIn.StatusCode, signedIn.Header)
	}
	term.run(0, "", "logout")
	term.run(1, "", "whoami")
}

func TestTLSCertificatesAreReloaded(t *testing.T) {
	t.Parallel()
	term := terminal{t, t.TempDir()}
	certPath, keyPath := filepath.Join(term.home, "cert.pem"), filepath.Join(term.home, "key.pem")
	issue := func(authority string) {
		public, private, _ := ed25519.GenerateKey(nil)
		template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
		cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
		check(t, err)
		key, err := x509.MarshalPKCS8PrivateKey(private)
		check(t, err)
		writePEM(t, certPath, "CERTIFICATE", cert)
		writePEM(t, keyPath, "PRIVATE KEY", key)
		writePEM(t, authority, "CERTIFICATE", cert)
	}
	first, second := filepath.Join(term.home, "first.pem"), filepath.Join(term.home, "second.pem")
	issue(first)
	server := term.start("", "serve", "--data-dir", filepath.Join(term.home, "data"), "--listen", "127.0.0.1:0", "--tls-cert", certPath, "--tls-key", keyPath)
	defer server.kill()
	var banner []string
	eventually(t, "the banner", func() bool {
		banner = regexp.MustCompile(`(?s)(https://\S+).*Password: +(\S+)\s`).FindStringSubmatch(server.output())
		return banner != nil
	})
	login := func(status int, authority string) {
		t.Helper()
		term.run(status, banner[2], "login", banner[1], "--ca-file", authority, "-u", "admin", "--password-stdin")
	}
	login(0, first)
	check(t, os.WriteFile(keyPath, []byte("half written"), 0o600))
	term.run(0, "", "whoami")
	issue(second)
	term.run(1, "", "whoami")
	login(0, second)
}

func TestJobsAndSessionsOutliveARotation(t *testing.T) {
	t.Parallel()
	s, term := startServer(t), terminal{t, t.TempDir()}
	gate := newGate(t)
	job := s.admin.submit(shell("echo first; "+gate.wait+"; echo last", 1))
	job.awaitLine("first")
	term.run(0, "", "admin", "rotate-key", "--data-dir", s.dataDir)
	s.shutDown()
	term.run(1, "", "admin", "rotate-key", "--data-dir", s.dataDir, "--drop-previous")
	s.start()
	gate.open()
	job.awaitState(client.Succeeded)

	s.shutDown()
	term.run(0, "", "admin", "rotate-key", "--data-dir", s.dataDir, "--drop-previous")
	s.start()
	s.admin.call("GET", "/api/v1/me", "").expect(401)
	s.admin = s.signIn("admin", "default")
}

func TestTokensFromTheConsole(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	b := openBrowser(t, s)
	b.signInAt("/account")
	b.fill("Name", "laptop")
	b.follow("Create token")
	term := terminal{t, t.TempDir()}
	term.run(0, evaluate[string](b, `$("#new-token").textContent`), "login", s.url, "--with-token")

	reader := &user{t: t, server: s, token: term.run(0, "", "token", "create", "reader", "--read-only")}
	reader.call("GET", "/api/v1/users", "").expect(200)
	reader.call("POST", "/api/v1/workspaces", `{"name": "new"}`).expect(403)

	b.visit("/workspaces/default/service-accounts")
	b.fill("Name", "nightly")
	b.follow("Create service account")
	b.click("New token")
	b.fill("Token name", "pipeline")
	b.follow("Create token")
	bot := &user{t: t, server: s, workspace: "default", token: evaluate[string](b, `$("#new-token").textContent`)}
	if who := bot.cli("whoami"); !strings.Contains(who, "default:nightly") {
		t.Errorf("the token signs in %s", who)
	}
	term.run(0, "", "service-account", "delete", "nightly")
	bot.call("GET", "/api/v1/me", "").expect(401)

	// Only an account admin's job sees the rest of the machine.
	needNamespaces(t, s)
	private := filepath.Join(s.home, "notes")
	check(t, os.WriteFile(private, nil, 0o644))
	confined := *s.admin
	var err error
	confined.Client, err = client.New(s.url, term.run(0, "", "token", "create", "one", "-w", "default"))
	check(t, err)
	s.admin.submit(shell("test -e "+private, 1)).awaitState(client.Succeeded)
	confined.submit(shell("test ! -e "+private, 1)).awaitState(client.Succeeded)

	b.visit("/account")
	b.fill("Current password", password)
	b.fill("New password", password)
	b.fill("Repeated password", password)
	b.follow("Change password")
	b.awaitText("main", "Your password is changed, and you are signed out everywhere else")
	s.admin.call("GET", "/api/v1/me", "").expect(401)
	s.admin = s.signIn("admin", "default")
}
