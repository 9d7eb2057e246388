package frontend

import (
	"encoding/json"
	"errors"
	"net/url"
	"reflect"
	"strconv"

	"github.com/trainyard/trainyard/jobspec"
)

// The part of Create Task that holds what a job keeps of another system's file.

// setOriginValues is the opposite of readOriginInputs.
func setOriginValues(values url.Values, spec jobspec.Spec) {
	if spec.Batch != nil || spec.Vertex != nil {
		values.Set("origin", jobspec.Spec{Batch: spec.Batch, Vertex: spec.Vertex}.YAML())
	}
	for row, role := range spec.Roles {
		if role.Tasks > 0 {
			values.Set(roleInput(row, "tasks"), strconv.Itoa(role.Tasks))
		}
		if len(role.ImageArgs) > 0 {
			text, _ := json.Marshal(role.ImageArgs) // strings cannot fail
			values.Set(roleInput(row, "image_args"), string(text))
		}
	}
}

func readOriginInputs(f form, spec *jobspec.Spec, problems *jobspec.Problems) {
	origin := parsed(f, "origin", problems, parseOrigin)
	spec.Batch, spec.Vertex = origin.Batch, origin.Vertex
	for row := range spec.Roles {
		spec.Roles[row].Tasks = parsed(f, roleInput(row, "tasks"), problems, wholeNumber(1))
		spec.Roles[row].ImageArgs = parsed(f, roleInput(row, "image_args"), problems, parseArguments)
	}
}

func parseOrigin(text string) (jobspec.Spec, error) {
	spec, err := jobspec.Decode([]byte(text))
	if err != nil {
		return jobspec.Spec{}, errors.New("cannot be read: " + err.Error())
	}
	if !reflect.DeepEqual(spec, jobspec.Spec{Batch: spec.Batch, Vertex: spec.Vertex}) {
		return jobspec.Spec{}, errors.New("may hold only the keys batch and vertex")
	}
	return spec, nil
}

func parseArguments(text string) (args []string, err error) {
	if json.Unmarshal([]byte(text), &args) != nil {
		return nil, errors.New(`must be a list of quoted arguments, such as ["--epochs", "2"]`)
	}
	return args, nil
}
