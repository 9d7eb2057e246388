package frontend

import (
	"errors"
	"net/http"
	"strings"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
)

// showCreateTask starts from a template, if one is named, and the workspace's defaults.
func (c *console) showCreateTask(v *visit) error {
	var view taskView
	var spec jobspec.Spec
	if chosen := v.r.URL.Query().Get("template"); chosen != "" {
		template, err := c.Jobs.Template(v.ctx, v.caller, v.workspaceName(), parseID(chosen))
		if err != nil {
			return err
		}
		view.Template, spec = &template, *template.Spec
	}
	var err error
	if view.Form.Values, err = c.valuesWithDefaults(v, spec); err != nil {
		return err
	}
	if template := view.Template; template != nil && template.Owner == v.caller.Username {
		view.Form.Values.Set("template_name", template.Name)
		view.Form.Values.Set("template_visibility", string(template.Visibility))
	}
	return c.renderTask(v, view)
}

// showYAML answers the button, or the script, that asks for the form as a job file.
func (c *console) showYAML(v *visit, upload *upload) error {
	view := taskView{Form: upload.form, FilesLost: upload.draft != nil}
	if v.fromScript() {
		return v.renderBlock(http.StatusOK, "task", "task-yaml", view)
	}
	return c.renderTask(v, view)
}

// saveTemplate shows the form again, from which the job can still be submitted.
func (c *console) saveTemplate(v *visit, upload *upload, spec jobspec.Spec, problems jobspec.Problems) error {
	view := taskView{Form: upload.form, FilesLost: upload.draft != nil}
	err := problems.Err()
	if err == nil {
		var saved client.Template
		saved, err = c.Jobs.SaveTemplate(v.ctx, v.caller, v.workspaceName(), client.NewTemplate{
			Name: view.Form.text("template_name"), Visibility: jobspec.Visibility(view.Form.text("template_visibility")), Spec: spec,
		})
		view.Saved = saved.Name
	}
	if refused, ok := errors.AsType[jobspec.Problems](err); ok && len(problems) == 0 {
		for i, problem := range refused {
			var ofSpec bool
			if refused[i].Field, ofSpec = strings.CutPrefix(problem.Field, "spec."); !ofSpec {
				refused[i].Field = "template_" + problem.Field
			}
		}
	}
	if err != nil {
		view.Form = view.Form.refused(v.explain(err))
	}
	return c.renderTask(v, view)
}

func (c *console) deleteTemplate(v *visit) error {
	if err := c.Jobs.DeleteTemplate(v.ctx, v.caller, v.workspaceName(), parseID(v.r.PathValue("template"))); err != nil {
		return err
	}
	return v.redirect(jobsPath(v.workspaceName()) + "/new")
}
