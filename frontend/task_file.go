package frontend

import (
	"cmp"
	"errors"
	"io"
	"net/url"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/jobspec/jobfile"
	"github.com/trainyard/trainyard/jobspec/reading"
)

// The box on Create Task that fills the form in from a job file.

// fileView is the box: what it was given, and how that was read or why it was refused.
type fileView struct {
	Form form
	Read *reading.Result
	// Obstacles are what the workspace and its pool have against the job.
	Obstacles jobspec.Problems
}

func (fileView) Formats() []option {
	return []option{
		{"", "Detect it"}, {string(reading.Trainyard), "Trainyard"}, {string(reading.Vertex), "Vertex AI"},
		{string(reading.LSF), "LSF"}, {string(reading.Slurm), "Slurm"}, {string(reading.DLC), "PAI dlc"},
	}
}

// readFileForm reads the box's form, in which a chosen file beats pasted text.
func (v *visit) readFileForm() (form, error) {
	arriving, err := v.openMultipart(2 * maxTaskText)
	if err != nil {
		return form{}, err
	}
	for f := arriving.form; ; {
		file, err := arriving.nextFile()
		if file == nil {
			return f, err
		}
		text, err := io.ReadAll(file)
		if err != nil {
			return f, unreadableForm(err)
		}
		f.Values.Set("file_text", string(text))
		f.Values.Set("file_name", file.FileName())
	}
}

func (c *console) readTaskFile(v *visit) error {
	f, err := v.readFileForm()
	if err != nil {
		return err
	}
	text := []byte(f.Values.Get("file_text"))
	read, err := c.Jobs.ReadFile(v.ctx, v.caller, v.workspaceName(), text, client.FileOptions{
		Format: reading.Format(f.text("file_format")), FileName: f.text("file_name"), Command: f.text("file_command"), IgnoreImage: f.checked("ignore_image"),
	})
	view := taskView{File: fileView{Form: f}}
	if err != nil {
		if view.File.Form = f.refused(v.explain(err)); view.File.Form.Refusal.Corrected != "" {
			f.Values.Set("file_text", view.File.Form.Refusal.Corrected)
		}
		read.Spec = jobspec.Spec{}
	} else {
		view.File.Read = &read
		err := c.Jobs.Check(v.ctx, v.caller, v.workspaceName(), read.Spec)
		var invalid bool
		if view.File.Obstacles, invalid = errors.AsType[jobspec.Problems](err); err != nil && !invalid {
			return err
		}
		jobfile.Locate(view.File.Obstacles, read, text)
	}
	if view.Form.Values, err = c.valuesWithDefaults(v, read.Spec); err != nil {
		return err
	}
	return c.renderTask(v, view)
}

// valuesWithDefaults fills the form in from a spec, and from the workspace's defaults where that is silent.
func (c *console) valuesWithDefaults(v *visit, spec jobspec.Spec) (url.Values, error) {
	defaults, err := c.Assets.Defaults(v.ctx, v.caller, v.workspaceName())
	spec.Pool, spec.Visibility = cmp.Or(spec.Pool, defaults.Pool), cmp.Or(spec.Visibility, defaults.Visibility)
	return taskValues(spec), err
}
