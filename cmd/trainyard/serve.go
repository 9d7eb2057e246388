package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/trainyard/trainyard/cmd/trainyard/cli"
	"github.com/trainyard/trainyard/rbac/auth"
)

func serveCommand() *cobra.Command {
	c := newConfig()
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the server",
		Long: "Run the server: the console, the REST API, the scheduler and a pool of this machine.\n\n" +
			"Each flag is also a variable (--data-dir is TRAINYARD_DATA_DIR) and a key of the config file (data_dir).\n" +
			"Secrets have no flag:\n" +
			"  TRAINYARD_ADMIN_PASSWORD        admin's password, at the first start (default: made and shown once)\n" +
			"  TRAINYARD_SECRET_KEY            the key that signs tokens, the same on every replica\n" +
			"  TRAINYARD_PREVIOUS_SECRET_KEYS  earlier keys, which still verify and decrypt\n" +
			"  TRAINYARD_SMTP_PASSWORD         the password of --smtp-username\n" +
			"  TRAINYARD_S3_ACCESS_KEY         with TRAINYARD_S3_SECRET_KEY, the keys of --s3-url\n" +
			"  TRAINYARD_OIDC_CLIENT_SECRET    this server's secret at the identity provider\n\n" +
			"Stopping the server leaves jobs running. It picks them up when it starts again.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := forbidInspection(); err != nil {
				return fmt.Errorf("protect the server's memory: %w", err)
			}
			if err := c.load(); err != nil {
				return err
			}
			slog.SetDefault(c.logger(cmd.ErrOrStderr()))
			// The death of whatever reads the log must not end the server.
			// Jobs would inherit an ignored signal, so it is caught.
			signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
			ctx, stop := cli.UntilInterrupted(cmd.Context())
			defer stop()
			return serve(ctx, c, cmd.OutOrStdout())
		},
	}
	c.offer(cmd.Flags(), "config", "data-dir", "listen", "database", "simulate", "mount", "isolation", "host-name",
		"trusted-proxy", "log-level", "log-format", "secret-key-file")
	c.offer(cmd.Flags(), signInFlags...)
	c.offer(cmd.Flags(), mailFlags...)
	c.offer(cmd.Flags(), s3Flags...)
	c.offer(cmd.Flags(), runnerFlags...)
	return cmd
}

// heapBallast is never touched, so it takes no memory itself. It keeps the
// collector from running dozens of times a second on a small heap, where a
// higher GOGC would also multiply a large one.
const heapBallast = 48 << 20

// serve runs the server until ctx ends.
func serve(ctx context.Context, c *config, out io.Writer) (err error) {
	defer runtime.KeepAlive(make([]byte, heapBallast))
	lock, err := claimDataDir(c.dataDir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lock.Close()) }()
	listener, err := listen(c.listen)
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }() // serving closes it too
	c.origin = c.linkOrigin(listener.Addr())
	secured, err := c.secured(listener)
	if err != nil {
		return err
	}
	keys, err := c.keyring()
	if err != nil {
		return err
	}
	db, err := c.openDatabase(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	if err := c.s3.attach(ctx, db); err != nil {
		return err
	}
	if err := c.forgetVariables(); err != nil {
		return err
	}
	machine, err := c.localEngine()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, machine.Close()) }()
	app, err := assemble(c, db, keys, machine)
	if err != nil {
		return err
	}

	if err := app.services.Access.Reencrypt(ctx); err != nil {
		return fmt.Errorf("encrypt stored secrets with the new key: %w", err)
	}

	// The account comes last: a start that failed after it would lose the
	// one showing of the password.
	greeting, err := newBanner(ctx, c, app, listener.Addr())
	if err != nil {
		return err
	}
	password := cmp.Or(c.adminPassword, auth.NewPassword())
	if greeting.first, err = app.services.Access.Bootstrap(ctx, password, c.hostName); err != nil {
		return fmt.Errorf("prepare the account: %w", err)
	}
	if _, err := io.WriteString(out, greeting.text(password)); err != nil {
		slog.Warn("cannot print the address and first password", "error", err)
	}
	slog.Info("serving", "address", listener.Addr().String(), "version", version())
	if err := app.run(ctx, secured); err != nil {
		return err
	}
	slog.Info("stopped; running jobs go on, and the server picks them up at its next start")
	return nil
}

func listen(address string) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, fmt.Errorf("another program already listens on %s; stop it, or choose another port with --listen (port 0 picks a free one)", address)
	case errors.Is(err, syscall.EACCES):
		return nil, fmt.Errorf("this user may not listen on %s; choose a port from 1024 up with --listen", address)
	case err != nil:
		return nil, fmt.Errorf("%w; give --listen an address of this machine", err)
	}
	return listener, nil
}

// forgetVariables keeps the settings and secrets from every program that the server starts.
func (c *config) forgetVariables() error {
	err := errors.Join(os.Unsetenv("PGPASSWORD"), os.Unsetenv("PGSSLPASSWORD"), os.Unsetenv("TRAINYARD_TOKEN"))
	c.settings.VisitAll(func(flag *pflag.Flag) { err = errors.Join(err, os.Unsetenv(variableOf(flag.Name))) })
	return err
}

func (c *config) logger(w io.Writer) *slog.Logger {
	level, _ := c.level() // checked by load
	options := &slog.HandlerOptions{Level: level}
	if c.logFormat == "json" {
		return slog.New(slog.NewJSONHandler(w, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}
