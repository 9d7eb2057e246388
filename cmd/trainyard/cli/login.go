package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/client"
)

func (a *app) loginCommand() *cobra.Command {
	var username string
	var fromStdin bool
	cmd := &cobra.Command{
		Use:     "login [URL]",
		Short:   "Sign in to a server, and save the token for later commands",
		Example: "  trainyard login\n  trainyard login https://trainyard.example.com -u admin --password-stdin <password.txt",
		Args:    takes(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if fromStdin && username == "" {
				return UsageError("--password-stdin needs --username")
			}
			saved, _ := loadLogin() // a damaged file is about to be replaced
			address := cmp.Or(withScheme(strings.Join(args, "")), withScheme(os.Getenv(urlVariable)), saved.URL, defaultAddress)
			return a.login(cmd.Context(), address, username, fromStdin)
		},
	}
	cmd.Flags().StringVarP(&username, "username", "u", "", "who you are (asked for if left out)")
	passwordStdinFlag(cmd, &fromStdin)
	return cmd
}

func (a *app) login(ctx context.Context, address, username string, fromStdin bool) error {
	api, err := client.New(address, "")
	if err != nil {
		return UsageError("%v", err)
	}
	prompts, err := a.newPrompter(fromStdin)
	if err != nil {
		return err
	}
	// Nobody should type a password for a server that is not there.
	if _, err := api.Info(ctx); err != nil {
		return err
	}
	if strings.HasPrefix(address, "http://") && !isLoopback(address) {
		a.say("Warning: %s has no TLS, so your password crosses the network unencrypted.", address)
	}
	if username == "" {
		if username, err = prompts.line(ctx, "Username at "+address+": "); err != nil {
			return err
		}
	}
	password, err := prompts.password(ctx, "Password: ")
	if err != nil {
		return err
	}
	if err := signIn(ctx, api, client.Credentials{Username: strings.TrimSpace(username), Password: password}); err != nil {
		return err
	}
	a.say("Signed in to %s as %s.", api.Address(), oneLine(username))
	if other := withScheme(os.Getenv(urlVariable)); os.Getenv(tokenVariable) != "" || other != "" && other != api.Address() {
		a.say("%s and %s come before this login; unset them to use it.", urlVariable, tokenVariable)
	}
	return nil
}

// signIn gets a token and saves it.
func signIn(ctx context.Context, api *client.Client, credentials client.Credentials) error {
	session, err := api.Login(ctx, credentials)
	if client.HasStatus(err, http.StatusUnauthorized) {
		return errors.New(err.Error()) // as a refusal, it would earn the advice to sign in
	}
	if err != nil {
		return err
	}
	login := savedLogin{URL: api.Address(), Username: session.User.Username, Token: session.Token}
	if old, _ := loadLogin(); old.URL == login.URL && old.Username == login.Username {
		login.Workspace = old.Workspace
	}
	return login.save()
}

func (a *app) logoutCommand() *cobra.Command {
	return &cobra.Command{
		Use: "logout", Short: "Revoke and forget the saved token", Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			saved, err := loadLogin()
			if err != nil {
				return err
			}
			if os.Getenv(tokenVariable) != "" {
				a.say("The token in %s stays valid; unset it to stop using it.", tokenVariable)
			}
			if saved.Token == "" {
				a.say("No login is saved.")
				return nil
			}
			api, revoking := client.New(saved.URL, saved.Token)
			if revoking == nil {
				revoking = api.Logout(cmd.Context())
			}
			saved.Token = ""
			if err := saved.save(); err != nil {
				return err
			}
			if revoking != nil && !client.HasStatus(revoking, http.StatusUnauthorized) {
				return fmt.Errorf("the token is forgotten here, but stays valid until it expires: %v", revoking)
			}
			a.say("Signed out of %s.", saved.URL)
			return nil
		},
	}
}

func (a *app) whoamiCommand() *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use: "whoami", Short: "Show who is signed in, and where", Args: takes(0, 0),
		RunE: a.onServer(func(ctx context.Context, api *client.Client, _ []string) error {
			user, err := api.Me(ctx)
			if err != nil {
				return err
			}
			_, workspace, _ := a.enter(ctx) // having none to work in is an answer too
			who := struct {
				client.User
				Server    string `json:"server"`
				Workspace string `json:"workspace"`
			}{user, api.Address(), workspace}
			return a.print(who, table{
				{"User:", user.Username}, {"Account admin:", yesNo(user.Admin)}, {"Server:", who.Server}, {"Workspace:", orDash(workspace)},
			})
		}),
	})
}
