package cli

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
)

// followJob prints a job's lines until it ends, tells what else becomes of it,
// and succeeds only if the job does.
func (a *app) followJob(ctx context.Context, api *client.Client, job client.Job, printer *logPrinter, want client.LogFollow) error {
	ended, err := a.followToEnd(ctx, api, job, printer, want)
	if errors.Is(err, context.Canceled) {
		return a.detach(ctx, api, job)
	}
	if err != nil {
		return err
	}
	return a.conclude(ended)
}

func (a *app) followToEnd(ctx context.Context, api *client.Client, job client.Job, printer *logPrinter, want client.LogFollow) (client.Job, error) {
	watching, stop := context.WithCancel(ctx)
	var narrator sync.WaitGroup
	narrator.Go(func() {
		_, _ = api.Watch(watching, job.Workspace, job.ID, a.narrate(job.ID)) // the lines meet the same error
	})
	err := printer.follow(ctx, api, job, want)
	stop()
	narrator.Wait()

	ended := job
	if err == nil {
		ended, err = api.Wait(ctx, job.Workspace, job.ID)
	}
	if err != nil {
		return ended, fmt.Errorf("stopped following job %d, which may still run: %w", job.ID, err)
	}
	if err := a.bringBack(ctx, api, ended); err != nil {
		a.say("Could not %v.", err)
	}
	return ended, nil
}

// lastLook asks once more about a job, after the command's context has ended.
func lastLook(ctx context.Context, api *client.Client, workspace string, id int64) (job client.Job, ended bool) {
	const patience = time.Second
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	job, err := api.Job(ctx, workspace, id)
	return job, err == nil && job.State.Final()
}

// detach tells an interrupted user what became of their job.
func (a *app) detach(ctx context.Context, api *client.Client, job client.Job) error {
	if now, ended := lastLook(ctx, api, job.Workspace, job.ID); ended {
		return a.conclude(now)
	}
	a.say("\nDetached. Job %d goes on.\n  Follow it: trainyard job logs %[1]d -w %[2]s --follow\n  Stop it:   trainyard job stop %[1]d -w %[2]s", job.ID, job.Workspace)
	return errReported
}

// narrate returns a watcher that tells each piece of news about a job once.
func (a *app) narrate(id int64) func(client.Job, error) {
	var told string
	var retried int
	return func(job client.Job, err error) {
		if err == nil && !job.State.Final() && job.Verdict != nil && job.Verdict.Attempt > retried &&
			(job.State == client.Queued || job.Attempt > job.Verdict.Attempt) {
			retried = job.Verdict.Attempt
			ending := "failed"
			if job.Verdict.Cause == "preempted" {
				ending = "made way"
			}
			a.say("Attempt %d of job %d %s, and it is tried again: %s", retried, id, ending, oneLine(job.Verdict.Message))
		}
		news := told
		switch {
		case err != nil:
			news = "The server does not answer; still trying."
		case job.State == client.Queued && job.Waiting != nil:
			news = fmt.Sprintf("Job %d is waiting: %s", id, oneLine(waitingText(job.Waiting)))
		case job.Pending != "":
			news = fmt.Sprintf("Job %d is starting: %s", id, oneLine(job.Pending))
		case job.State == client.Running && told != "":
			news = fmt.Sprintf("Job %d is running.", id)
		}
		if news != told {
			a.say("%s", news)
			told = news
		}
	}
}

// conclude tells how a job ended, and fails unless it succeeded.
func (a *app) conclude(job client.Job) error {
	after := ""
	if job.StartedAt != nil {
		after = " after " + runningTime(job)
	}
	switch {
	case job.State == client.Succeeded:
		a.say("Job %d succeeded%s.", job.ID, after)
		return nil
	case job.State == client.Stopped:
		a.say("Job %d was stopped%s.", job.ID, after)
	case job.Verdict == nil:
		a.say("Job %d failed%s. See `trainyard job events %[1]d -w %[3]s`.", job.ID, after, job.Workspace)
	default:
		a.say("Job %d failed%s (%s): %s", job.ID, after, job.Verdict.Cause, oneLine(job.Verdict.Message))
		verdictDetails(job, func(label, value string) {
			if value != "" {
				a.say("%s: %s", label, oneLine(value))
			}
		})
	}
	return errReported
}

func (a *app) waitCommand() *cobra.Command {
	var timeout jobspec.Duration
	cmd := &cobra.Command{
		Use: "wait ID...", Short: "Wait for jobs or arrays to end, and exit with 0 only if all succeed",
		Args: jobsOrArrays, ValidArgsFunction: a.completeJobs(Unfinished...),
	}
	cmd.Flags().Func("timeout", "give up after this `time`, such as 30m or 2d", func(text string) (err error) {
		if exact, err := time.ParseDuration(text); err == nil { // unlike a spec's, it may be under a second
			timeout = jobspec.Duration(exact)
			return nil
		}
		timeout, err = jobspec.ParseDuration(text)
		return err
	})
	waitForArray := func(ctx context.Context, api *client.Client, workspace string, id int64) error {
		array, err := a.awaitArray(ctx, api, workspace, id)
		if errors.Is(err, context.DeadlineExceeded) {
			return fmt.Errorf("gave up after %s; its jobs are left as they are", time.Duration(timeout))
		}
		if array.Ended && a.json {
			err = errors.Join(a.printJSON(array), err)
		}
		return err
	}
	waitForAll := a.eachJobOrArray(waitForArray, func(ctx context.Context, api *client.Client, workspace string, id int64) error {
		job, err := api.Watch(ctx, workspace, id, a.narrate(id))
		if errors.Is(err, context.DeadlineExceeded) {
			// The time may have gone on an earlier job.
			now, ended := lastLook(ctx, api, workspace, id)
			if !ended {
				return fmt.Errorf("gave up after %s; the job goes on", time.Duration(timeout))
			}
			job, err = now, nil
		}
		if errors.Is(err, context.Canceled) {
			return errors.Join(a.detach(ctx, api, client.Job{ID: id, Workspace: workspace}), errReported, err)
		}
		if err == nil && a.json {
			err = a.printJSON(job)
		}
		if err != nil {
			return err
		}
		return a.conclude(job)
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if timeout > 0 {
			ctx, cancel := context.WithTimeout(cmd.Context(), time.Duration(timeout))
			defer cancel()
			cmd.SetContext(ctx)
		}
		return waitForAll(cmd, args)
	}
	return cmd
}
