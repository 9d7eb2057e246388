package e2e

import (
	"encoding/json"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/client"
)

// user is someone signed in to a server, with a workspace to work in.
type user struct {
	*client.Client
	t                testing.TB
	server           *server
	token, workspace string
}

func (s *server) anonymous() *user { return &user{t: s.t, server: s} }

func (s *server) signIn(username, workspace string) *user {
	s.t.Helper()
	api, err := client.New(s.url, "")
	check(s.t, err)
	session, err := api.Login(s.t.Context(), client.Credentials{Username: username, Password: password})
	check(s.t, err)
	api, err = client.New(s.url, session.Token)
	check(s.t, err)
	return &user{Client: api, t: s.t, server: s, token: session.Token, workspace: workspace}
}

// member creates a user with roles in a workspace, and the workspace if it is new.
func (s *server) member(username, workspace string, roles ...string) *user {
	s.t.Helper()
	ctx := s.t.Context()
	_, err := s.admin.Workspace(ctx, workspace)
	if client.HasStatus(err, http.StatusNotFound) {
		_, err = s.admin.CreateWorkspace(ctx, client.NewWorkspace{Name: workspace})
	}
	check(s.t, err)
	_, err = s.admin.CreateUser(ctx, client.NewUser{Username: username, Password: password})
	check(s.t, err)
	_, err = s.admin.SetMember(ctx, workspace, username, roles)
	check(s.t, err)
	return s.signIn(username, workspace)
}

// during returns the same user for a subtest, so that failures go to it.
func (u *user) during(t testing.TB) *user {
	copied := *u
	copied.t = t
	return &copied
}

// reply is an HTTP answer as it came.
type reply struct {
	t      testing.TB
	status int
	header http.Header
	body   string
}

// call makes a request without the client package. Headers are pairs of name and value.
func (u *user) call(method, path, body string, headers ...string) reply {
	u.t.Helper()
	request, err := http.NewRequestWithContext(u.t.Context(), method, u.server.url+path, strings.NewReader(body))
	check(u.t, err)
	request.Close = true // the server may restart between calls
	if body != "" {
		request.Header.Set("Content-Type", "application/json")
	}
	if u.token != "" {
		request.Header.Set("Authorization", "Bearer "+u.token)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := (&http.Client{Timeout: patience}).Do(request)
	check(u.t, err)
	defer func() { _ = response.Body.Close() }()
	data, err := io.ReadAll(response.Body)
	check(u.t, err)
	return reply{t: u.t, status: response.StatusCode, header: response.Header, body: string(data)}
}

// expect fails the test unless the reply has the status.
func (r reply) expect(status int) reply {
	r.t.Helper()
	if r.status != status {
		r.t.Fatalf("got status %d, want %d: %.2000s", r.status, status, r.body)
	}
	return r
}

func (r reply) object() map[string]any {
	r.t.Helper()
	return decodeJSON[map[string]any](r.t, r.body)
}

func decodeJSON[T any](t testing.TB, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %.2000s", err, text)
	}
	return value
}

// command returns the CLI, signed in as the user, in an empty folder. Change
// its Dir, Env or Stdin as needed, and pass it to startProgram.
func (u *user) command(args ...string) *exec.Cmd {
	cmd := exec.Command(binary(u.t), args...)
	cmd.Dir = u.t.TempDir()
	cmd.Env = append(cleanEnv(u.t.TempDir()),
		"TRAINYARD_URL="+u.server.url, "TRAINYARD_TOKEN="+u.token, "TRAINYARD_WORKSPACE="+u.workspace)
	return cmd
}

// cli runs a command that must succeed, and returns its standard output.
func (u *user) cli(args ...string) string {
	u.t.Helper()
	run := startProgram(u.t, u.command(args...))
	if status := run.wait(); status != 0 {
		u.t.Fatalf("trainyard %s exited with %d:\n%s", strings.Join(args, " "), status, run.output())
	}
	return run.stdout.String()
}
