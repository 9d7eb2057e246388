package frontend

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/service"
)

type poolQuotasView struct {
	poolFrame
	Quotas     []client.Quota
	Workspaces []option
	Form       form
}

func (c *console) showPoolQuotas(v *visit) error {
	return c.renderPoolQuotas(v, form{Values: url.Values{"workspace": {v.r.URL.Query().Get("workspace")}}})
}

func (c *console) renderPoolQuotas(v *visit, f form) error {
	frame, err := v.poolFrame("quotas")
	if err != nil {
		return err
	}
	list, err := c.Pools.PoolQuotas(v.ctx, v.caller, frame.Pool.Name)
	if err != nil {
		return err
	}
	workspaces, err := v.workspaceOptions()
	if err != nil {
		return err
	}
	view, chosen, open := poolQuotasView{poolFrame: frame, Quotas: list.Quotas, Form: f}, f.text("workspace"), map[string]bool{}
	view.Self = frame.Path + "/quotas"
	for _, quota := range list.Quotas {
		if open[quota.Workspace] = true; quota.Workspace == chosen && f.Refusal == nil {
			view.Form = quotaForm(quota)
		}
	}
	// Saving replaces a whole quota, so one that exists is offered only with its values filled in.
	for _, workspace := range workspaces {
		if workspace.Value == chosen || !open[workspace.Value] && !open[chosen] {
			view.Workspaces = append(view.Workspaces, workspace)
		}
	}
	return v.render(f.status(), "pool-quotas", view)
}

func quotaForm(quota client.Quota) form {
	return form{Values: url.Values{
		"workspace": {quota.Workspace}, "gpus": {typed(quota.GPUs)}, "cpus": {typed(quota.CPUs)}, "memory": {typed(quota.Memory)},
		"max_gpus": {typed(quota.MaxGPUs)}, "max_cpus": {typed(quota.MaxCPUs)}, "max_memory": {typed(quota.MaxMemory)},
		"max_user_gpus": {typed(quota.MaxUserGPUs)}, "max_job_gpus": {typed(quota.MaxJobGPUs)}, "max_run_time": {typed(quota.MaxRunTime)},
	}}
}

func (c *console) setQuota(v *visit) error {
	f, pool := v.form(), v.r.PathValue("pool")
	var p jobspec.Problems
	limits := client.QuotaLimits{
		GPUs: parsed(f, "gpus", &p, jobspec.ParseDecimal), MaxGPUs: ifGiven(f, "max_gpus", &p, jobspec.ParseDecimal),
		CPUs: parsed(f, "cpus", &p, jobspec.ParseDecimal), MaxCPUs: ifGiven(f, "max_cpus", &p, jobspec.ParseDecimal),
		Memory: parsed(f, "memory", &p, jobspec.ParseSize), MaxMemory: ifGiven(f, "max_memory", &p, jobspec.ParseSize),
		MaxUserGPUs: ifGiven(f, "max_user_gpus", &p, jobspec.ParseDecimal), MaxJobGPUs: ifGiven(f, "max_job_gpus", &p, jobspec.ParseDecimal),
		MaxRunTime: ifGiven(f, "max_run_time", &p, jobspec.ParseDuration),
	}
	err := p.Err()
	if err == nil {
		_, err = c.Pools.SetQuota(v.ctx, v.caller, f.text("workspace"), pool, limits)
	}
	if err != nil {
		return c.renderPoolQuotas(v, f.refused(v.explain(err)))
	}
	return v.done(poolPath(pool)+"/quotas", "Saved the quota of "+f.text("workspace")+".")
}

func (c *console) deleteQuota(v *visit) error {
	pool := v.r.PathValue("pool")
	if err := c.Pools.DeleteQuota(v.ctx, v.caller, v.workspaceName(), pool); err != nil {
		return err
	}
	return v.done(poolPath(pool)+"/quotas", "Closed "+pool+" to "+v.workspaceName()+".")
}

type poolSettingsView struct {
	poolFrame
	Form, Labels form
	Orders       []option
}

func (c *console) showPoolSettings(v *visit) error { return c.renderPoolSettings(v, form{}, form{}) }

func (c *console) renderPoolSettings(v *visit, settings, labels form) error {
	frame, err := v.poolFrame("settings")
	if err != nil {
		return err
	}
	if err := service.RequireAdmin(v.caller); err != nil {
		return err
	}
	if pool := frame.Pool; settings.Refusal == nil {
		settings.Values = url.Values{
			"order": {string(pool.Order)}, "min_run_time": {pool.MinRunTime.String()},
			"max_preempt_grace": {pool.MaxPreemptGrace.String()}, "domain_label": {pool.DomainLabel},
			"start_timeout": {pool.StartTimeout.String()}, "output_retention": {typed(pool.OutputRetention)},
		}
	}
	orders := []option{{string(client.FairShare), "Fair share"}, {string(client.FIFO), "Strict FIFO"}}
	return v.render(max(settings.status(), labels.status()), "pool-settings", poolSettingsView{frame, settings, labels, orders})
}

func (c *console) changePoolSettings(v *visit) error {
	f, pool := v.form(), v.r.PathValue("pool")
	var p jobspec.Problems
	change := client.PoolChange{
		Order: new(client.PoolOrder(f.text("order"))), DomainLabel: new(f.text("domain_label")),
		MinRunTime: ifGiven(f, "min_run_time", &p, jobspec.ParseDuration), MaxPreemptGrace: ifGiven(f, "max_preempt_grace", &p, jobspec.ParseDuration),
		StartTimeout: ifGiven(f, "start_timeout", &p, jobspec.ParseDuration),
	}
	if f.Values.Has("output_retention") {
		change.OutputRetention = new(parsed(f, "output_retention", &p, jobspec.ParseDuration))
	}
	err := p.Err()
	if err == nil {
		_, err = c.Pools.Change(v.ctx, v.caller, pool, change)
	}
	if err != nil {
		return c.renderPoolSettings(v, f.refused(v.explain(err)), form{})
	}
	return v.done(poolPath(pool)+"/settings", "Saved the settings.")
}

func (c *console) labelNodes(v *visit) error {
	f, pool := v.form(), v.r.PathValue("pool")
	change := client.LabelChange{Nodes: f.names("nodes"), Set: map[string]string{}, Remove: f.names("remove")}
	var problems jobspec.Problems
	for _, word := range f.names("set") {
		name, value, found := strings.Cut(word, "=")
		if change.Set[name] = value; !found && len(problems) == 0 {
			problems.Add("set", "must each be written as name=value")
		}
	}
	err := problems.Err()
	if err == nil {
		_, err = c.Pools.Label(v.ctx, v.caller, pool, change)
	}
	if err != nil {
		return c.renderPoolSettings(v, form{}, f.refused(v.explain(err)))
	}
	return v.done(poolPath(pool), fmt.Sprintf("Changed the labels of %s.", count(len(change.Nodes), "node")))
}

func (c *console) clearSuspicion(v *visit) error {
	node := v.r.PostForm.Get("node")
	pool, err := c.Pools.ClearSuspicion(v.ctx, v.caller, v.r.PathValue("pool"), node)
	if err != nil {
		return err
	}
	return v.done(poolPath(pool.Name), "Cleared the flag on "+node+".")
}
