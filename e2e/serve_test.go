package e2e

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/models/modelstest"
)

// onMachine runs the binary to its end in a home folder, with no sign-in.
func onMachine(t *testing.T, home, stdin string, args ...string) (*program, int) {
	t.Helper()
	cmd := exec.Command(binary(t), args...)
	cmd.Env, cmd.Dir, cmd.Stdin = cleanEnv(home), home, strings.NewReader(stdin)
	run := startProgram(t, cmd)
	return run, run.wait()
}

func canSignIn(t *testing.T, url, password string) bool {
	t.Helper()
	api, err := client.New(url, "")
	check(t, err)
	_, err = api.Login(t.Context(), client.Credentials{Username: "admin", Password: password})
	if !client.HasStatus(err, 401) {
		check(t, err)
	}
	return err == nil
}

func TestTheFirstPasswordIsShownOnce(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	if _, status := onMachine(t, home, "", "serve", "--listen", "127.0.0.1:0", "--simulate", "many"); status == 0 {
		t.Fatal("a start that should fail, without using up the password, did not")
	}
	start := func() (run *program, url string) {
		cmd := exec.Command(binary(t), "serve", "--listen", "127.0.0.1:0", "--simulate", "1x1")
		cmd.Env = cleanEnv(home)
		run = startProgram(t, cmd)
		eventually(t, "the banner", func() bool { return strings.Contains(run.output(), "Ctrl-C") })
		return run, printedAddress.FindStringSubmatch(run.output())[1]
	}

	first, url := start()
	shown := regexp.MustCompile(`Password: +(\S+)`).FindStringSubmatch(first.output())
	if shown == nil || !canSignIn(t, url, shown[1]) || !strings.Contains(first.output(), "simulated") {
		t.Fatalf("the first start said:\n%s", first.output())
	}
	for name, want := range map[string]os.FileMode{"": 0o700, "secret.key": 0o600, "trainyard.db": 0o600} {
		info, err := os.Stat(filepath.Join(home, ".local/share/trainyard", name))
		check(t, err)
		if info.Mode().Perm() != want {
			t.Errorf("%s has the mode %v", info.Name(), info.Mode())
		}
	}
	first.kill()

	second, url := start()
	if strings.Contains(second.output(), "Password:") || !canSignIn(t, url, shown[1]) {
		t.Errorf("the second start said:\n%s", second.output())
	}
}

func TestAStartThatCannotWorkSaysWhy(t *testing.T) {
	t.Parallel()
	running := startServer(t)
	// A database that hangs up on everyone.
	database, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer func() { _ = database.Close() }()
	go func() {
		for conn, err := database.Accept(); err == nil; conn, err = database.Accept() {
			_ = conn.Close()
		}
	}()
	databaseURL := "postgres://ann:hunter2@" + database.Addr().String() + "/db?password=hunter2"

	for _, c := range []struct {
		flag, value string
		status      int
		want        string
	}{
		{"--listen", strings.TrimPrefix(running.url, "http://"), 1, "another program already listens"},
		{"--data-dir", running.dataDir, 1, "another server (process "},
		{"--data-dir", "~", 1, "a folder of its own"},
		{"--database", databaseURL, 1, "cannot connect to Postgres at 127.0.0.1:"},
		{"--database", databaseURL + "&sslmode=maybe", 1, "sslmode"},
		{"--secret-key-file", "absent.key", 1, "read the secret key"},
		{"--config", "absent.yaml", 2, "no such file"},
		{"--listen", "8080", 2, "must be HOST:PORT"},
		{"--isolation", "strong", 2, "must be namespaces, landlock or none"},
	} {
		run, status := onMachine(t, t.TempDir(), "", "serve", "--listen", "127.0.0.1:0", c.flag, c.value)
		if status != c.status || !strings.Contains(run.stderr.String(), c.want) || strings.Contains(run.output(), "hunter2") {
			t.Errorf("%s %s: exit %d, %s", c.flag, c.value, status, run.output())
		}
	}
}

func TestResetPasswordWhileTheServerRuns(t *testing.T) {
	t.Parallel()
	eachDatabase(t, func(t *testing.T, database serverOption) {
		s := startServer(t, database)
		reset := append([]string{"admin", "reset-password", "--data-dir", s.dataDir}, s.flags...)
		run, status := onMachine(t, s.home, "", reset...)
		if status != 0 || !canSignIn(t, s.url, strings.TrimSpace(run.stdout.String())) || canSignIn(t, s.url, password) {
			t.Fatalf("exit %d, %s", status, run.output())
		}
		s.admin.call("GET", "/api/v1/me", "").expect(401)

		if run, status := onMachine(t, s.home, "", append(reset, "nobody")...); status != 1 || run.stdout.String() != "" {
			t.Errorf("an unknown user: exit %d, %s", status, run.output())
		}
		if run, status := onMachine(t, s.home, "", "admin", "reset-password"); status != 1 || !strings.Contains(run.output(), "--data-dir") {
			t.Errorf("the wrong data folder: exit %d, %s", status, run.output())
		}
		if run, status := onMachine(t, s.home, password+"\n", append(reset, "admin", "--password-stdin")...); status != 0 {
			t.Fatalf("exit %d, %s", status, run.output())
		}
		s.admin = s.signIn("admin", "default")
	})
}

func TestReplicasShareSessions(t *testing.T) {
	t.Parallel()
	database := withEnv("TRAINYARD_DATABASE=" + modelstest.PostgresURL(t))
	key := withEnv("TRAINYARD_SECRET_KEY=" + strings.Repeat("k", 32))
	one := startServer(t, database, key, withFlags("--host-name", "one"))
	two := startServer(t, database, key, withFlags("--host-name", "two"))
	visitor := two.anonymous()
	visitor.token = one.admin.token
	visitor.call("GET", "/api/v1/me", "").expect(200)
	if said := two.current().output(); !strings.Contains(said, "belongs to the host one") || strings.Contains(said, "another secret key") {
		t.Errorf("the second replica said:\n%s", said)
	}
	if said := startServer(t, database, withFlags("--host-name", "three")).current().output(); !strings.Contains(said, "another secret key") {
		t.Errorf("a replica without the key said:\n%s", said)
	}
}
