package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/client"
)

func (a *app) mappingCommand() *cobra.Command {
	list := &cobra.Command{Use: "list", Short: "List the mappings", Args: takes(0, 0)}
	list.RunE = a.onServer(func(ctx context.Context, api *client.Client, _ []string) error {
		list, err := api.Mappings(ctx)
		if err != nil {
			return err
		}
		rows := table{{"KIND", "NAME", "STANDS FOR"}}
		for _, mapping := range list.Mappings {
			rows.add(string(mapping.Kind), mapping.Name, mapping.Target)
		}
		return a.print(list, rows)
	})
	set := &cobra.Command{
		Use: "set KIND NAME TARGET", Short: "Map a queue to a pool, a bucket to storage, or an accelerator to GPU types", Args: takes(3, 3),
		Example: "  trainyard mapping set queue normal local\n  trainyard mapping set bucket gs://team-data shared/data\n" +
			"  trainyard mapping set accelerator NVIDIA_TESLA_P100 A100,H100",
		ValidArgs: names(client.MappingKinds),
	}
	set.RunE = a.onServer(func(ctx context.Context, api *client.Client, args []string) error {
		mapping, err := api.SetMapping(ctx, client.Mapping{Kind: client.MappingKind(args[0]), Name: args[1], Target: args[2]})
		if err != nil {
			return err
		}
		return a.done(mapping, "The %s %s now stands for %s.", mapping.Kind, mapping.Name, mapping.Target)
	})
	remove := &cobra.Command{Use: "remove KIND NAME", Short: "Remove a mapping", Args: takes(2, 2), ValidArgs: names(client.MappingKinds)}
	remove.RunE = a.onServer(func(ctx context.Context, api *client.Client, args []string) error {
		err := api.DeleteMapping(ctx, client.MappingKind(args[0]), args[1])
		if err == nil {
			a.say("Removed the mapping of %s.", args[1])
		}
		return err
	})
	return a.withJSON(Group("mapping", "Say what queues, buckets and accelerators in job files stand for", list, set, remove))
}
