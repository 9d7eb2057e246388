package frontend

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
)

type readinessView struct {
	poolFrame
	Checks []client.Check
	// Shown is the check that was asked for, or else the latest; nil if there is none.
	Shown *client.Check
	Form  form
}

func readinessPath(v *visit) string { return poolPath(v.r.PathValue("pool")) + "/checks" }

func (c *console) showReadiness(v *visit) error { return c.renderReadiness(v, form{}) }

func (c *console) renderReadiness(v *visit, f form) error {
	readiness, err := c.Readiness.Of(v.ctx, v.caller, v.r.PathValue("pool"))
	if err != nil {
		return err
	}
	frame, err := v.poolFrame("readiness")
	if err != nil {
		return err
	}
	if f.Values == nil {
		f.Values = checkValues(readiness.Settings)
	}
	view := readinessView{poolFrame: frame, Checks: readiness.Checks, Form: f}
	id := parseID(v.r.URL.Query().Get("id"))
	if id == 0 && len(view.Checks) > 0 {
		id = view.Checks[0].ID
	}
	if id != 0 {
		shown, err := c.Readiness.Get(v.ctx, v.caller, frame.Pool.Name, id)
		if err != nil {
			return err
		}
		view.Shown, view.Self = &shown, fmt.Sprint(readinessPath(v), "?id=", id)
	}
	return v.render(f.status(), "pool-readiness", view)
}

func checkValues(s client.CheckSettings) url.Values {
	values := url.Values{
		"workspace": {s.Workspace}, "image": {s.Image}, "python_env": {s.PythonEnv}, "git_url": {s.GitURL}, "wait": {typed(s.Wait)},
		"accelerator": {s.Accelerator}, "accelerator_command": {s.AcceleratorCommand}, "skip": {strings.Join(s.Skip, ", ")},
	}
	if s.GPUsPerNode > 0 {
		values.Set("gpus_per_node", strconv.Itoa(s.GPUsPerNode))
	}
	if s.Cordon {
		values.Set("cordon", "on")
	}
	return values
}

// checkPool starts a check with the form's settings, or saves them. The heading's button sends none.
func (c *console) checkPool(v *visit) error {
	f, pool := v.form(), v.r.PathValue("pool")
	var p jobspec.Problems
	settings := client.CheckSettings{
		Workspace: f.text("workspace"), Image: f.text("image"), PythonEnv: f.text("python_env"), GitURL: f.text("git_url"),
		GPUsPerNode: parsed(f, "gpus_per_node", &p, wholeNumber(0)), Wait: parsed(f, "wait", &p, jobspec.ParseDuration),
		Accelerator: f.text("accelerator"), AcceleratorCommand: f.text("accelerator_command"), Skip: f.names("skip"), Cordon: f.checked("cordon"),
	}
	wanted := client.NewCheck{Nodes: f.names("nodes")}
	if f.text("action") != "" {
		wanted.Settings = &settings
	}
	var check client.Check
	err := p.Err()
	if err == nil && f.text("action") == "save" {
		if _, err = c.Readiness.Configure(v.ctx, v.caller, pool, settings); err == nil {
			return v.done(readinessPath(v), "Saved. Later checks, and those before nodes are resumed, use these settings.")
		}
	} else if err == nil {
		check, err = c.Readiness.Start(v.ctx, v.caller, pool, wanted)
	}
	if err != nil {
		return c.renderReadiness(v, f.refused(v.explain(err)))
	}
	return v.done(fmt.Sprint(readinessPath(v), "?id=", check.ID), "The check has been started.")
}
