package cli

import (
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/client"
)

func (a *app) userCommand() *cobra.Command {
	return a.withJSON(Group("user", "Manage the account's users",
		&cobra.Command{Use: "list", Short: "List the users", Args: takes(0, 0), RunE: a.onServer(a.listUsers)},
		a.createUserCommand(), a.passwordCommand(), a.setUserCommand(),
	))
}

func (a *app) listUsers(ctx context.Context, api *client.Client, _ []string) error {
	list, err := api.Users(ctx)
	if err != nil {
		return err
	}
	rows := table{{"USERNAME", "ADMIN", "DISABLED", "CREATED"}}
	for _, user := range list.Users {
		rows.add(user.Username, yesNo(user.Admin), yesNo(user.Disabled), localTime(user.CreatedAt))
	}
	return a.print(list, rows)
}

func (a *app) createUserCommand() *cobra.Command {
	var admin, fromStdin bool
	cmd := &cobra.Command{
		Use: "create USERNAME", Short: "Create a user", Args: takes(1, 1),
		RunE: a.onServer(func(ctx context.Context, api *client.Client, args []string) error {
			prompts, err := a.newPrompter(fromStdin)
			if err != nil {
				return err
			}
			password, err := prompts.newPassword(ctx)
			if err != nil {
				return err
			}
			user, err := api.CreateUser(ctx, client.NewUser{Username: args[0], Password: password, Admin: admin})
			if err != nil {
				return err
			}
			return a.done(user, "Created the user %s. Add them to a workspace with `trainyard member add %[1]s`.", user.Username)
		}),
	}
	cmd.Flags().BoolVar(&admin, "admin", false, "make them an account admin")
	passwordStdinFlag(cmd, &fromStdin)
	return cmd
}

func (a *app) passwordCommand() *cobra.Command {
	var fromStdin bool
	cmd := &cobra.Command{
		Use: "password [USERNAME]", Short: "Change your password, or as an account admin anyone's",
		Long: "Change a password, which signs its user out everywhere else.\n\n" +
			"Unless you are an account admin, your current password is asked for first;\nwith --password-stdin it is the first of two lines.",
		Args: takes(0, 1), ValidArgsFunction: a.completeUsers,
		RunE: a.onServer(func(ctx context.Context, api *client.Client, args []string) error {
			prompts, err := a.newPrompter(fromStdin)
			if err != nil {
				return err
			}
			return a.changePassword(ctx, api, prompts, args)
		}),
	}
	passwordStdinFlag(cmd, &fromStdin)
	return cmd
}

func (a *app) changePassword(ctx context.Context, api *client.Client, prompts *prompter, args []string) error {
	me, err := api.Me(ctx)
	if err != nil {
		return err
	}
	username := append(args, me.Username)[0]
	own := strings.EqualFold(username, me.Username)
	var current string
	if own && !me.Admin {
		if current, err = prompts.password(ctx, "Current password: "); err != nil {
			return err
		}
	}
	password, err := prompts.newPassword(ctx)
	if err != nil {
		return err
	}
	user, err := api.ChangeUser(ctx, username, client.UserChange{Password: &password, CurrentPassword: current})
	if err != nil {
		return err
	}
	if err := a.done(user, "Changed the password of %s.", user.Username); err != nil || !own || os.Getenv(tokenVariable) != "" {
		return err
	}
	// The change has revoked the saved token too.
	login, err := currentLogin()
	if err != nil {
		return err
	}
	return signIn(ctx, login.signedOut(), me.Username, password)
}

func (a *app) setUserCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "set USERNAME", Short: "Make a user an account admin or not, and disable or enable them",
		Example: "  trainyard user set USERNAME --admin\n  trainyard user set USERNAME --disabled=false",
		Args:    takes(1, 1), ValidArgsFunction: a.completeUsers,
	}
	admin := optionalBool(cmd, "admin", "whether they are an account admin")
	disabled := optionalBool(cmd, "disabled", "whether they are kept from signing in")
	cmd.MarkFlagsOneRequired("admin", "disabled")
	cmd.RunE = a.onServer(func(ctx context.Context, api *client.Client, args []string) error {
		user, err := api.ChangeUser(ctx, args[0], client.UserChange{Admin: admin(), Disabled: disabled()})
		if err != nil {
			return err
		}
		return a.done(user, "Changed %s. Account admin: %s. Disabled: %s.", user.Username, yesNo(user.Admin), yesNo(user.Disabled))
	})
	return cmd
}
