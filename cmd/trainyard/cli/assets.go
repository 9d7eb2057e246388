package cli

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/client"
)

// assetCommands are the commands for one kind of asset.
type assetCommands struct {
	*app
	kind client.AssetKind
}

func (a *app) assetCommand(name string, kind client.AssetKind) *cobra.Command {
	c := assetCommands{a, kind}
	noun := kind.Noun()
	var force bool
	remove := &cobra.Command{Use: "delete NAME...", Short: "Delete " + noun + "s", Args: takes(1, -1), ValidArgsFunction: c.complete}
	forceFlag(remove, &force)
	remove.RunE = a.inWorkspace(func(ctx context.Context, api *client.Client, workspace string, names []string) error {
		return a.forEach(noun, names, func(name string) error {
			err := api.DeleteAsset(ctx, workspace, kind, name, force)
			if err == nil {
				a.say("Deleted the %s %s.", noun, name)
			}
			return err
		})
	})
	commands := []*cobra.Command{
		{Use: "list", Short: "List the " + noun + "s that you may read", Args: takes(0, 0), RunE: a.inWorkspace(c.list)},
		{Use: "get NAME", Short: "Show one " + noun, Args: takes(1, 1), ValidArgsFunction: c.complete, RunE: a.inWorkspace(c.get)},
		c.createCommand(), c.setCommand(), remove,
	}
	if kind == client.Datasets {
		commands = append(commands, c.addVersionCommand())
	}
	group := Group(name, "Manage a workspace's "+noun+"s", commands...)
	group.Long = group.Short + ".\n\nNAME means your private " + noun + ", or else the shared one. An id does too."
	return a.withJSON(a.withWorkspace(group))
}

func forceFlag(cmd *cobra.Command, force *bool) {
	cmd.Flags().BoolVar(force, "force", false, "go ahead although it is in use")
}

func (c assetCommands) createCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "create NAME", Short: "Add a new " + c.kind.Noun(), Args: c.takesName}
	read := c.fieldFlags(cmd, true)
	cmd.RunE = c.inWorkspace(func(ctx context.Context, api *client.Client, workspace string, args []string) error {
		fields, err := read(ctx)
		if err != nil {
			return err
		}
		fields.Name = args[0]
		asset, err := api.CreateAsset(ctx, workspace, c.kind, fields)
		if err != nil {
			return err
		}
		return c.done(asset, "Created the %s %s, with the visibility %s.", c.kind.Noun(), asset.Name, asset.Visibility)
	})
	return cmd
}

func (c assetCommands) setCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "set NAME", Short: "Change or share one " + c.kind.Noun(), Args: c.takesName, ValidArgsFunction: c.complete}
	read := c.fieldFlags(cmd, false)
	var force bool
	forceFlag(cmd, &force)
	cmd.RunE = c.inWorkspace(func(ctx context.Context, api *client.Client, workspace string, args []string) error {
		fields, err := read(ctx)
		if err != nil {
			return err
		} else if fields == (client.AssetFields{}) {
			return UsageError("give a flag that says what to change")
		}
		asset, err := api.ChangeAsset(ctx, workspace, c.kind, args[0], fields, force)
		if err != nil {
			return err
		}
		return c.done(asset, "Changed the %s %s.", c.kind.Noun(), asset.Name)
	})
	return cmd
}

// takesName does not repeat an argument too many, which may be a secret's value.
func (c assetCommands) takesName(cmd *cobra.Command, args []string) error {
	if len(args) > 1 && c.kind == client.Secrets {
		return UsageError("a value is never an argument, which others can see; pipe it in, or use --value-file")
	}
	return takes(1, 1)(cmd, args)
}

func (c assetCommands) addVersionCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "add-version NAME PATH", Short: "Give a dataset its next version", Args: takes(2, 2), ValidArgsFunction: c.complete}
	var version client.NewDatasetVersion
	cmd.Flags().StringVar(&version.Storage, "storage", "", storageUsage)
	cmd.Flags().StringVar(&version.Note, "note", "", "what is new in it")
	cmd.RunE = c.inWorkspace(func(ctx context.Context, api *client.Client, workspace string, args []string) error {
		version.Path = args[1]
		asset, err := api.AddDatasetVersion(ctx, workspace, args[0], version)
		if err != nil {
			return err
		}
		return c.done(asset, "%s is now at %s.", asset.Name, asset.Summary())
	})
	return cmd
}

func (c assetCommands) list(ctx context.Context, api *client.Client, workspace string, _ []string) error {
	list, err := api.Assets(ctx, workspace, c.kind)
	if err != nil {
		return err
	}
	rows := table{{"ID", "NAME", "OWNER", "VISIBILITY", "HOLDS", "DESCRIPTION"}}
	for _, asset := range list.Assets {
		rows.add(strconv.FormatInt(asset.ID, 10), asset.Name, asset.Owner, string(asset.Visibility), asset.Summary(), shorten(asset.Description, 60))
	}
	return c.print(list, rows)
}

func (c assetCommands) get(ctx context.Context, api *client.Client, workspace string, args []string) error {
	asset, err := api.Asset(ctx, workspace, c.kind, args[0])
	if err != nil {
		return err
	}
	rows := table{{"Name:", asset.Name}, {"Id:", strconv.FormatInt(asset.ID, 10)}}
	for _, fact := range append(asset.Facts(), [2]string{"Changed", localTime(asset.UpdatedAt)}) {
		rows.add(fact[0]+":", fact[1])
	}
	for _, version := range asset.Versions {
		rows.add("Version "+strconv.Itoa(version.Number)+":", version.Path+version.Unavailable, version.Note)
	}
	return c.print(asset, rows)
}

func (c assetCommands) complete(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	return c.fromWorkspace(cmd, func(ctx context.Context, api *client.Client, workspace string) ([]string, error) {
		list, err := api.Assets(ctx, workspace, c.kind)
		return pluck(list.Assets, func(asset client.Asset) string { return asset.Reference }), err
	})
}
