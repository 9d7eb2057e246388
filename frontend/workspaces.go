package frontend

import (
	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/rbac"
)

// recentJobs is how many jobs the overview has room for.
const recentJobs = 8

type workspacesView struct {
	frame
	Workspaces []client.Workspace
	Form       form
}

func (c *console) showWorkspaces(v *visit) error { return c.renderWorkspaces(v, form{}) }

func (c *console) renderWorkspaces(v *visit, f form) error {
	list, err := c.Access.Workspaces(v.ctx, v.caller)
	if err != nil {
		return err
	}
	return v.render(f.status(), "workspaces", workspacesView{v.frame("Workspaces", "workspaces"), list.Workspaces, f})
}

func (c *console) createWorkspace(v *visit) error {
	f := v.form()
	workspace, err := c.Access.CreateWorkspace(v.ctx, v.caller, client.NewWorkspace{Name: f.text("name"), Description: f.text("description")})
	if err != nil {
		return c.renderWorkspaces(v, f.refused(v.explain(err)))
	}
	return v.done(workspacePath(workspace.Name), "Created the workspace "+workspace.Name+".")
}

func (c *console) deleteWorkspace(v *visit) error {
	if err := c.Access.DeleteWorkspace(v.ctx, v.caller, v.workspaceName()); err != nil {
		return err
	}
	return v.done(workspacesPath, "Deleted the workspace "+v.workspaceName()+".")
}

type overviewView struct {
	frame
	Pools   []client.Pool
	Quotas  []client.Quota
	Members []client.Member
	Jobs    []client.Job
}

func (c *console) showOverview(v *visit) error {
	frame, err := v.workspaceFrame("Overview", "overview")
	if err != nil {
		return err
	}
	pools, err := c.Pools.InWorkspace(v.ctx, v.caller, v.workspaceName())
	if err != nil {
		return err
	}
	quotas, err := c.Pools.Quotas(v.ctx, v.caller, v.workspaceName())
	if err != nil {
		return err
	}
	members, err := c.Access.Members(v.ctx, v.caller, v.workspaceName())
	if err != nil {
		return err
	}
	var jobs client.JobList
	if frame.May(rbac.ReadJobs) {
		if jobs, err = c.Jobs.List(v.ctx, v.caller, v.workspaceName(), client.JobFilter{Limit: recentJobs}); err != nil {
			return err
		}
	}
	return v.show("overview", overviewView{frame, pools.Pools, quotas.Quotas, members.Members, jobs.Jobs})
}

func (c *console) changePool(v *visit) error {
	allow := v.form().text("allow_unisolated") == "true"
	pool, err := c.Pools.Change(v.ctx, v.caller, v.r.PathValue("pool"), client.PoolChange{AllowUnisolated: &allow})
	if err != nil {
		return err
	}
	whose := "only account admins' jobs."
	if allow {
		whose = "members' jobs too."
	}
	return v.done(workspacePath(v.workspaceName()), "The pool "+pool.Name+" now takes "+whose)
}
