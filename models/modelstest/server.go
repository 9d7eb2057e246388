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
var lifeline io.Closer

// sharedServer gives the tests of one process one server, on first use.
var sharedServer = sync.OnceValues(func() (string, error) {
	if address := os.Getenv("TRAINYARD_TEST_POSTGRES"); address != "" {
		return address, nil
	}
	if programs := postgresPrograms(); programs != "" {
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
	var complaints bytes.Buffer
	keeper.Stderr = &complaints
	if lifeline, err = keeper.StdinPipe(); err != nil {
		return "", err
	}
	output, err := keeper.StdoutPipe()
	if err != nil {
		return "", err
	}
	if err := keeper.Start(); err != nil {
		return "", err
	}
	if address, err = bufio.NewReader(output).ReadString('\n'); err != nil {
		err = errors.Join(lifeline.Close(), keeper.Wait())
		return "", fmt.Errorf("start Postgres: %w\n%s", err, &complaints)
	}
	return strings.TrimSpace(address), nil
}
