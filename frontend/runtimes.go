package frontend

import (
	"io"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/service"
)

const runtimesPath = "/runtimes"

type runtimesView struct {
	frame
	Runtimes   []client.Runtime
	Workspaces []option
	Form       form
}

func (runtimesView) Kinds() []option {
	return []option{
		{string(client.RuntimeArchive), "An archive to upload"}, {string(client.RuntimeFolder), "A folder on the nodes"},
		{string(client.RuntimeConda), "A conda environment on the nodes"},
	}
}

// CheckPath is the page of a check job.
func (runtimesView) CheckPath(job *client.RuntimeCheckJob) string {
	return jobPathByID(job.Workspace, job.ID)
}

func (c *console) showRuntimes(v *visit) error { return c.renderRuntimes(v, form{}) }

func (c *console) renderRuntimes(v *visit, f form) error {
	list, err := c.Runtimes.List(v.ctx, v.caller)
	if err != nil {
		return err
	}
	return v.render(f.status(), "runtimes", runtimesView{frame: v.frame("Runtimes", "runtimes"), Runtimes: list.Runtimes, Form: f})
}

// addRuntime passes the archive on as it arrives, so its input must be the form's last.
func (c *console) addRuntime(v *visit) error {
	arriving, err := v.openMultipart(client.MaxRuntimeBytes + maxTaskText)
	if err != nil {
		return err
	}
	archive, err := arriving.nextFile()
	if err != nil {
		return err
	}
	f := arriving.form
	var p jobspec.Problems
	wanted := client.NewRuntimeVersion{
		Version: f.text("version"), Kind: client.RuntimeKind(f.text("kind")), Path: f.text("path"), SHA256: f.text("sha256"),
		Env: readVariables(f, "env", &p), Description: f.text("description"), Check: f.lines("check"),
	}
	if (archive != nil) != (wanted.Kind == client.RuntimeArchive) {
		p.Add("archive", "must be chosen if, and only if, the version is an archive")
	}
	if err = p.Err(); err == nil && archive != nil {
		_, err = c.Runtimes.Upload(v.ctx, v.caller, f.text("name"), wanted, archive)
	} else if err == nil {
		_, err = c.Runtimes.Add(v.ctx, v.caller, f.text("name"), wanted)
	}
	if err != nil {
		if v.caller.Admin {
			_, _ = io.Copy(io.Discard, v.r.Body) // a browser shows no answer until it has sent all
		}
		return c.renderRuntimes(v, f.refused(v.explain(err)))
	}
	return v.done(runtimesPath, "Added "+f.text("name")+"/"+wanted.Version+".")
}

func (c *console) setRuntimeDefault(v *visit) error {
	choice := client.RuntimeDefault{Version: v.r.PathValue("version"), Force: v.form().checked("force")}
	runtime, err := c.Runtimes.SetDefault(v.ctx, v.caller, v.r.PathValue("runtime"), choice)
	if err != nil {
		return err
	}
	return v.newDefault(runtime)
}

func (c *console) rollBackRuntime(v *visit) error {
	runtime, err := c.Runtimes.RollBack(v.ctx, v.caller, v.r.PathValue("runtime"))
	if err != nil {
		return err
	}
	return v.newDefault(runtime)
}

func (v *visit) newDefault(runtime client.Runtime) error {
	return v.done(runtimesPath, runtime.Name+" now loads "+runtime.Default+". Jobs that have loaded another version keep it.")
}

func (c *console) deleteRuntimeVersion(v *visit) error {
	if err := c.Runtimes.Delete(v.ctx, v.caller, v.r.PathValue("runtime"), v.r.PathValue("version")); err != nil {
		return err
	}
	return v.done(runtimesPath, "Deleted the version.")
}

func (c *console) showRuntimeCheck(v *visit) error { return c.renderRuntimeCheck(v, form{}) }

func (c *console) renderRuntimeCheck(v *visit, f form) error {
	if err := service.RequireAdmin(v.caller); err != nil {
		return err
	}
	workspaces, err := v.workspaceOptions()
	if err != nil {
		return err
	}
	view := runtimesView{frame: v.frame(v.r.PathValue("runtime")+"/"+v.r.PathValue("version"), "runtimes"), Form: f, Workspaces: workspaces}
	return v.render(f.status(), "runtime-check", view)
}

func (c *console) checkRuntimeVersion(v *visit) error {
	f := v.form()
	var p jobspec.Problems
	check := client.RuntimeCheck{
		Workspace: f.text("workspace"), Pool: f.text("pool"), Command: f.lines("command"), Image: f.text("image"),
		Replicas: parsed(f, "replicas", &p, wholeNumber(1)), GPUs: parsed(f, "gpus", &p, jobspec.ParseDecimal),
	}
	var job client.Job
	err := p.Err()
	if err == nil {
		job, err = c.Runtimes.Check(v.ctx, v.caller, v.r.PathValue("runtime"), v.r.PathValue("version"), check)
	}
	if err != nil {
		return c.renderRuntimeCheck(v, f.refused(v.explain(err)))
	}
	return v.done(jobPath(job), "Submitted the check job.")
}
