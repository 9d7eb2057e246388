package cli

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

// prompter asks a person at a terminal, or reads a script's answers, one a line.
type prompter struct {
	app      *app
	lines    *bufio.Scanner
	terminal *os.File // nil for a script
}

// A password is never a flag's value, which other users can see in the process list.
func passwordStdinFlag(cmd *cobra.Command, fromStdin *bool) {
	cmd.Flags().BoolVar(fromStdin, "password-stdin", false, "read the password from standard input")
}

func (a *app) newPrompter(fromStdin bool) (*prompter, error) {
	p := &prompter{app: a, lines: bufio.NewScanner(a.stdin)}
	if file, ok := a.stdin.(*os.File); ok && isTerminal(file) {
		p.terminal = file
	} else if !fromStdin {
		return nil, UsageError("there is no terminal to ask for a password on; pipe it in with --password-stdin")
	}
	return p, nil
}

func (p *prompter) line(ctx context.Context, question string) (string, error) {
	if p.terminal != nil {
		_, _ = io.WriteString(p.app.stderr, question)
	}
	return unlessInterrupted(ctx, func() (string, error) {
		if !p.lines.Scan() {
			return "", errors.Join(errors.New("standard input ended before the answer to: "+strings.TrimRight(question, ": ")), p.lines.Err())
		}
		return p.lines.Text(), nil
	})
}

func (p *prompter) password(ctx context.Context, question string) (string, error) {
	if p.terminal == nil {
		return p.line(ctx, question)
	}
	fd := int(p.terminal.Fd())
	state, err := term.GetState(fd)
	if err != nil {
		return "", err
	}
	// Ctrl-C must not leave the terminal without its echo.
	defer func() {
		_ = term.Restore(fd, state)
		p.app.say("")
	}()
	_, _ = io.WriteString(p.app.stderr, question)
	typed, err := unlessInterrupted(ctx, func() ([]byte, error) { return term.ReadPassword(fd) })
	return string(typed), err
}

// newPassword has a person type it twice, since they cannot see it.
func (p *prompter) newPassword(ctx context.Context) (string, error) {
	password, err := p.password(ctx, "New password: ")
	if err != nil || p.terminal == nil {
		return password, err
	}
	again, err := p.password(ctx, "The same again: ")
	if err == nil && again != password {
		err = errors.New("the two passwords differ; nothing was changed")
	}
	return password, err
}

// readInput reads at most so many bytes of a file, or for "-" of standard input.
func (a *app) readInput(ctx context.Context, path string, most int64) ([]byte, error) {
	return unlessInterrupted(ctx, func() ([]byte, error) {
		if path == "-" {
			return io.ReadAll(io.LimitReader(a.stdin, most))
		}
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer func() { _ = file.Close() }()
		return io.ReadAll(io.LimitReader(file, most))
	})
}

// unlessInterrupted abandons a read of standard input, which no context can end.
func unlessInterrupted[T any](ctx context.Context, read func() (T, error)) (T, error) {
	var value, none T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}
