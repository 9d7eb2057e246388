package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/client"
)

func (a *app) loginCommand() *cobra.Command {
	var username, caFile string
	var fromStdin, withToken bool
	cmd := &cobra.Command{
		Use:   "login [URL]",
		Short: "Sign in to a server, and stay signed in for later commands",
		Example: "  trainyard login\n  trainyard login https://trainyard.example.com -u admin --password-stdin <password.txt\n" +
			"  trainyard login https://trainyard.example.com --with-token    # for users of single sign-on",
		Args: takes(0, 1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if fromStdin && username == "" {
				return UsageError("--password-stdin needs --username")
			}
			login, _ := loadLogin() // a damaged file is about to be replaced
			address := cmp.Or(serverOf(withScheme(strings.Join(args, ""))), withScheme(os.Getenv(urlVariable)), login.URL, defaultAddress)
			if _, err := client.New(address, ""); err != nil {
				return UsageError("%v", err)
			}
			if address != login.URL {
				login = savedLogin{URL: address}
			}
			if caFile = cmp.Or(caFile, os.Getenv(caFileVariable)); caFile != "" {
				if login.CAFile, err = filepath.Abs(caFile); err != nil {
					return err
				}
			}
			prompts, err := a.newPrompter(fromStdin || withToken)
			if err != nil {
				return err
			}
			return a.login(cmd.Context(), login.signedOut(), prompts, username, withToken)
		},
	}
	cmd.Flags().StringVarP(&username, "username", "u", "", "who you are (asked for if left out)")
	passwordStdinFlag(cmd, &fromStdin)
	cmd.Flags().BoolVar(&withToken, "with-token", false, "paste or pipe in an API token from the console's Account page, in place of a password")
	cmd.Flags().StringVar(&caFile, "ca-file", "", "a PEM `file` of the authority that signed the server's certificate (default: "+caFileVariable+")")
	cmd.MarkFlagsMutuallyExclusive("with-token", "username")
	return cmd
}

// consolePage is the end of an address that was copied from a browser.
var consolePage = regexp.MustCompile(`^(https?://[^/]+)/(workspaces|login|account|pools|api)([/?#].*)?$`)

func serverOf(address string) string { return consolePage.ReplaceAllString(address, "$1") }

func (a *app) login(ctx context.Context, login savedLogin, prompts *prompter, username string, withToken bool) error {
	api, err := login.client()
	if err != nil {
		return err
	}
	// Nobody should type a password for a server that is not there.
	info, err := api.Info(ctx)
	if err != nil {
		return err
	}
	if strings.HasPrefix(login.URL, "http://") && !isLoopback(login.URL) {
		a.say("Warning: %s has no TLS, so your password crosses the network unencrypted.", login.URL)
	}
	if withToken {
		username, err = signInWithToken(ctx, login, prompts)
	} else {
		if info.SSO && username == "" {
			a.say("If you use single sign-on, run `trainyard login --with-token` instead.")
		}
		username, err = signInWithPassword(ctx, login, prompts, username)
	}
	if problem, ok := errors.AsType[*client.Problem](err); ok && problem.Code == "wrong_credentials" {
		return errors.New(err.Error() + "\nAn account admin can set a new one with `trainyard user password USERNAME`, or on the server's machine with `trainyard admin reset-password`.")
	} else if client.HasStatus(err, http.StatusUnauthorized) {
		return errors.New(err.Error()) // as a refusal, it would earn the advice to sign in
	} else if err != nil {
		return err
	}
	a.say("Signed in to %s as %s.", login.URL, oneLine(username))
	if other := withScheme(os.Getenv(urlVariable)); os.Getenv(tokenVariable) != "" || other != "" && other != login.URL {
		a.say("%s and %s come before this login; unset them to use it.", urlVariable, tokenVariable)
	}
	return nil
}

func signInWithPassword(ctx context.Context, login savedLogin, prompts *prompter, username string) (_ string, err error) {
	if username == "" {
		if username, err = prompts.line(ctx, "Username at "+login.URL+": "); err != nil {
			return "", err
		}
	}
	password, err := prompts.password(ctx, "Password: ")
	if err != nil {
		return "", err
	}
	return username, signIn(ctx, login, strings.TrimSpace(username), password)
}

// signIn opens a session and saves it.
func signIn(ctx context.Context, login savedLogin, username, password string) error {
	api, err := login.client()
	if err != nil {
		return err
	}
	session, err := api.Login(ctx, client.Credentials{Username: username, Password: password, DeviceToken: login.DeviceToken})
	if err != nil {
		return err
	}
	login.Token, login.ExpiresAt, login.RefreshToken, login.DeviceToken = session.Token, session.ExpiresAt, session.RefreshToken, session.DeviceToken
	return login.saveFor(session.User)
}

func signInWithToken(ctx context.Context, login savedLogin, prompts *prompter) (string, error) {
	token, err := prompts.password(ctx, "Token, made at "+login.URL+"/account: ")
	if err != nil {
		return "", err
	}
	login.Token = strings.TrimSpace(token)
	api, err := login.client()
	if err != nil {
		return "", err
	}
	user, err := api.Me(ctx)
	if err != nil {
		return "", err
	}
	return user.Username, login.saveFor(user)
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
			api, revoking := saved.client()
			if revoking == nil {
				revoking = api.Logout(cmd.Context())
			}
			if err := saved.signedOut().save(); err != nil {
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
