package frontend

import (
	"strconv"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
)

// bannersShown keeps many cordoned nodes from filling every page.
const bannersShown = 2

// banners is the maintenance that every page announces.
type banners struct {
	Shown []client.Maintenance
	More  int
}

func (v *visit) banners() banners {
	if v.caller.UserID == 0 {
		return banners{}
	}
	all, _ := v.console.Pools.Announcements(v.ctx, v.caller) // a page is of use without them
	return banners{all[:min(len(all), bannersShown)], max(len(all)-bannersShown, 0)}
}

type maintenanceView struct {
	poolFrame
	Open, Ended []client.MaintenanceStatus
	// Choices are the maintenance that Change can be about.
	Choices      []option
	Form, Change form
}

func (maintenanceView) Kinds() []option {
	return []option{{string(client.Drain), "Drain: empty the nodes"}, {string(client.Cordon), "Cordon: only keep new jobs off"}}
}

func maintenancePath(v *visit) string { return poolPath(v.r.PathValue("pool")) + "/maintenance" }

func (c *console) showMaintenance(v *visit) error { return c.renderMaintenance(v, form{}, form{}) }

func (c *console) renderMaintenance(v *visit, planned, change form) error {
	frame, err := v.poolFrame("maintenance")
	if err != nil {
		return err
	}
	list, err := c.Pools.MaintenanceOf(v.ctx, v.caller, frame.Pool.Name)
	if err != nil {
		return err
	}
	view := maintenanceView{poolFrame: frame, Form: planned, Change: change}
	view.Self, view.Banners = maintenancePath(v), banners{}
	for _, m := range list.Maintenance {
		if id := strconv.FormatInt(m.ID, 10); m.EndedAt == nil {
			view.Open, view.Choices = append(view.Open, m), append(view.Choices, option{id, "#" + id + " " + m.Where()})
		} else {
			view.Ended = append(view.Ended, m)
		}
	}
	return v.render(max(planned.status(), change.status()), "pool-maintenance", view)
}

func (c *console) planMaintenance(v *visit) error {
	f := v.form()
	var p jobspec.Problems
	start := f.moment("starts_at", &p).From(nil)
	wanted := client.NewMaintenance{
		Kind: client.MaintenanceKind(f.text("kind")), Nodes: f.names("nodes"), Reason: f.text("reason"),
		StartsAt: start, Deadline: f.moment("deadline", &p).From(start), EndsAt: f.moment("ends_at", &p).From(start),
	}
	err := p.Err()
	if err == nil {
		_, err = c.Pools.PlanMaintenance(v.ctx, v.caller, v.r.PathValue("pool"), wanted)
	}
	if err != nil {
		return c.renderMaintenance(v, f.refused(v.explain(err)), form{})
	}
	return v.done(maintenancePath(v), "Saved. The pool's users now see a banner.")
}

func (c *console) changeMaintenance(v *visit) error {
	f := v.form()
	var p jobspec.Problems
	id := parseID(f.text("id"))
	change := client.MaintenanceChange{Deadline: f.moment("new_deadline", &p).From(nil), EndsAt: f.moment("new_end", &p).From(nil)}
	if reason := f.text("new_reason"); reason != "" {
		change.Reason = &reason
	}
	err := p.Err()
	if err == nil {
		_, err = c.Pools.ChangeMaintenance(v.ctx, v.caller, v.r.PathValue("pool"), id, change)
	}
	if err != nil {
		err = renameProblems(err, map[string]string{"deadline": "new_deadline", "ends_at": "new_end", "reason": "new_reason"})
		return c.renderMaintenance(v, form{}, f.refused(v.explain(err)))
	}
	return v.done(maintenancePath(v), "Changed the maintenance.")
}

func (c *console) endMaintenance(v *visit) error {
	f := v.form()
	id := parseID(v.r.PathValue("id"))
	m, err := c.Pools.EndMaintenance(v.ctx, v.caller, v.r.PathValue("pool"), id, client.Reopening{SkipCheck: f.checked("skip_check")})
	if err != nil {
		return err
	}
	if m.State == client.MaintenanceEnded {
		return v.done(maintenancePath(v), "The maintenance has ended.")
	}
	return v.done(maintenancePath(v), "The nodes are checked, and take work again if they pass.")
}
