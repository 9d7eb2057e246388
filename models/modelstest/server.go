package modelstest

import (
	"bufio"
	"bytes"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/trainyard/trainyard/internal/testenv"
)

var errNoPostgres = errors.New("no Postgres: set TRAINYARD_TEST_POSTGRES to a URL, install its server programs, or start Docker")

//go:embed postgres.sh
var postgresScript string

// lifeline is the keeper's input. It closes when the tests' process ends, in
// whatever way, and the keeper then removes its server.
var lifeline io.Closer //nolint:unused // held so that the collector does not close it

// sharedServer gives the tests of one process one server, on first use.
var sharedServer = sync.OnceValues(func() (string, error) {
	address := os.Getenv("TRAINYARD_TEST_POSTGRES")
	inDocker := address == "docker"
	if address != "" && !inDocker {
		return address, nil
	}
	if programs := postgresPrograms(); programs != "" && !inDocker {
		return startKeeper(localKeeper(programs))
	}
	if dockerConfigured() {
		// A program of its own keeps Docker's client out of every test binary.
		return startKeeper(exec.Command("go", "run", "github.com/trainyard/trainyard/models/modelstest/container"))
	}
	return "", errNoPostgres
})

func postgresServer(t testing.TB) string {
	t.Helper()
	address, err := sharedServer()
	testenv.Need(t, !errors.Is(err, errNoPostgres), errNoPostgres.Error())
	if err != nil {
		t.Fatal(err)
	}
	return address
}

// postgresPrograms returns the folder of Postgres's server programs, or "".
func postgresPrograms() string {
	// Debian keeps them off PATH.
	candidates, _ := filepath.Glob("/usr/lib/postgresql/*/bin/postgres")
	if len(candidates) > 0 {
		return filepath.Dir(candidates[len(candidates)-1])
	}
	if path, err := exec.LookPath("postgres"); err == nil {
		return filepath.Dir(path)
	}
	return ""
}

func dockerConfigured() bool {
	_, err := os.Stat("/var/run/docker.sock")
	return err == nil || os.Getenv("DOCKER_HOST") != ""
}

func localKeeper(programs string) *exec.Cmd {
	keeper := exec.Command("sh", "-c", postgresScript)
	keeper.Dir = "/"
	keeper.Env = []string{"PATH=" + programs + ":/usr/bin:/bin", "LC_ALL=C", "PASSWORD=" + rand.Text()}
	// Its own group spares it the Ctrl-C that ends the tests.
	keeper.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if os.Geteuid() == 0 {
		const nobody = 65534 // Postgres refuses to run as root
		keeper.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	return keeper
}

// startKeeper starts a program that prints a server's URL, and keeps that
// server until its input ends.
func startKeeper(keeper *exec.Cmd) (address string, err error) {
	server, err := launch(keeper)
	if err != nil {
		return "", err
	}
	lifeline = server.orders
	return server.URL, nil
}

// Server is a Postgres server and its keeper.
type Server struct {
	URL     string
	orders  io.WriteCloser
	answers *bufio.Reader
}

func launch(keeper *exec.Cmd) (*Server, error) {
	var complaints bytes.Buffer
	keeper.Stderr = &complaints
	orders, err := keeper.StdinPipe()
	if err != nil {
		return nil, err
	}
	output, err := keeper.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := keeper.Start(); err != nil {
		return nil, err
	}
	answers := bufio.NewReader(output)
	address, err := answers.ReadString('\n')
	if err != nil {
		err = errors.Join(orders.Close(), keeper.Wait())
		return nil, fmt.Errorf("start Postgres: %w\n%s", err, &complaints)
	}
	return &Server{strings.TrimSpace(address), orders, answers}, nil
}

// OwnPostgres starts a server for one test, which may stop and start it.
func OwnPostgres(t testing.TB) *Server {
	t.Helper()
	programs := postgresPrograms()
	testenv.Need(t, programs != "", "Postgres's server programs are not installed")
	keeper := localKeeper(programs)
	server, err := launch(keeper)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := errors.Join(server.orders.Close(), keeper.Wait()); err != nil {
			t.Error(err)
		}
	})
	return server
}

// Control runs pg_ctl with arguments such as "stop -m fast" or "start", and waits for it.
func (s *Server) Control(t testing.TB, arguments string) {
	t.Helper()
	_, err := fmt.Fprintln(s.orders, arguments)
	if err == nil {
		_, err = s.answers.ReadString('\n')
	}
	if err != nil {
		t.Fatalf("pg_ctl %s: %v", arguments, err)
	}
}
