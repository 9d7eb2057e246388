package frontend

import (
	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/service"
	"github.com/trainyard/trainyard/service/jobs"
)

type stacksView struct {
	jobFrame
	// Stacks is nil if none were taken.
	Stacks *client.Stacks
}

func (c *console) showStacks(v *visit) error {
	frame, err := v.jobFrame("Stacks")
	if err != nil {
		return err
	}
	view := stacksView{jobFrame: frame}
	if stacks, err := c.Jobs.Stacks(v.ctx, v.caller, v.jobRef()); err == nil {
		view.Stacks = &stacks
	} else if service.Explain(err).Code != jobs.NoStacks {
		return err
	}
	return v.show("stacks", view)
}

func (c *console) takeStacks(v *visit) error {
	ref := v.jobRef()
	if _, err := c.Jobs.TakeStacks(v.ctx, v.caller, ref); err != nil {
		return err
	}
	return v.redirect(jobPathByID(ref.Workspace, ref.ID) + "/stacks")
}
