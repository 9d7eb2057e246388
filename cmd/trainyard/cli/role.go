package cli

import (
	"context"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/rbac"
)

const levelsHelp = "\n\nThe modules are jobs, datasets, images, code, secrets and members. The levels are\n" +
	"none, read (own and shared), own (also create, and change own) and full.\nFor members, read is the audit log, and full also members, roles and settings."

func (a *app) roleCommand() *cobra.Command {
	create := a.roleEditCommand(func(ctx context.Context, api *client.Client, workspace, name string, change client.RoleChange) (client.Role, error) {
		role := client.NewRole{Name: name, Levels: change.Levels, MaxPriority: change.MaxPriority}
		if change.Description != nil {
			role.Description = *change.Description
		}
		return api.CreateRole(ctx, workspace, role)
	})
	create.Use, create.Short = "create NAME [MODULE=LEVEL...]", "Create a custom role"
	create.Long, create.Example = create.Short+"."+levelsHelp, "  trainyard role create intern jobs=own datasets=read --max-priority 2"

	set := a.roleEditCommand(func(ctx context.Context, api *client.Client, workspace, name string, change client.RoleChange) (client.Role, error) {
		return api.ChangeRole(ctx, workspace, name, change)
	})
	set.Use, set.Short = "set NAME [MODULE=LEVEL...]", "Change a custom role, or a built-in role's highest priority"
	set.Long, set.Example = set.Short+". What is not named stays."+levelsHelp, "  trainyard role set developer --max-priority 4"
	set.ValidArgsFunction = a.completeRoles

	return a.withJSON(a.withWorkspace(Group("role", "Manage a workspace's roles",
		&cobra.Command{Use: "list", Short: "Show the rights of every role", Args: takes(0, 0), RunE: a.inWorkspace(a.listRoles)},
		create, set,
		&cobra.Command{Use: "delete NAME...", Short: "Delete custom roles that nobody holds",
			Args: takes(1, -1), ValidArgsFunction: a.completeRoles, RunE: a.inWorkspace(a.deleteRoles)},
	)))
}

// roleEditCommand reads the arguments and flags that create and set share.
func (a *app) roleEditCommand(save func(ctx context.Context, api *client.Client, workspace, name string, change client.RoleChange) (client.Role, error)) *cobra.Command {
	cmd := &cobra.Command{Args: takes(1, -1)}
	description := cmd.Flags().String("description", "", "what the role is for")
	priority := cmd.Flags().Int("max-priority", 0, "the highest priority that it may ask for")
	cmd.RunE = a.inWorkspace(func(ctx context.Context, api *client.Client, workspace string, args []string) error {
		change := client.RoleChange{Levels: map[string]string{}}
		for _, arg := range args[1:] {
			module, level, ok := strings.Cut(arg, "=")
			if !ok {
				return UsageError("%q must be MODULE=LEVEL, such as jobs=read", arg)
			}
			change.Levels[module] = level
		}
		if cmd.Flags().Changed("description") {
			change.Description = description
		}
		if cmd.Flags().Changed("max-priority") {
			change.MaxPriority = priority
		}
		role, err := save(ctx, api, workspace, args[0], change)
		if err != nil {
			return err
		}
		return a.done(role, "Saved the role %s in %s. Its highest priority is %d.", role.Name, workspace, role.MaxPriority)
	})
	return cmd
}

func (a *app) listRoles(ctx context.Context, api *client.Client, workspace string, _ []string) error {
	list, err := api.Roles(ctx, workspace)
	if err != nil {
		return err
	}
	var rows table
	add := func(label string, cell func(client.Role) string) {
		rows.add(append([]string{label}, pluck(list.Roles, cell)...)...)
	}
	add("ROLE", func(role client.Role) string { return role.Name })
	add("in PAI", func(role client.Role) string { return orDash(role.Title) })
	add("members", func(role client.Role) string { return strconv.Itoa(role.Members) })
	add("highest priority", func(role client.Role) string { return strconv.Itoa(role.MaxPriority) })
	for _, right := range rbac.Rights {
		add(string(right), func(role client.Role) string { return orDash(strings.Join(role.Rights[string(right)], ",")) })
	}
	return a.print(list, rows)
}

func (a *app) deleteRoles(ctx context.Context, api *client.Client, workspace string, names []string) error {
	return a.forEach("role", names, func(name string) error {
		err := api.DeleteRole(ctx, workspace, name)
		if err == nil {
			a.say("Deleted the role %s.", name)
		}
		return err
	})
}

func (a *app) completeRoles(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	return a.fromWorkspace(cmd, func(ctx context.Context, api *client.Client, workspace string) ([]string, error) {
		list, err := api.Roles(ctx, workspace)
		return pluck(list.Roles, func(role client.Role) string { return role.Name }), err
	})
}
