package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/internal/prose"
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

func (a *app) saveOutputCommand() *cobra.Command {
	var wanted client.OutputDataset
	cmd := &cobra.Command{
		Use: "save ID [FOLDER] --dataset NAME", Short: "Copy an ended job's output to storage, as a dataset",
		Long:    "Copy an ended job's output, or a folder of it, to storage, as a dataset.\nWith an open grant, every job of the workspace can read that storage.",
		Example: "  trainyard job save 12 tokens --dataset corpus\n  trainyard job save 15 tokens --dataset corpus --new-version",
	}
	cmd.Flags().StringVar(&wanted.Name, "dataset", "", "the dataset's `name`")
	cmd.Flags().BoolVar(&wanted.NewVersion, "new-version", false, "add a version to a dataset that exists")
	cmd.Flags().StringVar(&wanted.Storage, "storage", "", "the `storage` to copy to (default: the first that the server can write to)")
	cmd.Flags().StringVar((*string)(&wanted.Visibility), "visibility", "", "`who` may use a new dataset: private or workspace")
	cmd.Flags().StringVar(&wanted.Note, "note", "", "a `text` about the version")
	cmd.MarkFlagsOneRequired("dataset")
	return a.onOutput(cmd, func(ctx context.Context, ref outputRef) error {
		wanted.Path = ref.path
		saved, err := ref.api.SaveOutput(ctx, ref.workspace, ref.id, wanted)
		if err != nil && ctx.Err() != nil {
			return fmt.Errorf("interrupted; the copy goes on, and `trainyard dataset get %s` shows it once it is whole", oneLine(wanted.Name))
		}
		if err != nil {
			return err
		}
		for _, note := range saved.LeftOut {
			a.say("Left out %s.", oneLine(note))
		}
		return a.done(saved, "Copied %s, %s, to the dataset %s: %s.", prose.Count(saved.Files, "file"), byteSize(saved.Size), saved.Dataset.Name, saved.Dataset.Summary())
	})
}
