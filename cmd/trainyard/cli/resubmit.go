package cli

import (
	"cmp"
	"context"
	"crypto/rand"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
)

func (a *app) cloneCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "clone ID...", Short: "Submit jobs again, and print the new ids",
		Long:              "Submit jobs again, with the same spec and code unless flags override them, and print the new ids.",
		Example:           "  trainyard job clone 12 --follow\n  trainyard job clone 12 --gpus 8 -e LR=3e-4",
		ValidArgsFunction: a.completeJobs(),
	}
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		for _, flag := range []string{"follow", "idempotency-key"} {
			if cmd.Flags().Changed(flag) && len(args) > 1 {
				return UsageError("--%s takes one job", flag)
			}
		}
		return jobIDs(1, -1)(cmd, args)
	}
	cmd.RunE = a.eachJob(a.resubmit(cmd, (*client.Client).CloneSpec, (*client.Client).CloneWith))
	return cmd
}

func (a *app) resumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "resume ID", Short: "Run an ended job again with its output folder, and print the new job's id",
		Long:    "Run an ended job again with its output folder, and print the new job's id.\nFlags override its spec. The program must load its own checkpoint from TRAINYARD_OUTPUT_DIR.",
		Example: "  trainyard job resume 12 --follow\n  trainyard job resume 12 --code . --max-duration 8h",
		Args:    jobIDs(1, 1), ValidArgsFunction: a.completeJobs(Finished...),
	}
	resume := a.resubmit(cmd, (*client.Client).ResumeSpec, (*client.Client).Resume)
	cmd.RunE = a.inWorkspace(func(ctx context.Context, api *client.Client, workspace string, args []string) error {
		id, _ := parseJobID(args[0]) // Args has checked it
		return resume(ctx, api, workspace, id)
	})
	return cmd
}

type (
	specOfCopy = func(api *client.Client, ctx context.Context, workspace string, id int64) (jobspec.Spec, error)
	submitCopy = func(api *client.Client, ctx context.Context, workspace string, id int64, spec *jobspec.Spec, key string) (client.Job, error)
)

// resubmit gives a command the flags that change a job's copy, and returns what submits one.
func (a *app) resubmit(cmd *cobra.Command, specOf specOfCopy, submit submitCopy) runOnID {
	var s submission
	cmd.Flags().StringVar(&s.code, "code", "", "a `folder` or archive to upload in place of the job's code")
	followFlag(cmd, &s.follow)
	idempotencyFlag(cmd, &s.key)
	flags := a.addSpecFlags(cmd)
	return func(ctx context.Context, api *client.Client, workspace string, id int64) error {
		var changed *jobspec.Spec
		if s.code != "" || len(flags.job)+len(flags.perRole) > 0 {
			spec, err := specOf(api, ctx, workspace, id)
			if err == nil {
				err = a.changeCopy(ctx, api, workspace, &spec, s.code, flags)
			}
			if err != nil {
				return err
			}
			changed = &spec
		}
		job, err := submit(api, ctx, workspace, id, changed, cmp.Or(s.key, rand.Text()))
		if err != nil {
			return err
		}
		if job.Array != nil && job.Array.Size > 1 && (s.follow || !a.json) {
			return a.announceArray(ctx, api, job, s.follow)
		}
		return a.announce(ctx, api, job, s.follow)
	}
}

func (a *app) changeCopy(ctx context.Context, api *client.Client, workspace string, spec *jobspec.Spec, code string, flags *specFlags) error {
	if code != "" || flags.cmd.Flags().Changed("code-source") {
		spec.Code, spec.CodeSource, spec.CodeRef = "", "", ""
	}
	if err := flags.apply(spec); err != nil || code == "" {
		return err
	}
	upload, err := a.uploadCode(ctx, api, workspace, code, spec.Args)
	spec.Code = upload.ID
	return err
}
