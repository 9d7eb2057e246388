// Command container runs a throwaway Postgres in Docker for tests. It prints the
// server's URL, and removes the container when its own input ends.
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/wait"
)

// patience replaces the library's one minute, in which a busy machine may not finish initdb.
const patience = 5 * time.Minute

func main() {
	// By the time of the removal the tests have gone, and with them the reader of its log.
	signal.Ignore(syscall.SIGPIPE, syscall.SIGINT)
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) (err error) {
	password := rand.Text()
	container, err := testcontainers.Run(ctx, "postgres:15-alpine",
		testcontainers.WithEnv(map[string]string{"POSTGRES_PASSWORD": password}),
		testcontainers.WithCmd("postgres", "-c", "fsync=off", "-c", "max_connections=400"),
		testcontainers.WithExposedPorts("5432/tcp"),
		testcontainers.WithWaitStrategyAndDeadline(patience,
			// The image starts a server twice, first to set it up.
			wait.ForLog("ready to accept connections").WithOccurrence(2).WithStartupTimeout(patience),
			wait.ForListeningPort("5432/tcp").WithStartupTimeout(patience),
		),
	)
	defer func() { err = errors.Join(err, testcontainers.TerminateContainer(container)) }()
	if err != nil {
		return err
	}
	endpoint, err := container.PortEndpoint(ctx, "5432/tcp", "")
	if err != nil {
		return err
	}
	fmt.Printf("postgres://postgres:%s@%s/postgres?sslmode=disable\n", password, endpoint)
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}
