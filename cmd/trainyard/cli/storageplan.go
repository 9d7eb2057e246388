package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/service/storageplan"
)

func (a *app) planStorageCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "plan --checkpoint SIZE --within TIME", Short: "Work out the bandwidth and capacity that checkpoints need", Args: takes(0, 0),
		Long:    "Work out the bandwidth and capacity that checkpoints need: MB/s = GB × 1024 × k ÷ seconds. It needs no server, except for --storage.",
		Example: "  trainyard storage plan --checkpoint 200GB --within 20m",
	}
	var asked client.StorageQuestion
	cmd.Flags().StringVar(&asked.Checkpoint, "checkpoint", "", "the `size` of a checkpoint")
	cmd.Flags().StringVar(&asked.Within, "within", "", "the `time` that saving or loading it may take")
	cmd.Flags().Float64Var(&asked.K, "k", storageplan.DefaultFactor, "the `factor` for optimizer state and the like, from 6 to 8")
	cmd.Flags().IntSliceVar(&asked.Tiers, "tier", nil, "a tier's `MB/s` per TiB, besides 500 and 1000; repeats")
	cmd.Flags().Int64Var(&asked.Measured, "measured", 0, "a measured speed in `MB/s` to compare with")
	name := cmd.Flags().String("storage", "", "compare with the measured speed of the storage with this `name`")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var measured []client.Storage
		if asked.K == 0 {
			return UsageError("--k must be from 6 to 8")
		}
		if *name != "" {
			api, err := a.connect()
			if err != nil {
				return err
			}
			storage, err := storageNamed(cmd.Context(), api, *name)
			if err != nil {
				return err
			}
			if measured = append(measured, storage); storage.WriteSpeed == 0 {
				return fmt.Errorf("the speed of %s has not been measured; check a pool that has it, or pass --measured", storage.Name)
			}
		}
		plan, err := storageplan.Make(asked, measured)
		if problems, ok := errors.AsType[jobspec.Problems](err); ok {
			return UsageError("%s", strings.Join(pluck(problems, func(p jobspec.Problem) string { return "--" + p.String() }), "; "))
		}
		rows := table{{"Bandwidth:", fmt.Sprintf("%d MB/s, for %s × %g in %s", plan.Bandwidth, plan.Checkpoint.Rounded(), plan.K, plan.Within)}}
		for _, tier := range plan.Tiers {
			rows.add(fmt.Sprintf("At %d MB/s per TiB:", tier.Tier), fmt.Sprintf("%s TB, which gives %d MB/s", strconv.FormatFloat(tier.Capacity, 'f', 1, 64), tier.Bandwidth))
		}
		for _, speed := range plan.Measured {
			verdict := map[bool]string{true: "enough", false: "too slow"}[speed.Enough]
			rows.add(strings.TrimSpace("Measured "+speed.Storage)+":", fmt.Sprintf("%d MB/s is %s: it takes %s", speed.Speed, verdict, speed.Takes))
		}
		return a.print(plan, rows)
	}
	return cmd
}

func storageNamed(ctx context.Context, api *client.Client, name string) (client.Storage, error) {
	list, err := api.Storage(ctx)
	if err != nil {
		return client.Storage{}, err
	}
	at := slices.IndexFunc(list.Storage, func(storage client.Storage) bool { return storage.Name == name })
	if at < 0 {
		return client.Storage{}, fmt.Errorf("there is no storage named %q; `trainyard storage list` has all", name)
	}
	return list.Storage[at], nil
}

func (a *app) showStorageCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "show NAME", Short: "Show a storage, with the lines that mount it on a node", Args: takes(1, 1)}
	cmd.RunE = a.onServer(func(ctx context.Context, api *client.Client, args []string) error {
		storage, err := storageNamed(ctx, api, args[0])
		if err != nil {
			return err
		}
		speed := "not measured"
		if storage.MeasuredAt != nil {
			speed = fmt.Sprintf("%d MB/s, on %s", storage.WriteSpeed, localTime(*storage.MeasuredAt))
		}
		return a.print(storage, table{
			{"Kind:", string(storage.Kind)}, {"Source:", orDash(storage.Source)}, {"Mount path:", storage.MountPath}, {"Read-only:", yesNo(storage.ReadOnly)},
			{"Write speed:", speed}, {"Mount, as root:", orDash(storage.MountCommand)}, {"Line of /etc/fstab:", orDash(storage.Fstab)},
		})
	})
	return cmd
}
