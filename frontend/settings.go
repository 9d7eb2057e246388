package frontend

import (
	"net/url"
	"strconv"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service"
)

type settingsView struct {
	frame
	Form     form
	Defaults defaultsCard
	// HasJobs rules out deleting the workspace.
	HasJobs bool
}

func (c *console) showSettings(v *visit) error { return c.renderSettings(v, form{}, form{}) }

// renderSettings fills a form that was not sent with what is stored.
func (c *console) renderSettings(v *visit, f, defaults form) error {
	frame, err := v.workspaceFrame("Settings", "settings")
	if err != nil {
		return err
	}
	if !frame.May(rbac.ManageSettings) {
		return service.MissingRight(rbac.ManageSettings)
	}
	if f.Values == nil {
		settings, err := c.Logs.Settings(v.ctx, v.caller, v.workspaceName())
		if err != nil {
			return err
		}
		f.Values = url.Values{"retention_days": {strconv.Itoa(settings.RetentionDays)}, "max_job_size": {settings.MaxJobSize.String()}}
	}
	card, err := c.defaultsCard(v, frame, defaults)
	if err != nil {
		return err
	}
	list, err := c.Jobs.List(v.ctx, v.caller, v.workspaceName(), client.JobFilter{Limit: 1})
	if err != nil {
		return err
	}
	return v.render(max(f.status(), defaults.status()), "settings", settingsView{frame, f, card, len(list.Jobs) > 0})
}

func (c *console) changeSettings(v *visit) error {
	f := v.form()
	var problems jobspec.Problems
	change := client.LogSettingsChange{
		RetentionDays: new(parsed(f, "retention_days", &problems, wholeNumber(0))),
		MaxJobSize:    new(parsed(f, "max_job_size", &problems, jobspec.ParseSize)),
	}
	err := problems.Err()
	if err == nil {
		_, err = c.Logs.ChangeSettings(v.ctx, v.caller, v.workspaceName(), change)
	}
	if err != nil {
		return c.renderSettings(v, f.refused(v.explain(err)), form{})
	}
	return v.done(workspacePath(v.workspaceName())+"/settings", "Saved the settings.")
}
