package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/client"
)

const noOutputs = "The job has no outputs. Only what it writes to $TRAINYARD_OUTPUT_DIR is kept, and not its working folder."

// outputRef is a path in a job's outputs.
type outputRef struct {
	api       *client.Client
	workspace string
	id        int64
	path      string
}

// onOutput makes a command whose arguments are ID [PATH].
func (a *app) onOutput(cmd *cobra.Command, run func(context.Context, outputRef) error) *cobra.Command {
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if err := takes(1, 2)(cmd, args); err != nil {
			return err
		}
		return jobIDs(1, 1)(cmd, args[:1])
	}
	cmd.ValidArgsFunction = a.completeOutputs
	cmd.RunE = a.inWorkspace(func(ctx context.Context, api *client.Client, workspace string, args []string) error {
		id, err := parseJobID(args[0])
		if err != nil {
			return err
		}
		return run(ctx, outputRef{api, workspace, id, append(args, "")[1]})
	})
	return cmd
}

func (a *app) outputsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "outputs ID [FOLDER]", Short: "List what a job wrote to TRAINYARD_OUTPUT_DIR"}
	return a.onOutput(cmd, func(ctx context.Context, ref outputRef) error {
		list, err := ref.api.Outputs(ctx, ref.workspace, ref.id, ref.path)
		if err != nil {
			return err
		}
		rows := table{{"SIZE", "MODIFIED", "PATH"}}
		for _, entry := range list.Entries {
			size, name := "-", entry.Path
			switch entry.Kind {
			case client.KindFile:
				size = byteSize(entry.Size)
			case client.KindFolder:
				name += "/"
			case client.KindLink:
				name += " -> " + entry.Target
			}
			rows.add(size, localTime(entry.ModifiedAt), name)
		}
		err = a.print(list, rows)
		if len(list.Entries) == 0 && ref.path == "" && !a.json {
			a.say(noOutputs)
		}
		if list.Truncated {
			a.say("The folder has more than these %d entries; `trainyard job download` gets them all.", len(list.Entries))
		}
		return err
	})
}
