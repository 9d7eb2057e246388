package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
)

func (a *app) tokenCommand() *cobra.Command {
	create := &cobra.Command{Use: "create NAME", Short: "Make a token, and print it this once", Args: takes(1, 1),
		Example: "  trainyard token create dashboard --read-only --workspace vision --expires-in 30d"}
	request := tokenFlags(create)
	only := create.Flags().StringP("workspace", "w", "", "the only workspace that it reaches (default: all of yours)")
	completeFlag(create, "workspace", a.completeWorkspaces)
	create.RunE = a.onServer(func(ctx context.Context, api *client.Client, args []string) error {
		token, err := request(args[0])
		if err != nil {
			return err
		}
		token.Workspace = *only
		return a.printToken(api.CreateAPIToken(ctx, token))
	})
	return a.withJSON(Group("token", "Manage your API tokens", create,
		&cobra.Command{
			Use: "list", Short: "List your tokens", Args: takes(0, 0),
			RunE: a.onServer(func(ctx context.Context, api *client.Client, _ []string) error {
				list, err := api.APITokens(ctx)
				if err != nil {
					return err
				}
				return a.print(list, tokenRows(list.Tokens))
			}),
		},
		&cobra.Command{
			Use: "revoke ID", Short: "Revoke a token", Args: takes(1, 1),
			RunE: a.onServer(func(ctx context.Context, api *client.Client, args []string) error {
				return a.revokeToken(args[0], func(id int64) error { return api.RevokeAPIToken(ctx, id) })
			}),
		},
	))
}

// tokenFlags returns a function that makes the request from the flags.
func tokenFlags(cmd *cobra.Command) func(name string) (client.NewAPIToken, error) {
	readOnly := cmd.Flags().Bool("read-only", false, "let it change nothing")
	life := cmd.Flags().String("expires-in", "", "how long it lasts, such as 12h or 365d (default 90d)")
	return func(name string) (client.NewAPIToken, error) {
		token := client.NewAPIToken{Name: name}
		if *readOnly {
			token.Scope = client.ScopeRead
		}
		if *life != "" {
			d, err := jobspec.ParseDuration(*life)
			if err != nil {
				return token, UsageError("--expires-in %v", err)
			}
			token.ExpiresAt = new(time.Now().Add(time.Duration(d)))
		}
		return token, nil
	}
}

func (a *app) printToken(created client.CreatedAPIToken, err error) error {
	if err != nil {
		return err
	}
	if !a.json {
		a.say("Token %d expires %s. It is not shown again.", created.ID, localTime(created.ExpiresAt))
	}
	return a.print(created, table{{created.Token}})
}

func (a *app) revokeToken(arg string, revoke func(id int64) error) error {
	id, err := strconv.ParseInt(arg, 10, 64)
	if err != nil {
		return UsageError("name the token by its number, from the list of tokens")
	}
	if err := revoke(id); err != nil {
		return err
	}
	a.say("Revoked token %d.", id)
	return nil
}

func tokenRows(tokens []client.APIToken) table {
	rows := table{{"ID", "NAME", "SCOPE", "WORKSPACE", "EXPIRES", "LAST USED"}}
	for _, token := range tokens {
		used := "never"
		if token.LastUsedAt != nil {
			used = localTime(*token.LastUsedAt)
		}
		rows.add(fmt.Sprint(token.ID), token.Name, string(token.Scope), orDash(token.Workspace), localTime(token.ExpiresAt), used)
	}
	return rows
}

func (a *app) serviceAccountCommand() *cobra.Command {
	create := &cobra.Command{Use: "create NAME", Short: "Create a service account", Args: takes(1, 1)}
	roles := create.Flags().StringSlice("role", []string{"developer"}, "its roles; repeat for more")
	create.RunE = a.inWorkspace(func(ctx context.Context, api *client.Client, workspace string, args []string) error {
		account, err := api.CreateServiceAccount(ctx, workspace, client.NewServiceAccount{Name: args[0], Roles: *roles})
		if err != nil {
			return err
		}
		return a.done(account, "Created %s. Give it a token with `trainyard service-account token create %s NAME`.", account.Username, account.Name)
	})
	return a.withJSON(a.withWorkspace(Group("service-account", "Manage a workspace's service accounts", create, a.serviceTokenCommand(),
		&cobra.Command{Use: "list", Short: "List the service accounts", Args: takes(0, 0), RunE: a.inWorkspace(a.listServiceAccounts)},
		&cobra.Command{
			Use: "delete NAME", Short: "Delete a service account and its tokens", Args: takes(1, 1),
			RunE: a.inWorkspace(func(ctx context.Context, api *client.Client, workspace string, args []string) error {
				if err := api.DeleteServiceAccount(ctx, workspace, args[0]); err != nil {
					return err
				}
				a.say("Deleted %s. Its jobs stay.", args[0])
				return nil
			}),
		},
	)))
}

func (a *app) listServiceAccounts(ctx context.Context, api *client.Client, workspace string, _ []string) error {
	list, err := api.ServiceAccounts(ctx, workspace)
	if err != nil {
		return err
	}
	rows := table{{"NAME", "USERNAME", "ROLES", "TOKENS"}}
	for _, account := range list.ServiceAccounts {
		rows.add(account.Name, account.Username, orDash(strings.Join(account.Roles, ",")), fmt.Sprint(len(account.Tokens)))
	}
	return a.print(list, rows)
}

func (a *app) serviceTokenCommand() *cobra.Command {
	create := &cobra.Command{Use: "create ACCOUNT NAME", Short: "Make a token, and print it this once", Args: takes(2, 2)}
	request := tokenFlags(create)
	create.RunE = a.inWorkspace(func(ctx context.Context, api *client.Client, workspace string, args []string) error {
		token, err := request(args[1])
		if err != nil {
			return err
		}
		return a.printToken(api.CreateServiceToken(ctx, workspace, args[0], token))
	})
	return Group("token", "Manage a service account's tokens", create,
		&cobra.Command{Use: "list ACCOUNT", Short: "List its tokens", Args: takes(1, 1), RunE: a.inWorkspace(a.listServiceTokens)},
		&cobra.Command{
			Use: "revoke ACCOUNT ID", Short: "Revoke a token", Args: takes(2, 2),
			RunE: a.inWorkspace(func(ctx context.Context, api *client.Client, workspace string, args []string) error {
				return a.revokeToken(args[1], func(id int64) error { return api.RevokeServiceToken(ctx, workspace, args[0], id) })
			}),
		},
	)
}

func (a *app) listServiceTokens(ctx context.Context, api *client.Client, workspace string, args []string) error {
	list, err := api.ServiceAccounts(ctx, workspace)
	if err != nil {
		return err
	}
	for _, account := range list.ServiceAccounts {
		if account.Name == args[0] {
			return a.print(client.APITokenList{Tokens: account.Tokens}, tokenRows(account.Tokens))
		}
	}
	return fmt.Errorf("the workspace %s has no service account named %q; `trainyard service-account list` shows them", workspace, args[0])
}
