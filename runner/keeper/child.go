package keeper

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/trainyard/trainyard/runner/proc"
)

const (
	// lastWordsBytes is how much of a child's standard error goes into a State.
	lastWordsBytes = 600
	// lastWordsTime bounds the wait for a pipe that a child's own children hold open.
	lastWordsTime = 200 * time.Millisecond
	killInterval  = 10 * time.Millisecond
)

// catchSignals outlasts what clusters send to all of a job's processes. They are
// caught and not ignored, since children would inherit an ignored signal.
func catchSignals() <-chan os.Signal {
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2)
	return signals
}

// child is a started program. err may be read once exited is closed.
type child struct {
	exited chan struct{}
	err    error

	mu    sync.Mutex
	words []byte
}

func start(args, env []string) *child {
	c := &child{exited: make(chan struct{})}
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = env, os.Stdout, c, lastWordsTime
	if c.err = cmd.Start(); c.err != nil {
		close(c.exited)
		return c
	}
	go func() {
		if err := cmd.Wait(); !errors.Is(err, exec.ErrWaitDelay) {
			c.err = err
		}
		close(c.exited)
	}()
	return c
}

// Write passes the child's standard error on, and keeps its end.
func (c *child) Write(p []byte) (int, error) {
	_, _ = os.Stderr.Write(p) // a full disk must not end the child
	c.mu.Lock()
	defer c.mu.Unlock()
	c.words = append(c.words, p...)
	c.words = c.words[max(0, len(c.words)-lastWordsBytes):]
	return len(p), nil
}

// account says how an exited child ended.
func (c *child) account(name string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	account := filepath.Base(name) + " ended"
	if c.err != nil {
		account = fmt.Sprintf("%s (%v)", account, c.err)
	}
	if words := strings.Join(strings.Fields(strings.ToValidUTF8(string(c.words), "")), " "); words != "" {
		account += ": " + words
	}
	return account
}

// killDescendants returns once none is alive, however long one is stuck in a
// driver: the allocation must hold its devices until then.
func killDescendants() {
	for pause := killInterval; ; pause = min(2*pause, time.Second) {
		table, _ := proc.Table() // what it misses is left to the cluster
		left := false
		for _, p := range proc.Descendants(table, os.Getpid()) {
			if !p.Dead {
				left = true
				p.Signal(syscall.SIGKILL)
			}
		}
		if !left {
			return
		}
		time.Sleep(pause)
	}
}
