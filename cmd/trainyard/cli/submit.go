package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/internal/prose"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/jobspec/jobfile"
)

// submission is a job on its way to the server.
type submission struct {
	spec jobspec.Spec
	// file is what the spec was read from, if anything.
	file jobFile
	// code is the folder or archive to upload, if any.
	code   string
	key    string
	follow bool
	dryRun bool
	// inPlace and noCode overrule where a batch script would run.
	inPlace, noCode bool
}

func (a *app) submitCommand() *cobra.Command {
	var s submission
	cmd := &cobra.Command{
		Use: "submit FILE [-- ARG...]", Short: "Submit a job file, and print the job's id",
		Long:              "Submit a job file, and print the job's id. FILE is a spec in YAML or JSON, a Vertex AI config, an LSF or Slurm script,\nor a dlc file, and may be - for standard input. Flags override the file. A script gets the arguments after --.",
		Example:           "  trainyard job submit job.yaml --code . --follow\n  trainyard job submit job.yaml --replicas 4 -e EPOCHS=10",
		ValidArgsFunction: completeFiles,
	}
	cmd.Flags().StringVar(&s.code, "code", "", "a folder or archive to upload as the working `folder`")
	cmd.Flags().BoolVar(&s.inPlace, "in-place", false, "run a batch script in this folder, which the nodes must have under the same path")
	cmd.Flags().BoolVar(&s.noCode, "no-code", false, "run a batch script in an empty folder, and upload nothing")
	cmd.MarkFlagsMutuallyExclusive("code", "in-place", "no-code")
	followFlag(cmd, &s.follow)
	dryRunFlag(cmd, &s.dryRun)
	idempotencyFlag(cmd, &s.key)
	flags := a.addFileFlags(cmd)
	cmd.Args = flags.fileAndArgs
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if s.file, err = a.readSpec(cmd.Context(), args[0], flags); err != nil {
			return err
		}
		s.spec = s.file.Spec
		api, workspace, err := a.enter(cmd.Context())
		if err != nil {
			return err
		}
		return a.submit(cmd.Context(), api, workspace, s)
	}
	return cmd
}

func idempotencyFlag(cmd *cobra.Command, key *string) {
	cmd.Flags().StringVar(key, "idempotency-key", "", "submit at most one job under this `key`, however often the command is run")
}

func followFlag(cmd *cobra.Command, follow *bool) {
	cmd.Flags().BoolVarP(follow, "follow", "f", false, "print the job's lines until it ends, and exit with 0 only if it succeeds")
}

func (a *app) submit(ctx context.Context, api *client.Client, workspace string, s submission) error {
	if err := a.placeScript(ctx, api, workspace, &s); err != nil {
		return err
	}
	a.submitted = s.spec
	if name := s.unsentFile(); name != "" {
		a.say("The command names %s, but no code goes with the job. If it needs this folder, add: --code .", oneLine(name))
	}
	if s.dryRun {
		return a.dryRun(ctx, api, workspace, s)
	}
	job, err := a.send(ctx, api, workspace, s)
	if err != nil {
		return err
	}
	if job.Array != nil && (s.follow || !a.json) {
		return a.announceArray(ctx, api, job, s.follow)
	}
	return a.announce(ctx, api, job, s.follow)
}

// unsentFile returns a file of this folder that the command names, if the job is to start in an empty one.
func (s submission) unsentFile() string {
	if s.code != "" || s.noCode || s.spec.Code != "" || s.spec.CodeSource != "" || s.spec.Batch != nil {
		return ""
	}
	for _, role := range s.spec.WithDefaults().Roles {
		role = s.spec.Resolve(role)
		for _, word := range slices.Concat(role.Args, strings.Fields(role.Command)) {
			if info, err := os.Stat(word); err == nil && info.Mode().IsRegular() && filepath.IsLocal(word) && role.Image == "" {
				return word
			}
		}
	}
	return ""
}

// send uploads the code, if there is any, and queues the job.
func (a *app) send(ctx context.Context, api *client.Client, workspace string, s submission) (job client.Job, err error) {
	if s.code != "" {
		upload, err := a.uploadCode(ctx, api, workspace, s.code, s.spec.Args)
		if errors.Is(err, context.Canceled) {
			return job, errors.New("interrupted; no job was submitted")
		}
		if err != nil {
			return job, err
		}
		s.spec.Code = upload.ID
	}
	job, err = api.SubmitOnce(ctx, workspace, s.spec, cmp.Or(s.key, rand.Text()))
	if errors.Is(err, context.Canceled) {
		return job, errors.New("interrupted; see `trainyard job list` for whether the job was submitted")
	}
	if err != nil {
		return job, s.locate(err)
	}
	if job.Output != nil && job.Output.Warning != "" {
		a.say("%s", job.Output.Warning)
	}
	if s.spec.SharesGPU() {
		a.say("%s", client.SharedGPUNote)
	}
	return job, nil
}

// announce reports a new job, and follows it if asked.
func (a *app) announce(ctx context.Context, api *client.Client, job client.Job, follow bool) error {
	if a.json && !follow {
		return a.printJSON(job)
	}
	a.say("Submitted job %d (%s): %s", job.ID, oneLine(job.Name), consoleURL(api, job))
	if follow {
		return a.followJob(ctx, api, job, a.jobPrinter(job, logFlags{}), client.LogFollow{})
	}
	_, err := fmt.Fprintln(a.stdout, job.ID)
	return err
}

func consoleURL(api *client.Client, job client.Job) string {
	return fmt.Sprintf("%s/workspaces/%s/jobs/%d", api.Address(), job.Workspace, job.ID)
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
