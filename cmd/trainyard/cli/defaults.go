package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/client"
)

func (a *app) defaultsCommand() *cobra.Command {
	cmd := a.withWorkspace(&cobra.Command{
		Use: "defaults", Short: "Show or change what fills in a workspace's jobs", Args: takes(0, 0),
		Long: "Show or change what fills in a workspace's jobs. An empty value removes a default.",
	})
	var change client.WorkspaceDefaultsChange
	var secrets *string
	textFlag(cmd, &change.Pool, "pool", "the pool")
	textFlag(cmd, &change.Image, "image", "the name of a shared image")
	textFlag(cmd, &secrets, "secrets", "names of secrets, with commas between them")
	textFlag(cmd, &change.Visibility, "visibility", visibilityUsage)
	textFlag(cmd, &change.CachePath, "cache-path", "the folder for pip's cache and HF_HOME")
	cmd.Flags().StringVar(&change.CacheStorage, "cache-storage", "", storageUsage)
	cmd.RunE = a.inWorkspace(func(ctx context.Context, api *client.Client, workspace string, _ []string) (err error) {
		if secrets != nil {
			change.Secrets = new(strings.Fields(strings.ReplaceAll(*secrets, ",", " ")))
		}
		var defaults client.WorkspaceDefaults
		if change == (client.WorkspaceDefaultsChange{}) {
			defaults, err = api.Defaults(ctx, workspace)
		} else {
			defaults, err = api.ChangeDefaults(ctx, workspace, change)
		}
		if err != nil {
			return err
		}
		return a.print(defaults, table{
			{"Pool:", orDash(defaults.Pool)}, {"Image:", orDash(defaults.Image)}, {"Secrets:", orDash(strings.Join(defaults.Secrets, ","))},
			{"Visibility:", string(defaults.Visibility)}, {"Cache:", orDash(defaults.CachePath)},
		})
	})
	return cmd
}
