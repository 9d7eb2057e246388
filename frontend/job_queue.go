package frontend

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
)

func arrayPath(workspace string, id int64) string {
	return jobsPath(workspace) + "?array=" + strconv.FormatInt(id, 10)
}

// ArrayPath lists the jobs of the job's array.
func (j jobFrame) ArrayPath() string { return arrayPath(j.Job.Workspace, j.Job.Array.ID) }

// Dependencies link to what the job starts after.
func (j jobFrame) Dependencies() (links []link) {
	always, groups := jobspec.Alternatives(j.Job.Spec.DependsOn)
	for _, d := range slices.Concat(always, slices.Concat(groups...)) {
		path := jobPathByID(j.Job.Workspace, d.Job)
		if d.Array != 0 {
			path = arrayPath(j.Job.Workspace, d.Array)
		} else if d.Singleton {
			path = withQuery(jobsPath(j.Job.Workspace), url.Values{"name": {j.Job.Name}})
		}
		label := capital(d.Need())
		if d.Alternative != 0 {
			label = fmt.Sprintf("Alternative %d: %s", d.Alternative, d.Need())
		}
		links = append(links, link{Label: label, Path: path})
	}
	return links
}

// Priorities are those that the caller may give the job: it may always be lowered.
func (j jobFrame) Priorities() (priorities []int) {
	for priority := range max(j.Workspace.MaxPriority, j.Job.Spec.Priority) {
		priorities = append(priorities, priority+1)
	}
	return priorities
}

func (c *console) changeJob(v *visit) error {
	f, change := v.form(), client.JobChange{}
	var problems jobspec.Problems
	if f.Values.Has("priority") {
		change.Priority = new(parsed(f, "priority", &problems, wholeNumber(1)))
	}
	if f.Values.Has("visibility") {
		change.Visibility = new(jobspec.Visibility(f.text("visibility")))
	}
	if len(problems) > 0 {
		return problems
	}
	job, err := c.Jobs.Change(v.ctx, v.caller, v.jobRef(), change)
	if err != nil {
		return err
	}
	return v.done(jobPath(job), fmt.Sprintf("Job #%d has priority %d and visibility %s.", job.ID, job.Spec.Priority, job.Spec.Visibility))
}

// arrayView heads the list of an array's jobs.
type arrayView struct{ client.Array }

// AllStates gives the counts their order.
func (arrayView) AllStates() []client.JobState { return client.JobStates }

// narrowToArray returns the array that the list's filter names, or nil.
func (c *console) narrowToArray(v *visit, f form, filter *client.JobFilter) (*arrayView, error) {
	if f.text("array") == "" {
		return nil, nil
	}
	array, err := c.Jobs.Array(v.ctx, v.caller, v.ref(f.text("array")), 0)
	filter.Array = array.ID
	return &arrayView{array}, err
}

func (c *console) stopArray(v *visit) error {
	array, err := c.Jobs.StopArray(v.ctx, v.caller, v.ref(v.r.PathValue("array")))
	if err != nil {
		return err
	}
	return v.redirect(arrayPath(array.Workspace, array.ID))
}
