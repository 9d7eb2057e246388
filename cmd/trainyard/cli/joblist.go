package cli

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/internal/prose"
	"github.com/trainyard/trainyard/jobspec"
)

const (
	// listedJobs fills about one screen.
	listedJobs = 50
	// A long name or reason must not push every row off the screen; `job get` has it whole.
	nameColumns, reasonColumns = 40, 80
)

func (a *app) listCommand() *cobra.Command {
	var filter client.JobFilter
	var limit int
	var all bool
	cmd := &cobra.Command{Use: "list", Short: "List jobs, newest first", Args: takes(0, 0)}
	cmd.Flags().Func("state", "only jobs in these `states`, such as failed,stopped; active is all that have not ended", func(text string) error {
		for name := range strings.SplitSeq(text, ",") {
			if name == "active" {
				filter.States = append(filter.States, Unfinished...)
				continue
			}
			state, err := oneOf(client.JobStates)(name)
			if err != nil {
				return err
			}
			filter.States = append(filter.States, state)
		}
		return nil
	})
	cmd.Flags().StringVar(&filter.Name, "name", "", "only jobs whose name has this `text`")
	cmd.Flags().StringSliceVar(&filter.Tags, "tag", nil, "only jobs with all these `tags`")
	cmd.Flags().StringVar(&filter.Owner, "owner", "", "only this `user`'s jobs")
	cmd.Flags().StringVar(&filter.Pool, "pool", "", "only jobs on this `pool`")
	cmd.Flags().Func("array", "only the jobs of this `array`", func(text string) (err error) {
		filter.Array, err = parseArrayID(text)
		return err
	})
	cmd.Flags().IntVarP(&limit, "limit", "n", listedJobs, "the most jobs to list")
	cmd.Flags().BoolVarP(&all, "all", "a", false, "list every job")
	cmd.Flags().StringVar(&filter.Cursor, "cursor", "", "go on from the next_cursor of an earlier --json")
	cmd.MarkFlagsMutuallyExclusive("limit", "all")
	completeFlag(cmd, "state", cobra.FixedCompletions(names(client.JobStates), cobra.ShellCompDirectiveNoFileComp))
	completeFlag(cmd, "owner", a.completeMembers)
	completeFlag(cmd, "pool", a.completePools)
	cmd.RunE = a.inWorkspace(func(ctx context.Context, api *client.Client, workspace string, _ []string) error {
		if limit < 1 {
			return UsageError("--limit must be 1 or more; --all lists every job")
		}
		list := client.JobList{Jobs: []client.Job{}}
		for more := true; more; more = list.NextCursor != "" && (all || len(list.Jobs) < limit) {
			if filter.Limit = LargestPage; !all {
				filter.Limit = min(LargestPage, limit-len(list.Jobs))
			}
			page, err := api.Jobs(ctx, workspace, filter)
			if err != nil {
				return err
			}
			list.Jobs, list.NextCursor, filter.Cursor = append(list.Jobs, page.Jobs...), page.NextCursor, page.NextCursor
		}
		err := a.print(list, jobTable(list.Jobs))
		if list.NextCursor != "" && !a.json {
			a.say("There are older jobs; see them with --limit or --all.")
		}
		return err
	})
	return cmd
}

func jobTable(jobs []client.Job) table {
	rows := table{{"ID", "NAME", "STATE", "OWNER", "INSTANCES", "GPUS", "SUBMITTED", "RAN", "WHY"}}
	for _, job := range jobs {
		instances, gpus := job.Spec.Totals()
		why := shorten(whyOf(job), reasonColumns)
		if job.Waiting != nil {
			cut := *job.Waiting
			cut.Message = shorten(cut.Why(), reasonColumns)
			why = waitingText(&cut)
		}
		rows.add(strconv.FormatInt(job.ID, 10), titleOf(shorten(job.Name, nameColumns), job.Array), string(job.State), job.Owner, strconv.Itoa(instances),
			gpus.String(), brief(time.Since(job.CreatedAt))+" ago", runningTime(job), why)
	}
	return rows
}

func (a *app) getCommand() *cobra.Command {
	var specOnly bool
	gap := ""
	cmd := &cobra.Command{Use: "get ID...", Short: "Show jobs: why they wait or failed, and their instances",
		Args: jobsOrArrays, ValidArgsFunction: a.completeJobs()}
	cmd.Flags().BoolVar(&specOnly, "spec", false, "print only the spec, as a job file")
	cmd.RunE = a.eachJobOrArray(a.showArray, func(ctx context.Context, api *client.Client, workspace string, id int64) error {
		job, err := api.Job(ctx, workspace, id)
		switch {
		case err != nil:
			return err
		case a.json && specOnly:
			return a.printJSON(job.Spec)
		case a.json:
			return a.printJSON(job)
		case specOnly:
			_, err = fmt.Fprint(a.stdout, gap, job.Spec.YAML())
			gap = "---\n"
		default:
			_, err = fmt.Fprint(a.stdout, gap, jobDetails(api, job), "\n", instanceTable(job.Instances))
			gap = "\n"
		}
		return err
	})
	return cmd
}

