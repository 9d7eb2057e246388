package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/trainyard/trainyard/cmd/trainyard/cli"
	"github.com/trainyard/trainyard/service/backup"
)

func backupCommand() *cobra.Command {
	c := newConfig()
	var source backup.Source
	var overwrite bool
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Write the whole installation to one file",
		Long: "Write the database, logs, code, secret keys and the local pool's outputs to FILE, or with - to standard output.\n\n" +
			"It opens the database itself, so it needs the server's settings and no sign-in. The server may be running.\n" +
			"Whoever has the file has every stored secret.",
		Example: "  trainyard backup trainyard.tar.zst",
		Args:    oneFile,
		RunE: withSettings(c, func(ctx context.Context, cmd *cobra.Command, path string) (err error) {
			if err := c.findDatabase(); err != nil {
				return err
			}
			if source.Keys, err = c.existingKeys(); err != nil {
				return err
			} else if len(source.Keys) == 0 {
				return fmt.Errorf("there is no key in %s; give the server's --data-dir, --secret-key-file, --config or TRAINYARD_SECRET_KEY", c.keyPath())
			}
			source.Database, source.Bucket, source.DataDir, source.Program = c.databaseAddress(), c.s3.bucket, c.dataDir, version()
			var summary *backup.Summary
			err = writeWhole(path, overwrite, cmd.OutOrStdout(), func(out io.Writer) (err error) {
				summary, err = backup.Write(ctx, source, out)
				return c.explainDatabase(err)
			})
			if err != nil {
				return err
			}
			return report(cmd, "Backed up", summary)
		}),
	}
	c.offer(cmd.Flags(), slices.Concat([]string{"config", "data-dir", "database", "secret-key-file"}, s3Flags)...)
	cmd.Flags().BoolVar(&source.NoOutputs, "no-outputs", false, "leave out the local pool's output folders")
	cmd.Flags().BoolVar(&source.NoKeys, "no-keys", false, "leave out the secret keys; a restore then needs them in its settings")
	cmd.Flags().BoolVar(&overwrite, "overwrite", false, "replace FILE if it exists, once the new backup is whole")
	return cmd
}

func oneFile(cmd *cobra.Command, args []string) error {
	if len(args) != 1 || args[0] == "" {
		return cli.UsageError("give one file, or - for a pipe; the call is: %s", cmd.UseLine())
	}
	return nil
}

// withSettings loads the settings, and lets Ctrl-C end the work so that it can clean up.
func withSettings(c *config, run func(context.Context, *cobra.Command, string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if err := c.load(); err != nil {
			return err
		}
		ctx, stop := cli.UntilInterrupted(cmd.Context())
		defer stop()
		return run(ctx, cmd, args[0])
	}
}

// existingKeys returns the secret keys, the current one first, and makes none.
func (c *config) existingKeys() ([]string, error) {
	text := c.secretKey
	if text == "" {
		data, err := os.ReadFile(c.keyPath())
		if errors.Is(err, fs.ErrNotExist) {
			return nil, nil
		} else if err != nil {
			return nil, unreadableKey(err)
		}
		text = string(data)
	}
	_, err := c.keyringOf(c.keyPath(), keysIn(text))
	return slices.Concat(keysIn(text), c.previousKeys), err
}

// writeWhole gives a file its name only once it is whole and on the disk.
func writeWhole(path string, overwrite bool, stdout io.Writer, write func(io.Writer) error) error {
	if path == "-" {
		if file, ok := stdout.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
			return cli.UsageError("a backup is not text; name a file, or send it into a pipe")
		}
		return write(stdout)
	}
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a plain file; name one, or - for standard output", path)
	} else if err == nil && !overwrite {
		return fmt.Errorf("%s exists; choose another name, or give --overwrite", path)
	}
	draft, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return fmt.Errorf("cannot write %s: %w; name a file in a folder that this user may write to, or - for a pipe", path, errors.Unwrap(err))
	}
	defer func() { _ = os.Remove(draft.Name()) }() // it is gone, unless something failed
	if err := errors.Join(write(draft), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}

func report(cmd *cobra.Command, deed string, s *backup.Summary) error {
	cmd.PrintErrf("%s Trainyard %s as of %s. Jobs: %d. Rows: %d. Output files: %d (%s).\n", deed, s.Program, s.Time.Format(time.RFC3339),
		s.Jobs, s.Rows, s.OutputFiles, humanize.IBytes(uint64(s.OutputBytes)))
	for _, note := range s.Notes {
		cmd.PrintErrln(note)
	}
	if len(s.Faults) > 0 {
		return fmt.Errorf("the backup is written and can be restored, but it is not complete:\n  %s", strings.Join(s.Faults, "\n  "))
	}
	return nil
}
