package frontend

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
)

type taskView struct {
	frame
	Form form
	// Key makes a double click on OK submit the job once.
	Key string
	// FilesLost says that the refused form had files, which no page can fill in again.
	FilesLost bool
	Forecast  *forecastView
	File      fileView
	pools     []client.Pool
	assets    map[client.AssetKind][]client.Asset
	// Template is the one of Templates that filled the form in, and Saved the name of one that was just saved.
	Templates []client.Template
	Template  *client.Template
	Saved     string
}

// Options returns the choices of a select.
func (t taskView) Options(input string) (options []option) {
	switch input {
	case "visibility":
		return visibilityOptions
	case "restart_on":
		return []option{{"", "Failures that a retry can mend"}, {string(jobspec.RestartOnAny), "Any failure"}}
	case "success":
		return []option{{string(jobspec.SuccessAll), "All instances succeed (ps aside)"}, {string(jobspec.SuccessPrimary), "Rank 0 succeeds"}}
	case "framework":
		names := map[jobspec.Framework]string{
			jobspec.PyTorch: "PyTorch", jobspec.TensorFlow: "TensorFlow", jobspec.MPI: "MPI", jobspec.XGBoost: "XGBoost", jobspec.JAX: "JAX",
		}
		for _, framework := range jobspec.Frameworks {
			options = append(options, option{string(framework), cmp.Or(names[framework], label(framework))})
		}
	case "priority":
		for priority := 1; priority <= t.Workspace.MaxPriority; priority++ {
			options = append(options, option{strconv.Itoa(priority), strconv.Itoa(priority)})
		}
	case "pool":
		for _, pool := range t.pools {
			// A resumed job's output folder is on its pool.
			if t.Form.text("resumes") == "" || pool.Name == t.Form.text("pool") {
				options = append(options, option{pool.Name, poolLabel(pool)})
			}
		}
	}
	return options
}

func poolLabel(pool client.Pool) string {
	load := "no GPUs"
	if pool.GPUs > 0 {
		load = fmt.Sprintf("%s of %s GPUs free", pool.FreeGPUs, pool.GPUs)
	}
	if pool.Simulated {
		load += ", simulated"
	}
	return fmt.Sprintf("%s (%s)", pool.Name, load)
}

// Unfolded reports whether any of the inputs is wrong or differs from a new
// form's, and so must not be hidden.
func (t taskView) Unfolded(inputs ...string) bool {
	fresh := taskValues(jobspec.Spec{})
	return t.Form.Wrong(inputs...) || slices.ContainsFunc(inputs, func(input string) bool {
		return t.Form.text(input) != "" && t.Form.text(input) != fresh.Get(input)
	})
}

// GangProblems are those of the roles together, not of one row.
func (t taskView) GangProblems() (messages []string) {
	if t.Form.Refusal == nil {
		return nil
	}
	for _, problem := range t.Form.Refusal.Errors {
		if problem.Field == "roles" {
			messages = append(messages, sentence(problem.String()))
		}
	}
	return messages
}

// roleRow is the inputs of one role.
type roleRow struct {
	task taskView
	row  int
	// Spare marks the empty row at the end, which adds a role.
	Spare bool
}

// Roles returns a row for each role, and a spare one.
func (t taskView) Roles() []roleRow {
	rows := make([]roleRow, roleRows(t.Form.Values)+1)
	for row := range rows {
		rows[row] = roleRow{task: t, row: row, Spare: row == len(rows)-1}
	}
	return rows
}

// Field returns one of the row's inputs.
func (r roleRow) Field(name, label string) field {
	return r.task.Form.Field(roleInput(r.row, name), label)
}

// Unfolded is as for the whole form.
func (r roleRow) Unfolded() bool {
	return r.task.Unfolded(roleInput(r.row, "command"), roleInput(r.row, "env"), roleInput(r.row, "image"), roleInput(r.row, "gpu_types"),
		roleInput(r.row, "image_args"))
}

// RunsImages is as for the whole form.
func (r roleRow) RunsImages() bool { return r.task.RunsImages() }
