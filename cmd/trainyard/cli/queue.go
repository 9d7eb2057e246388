package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/internal/prose"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/jobspec/jobfile"
)

// addQueueFlags adds the flags that say where and when a job may start.
func (f *specFlags) addQueueFlags() {
	type spec = jobspec.Spec
	list := func(text string) ([]string, error) { return jobspec.SplitList(text), nil }
	override(f.cmd, &f.job, "node-labels", "`NAME=VALUE` pairs that each node must have, between commas", jobspec.ParseLabels, func(s *spec, v map[string]string) {
		if s.NodeLabels == nil {
			s.NodeLabels = map[string]string{}
		}
		maps.Copy(s.NodeLabels, v)
	})
	override(f.cmd, &f.job, "exclude-nodes", "`nodes` to keep off, between commas", list, func(s *spec, v []string) { s.ExcludeNodes = append(s.ExcludeNodes, v...) })
	override(f.cmd, &f.job, "array", "one job for each of these `indexes`, such as 0-9,15; %4 at the end runs four at once", asText, func(s *spec, v string) { s.Array = v })
	override(f.cmd, &f.job, "after", "start after these `jobs` succeed, or as in failure:12, end:array-40, start:12, name=train or 12|13; repeats", parseDependencies, func(s *spec, v []jobspec.Dependency) {
		s.DependsOn = jobspec.BothOf(s.DependsOn, v)
	})
}

// parseDependencies refuses an empty item: in a script it is a submission that failed.
func parseDependencies(text string) ([]jobspec.Dependency, error) {
	return jobspec.ParseDependencies(strings.Split(text, ","))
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

func dryRunFlag(cmd *cobra.Command, dryRun *bool) {
	cmd.Flags().BoolVar(dryRun, "dry-run", false, "say where the job would start or why it would wait, and upload and submit nothing")
}

func (a *app) dryRun(ctx context.Context, api *client.Client, workspace string, s submission) error {
	forecast, err := api.DryRun(ctx, workspace, s.spec)
	if err != nil {
		return s.locate(err)
	}
	nodes := slices.Compact(slices.Sorted(slices.Values(forecast.Nodes)))
	rows := table{{fmt.Sprintf("The job would start now in the pool %s, on %s.", forecast.Pool, strings.Join(nodes, ", "))}}
	if forecast.Waiting != nil {
		rows = table{{fmt.Sprintf("The job would wait in the pool %s: it %s.", forecast.Pool, waitingText(forecast.Waiting))}}
	}
	if forecast.Preempts > 0 {
		rows.add(prose.Count(forecast.Preempts, "running job") + " would be preempted for it.")
	}
	for _, note := range forecast.Notes {
		rows.add(note)
	}
	return a.print(forecast, rows)
}

// locate gives a refusal's problems their lines. The server saw the spec as JSON, not the file.
func (s submission) locate(err error) error {
	if refusal, ok := errors.AsType[*client.Problem](err); ok {
		jobfile.Locate(refusal.Errors, s.file.Result, s.file.text)
	}
	return err
}

func (a *app) setJobCommand() *cobra.Command {
	var changes []func(*client.JobChange)
	cmd := &cobra.Command{
		Use: "set ID...", Short: "Change the priority of queued jobs, or the visibility of any",
		Example: "  trainyard job set 12 --priority 5\n  trainyard job set array-40 --visibility workspace",
		Args:    jobsOrArrays, ValidArgsFunction: a.completeJobs(),
	}
	visibilities := []jobspec.Visibility{jobspec.Private, jobspec.Shared}
	override(cmd, &changes, "priority", "a `number` from 1 to 9; 9 goes first", atLeast(1), func(c *client.JobChange, v int) { c.Priority = &v })
	override(cmd, &changes, "visibility", "`who` may read the job: private, workspace", oneOf(visibilities), func(c *client.JobChange, v jobspec.Visibility) { c.Visibility = &v })
	completeFlag(cmd, "visibility", cobra.FixedCompletions(names(visibilities), cobra.ShellCompDirectiveNoFileComp))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(changes) == 0 {
			return UsageError("say what to change, with --priority or --visibility")
		}
		var change client.JobChange
		for _, set := range changes {
			set(&change)
		}
		onJob := func(ctx context.Context, api *client.Client, workspace string, id int64) error {
			job, err := api.ChangeJob(ctx, workspace, id, change)
			if err != nil {
				return err
			}
			return a.done(job, "Job %d has priority %d and visibility %s.", id, job.Spec.Priority, job.Spec.Visibility)
		}
		var states []client.JobState
		if change.Visibility == nil {
			states = []client.JobState{client.Queued}
		}
		return a.eachJobOrArray(a.throughArray(onJob, states...), onJob)(cmd, args)
	}
	return cmd
}
