package sshlogin_test

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/trainyard/trainyard/internal/quote"
	"github.com/trainyard/trainyard/runner/wire/wiretest"
	"github.com/trainyard/trainyard/scheduler/engine/sshlogin"
	"github.com/trainyard/trainyard/scheduler/engine/sshlogin/sshtest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestCommandsAndSockets(t *testing.T) {
	t.Parallel()
	server := sshtest.Start(t, sshtest.Options{Env: []string{"SITE=a b"}})
	client := must(sshlogin.New(t.Context(), server.Config))
	const word = "it's \"$HOME\"\n`id` \\"
	want := sshlogin.Result{Stdout: "in" + word, Stderr: "a b\n", Status: 3}
	expect := func() {
		got, err := client.Run(t.Context(), "cat; "+quote.Words("printf", "%s", word)+`; echo "$SITE" >&2; exit 3`, strings.NewReader("in"))
		if got != want || err != nil {
			t.Errorf("got %+v, %v", got, err)
		}
	}
	var calls sync.WaitGroup
	for range 25 { // more than sshd takes at once
		calls.Go(expect)
	}
	calls.Wait()

	dir := t.TempDir()
	ctx, cancel := context.WithCancel(t.Context())
	calls.Go(func() {
		if _, err := client.Run(ctx, quote.Words("touch", dir+"/up")+"; exec sleep 60", nil); !errors.Is(err, context.Canceled) {
			t.Errorf("a cancelled command gave %v", err)
		}
	})
	wiretest.Eventually(t, "the command", func() bool { _, err := os.Stat(dir + "/up"); return err == nil })
	cancel()
	calls.Wait()

	listener := must(net.Listen("unix", filepath.Join(dir, "s")))
	defer func() { _ = listener.Close() }()
	near := must(client.Dial(t.Context(), "unix", listener.Addr().String()))
	far := must(listener.Accept())
	must(io.WriteString(far, "hello"))
	_ = far.Close()
	if got := string(must(io.ReadAll(near))); got != "hello" {
		t.Errorf("the socket said %q", got)
	}
	if _, err := client.Dial(t.Context(), "unix", dir+"/missing"); err == nil || server.Logins() != 1 {
		t.Errorf("a missing socket gave %v, after %d logins", err, server.Logins())
	}

	server.HangUp()
	expect()
	if server.Logins() != 2 {
		t.Errorf("%d logins, want 2", server.Logins())
	}
}

func TestKeys(t *testing.T) {
	t.Parallel()
	second, authority, other := sshtest.NewKey(t, "ecdsa"), sshtest.NewKey(t, "ed25519"), sshtest.NewKey(t, "ed25519")
	must(exec.Command("ssh-keygen", "-s", authority.File, "-I", "host", "-h", "-n", "127.0.0.1", second.File+".pub").Output())
	server := sshtest.Start(t, sshtest.Options{Args: []string{"-h", second.File, "-c", second.File + "-cert.pub"}})
	list := exec.Command("ssh-keygen", "-l", "-f", "-")
	list.Stdin = strings.NewReader(server.HostKeys)
	fingerprint := strings.Fields(string(must(list.Output())))[1]
	try := func(key, hostKeys string) error {
		config := server.Config
		config.Key, config.HostKeys = key, hostKeys
		_, err := must(sshlogin.New(t.Context(), config)).Run(t.Context(), "true", nil)
		return err
	}
	for _, trusted := range []string{fingerprint, "# a comment\r\n[h]:22 " + server.HostKeys, second.Public, "@cert-authority * " + authority.Public} {
		if err := try(strings.ReplaceAll(server.Key, "\n", "\r\n"), trusted); err != nil {
			t.Errorf("trusting %q: %v", trusted, err)
		}
	}
	for _, trusted := range []string{"", other.Public, server.HostKeys + "@revoked * " + server.HostKeys} {
		if unknown, ok := errors.AsType[*sshlogin.HostKeyError](try(server.Key, trusted)); !ok || !strings.Contains(unknown.Error(), fingerprint) {
			t.Errorf("trusting %q: %v", trusted, unknown)
		}
	}
	if _, ok := errors.AsType[*sshlogin.HostKeyError](try(server.Key, "@cert-authority * "+other.Public)); !ok {
		t.Error("another authority's certificate was trusted")
	}
	if wrong, ok := errors.AsType[*sshlogin.KeyError](try(other.Private, fingerprint)); !ok || !strings.Contains(wrong.Error(), strings.Fields(other.Public)[1]) {
		t.Errorf("a wrong key gave %v", wrong)
	}
	if sshlogin.CheckKey(other.Public) == nil || sshlogin.CheckHostKeys(other.Private) == nil || sshlogin.CheckHostKeys("SHA256:short") == nil {
		t.Error("a key in the wrong field was accepted")
	}
}

func TestParseTarget(t *testing.T) {
	for target, want := range map[string]string{
		"ann@login": "ann login:22", "ssh://ann@login:2222": "ann login:2222", "ann@lab@[::1]": "ann@lab [::1]:22",
		"login": " ", "@login": " ", "ann@": " ", "ann@login:x": " ", "ann@login:70000": " ", "ann@login/x": " ",
	} {
		if user, address, err := sshlogin.ParseTarget(target); user+" "+address != want || (err != nil) != (want == " ") {
			t.Errorf("%s gave %q, %q, %v", target, user, address, err)
		}
	}
}
