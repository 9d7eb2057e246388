package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/cmd/trainyard/cli"
	"github.com/trainyard/trainyard/service/backup"
)

// maxSkippedIDs keeps ids within what JavaScript counts exactly, restore after restore.
const maxSkippedIDs = 1_000_000_000

func restoreCommand() *cobra.Command {
	c := newConfig()
	var target backup.Target
	var onlyCheck bool
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Put a backup in place, on SQLite or Postgres",
		Long: "Put a backup in place, from FILE or with - from standard input. Give it the settings that the server will have,\n" +
			"with either kind of database, and run it as the server's user while no server runs.\n\n" +
			"Nothing changes until the whole backup has proved sound.",
		Example: "  trainyard restore trainyard.tar.zst\n" +
			"  trainyard backup --no-outputs - | TRAINYARD_DATABASE=postgres://… trainyard restore -    # from SQLite to Postgres",
		Args: oneFile,
		RunE: withSettings(c, func(ctx context.Context, cmd *cobra.Command, path string) error {
			if target.SkipIDs < 0 || target.SkipIDs > maxSkippedIDs {
				return cli.UsageError("--skip-ids must be from 0 to %d", maxSkippedIDs)
			}
			in := cmd.InOrStdin()
			if path != "-" {
				file, err := os.Open(path)
				if err != nil {
					return err
				}
				defer func() { _ = file.Close() }()
				in = file
			}
			if onlyCheck {
				summary, err := backup.Check(ctx, in)
				if err != nil {
					return err
				}
				return report(cmd, "A sound backup of", summary)
			}
			summary, err := c.restore(ctx, in, target)
			if errors.Is(err, backup.ErrOccupied) {
				return fmt.Errorf("%w.\nChoose another --data-dir or --database, or give --replace", err)
			} else if errors.Is(err, backup.ErrDamaged) {
				return fmt.Errorf("%w; nothing was restored", err)
			} else if err != nil {
				return c.explainDatabase(err)
			}
			return report(cmd, "Restored", summary)
		}),
	}
	c.offer(cmd.Flags(), "config", "data-dir", "database", "secret-key-file", "host-name")
	cmd.Flags().BoolVar(&onlyCheck, "check", false, "only read the backup through, and say whether it is sound")
	cmd.Flags().BoolVar(&target.Replace, "replace", false, "replace the installation that is there; its Postgres tables are dropped")
	cmd.Flags().Int64Var(&target.SkipIDs, "skip-ids", 0, "leave out this `number` of job ids, which jobs since the backup may have used on other pools")
	return cmd
}

func (c *config) restore(ctx context.Context, in io.Reader, target backup.Target) (*backup.Summary, error) {
	if err := refuseRoot(c.dataDir); err != nil {
		return nil, err
	}
	lock, err := claimDataDir(c.dataDir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = lock.Close() }() // it holds nothing to save
	if target.Keys, err = c.existingKeys(); err != nil {
		return nil, err
	}
	// A key file that the settings name is the admin's own: it is made, but never changed.
	if c.secretKey == "" && (c.secretKeyFile == "" || len(target.Keys) == 0) {
		target.KeyFile = c.keyPath()
	}
	target.Database, target.DataDir, target.Host = c.databaseAddress(), c.dataDir, c.hostName
	return backup.Restore(ctx, in, target)
}
