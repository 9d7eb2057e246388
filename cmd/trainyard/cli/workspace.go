package cli

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/client"
)

func (a *app) workspaceCommand() *cobra.Command {
	var description string
	create := &cobra.Command{
		Use: "create NAME", Short: "Create a workspace", Args: takes(1, 1),
		RunE: a.onServer(func(ctx context.Context, api *client.Client, args []string) error {
			workspace, err := api.CreateWorkspace(ctx, client.NewWorkspace{Name: args[0], Description: description})
			if err != nil {
				return err
			}
			return a.done(workspace, "Created the workspace %s. Work in it with `trainyard workspace use %[1]s`.", workspace.Name)
		}),
	}
	create.Flags().StringVar(&description, "description", "", "what the workspace is for")
	return a.withJSON(Group("workspace", "List, create and choose workspaces",
		&cobra.Command{Use: "list", Short: "List the workspaces that you may see", Args: takes(0, 0), RunE: a.onServer(a.listWorkspaces)},
		create, a.logSettingsCommand(), a.defaultsCommand(),
		&cobra.Command{Use: "use NAME", Short: "Work in a workspace without -w from now on", Args: takes(1, 1),
			ValidArgsFunction: a.completeWorkspaces, RunE: a.onServer(a.useWorkspace)},
		&cobra.Command{Use: "delete NAME", Short: "Delete a workspace", Args: takes(1, 1),
			ValidArgsFunction: a.completeWorkspaces, RunE: a.onServer(a.deleteWorkspace)},
	))
}

func (a *app) listWorkspaces(ctx context.Context, api *client.Client, _ []string) error {
	list, err := api.Workspaces(ctx)
	if err != nil {
		return err
	}
	rows := table{{"NAME", "OWNER", "YOUR ROLES", "DESCRIPTION"}}
	for _, workspace := range list.Workspaces {
		rows.add(workspace.Name, workspace.Owner, orDash(strings.Join(workspace.Roles, ",")), workspace.Description)
	}
	return a.print(list, rows)
}

func (a *app) useWorkspace(ctx context.Context, api *client.Client, args []string) error {
	workspace, err := api.Workspace(ctx, args[0])
	if err != nil {
		return err
	}
	saved, err := loadLogin()
	if err != nil {
		return err
	}
	if saved.URL != api.Address() && saved.Token != "" {
		return fmt.Errorf("your saved login is for %s; for this server, set %s=%s", saved.URL, workspaceVariable, workspace.Name)
	}
	if saved.URL != api.Address() {
		saved = savedLogin{URL: api.Address()} // its device token and authority are another server's
	}
	saved.Workspace = workspace.Name
	if err := saved.save(); err != nil {
		return err
	}
	if other := os.Getenv(workspaceVariable); other != "" && other != workspace.Name {
		a.say("%s comes before this choice; unset it.", workspaceVariable)
	}
	return a.done(workspace, "Now working in %s.", workspace.Name)
}

func (a *app) deleteWorkspace(ctx context.Context, api *client.Client, args []string) error {
	if err := api.DeleteWorkspace(ctx, args[0]); err != nil {
		return err
	}
	a.say("Deleted the workspace %s.", args[0])
	if saved, _ := loadLogin(); saved.URL == api.Address() && saved.Workspace == args[0] {
		saved.Workspace = ""
		return saved.save()
	}
	return nil
}
