package cli

import (
	"context"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/internal/prose"
)

func (a *app) poolCommand() *cobra.Command {
	var nodes bool
	list := a.withWorkspace(&cobra.Command{
		Use: "list", Short: "List the pools and their free GPUs", Args: takes(0, 0),
		Long: "List the pools that your workspace may use. Without -w, an account admin sees all pools.",
		RunE: a.onServer(func(ctx context.Context, api *client.Client, _ []string) error {
			list, err := a.visiblePools(ctx, api)
			switch {
			case err != nil:
				return err
			case nodes:
				return a.print(list, nodeTable(list.Pools))
			}
			return a.print(list, poolTable(list.Pools))
		}),
	})
	list.Flags().BoolVar(&nodes, "nodes", false, "show a row for each node")

	return a.withJSON(Group("pool", "List and set up pools of nodes",
		list, a.showPoolCommand(), a.poolMapCommand(), a.poolQueueCommand(), a.setPoolCommand(),
		a.enginesCommand(), a.addPoolCommand(), a.testPoolCommand(), a.removePoolCommand(), a.labelNodesCommand(), a.clearNodeCommand(),
		a.checkPoolCommand(), a.listChecksCommand(), a.blockMetadataCommand()))
}

func (a *app) visiblePools(ctx context.Context, api *client.Client) (client.PoolList, error) {
	me, err := api.Me(ctx)
	if err != nil {
		return client.PoolList{}, err
	}
	if me.Admin && a.workspaceFlag == "" {
		return api.Pools(ctx)
	}
	_, workspace, err := a.enter(ctx)
	if err != nil {
		return client.PoolList{}, err
	}
	return api.WorkspacePools(ctx, workspace)
}

func poolTable(pools []client.Pool) table {
	rows := table{{"NAME", "ENGINE", "NODES", "GPUS", "FREE", "ISOLATION", "NOTES"}}
	for _, pool := range pools {
		var notes []string
		if pool.Error != "" {
			notes = append(notes, pool.Error)
		}
		if suspects := len(pool.Suspects()); suspects > 0 {
			notes = append(notes, prose.Count(suspects, "suspect node"))
		}
		for _, m := range pool.Maintenance {
			notes = append(notes, "maintenance of "+m.Where()+" from "+localTime(m.StartsAt))
		}
		if pool.Simulated {
			notes = append(notes, "simulated devices")
		}
		if pool.Isolation == "none" && !pool.AllowUnisolated {
			notes = append(notes, "takes only account admins' jobs")
		}
		rows.add(pool.Name, pool.Engine, strconv.Itoa(len(pool.Nodes)), pool.GPUs.String(), pool.FreeGPUs.String(),
			orDash(pool.Isolation), strings.Join(notes, "; "))
	}
	return rows
}

func nodeTable(pools []client.Pool) table {
	rows := table{{"POOL", "NODE", "CPUS", "MEMORY", "GPU TYPE", "GPUS", "FREE", "LABELS", "NOTES"}}
	for _, pool := range pools {
		for _, node := range pool.Nodes {
			rows.add(pool.Name, node.Name, node.CPUs.String(), node.Memory.Rounded(), orDash(node.GPUType),
				node.GPUs.String(), node.FreeGPUs.String(), orDash(labelsText(node.Labels)), nodeNotes(node))
		}
	}
	return rows
}

// nodeNotes says what is wrong with a node.
func nodeNotes(node client.Node) string {
	if node.Suspect == nil {
		return node.Unavailable
	}
	return strings.TrimPrefix(node.Unavailable+"; suspect: "+node.Suspect.String(), "; ")
}
