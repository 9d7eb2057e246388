package frontend

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"slices"
	"strconv"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service"
)

func (c *console) showClone(v *visit) error {
	return c.showCopy(v, "original", c.Jobs.CloneSpec)
}

func (c *console) showResume(v *visit) error {
	return c.showCopy(v, "resumes", c.Jobs.ResumeSpec)
}

// showCopy fills the form in from the job in the path, which the input then names.
func (c *console) showCopy(v *visit, input string, specOf func(context.Context, rbac.Caller, service.JobRef) (jobspec.Spec, error)) error {
	spec, err := specOf(v.ctx, v.caller, v.jobRef())
	if err != nil {
		return err
	}
	values := taskValues(spec)
	values.Set(input, strconv.FormatInt(v.jobRef().ID, 10))
	return c.renderTask(v, taskView{Form: form{Values: values}})
}

func (c *console) renderTask(v *visit, view taskView) (err error) {
	if view.frame, err = v.workspaceFrame("Create Task", "jobs"); err != nil {
		return err
	}
	if !view.May(rbac.CreateJobs) {
		return service.MissingRight(rbac.CreateJobs)
	}
	pools, err := c.Pools.InWorkspace(v.ctx, v.caller, v.workspaceName())
	if err != nil {
		return err
	}
	templates, err := c.Jobs.Templates(v.ctx, v.caller, v.workspaceName())
	if err != nil {
		return err
	}
	view.Templates = templates.Templates
	if err := c.offerAssets(v, &view); err != nil {
		return err
	}
	view.pools, view.Key = pools.Pools, view.Form.text("key")
	// The key outlasts a failure of the server, after which the job may exist.
	if view.Form.status() < http.StatusInternalServerError {
		view.Key = rand.Text()
	}
	return v.render(max(view.Form.status(), view.File.Form.status()), "task", view)
}

func (c *console) createTask(v *visit) error {
	upload, err := v.readUpload()
	if err != nil {
		return err
	}
	dropBlankRows(upload.form.Values, roleInput, roleInputs)
	dropBlankRows(upload.form.Values, datasetInput, datasetInputs)
	spec, problems := readTask(upload.form)
	if upload.form.Values.Has("yaml") {
		return c.showYAML(v, upload)
	}
	if upload.form.Values.Has("save_template") {
		return c.saveTemplate(v, upload, spec, problems)
	}
	if upload.form.Values.Has("forecast") {
		return c.showForecast(v, upload, spec, problems)
	}
	if upload.draft != nil && spec.CodeSource != "" {
		problems.Add("code_source", "cannot be given with uploaded files: the job runs one or the other")
	}
	err = c.checkTask(v, spec, append(problems, upload.problems...))
	if err == nil && upload.form.Values.Has("check") {
		// task.js asks before it sends files, which may take minutes.
		v.w.WriteHeader(http.StatusNoContent)
		return nil
	}
	var job client.Job
	if err == nil {
		job, err = c.submitTask(v, spec, upload)
	}
	if err != nil {
		return c.renderTask(v, taskView{Form: upload.form.refused(v.explain(err)), FilesLost: upload.draft != nil})
	}
	if job.Array != nil && job.Array.Size > 1 {
		return v.redirect(arrayPath(job.Workspace, job.Array.ID))
	}
	return v.redirect(jobPath(job))
}

// checkTask adds what the workspace and its pool have against a spec to the
// form's own problems, before any code is stored.
func (c *console) checkTask(v *visit, spec jobspec.Spec, problems jobspec.Problems) error {
	spec.Code = ""
	err := c.Jobs.Check(v.ctx, v.caller, v.workspaceName(), spec)
	more, invalid := errors.AsType[jobspec.Problems](err)
	if err != nil && !invalid {
		return err
	}
	return slices.Concat(problems, more).Err()
}

func (c *console) submitTask(v *visit, spec jobspec.Spec, upload *upload) (client.Job, error) {
	key := upload.form.text("key")
	if upload.draft != nil {
		code, err := upload.draft.Commit(v.ctx)
		if err != nil {
			return client.Job{}, err
		}
		spec.Code = code.ID
	}
	if resumed, err := strconv.ParseInt(upload.form.text("resumes"), 10, 64); err == nil {
		return c.Jobs.Resume(v.ctx, v.caller, service.JobRef{Workspace: v.workspaceName(), ID: resumed}, &spec, key)
	}
	if original, err := strconv.ParseInt(upload.form.text("original"), 10, 64); err == nil {
		job, err := c.Jobs.Clone(v.ctx, v.caller, service.JobRef{Workspace: v.workspaceName(), ID: original}, &spec, key)
		// The original may have been deleted since the form was filled in.
		if !client.HasStatus(err, http.StatusNotFound) {
			return job, err
		}
		return c.Jobs.CloneOfDeleted(v.ctx, v.caller, v.workspaceName(), spec, key)
	}
	return c.Jobs.Submit(v.ctx, v.caller, v.workspaceName(), spec, key)
}
