package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/client"
)

// shownFrames of a verdict's stack are printed with the job; --json has them all.
const shownFrames = 5

// verdictDetails passes each part of a verdict beyond its message to add.
func verdictDetails(job client.Job, add func(label, value string)) {
	v := job.Verdict
	if v.Instance != "" {
		where := v.Instance
		if v.Node != "" {
			where += " on " + v.Node
		}
		if v.Line > 0 {
			where += fmt.Sprintf(", line %d", v.Line)
		}
		add("Where", fmt.Sprintf("%s; see `trainyard job logs %d -w %s --instance %s --attempt %d`", where, job.ID, job.Workspace, v.Instance, v.Attempt))
	}
	add("Stack", strings.Join(v.Stack[:min(len(v.Stack), shownFrames)], " < "))
	add("Only echoed", strings.Join(v.Echoes, ", "))
	add("What to try", v.Advice)
}

func (a *app) attemptsCommand() *cobra.Command {
	return &cobra.Command{
		Use: "attempts ID", Short: "List a job's attempts, each with its verdict", Args: jobIDs(1, 1), ValidArgsFunction: a.completeJobs(),
		RunE: a.eachJob(func(ctx context.Context, api *client.Client, workspace string, id int64) error {
			list, err := api.Attempts(ctx, workspace, id)
			if err != nil {
				return err
			}
			rows := table{{"ATTEMPT", "PLACED", "OUTCOME", "NODES", "VERDICT"}}
			for _, attempt := range list.Attempts {
				verdict := ""
				if v := attempt.Verdict; v != nil {
					verdict = v.Cause + ": " + v.Message
				}
				rows.add(strconv.Itoa(attempt.Number), localTime(attempt.PlacedAt), orDash(attempt.Outcome), strings.Join(attempt.Nodes, ","), orDash(verdict))
			}
			return a.print(list, rows)
		}),
	}
}

func (a *app) stacksCommand() *cobra.Command {
	var last bool
	cmd := &cobra.Command{
		Use: "stacks ID", Short: "Show where each rank of a job is, and which stands out", Args: jobIDs(1, 1), ValidArgsFunction: a.completeJobs(),
		Long: "Show where each rank of a job is, and which stands out. The job goes on.\n" +
			"Of a job that is not running, or that you may only read, it shows the stacks that were last taken.",
		RunE: a.eachJob(func(ctx context.Context, api *client.Client, workspace string, id int64) error {
			job, err := api.Job(ctx, workspace, id)
			if err != nil {
				return err
			}
			fetch := api.Stacks
			if !last && slices.Contains(job.Actions, client.ActionTakeStacks) {
				fetch = api.TakeStacks
			}
			stacks, err := fetch(ctx, workspace, id)
			if err != nil {
				return err
			}
			if a.json {
				return a.printJSON(stacks)
			}
			_, err = io.WriteString(a.stdout, stacksText(stacks))
			return err
		}),
	}
	cmd.Flags().BoolVar(&last, "last", false, "show those that were last taken, and take no new ones")
	return cmd
}

func stacksText(stacks client.Stacks) string {
	lines := []string{fmt.Sprintf("Attempt %d, at %s. No instance stands out.", stacks.Attempt, localTime(stacks.TakenAt))}
	if stacks.Odd != "" {
		lines[0] = fmt.Sprintf("Attempt %d, at %s: %s %s.", stacks.Attempt, localTime(stacks.TakenAt), stacks.Odd, stacks.Why)
	}
	if len(stacks.Missing) > 0 {
		lines = append(lines, "No answer from "+strings.Join(stacks.Missing, ", "))
	}
	for _, group := range stacks.Groups {
		heading := strings.Join(group.Instances, ", ")
		if group.InCollective {
			heading += ", waiting for peers"
		}
		lines = append(lines, "", heading+":")
		for _, frame := range group.Frames {
			lines = append(lines, "    "+frame)
		}
	}
	return strings.Join(pluck(lines, oneLine), "\n") + "\n"
}

// waitingText is a waiting job's sentence, with its times in the reader's zone.
func waitingText(waiting *client.Waiting) string {
	text := waiting.MessageAt(time.Now())
	if waiting.Position != nil {
		text += fmt.Sprintf(" (place %d in the queue)", *waiting.Position)
	}
	return text
}

// whyOf says why a job waits or has failed, if it does or has.
func whyOf(job client.Job) string {
	switch {
	case job.Waiting != nil:
		return waitingText(job.Waiting)
	case job.Alert != nil:
		return job.Alert.Message
	case job.Verdict != nil && job.State == client.Failed:
		return job.Verdict.Message
	default:
		return ""
	}
}
