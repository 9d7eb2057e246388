// Package sshtest puts OpenSSH's own server on loopback, for tests.
package sshtest

import (
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/trainyard/trainyard/internal/testenv"
	"github.com/trainyard/trainyard/scheduler/engine/sshlogin"
)

const sshd = "/usr/sbin/sshd"

// Key is a new key pair. File holds the private half.
type Key struct{ File, Private, Public string }

// NewKey makes a key of a type that ssh-keygen knows, such as ed25519.
func NewKey(t testing.TB, keyType string) Key {
	t.Helper()
	file := filepath.Join(t.TempDir(), "key")
	check(t, exec.Command(testenv.Program(t, "ssh-keygen"), "-q", "-t", keyType, "-N", "", "-f", file).Run())
	read := func(name string) string {
		data, err := os.ReadFile(name)
		check(t, err)
		return string(data)
	}
	return Key{File: file, Private: read(file), Public: read(file + ".pub")}
}

// Options may all be empty.
type Options struct {
	// KeyOptions go before the key in authorized_keys, as in restrict,command="…".
	KeyOptions string
	// Env has NAME=value for the commands, whose shell may still set its own PATH.
	Env []string
	// Args are further arguments of sshd.
	Args []string
}

// Server lets the user who runs the test log in with one key.
type Server struct {
	// Config logs in to it.
	sshlogin.Config
	Port int

	mu          sync.Mutex
	connections []*net.TCPConn
}

// Start starts a server that ends with the test.
func Start(t testing.TB, options Options) *Server {
	t.Helper()
	testenv.Program(t, sshd)
	me, err := user.Current()
	check(t, err)
	if os.Geteuid() == 0 {
		check(t, os.MkdirAll("/run/sshd", 0o755)) // as root it insists on this empty folder
	}
	hostKey, key := NewKey(t, "ed25519"), NewKey(t, "ed25519")
	home := t.TempDir() // so that the user's own start-up files stay out
	authorized := filepath.Join(home, "authorized_keys")
	check(t, os.WriteFile(authorized, []byte(strings.TrimLeft(options.KeyOptions+" "+key.Public, " ")), 0o600))
	args := append([]string{
		"-i", "-f", "/dev/null", "-h", hostKey.File, "-o", "AuthorizedKeysFile=" + authorized,
		"-o", "StrictModes=no", "-o", "AuthenticationMethods=publickey", "-o", "PermitUserRC=no",
		"-o", `SetEnv="` + strings.Join(append([]string{"HOME=" + home}, options.Env...), `" "`) + `"`,
	}, options.Args...)

	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	check(t, err)
	s := &Server{
		Config: sshlogin.Config{Address: listener.Addr().String(), User: me.Username, Key: key.Private, HostKeys: hostKey.Public},
		Port:   listener.Addr().(*net.TCPAddr).Port,
	}
	var accepting, serving sync.WaitGroup
	t.Cleanup(func() {
		_ = listener.Close()
		accepting.Wait()
		s.HangUp()
		serving.Wait()
	})
	accepting.Go(func() {
		for connection, err := listener.AcceptTCP(); err == nil; connection, err = listener.AcceptTCP() {
			s.mu.Lock()
			s.connections = append(s.connections, connection)
			s.mu.Unlock()
			serving.Go(func() { serve(connection, args) })
		}
	})
	return s
}

func serve(connection *net.TCPConn, args []string) {
	defer func() { _ = connection.Close() }()
	if socket, err := connection.File(); err == nil {
		cmd := exec.Command(sshd, args...)
		cmd.Stdin, cmd.Stdout = socket, socket
		_ = cmd.Run() // it fails whenever it refuses a key
		_ = socket.Close()
	}
}

// Target is the server as user@host:port.
func (s *Server) Target() string { return s.User + "@" + s.Address }

// Logins counts the connections so far.
func (s *Server) Logins() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.connections)
}

// HangUp cuts every connection, as a restart of the host would.
func (s *Server) HangUp() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, connection := range s.connections {
		// sshd holds the socket too, so closing it would not do.
		_, _ = connection.CloseRead(), connection.CloseWrite()
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
