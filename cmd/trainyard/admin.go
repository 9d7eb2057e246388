package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/cmd/trainyard/cli"
	"github.com/trainyard/trainyard/rbac/auth"
	"github.com/trainyard/trainyard/service/access"
)

func adminCommand() *cobra.Command {
	return cli.Group("admin", "Repair the installation, on the server's machine", resetPasswordCommand(), rotateKeyCommand())
}

func resetPasswordCommand() *cobra.Command {
	c := newConfig()
	var fromStdin bool
	cmd := &cobra.Command{
		Use:   "reset-password [USER]",
		Short: "Give a user, admin by default, a new password",
		Long: "Give a user, admin by default, a new password, print it, and sign them out everywhere.\n\n" +
			"It opens the database itself, so it needs the server's settings and no sign-in. The server may be running.",
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := c.load(); err != nil {
				return err
			}
			username, password := append(args, access.FirstAdmin)[0], auth.NewPassword()
			if !fromStdin {
				if err := resetPassword(cmd, c, username, password); err != nil {
					return err
				}
				_, err := fmt.Fprintln(cmd.OutOrStdout(), password)
				return err
			}
			typed, err := io.ReadAll(io.LimitReader(cmd.InOrStdin(), 2*utf8.UTFMax*access.MaxPassword))
			if err != nil {
				return err
			}
			return resetPassword(cmd, c, username, strings.TrimRight(string(typed), "\r\n"))
		},
	}
	c.offer(cmd.Flags(), "config", "data-dir", "database")
	cmd.Flags().BoolVar(&fromStdin, "password-stdin", false, "read the new password from standard input instead of making one")
	return cmd
}

func resetPassword(cmd *cobra.Command, c *config, username, password string) (err error) {
	db, err := c.openExistingDatabase(cmd.Context())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()

	// No token is signed here, so any keys will do.
	user, err := access.New(db, auth.RandomKeyring()).ResetPassword(cmd.Context(), username, password)
	if client.HasStatus(err, http.StatusNotFound) {
		return fmt.Errorf("there is no user named %q; leave the name out for admin, who can list the others", username)
	} else if err != nil {
		return err
	}
	cmd.PrintErrf("%s has a new password, and is signed out everywhere.\n", user.Username)
	if user.Disabled {
		cmd.PrintErrln("This user is disabled, and cannot sign in until an account admin enables it.")
	}
	return nil
}
