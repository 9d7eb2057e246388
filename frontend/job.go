package frontend

import (
	"fmt"
	"slices"

	"github.com/trainyard/trainyard/client"
)

// jobFrame is the heading and the tabs that all of a job's pages share.
type jobFrame struct {
	frame
	Job client.Job
	Tab string
}

// Path is the path of the job's first page.
func (j jobFrame) Path() string { return jobPath(j.Job) }

// Can reports whether the action would succeed.
func (j jobFrame) Can(action client.JobAction) bool { return slices.Contains(j.Job.Actions, action) }

func (v *visit) jobFrame(tab string) (jobFrame, error) {
	job, err := v.console.Jobs.Get(v.ctx, v.caller, v.jobRef())
	if err != nil {
		return jobFrame{}, err
	}
	frame, err := v.workspaceFrame(fmt.Sprintf("%s · %s #%d", tab, job.Name, job.ID), "jobs")
	return jobFrame{frame, job, tab}, err
}

func (c *console) showJob(v *visit) error {
	view, err := v.jobFrame("Overview")
	if err != nil {
		return err
	}
	return v.show("job", view)
}

func (c *console) stopJob(v *visit) error {
	job, err := c.Jobs.Stop(v.ctx, v.caller, v.jobRef())
	if err != nil {
		return err
	}
	return v.redirect(jobPath(job))
}

func (c *console) forceEndJob(v *visit) error {
	job, err := c.Jobs.ForceEnd(v.ctx, v.caller, v.jobRef())
	if err != nil {
		return err
	}
	return v.redirect(jobPath(job))
}

func (c *console) deleteJob(v *visit) error {
	if err := c.Jobs.Delete(v.ctx, v.caller, v.jobRef()); err != nil {
		return err
	}
	return v.done(jobsPath(v.workspaceName()), fmt.Sprintf("Deleted job #%d, with its logs and any outputs that no other job uses.", v.jobRef().ID))
}
