package frontend

import (
	"errors"
	"strconv"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/service"
)

type storagePlanView struct {
	frame
	Form form
	Plan *client.StoragePlan
}

func (c *console) showStoragePlan(v *visit) error {
	if err := service.RequireAdmin(v.caller); err != nil {
		return err
	}
	f := form{Values: v.r.URL.Query()}
	if !f.Values.Has("checkpoint") && !f.Values.Has("within") {
		f.Values.Set("checkpoint", "200GB")
		f.Values.Set("within", "20m")
	}
	var p jobspec.Problems
	asked := client.StorageQuestion{
		Checkpoint: f.text("checkpoint"), Within: f.text("within"), Measured: int64(parsed(f, "measured", &p, wholeNumber(1))),
		K: parsed(f, "k", &p, func(text string) (float64, error) {
			if k, err := strconv.ParseFloat(text, 64); err == nil && k != 0 {
				return k, nil
			}
			return 0, errors.New("must be from 6 to 8")
		}),
	}
	if tier := parsed(f, "tier", &p, wholeNumber(1)); tier > 0 {
		asked.Tiers = []int{tier}
	}
	view := storagePlanView{frame: v.frame("Planner", "storage"), Form: f}
	plan, err := c.Assets.PlanStorage(v.ctx, v.caller, asked)
	if err = errors.Join(p.Err(), err); err != nil {
		view.Form = f.refused(v.explain(err))
	} else {
		view.Plan = &plan
	}
	return v.render(view.Form.status(), "storage-plan", view)
}