func jobDetails(api *client.Client, job client.Job) table {
	var rows table
	add := func(label, value string) {
		if value != "" {
			rows.add(label+":", value)
		}
	}
	add("Job", fmt.Sprintf("%d (%s)", job.ID, job.Name))
	add("State", string(job.State))
	if job.Waiting != nil {
		add("Waiting", waitingText(job.Waiting))
	}
	if verdict := job.Verdict; verdict != nil {
		add("Verdict", fmt.Sprintf("%s (%s, attempt %d)", verdict.Message, verdict.Cause, verdict.Attempt))
		verdictDetails(job, add)
	}
	if job.Alert != nil {
		add("Alert", job.Alert.Message)
	}
	if job.Array != nil {
		add("Array", fmt.Sprintf("index %d of %s, which has %s", job.Array.Index, arrayName(job.Array.ID), prose.Count(job.Array.Size, "job")))
	}
	addResumptions(job, add)
	add("Starts after", jobspec.FormatDependencies(job.Spec.DependsOn))
	add("Starting", job.Pending)
	if output := job.Output; output != nil {
		add("Outputs", output.Location)
		add("Output size", output.Size())
		add("Output retention", cmp.Or(output.Warning, output.Keeping()))
	}
	add("Owner", job.Owner)
	add("Pool", fmt.Sprintf("%s, priority %d", job.Pool, job.Spec.Priority))
	add("Command", job.Spec.Command+jobspec.ShellWords(job.Spec.Args))
	add("Image", job.Spec.Image)
	add("Python", job.Spec.PythonEnv)
	addInputs(job, add)
	if job.Attempt > 1 {
		add("Attempt", strconv.Itoa(job.Attempt))
	}
	add("Submitted", localTime(job.CreatedAt))
	if job.StartedAt != nil {
		add("Started", localTime(*job.StartedAt))
		add("Ran", runningTime(job))
	}
	add("Console", consoleURL(api, job))
	return rows
}

func instanceTable(instances []client.Instance) table {
	rows := table{{"INSTANCE", "STATE", "NODE", "GPUS", "EXIT"}}
	for _, instance := range instances {
		var devices []string
		for _, device := range instance.GPUs {
			devices = append(devices, strconv.Itoa(device))
		}
		exit := instance.Signal
		if instance.ExitCode != nil {
			exit = strings.TrimSpace(strconv.Itoa(*instance.ExitCode) + " " + exit)
		}
		rows.add(instance.Name, string(instance.State), orDash(instance.Node), orDash(strings.Join(devices, ",")), orDash(exit))
	}
	return rows
}

func (a *app) eventsCommand() *cobra.Command {
	var query, mode string
	cmd := &cobra.Command{
		Use: "events ID", Short: "List what the platform did and saw about a job", Args: jobIDs(1, 1), ValidArgsFunction: a.completeJobs(),
		RunE: a.eachJob(func(ctx context.Context, api *client.Client, workspace string, id int64) error {
			list := client.EventList{Events: []client.Event{}}
			for filter := (client.EventFilter{Query: query, Mode: mode, Limit: LargestPage}); ; {
				page, err := api.Events(ctx, workspace, id, filter)
				if err != nil {
					return err
				}
				list.Events, list.Notice = append(list.Events, page.Events...), page.Notice
				if filter.Cursor = page.NextCursor; filter.Cursor == "" {
					break
				}
			}
			if list.Notice != "" {
				a.say("%s", list.Notice)
			}
			rows := table{{"TIME", "ATTEMPT", "KIND", "INSTANCE", "MESSAGE"}}
			for _, event := range list.Events {
				rows.add(localTime(event.Time), strconv.Itoa(event.Attempt), event.Kind, orDash(event.Instance), event.Message)
			}
			return a.print(list, rows)
		}),
	}
	cmd.Flags().StringVarP(&query, "query", "q", "", "only events that match this search")
	modeFlag(cmd, &mode)
	return cmd
}

// addResumptions adds the jobs before and after one to its details.
func addResumptions(job client.Job, add func(label, value string)) {
	name := func(id int64) string { return "job " + strconv.FormatInt(id, 10) }
	if job.Resumes != 0 {
		add("Resumes", name(job.Resumes))
	}
	add("Resumed by", strings.Join(pluck(job.ResumedBy, name), ", "))
}

// addInputs adds what a job was given to its details.
func addInputs(job client.Job, add func(label, value string)) {
	spec := job.Spec
	add("Tags", strings.Join(spec.Tags, ", "))
	add("Code source", strings.TrimSpace(spec.CodeSource+" "+spec.CodeRef))
	add("Commit", job.Commit)
	for _, dataset := range spec.Datasets {
		access := "writable"
		if dataset.ReadOnly {
			access = "read-only"
		}
		add("Dataset", fmt.Sprintf("%s@%d at %s, %s", dataset.Name, dataset.Version, dataset.MountPath, access))
	}
	add("Secrets", strings.Join(spec.Secrets, ", "))
	add("Runtimes", cmp.Or(strings.Join(job.Runtimes, ", "), strings.Join(spec.Runtimes, ", ")))
	add("Packages", strings.Join(spec.Pip, ", "))
	add("Requirements", spec.Requirements)
}
