package frontend

import (
	"fmt"
	"net/url"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/service"
)

// MaySave reports whether the folder shown can become a dataset.
func (o outputsView) MaySave() bool {
	return o.Job.State.Final() && len(o.List.Entries) > 0 && o.May(service.RightsOver(client.Datasets).Create)
}

type saveOutputView struct {
	jobFrame
	Form           form
	Storage, Modes []option
}

// asNewVersion is the choice beside the visibilities of a new dataset.
const asNewVersion = "version"

func (c *console) showSaveOutput(v *visit) error {
	return c.renderSaveOutput(v, form{Values: url.Values{"path": {v.outputPath()}}})
}

func (c *console) renderSaveOutput(v *visit, f form) error {
	frame, err := v.jobFrame("Outputs")
	if err != nil {
		return err
	}
	if right := service.RightsOver(client.Datasets).Create; !frame.May(right) {
		return service.MissingRight(right)
	}
	storage, err := c.storageOptions(v, true)
	if err != nil {
		return err
	}
	view := saveOutputView{jobFrame: frame, Form: f, Storage: storage, Modes: []option{
		{string(jobspec.Private), "A new private dataset"}, {string(jobspec.Shared), "A new dataset for the workspace"}, {asNewVersion, "A new version of a dataset"},
	}}
	return v.render(f.status(), "save-output", view)
}

func (c *console) saveOutput(v *visit) error {
	f := v.form()
	wanted := client.OutputDataset{
		Name: f.text("name"), NewVersion: f.text("as") == asNewVersion, Path: f.Values.Get("path"), Storage: f.text("storage"), Note: f.text("note"),
	}
	if !wanted.NewVersion {
		wanted.Visibility = jobspec.Visibility(f.text("as"))
	}
	saved, err := c.Assets.SaveOutput(v.ctx, v.caller, c.Files, v.jobRef(), wanted)
	if err != nil {
		return c.renderSaveOutput(v, f.refused(v.explain(err)))
	}
	message := fmt.Sprintf("Copied %s, %s.", count(saved.Files, "file"), jobspec.Size(saved.Size).Rounded())
	if len(saved.LeftOut) > 0 {
		message += fmt.Sprintf(" Left out %s, such as %.200s.", count(len(saved.LeftOut), "item"), saved.LeftOut[0])
	}
	return v.done(workspacePath(v.workspaceName())+"/assets/datasets/"+url.PathEscape(saved.Dataset.Reference), message)
}
