package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/internal/prose"
)

// addResumptions adds the jobs before and after one to its details.
func addResumptions(job client.Job, add func(label, value string)) {
	name := func(id int64) string { return "job " + strconv.FormatInt(id, 10) }
	if job.Resumes != 0 {
		add("Resumes", name(job.Resumes))
	}
	add("Resumed by", strings.Join(pluck(job.ResumedBy, name), ", "))
}

func (a *app) saveOutputCommand() *cobra.Command {
	var wanted client.OutputDataset
	cmd := &cobra.Command{
		Use: "save ID [FOLDER] --dataset NAME", Short: "Copy an ended job's output to storage, as a dataset",
		Long:    "Copy an ended job's output, or a folder of it, to storage, as a dataset.\nEvery job of the workspace can read that storage.",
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

func (a *app) clearNodeCommand() *cobra.Command {
	return &cobra.Command{
		Use: "clear NAME NODE", Short: "Take the flag off a node that has failed several users' jobs", Args: takes(2, 2), ValidArgsFunction: a.completePools,
		RunE: a.onServer(func(ctx context.Context, api *client.Client, args []string) error {
			pool, err := api.ClearSuspicion(ctx, args[0], args[1])
			if err != nil {
				return err
			}
			return a.done(pool, "Forgot the faults of %s.", oneLine(args[1]))
		}),
	}
}

// nodeNotes says what is wrong with a node.
func nodeNotes(node client.Node) string {
	if node.Suspect == nil {
		return node.Unavailable
	}
	return strings.TrimPrefix(node.Unavailable+"; suspect: "+node.Suspect.String(), "; ")
}
