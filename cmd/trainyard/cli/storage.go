package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/client"
)

const (
	sourceUsage    = "SERVER:/EXPORT for nfs, the device for block, the claim's name for pvc"
	mountPathUsage = "where it is mounted on the nodes"
	readOnlyUsage  = "let no job write to it"
)

func (a *app) storageCommand() *cobra.Command {
	list := a.withWorkspace(&cobra.Command{
		Use: "list", Short: "List storage", Args: takes(0, 0), RunE: a.onServer(a.listStorage),
		Long: "List the storage that your workspace may use. Without -w, an account admin sees all of it.",
	})
	remove := &cobra.Command{Use: "remove NAME", Short: "Forget a storage, and leave its files", Args: takes(1, 1)}
	remove.RunE = a.onServer(func(ctx context.Context, api *client.Client, args []string) error {
		err := api.DeleteStorage(ctx, args[0])
		if err == nil {
			a.say("Removed %s. Its files stay.", args[0])
		}
		return err
	})
	return a.withJSON(Group("storage", "Register storage and grant it to workspaces",
		list, a.showStorageCommand(), a.planStorageCommand(), a.addStorageCommand(), a.setStorageCommand(), remove, a.grantStorageCommand(), a.revokeStorageCommand()))
}

func (a *app) addStorageCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "add NAME MOUNT_PATH", Short: "Register storage that the nodes have mounted", Args: takes(2, 2),
		Example: "  trainyard storage add shared /mnt/shared --kind nfs --source files:/export/ml",
	}
	var request client.NewStorage
	cmd.Flags().StringVar((*string)(&request.Kind), "kind", string(client.HostPath), "nfs, block, host or pvc")
	cmd.Flags().StringVar(&request.Source, "source", "", sourceUsage)
	cmd.Flags().BoolVar(&request.ReadOnly, "read-only", false, readOnlyUsage)
	cmd.Flags().StringVar(&request.Description, "description", "", "what it is for")
	cmd.RunE = a.onServer(func(ctx context.Context, api *client.Client, args []string) error {
		request.Name, request.MountPath = args[0], args[1]
		storage, err := api.CreateStorage(ctx, request)
		if err != nil {
			return err
		}
		return a.done(storage, "Registered %s. Give it to a workspace with: trainyard storage grant %[1]s -w WORKSPACE", storage.Name)
	})
	return cmd
}

func (a *app) setStorageCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "set NAME", Short: "Change a storage", Args: takes(1, 1)}
	var change client.StorageChange
	textFlag(cmd, &change.Source, "source", sourceUsage)
	textFlag(cmd, &change.MountPath, "mount-path", mountPathUsage)
	textFlag(cmd, &change.Description, "description", "what it is for")
	readOnly := optionalBool(cmd, "read-only", readOnlyUsage)
	cmd.MarkFlagsOneRequired("source", "mount-path", "description", "read-only")
	cmd.RunE = a.onServer(func(ctx context.Context, api *client.Client, args []string) error {
		change.ReadOnly = readOnly()
		storage, err := api.ChangeStorage(ctx, args[0], change)
		if err != nil {
			return err
		}
		return a.done(storage, "Changed %s.", storage.Name)
	})
	return cmd
}

func (a *app) grantStorageCommand() *cobra.Command {
	cmd := a.withWorkspace(&cobra.Command{Use: "grant NAME", Short: "Let a workspace use a storage, or replace the terms", Args: takes(1, 1)})
	var terms client.StorageTerms
	var force bool
	cmd.Flags().StringVar(&terms.Folder, "folder", "", "grant only this subfolder")
	cmd.Flags().BoolVar(&terms.ReadOnly, "read-only", false, readOnlyUsage)
	cmd.Flags().BoolVar(&terms.Open, "open", false, "show all of it to every job, and not only the datasets that a job names")
	forceFlag(cmd, &force)
	cmd.RunE = a.inWorkspace(func(ctx context.Context, api *client.Client, workspace string, args []string) error {
		storage, err := api.GrantStorage(ctx, workspace, args[0], terms, force)
		if err != nil {
			return err
		}
		return a.done(storage, "Granted %s to %s, whose jobs see %s.", storage.Name, workspace, seenOf(terms.Open))
	})
	return cmd
}

// seenOf says what a job sees of a granted folder.
func seenOf(open bool) string {
	if open {
		return "all of it"
	}
	return "only their datasets"
}

func (a *app) revokeStorageCommand() *cobra.Command {
	cmd := a.withWorkspace(&cobra.Command{Use: "revoke NAME", Short: "Take a storage from a workspace", Args: takes(1, 1)})
	var force bool
	forceFlag(cmd, &force)
	cmd.RunE = a.inWorkspace(func(ctx context.Context, api *client.Client, workspace string, args []string) error {
		err := api.RevokeStorage(ctx, workspace, args[0], force)
		if err == nil {
			a.say("Took %s from %s.", args[0], workspace)
		}
		return err
	})
	return cmd
}

func (a *app) listStorage(ctx context.Context, api *client.Client, _ []string) error {
	me, err := api.Me(ctx)
	if err != nil {
		return err
	} else if !me.Admin || a.workspaceFlag != "" {
		return a.listGrantedStorage(ctx)
	}
	list, err := api.Storage(ctx)
	if err != nil {
		return err
	}
	rows := table{{"NAME", "KIND", "SOURCE", "MOUNT PATH", "READ-ONLY", "GRANTED TO"}}
	for _, storage := range list.Storage {
		grants := pluck(storage.Grants, func(g client.StorageGrant) string {
			text := strings.TrimSuffix(g.Workspace+":"+g.Folder, ":")
			if g.Open {
				text += " (open)"
			}
			return text
		})
		rows.add(storage.Name, string(storage.Kind), orDash(storage.Source), storage.MountPath, yesNo(storage.ReadOnly), orDash(strings.Join(grants, ",")))
	}
	return a.print(list, rows)
}

func (a *app) listGrantedStorage(ctx context.Context) error {
	api, workspace, err := a.enter(ctx)
	if err != nil {
		return err
	}
	list, err := api.GrantedStorage(ctx, workspace)
	if err != nil {
		return err
	}
	rows := table{{"NAME", "KIND", "PATH", "READ-ONLY", "JOBS SEE", "DESCRIPTION"}}
	for _, storage := range list.Storage {
		rows.add(storage.Name, string(storage.Kind), storage.Path, yesNo(storage.ReadOnly), seenOf(storage.Open), storage.Description)
	}
	return a.print(list, rows)
}
