package cli

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/rbac"
)

func (a *app) memberCommand() *cobra.Command {
	var roleNames []string
	for _, role := range rbac.BuiltInRoles {
		roleNames = append(roleNames, role.Name)
	}
	roles := "\n\nThe built-in roles are " + strings.Join(roleNames, ", ") + ".\n`trainyard role list` also shows the workspace's custom ones."
	complete := func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if len(args) == 0 {
			return a.completeUsers(cmd, args, prefix)
		}
		return a.completeRoles(cmd, args, prefix)
	}
	return a.withJSON(a.withWorkspace(Group("member", "Manage who belongs to a workspace",
		&cobra.Command{Use: "list", Short: "List the members and their roles", Args: takes(0, 0), RunE: a.inWorkspace(a.listMembers)},
		&cobra.Command{Use: "add USERNAME [ROLE...]", Short: "Give a user roles, beside any that they have",
			Long: "Give a user roles, beside any that they have. Without ROLE it is developer." + roles,
			Args: takes(1, -1), ValidArgsFunction: complete, RunE: a.inWorkspace(a.addMember)},
		&cobra.Command{Use: "set USERNAME ROLE...", Short: "Give a user exactly these roles", Long: "Give a user exactly these roles." + roles,
			Args: takes(2, -1), ValidArgsFunction: complete, RunE: a.inWorkspace(a.setMember)},
		&cobra.Command{Use: "remove USERNAME...", Short: "Take users out of the workspace",
			Args: takes(1, -1), ValidArgsFunction: a.completeMembers, RunE: a.inWorkspace(a.removeMembers)},
		&cobra.Command{Use: "rights [USERNAME]", Short: "Show what you or another user may do, and through which role",
			Args: takes(0, 1), ValidArgsFunction: a.completeMembers, RunE: a.inWorkspace(a.showRights)},
		&cobra.Command{Use: "make-owner USERNAME", Short: "Hand the workspace over to a member",
			Args: takes(1, 1), ValidArgsFunction: a.completeMembers, RunE: a.inWorkspace(a.handOver)},
	)))
}

func (a *app) listMembers(ctx context.Context, api *client.Client, workspace string, _ []string) error {
	list, err := api.Members(ctx, workspace)
	if err != nil {
		return err
	}
	rows := table{{"USERNAME", "ROLES", "OWNER"}}
	for _, member := range list.Members {
		rows.add(member.Username, orDash(strings.Join(member.Roles, ",")), yesNo(member.Owner))
	}
	return a.print(list, rows)
}

func (a *app) addMember(ctx context.Context, api *client.Client, workspace string, args []string) error {
	if len(args) == 1 {
		args = append(args, rbac.RoleDeveloper)
	}
	list, err := api.Members(ctx, workspace)
	if err != nil {
		return err
	}
	for _, member := range list.Members {
		if strings.EqualFold(member.Username, args[0]) {
			args = append(args, member.Roles...)
		}
	}
	return a.setMember(ctx, api, workspace, args)
}

func (a *app) setMember(ctx context.Context, api *client.Client, workspace string, args []string) error {
	roles := slices.Compact(slices.Sorted(strings.SplitSeq(strings.Join(args[1:], ","), ",")))
	member, err := api.SetMember(ctx, workspace, args[0], roles)
	if err != nil {
		return err
	}
	return a.done(member, "%s is now %s in %s.", member.Username, strings.Join(member.Roles, " and "), workspace)
}

func (a *app) removeMembers(ctx context.Context, api *client.Client, workspace string, usernames []string) error {
	return a.forEach("member", usernames, func(username string) error {
		err := api.RemoveMember(ctx, workspace, username)
		if err == nil {
			a.say("Removed %s from %s.", username, workspace)
		}
		return err
	})
}

func (a *app) showRights(ctx context.Context, api *client.Client, workspace string, args []string) error {
	if len(args) == 0 {
		me, err := api.Me(ctx)
		if err != nil {
			return err
		}
		args = []string{me.Username}
	}
	member, err := api.MemberRights(ctx, workspace, args[0])
	if err != nil {
		return err
	}
	rows := table{{"RIGHT", "COVERS", "THROUGH", "MEANING"}}
	for _, right := range member.Rights {
		rows.add(right.Right, orDash(strings.Join(right.Scopes, ",")), orDash(strings.Join(right.Through, ",")), right.Description)
	}
	rows.add("highest priority", strconv.Itoa(member.MaxPriority), orDash(strings.Join(member.MaxPriorityThrough, ",")))
	if member.Disabled {
		a.say("%s is disabled, and can use none of these rights.", member.Username)
	}
	return a.print(member, rows)
}

func (a *app) handOver(ctx context.Context, api *client.Client, workspace string, args []string) error {
	member, err := api.HandOver(ctx, workspace, args[0])
	if err != nil {
		return err
	}
	return a.done(member, "%s now owns %s.", member.Username, workspace)
}
