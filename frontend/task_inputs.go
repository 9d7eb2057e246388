package frontend

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/service/assets"
)

// The inputs of Create Task that name the workspace's assets.

var datasetInputs = []string{"name", "version", "mount_path", "read_only"}

func datasetInput(row int, name string) string { return fmt.Sprintf("datasets[%d].%s", row, name) }

func setAssetValues(values url.Values, spec jobspec.Spec) {
	values.Set("tags", strings.Join(spec.Tags, ", "))
	values.Set("code_source", spec.CodeSource)
	values.Set("code_ref", spec.CodeRef)
	values.Set("runtimes", strings.Join(spec.Runtimes, ", "))
	values.Set("pip", strings.Join(spec.Pip, "\n"))
	values.Set("requirements", spec.Requirements)
	values["secrets"] = spec.Secrets
	for row, dataset := range spec.Datasets {
		values.Set(datasetInput(row, "name"), dataset.Name)
		values.Set(datasetInput(row, "mount_path"), dataset.MountPath)
		if dataset.Version > 0 {
			values.Set(datasetInput(row, "version"), strconv.Itoa(dataset.Version))
		}
		if dataset.ReadOnly {
			values.Set(datasetInput(row, "read_only"), "true")
		}
	}
}

func readAssetInputs(f form, spec *jobspec.Spec, problems *jobspec.Problems) {
	spec.Tags, spec.Secrets = splitItems(f.text("tags"), ","), f.Values["secrets"]
	spec.CodeSource, spec.CodeRef = f.text("code_source"), f.text("code_ref")
	spec.Runtimes = splitItems(strings.ReplaceAll(f.text("runtimes"), " ", ","), ",")
	spec.Pip, spec.Requirements = splitItems(f.lines("pip"), "\n"), f.text("requirements")
	for row := range countRows(f.Values, datasetInput) {
		spec.Datasets = append(spec.Datasets, jobspec.Dataset{
			Name: f.text(datasetInput(row, "name")), Version: parsed(f, datasetInput(row, "version"), problems, wholeNumber(1)),
			MountPath: f.text(datasetInput(row, "mount_path")), ReadOnly: f.text(datasetInput(row, "read_only")) != "",
		})
	}
}

func splitItems(text, separator string) (items []string) {
	for item := range strings.SplitSeq(text, separator) {
		if item = strings.TrimSpace(item); item != "" && !slices.Contains(items, item) {
			items = append(items, item)
		}
	}
	return items
}

// offerAssets reads what the caller could give to a job.
func (c *console) offerAssets(v *visit, view *taskView) error {
	view.assets = map[client.AssetKind][]client.Asset{}
	for _, kind := range client.AssetKinds {
		list, err := c.Assets.List(v.ctx, v.caller, assets.Scope{Workspace: v.workspaceName(), Kind: kind})
		if err != nil {
			return err
		}
		// An admin may use others' private assets too, but should not be invited to.
		view.assets[kind] = slices.DeleteFunc(list.Assets, func(a client.Asset) bool { return !a.CanUse || a.Reference != a.Name })
	}
	return nil
}

// Assets returns the usable assets of a kind, and whatever else the input holds, so that nothing is lost.
func (t taskView) Assets(kind client.AssetKind, input string) (options []option) {
	for _, asset := range t.assets[kind] {
		options = append(options, option{asset.Name, asset.Name})
	}
	for _, value := range t.Form.Values[input] {
		if value != "" && !slices.Contains(options, option{value, value}) {
			options = append(options, option{value, value})
		}
	}
	return options
}

// AssetOptions is Assets for a select, which can also be left empty.
func (t taskView) AssetOptions(kind client.AssetKind, input string) []option {
	return append([]option{{"", "None"}}, t.Assets(kind, input)...)
}

// HasSecret reports whether a secret's box is ticked.
func (t taskView) HasSecret(item string) bool { return slices.Contains(t.Form.Values["secrets"], item) }

// RunsImages reports whether any pool could use an image.
func (t taskView) RunsImages() bool {
	return slices.ContainsFunc(t.pools, func(pool client.Pool) bool { return pool.Images })
}

// YAML returns the form as a job file, less any input that cannot be read.
func (t taskView) YAML() string {
	spec, _ := readTask(t.Form)
	return spec.YAML()
}

// datasetRow is the inputs of one dataset.
type datasetRow struct {
	task taskView
	row  int
	// Spare marks the empty row at the end, which adds a dataset.
	Spare bool
}

// Datasets returns a row for each dataset, and a spare one.
func (t taskView) Datasets() []datasetRow {
	rows := make([]datasetRow, countRows(t.Form.Values, datasetInput)+1)
	for row := range rows {
		rows[row] = datasetRow{task: t, row: row, Spare: row == len(rows)-1}
	}
	return rows
}

// Field returns one of the row's inputs.
func (r datasetRow) Field(name, label string) field {
	return r.task.Form.Field(datasetInput(r.row, name), label)
}

// Options returns the datasets to choose from.
func (r datasetRow) Options() []option {
	return r.task.AssetOptions(client.Datasets, datasetInput(r.row, "name"))
}
