package frontend

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/internal/prose"
	"github.com/trainyard/trainyard/jobspec"
)

// The part of Create Task that says where and when a job may start.

// setQueueValues is the opposite of readQueueInputs.
func setQueueValues(values url.Values, spec jobspec.Spec) {
	var labels []string
	for _, name := range slices.Sorted(maps.Keys(spec.NodeLabels)) {
		labels = append(labels, name+"="+spec.NodeLabels[name])
	}
	values.Set("array", spec.Array)
	values.Set("depends_on", jobspec.FormatDependencies(spec.DependsOn))
	values.Set("node_labels", strings.Join(labels, ", "))
	values.Set("exclude_nodes", strings.Join(spec.ExcludeNodes, ", "))
	for row, role := range spec.Roles {
		values.Set(roleInput(row, "gpu_types"), strings.Join(role.GPUTypes, ", "))
	}
}

func readQueueInputs(f form, spec *jobspec.Spec, problems *jobspec.Problems) {
	spec.Array, spec.ExcludeNodes = f.text("array"), jobspec.SplitList(f.text("exclude_nodes"))
	spec.NodeLabels = parsed(f, "node_labels", problems, jobspec.ParseLabels)
	spec.DependsOn = parsed(f, "depends_on", problems, func(text string) ([]jobspec.Dependency, error) {
		return jobspec.ParseDependencies(strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }))
	})
	for row := range spec.Roles {
		spec.Roles[row].GPUTypes = jobspec.SplitList(f.text(roleInput(row, "gpu_types")))
	}
}

// forecastView is what would become of the form's job, or why it would be refused.
type forecastView struct {
	client.Forecast
	Refusal *client.Problem
}

// Where names the first few nodes on which the job would start.
func (f forecastView) Where() string {
	const shown = 4
	return prose.FirstFew(slices.Compact(slices.Sorted(slices.Values(f.Nodes))), shown)
}

// showForecast answers the form's dry run: a script gets only the forecast, and
// a browser without scripts the whole form again.
func (c *console) showForecast(v *visit, upload *upload, spec jobspec.Spec, problems jobspec.Problems) error {
	// What the job runs has no bearing on when, and may not be typed yet.
	spec.Name, spec.Command, spec.Code = cmp.Or(spec.Name, "job"), cmp.Or(spec.Command, "true"), ""
	view, err := &forecastView{}, problems.Err()
	if err == nil {
		view.Forecast, err = c.Jobs.DryRun(v.ctx, v.caller, v.workspaceName(), spec)
	}
	if err != nil {
		if view.Refusal = v.explain(err); len(view.Refusal.Errors) == 0 {
			return err
		}
	}
	if v.fromScript() {
		return v.renderBlock(http.StatusOK, "task", "forecast", view)
	}
	return c.renderTask(v, taskView{Form: upload.form, Forecast: view, FilesLost: upload.draft != nil})
}
