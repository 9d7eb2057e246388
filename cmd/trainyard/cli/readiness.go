package cli

import (
	"context"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/internal/pace"
	"github.com/trainyard/trainyard/jobspec"
)

const checkPoll = 500 * time.Millisecond

// checkFlags adds a flag for each setting, and returns the changes that were given.
func checkFlags(cmd *cobra.Command) *[]func(*client.CheckSettings) {
	type settings = client.CheckSettings
	changes := new([]func(*settings))
	override(cmd, changes, "image", "the `image` of the check's jobs", asText, func(s *settings, v string) { s.Image = v })
	override(cmd, changes, "python-env", "a `folder` on the nodes with PyTorch, for the all-reduce", asText, func(s *settings, v string) { s.PythonEnv = v })
	override(cmd, changes, "git-url", "the `URL` of a repository that jobs must reach", asText, func(s *settings, v string) { s.GitURL = v })
	override(cmd, changes, "gpus-per-node", "the `number` of GPUs that each node must have", atLeast(0), func(s *settings, v int) { s.GPUsPerNode = v })
	override(cmd, changes, "accelerator", "the `name` of other accelerators that the nodes have", asText, func(s *settings, v string) { s.Accelerator = v })
	override(cmd, changes, "accelerator-command", "shell `text` that fails unless those are well", asText, func(s *settings, v string) { s.AcceleratorCommand = v })
	override(cmd, changes, "skip", "a `list` of metadata, all-reduce and names of storage", asText, func(s *settings, v string) { s.Skip = jobspec.SplitList(v) })
	override(cmd, changes, "workspace", "the `workspace` that holds the check's jobs", asText, func(s *settings, v string) { s.Workspace = v })
	override(cmd, changes, "wait", "the `time` that a node's job may take to start (default 3m)", jobspec.ParseDuration, func(s *settings, v jobspec.Duration) { s.Wait = v })
	override(cmd, changes, "cordon", "cordon the nodes that fail", strconv.ParseBool, func(s *settings, v bool) { s.Cordon = v })
	cmd.Flags().Lookup("cordon").NoOptDefVal = "true"
	return changes
}

func (a *app) checkPoolCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "check [POOL [NODE...]]", Short: "Check that a pool's nodes are ready for jobs", Args: takes(0, -1), ValidArgsFunction: a.completePools,
		Long: "Run a job on each node, and check its network, GPUs, disks and storage. The pool may be left out if there is only one.\n" +
			"It exits with 1 if something fails, or if a node's job never ran. Flags hold for this check, unless you --save them.",
		Example: "  trainyard pool check lab\n  trainyard pool check lab --git-url https://git.example.com/ml/train.git --cordon --save",
	}
	changes := checkFlags(cmd)
	save := cmd.Flags().Bool("save", false, "keep the flags for later checks, and for those before nodes are resumed")
	cmd.RunE = a.onServer(func(ctx context.Context, api *client.Client, args []string) error {
		if len(args) == 0 {
			list, err := api.Pools(ctx)
			if err != nil {
				return err
			} else if len(list.Pools) != 1 {
				return UsageError("name the pool to check; `trainyard pool list` has them")
			}
			args = []string{list.Pools[0].Name}
		}
		wanted := client.NewCheck{Nodes: args[1:]}
		if len(*changes) > 0 {
			readiness, err := api.Readiness(ctx, args[0])
			for _, change := range *changes {
				change(&readiness.Settings)
			}
			if wanted.Settings = &readiness.Settings; err == nil && *save {
				_, err = api.SetCheckSettings(ctx, args[0], readiness.Settings)
			}
			if err != nil {
				return err
			}
		}
		check, err := api.CheckPool(ctx, args[0], wanted)
		if err != nil {
			return err
		}
		return a.followCheck(ctx, api, check)
	})
	return cmd
}

// followCheck outlasts a restart of the server.
func (a *app) followCheck(ctx context.Context, api *client.Client, check client.Check) error {
	for said := ""; check.EndedAt == nil; {
		if check.Progress != said {
			said = check.Progress
			a.say("Check %d: %s", check.ID, said)
		}
		if !pace.Sleep(ctx, checkPoll) {
			return ctx.Err()
		}
		if now, err := api.PoolCheck(ctx, check.Pool, check.ID); err == nil {
			check = now
		} else if !client.IsTemporary(err) {
			return err
		}
	}
	err := a.print(check, findingsTable(check.Findings))
	if matrix := check.Matrix(); err == nil && !a.json && len(matrix.Nodes) > 0 {
		rows := table{{""}, append([]string{"FROM, TO"}, matrix.Nodes...)}
		for i, links := range matrix.Rows {
			rows.add(append([]string{matrix.Nodes[i]}, pluck(links, client.NodeLink.Figures)...)...)
		}
		if err = a.print(nil, rows); check.Sampled {
			a.say("The links are a sample, and --json has all that were tried.")
		}
	}
	for _, node := range check.Cordoned {
		a.say("Cordoned %s. Once it is mended: trainyard pool resume %s %[1]s", node, check.Pool)
	}
	a.say("Check %d: %s.", check.ID, check.Tally())
	if err == nil && (check.Result == client.ResultFail || check.Result == client.ResultNotChecked) {
		return errReported
	}
	return err
}

func (a *app) listChecksCommand() *cobra.Command {
	return &cobra.Command{
		Use: "checks POOL [ID]", Short: "List a pool's readiness checks, or show one", Args: takes(1, 2), ValidArgsFunction: a.completePools,
		RunE: a.onServer(func(ctx context.Context, api *client.Client, args []string) error {
			if len(args) == 2 {
				id, err := strconv.ParseInt(args[1], 10, 64)
				if err != nil {
					return UsageError("%q is no id; leave it out to list them", args[1])
				}
				check, err := api.PoolCheck(ctx, args[0], id)
				if err != nil {
					return err
				}
				return a.followCheck(ctx, api, check)
			}
			readiness, err := api.Readiness(ctx, args[0])
			if err != nil {
				return err
			}
			rows := table{{"ID", "RESULT", "NODES", "BY", "STARTED"}}
			for _, check := range readiness.Checks {
				rows.add(strconv.FormatInt(check.ID, 10), check.Result+check.Progress, client.Maintenance{Nodes: check.Nodes}.Where(), check.Author, localTime(check.CreatedAt))
			}
			return a.print(readiness, rows)
		}),
	}
}
