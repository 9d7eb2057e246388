package frontend

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/trainyard/trainyard/jobspec"
)

// roleInputs are the inputs of one role's row.
var roleInputs = []string{"name", "replicas", "gpus", "cpus", "memory", "shared_memory", "command", "image", "env", "gpu_types", "tasks", "image_args"}

func roleInput(row int, name string) string { return fmt.Sprintf("roles[%d].%s", row, name) }

// taskValues fills the Create Task form in from a spec. readTask is its opposite.
func taskValues(spec jobspec.Spec) url.Values {
	spec = spec.WithDefaults()
	values := url.Values{
		"name": {spec.Name}, "visibility": {string(spec.Visibility)},
		"command": {commandText(spec.Command, spec.Args)}, "image": {spec.Image}, "code": {spec.Code},
		"python_env": {spec.PythonEnv}, "env": {variablesText(spec.Env)},
		"pool": {spec.Pool}, "framework": {string(spec.Framework)}, "priority": {strconv.Itoa(spec.Priority)},
		"max_duration": {typed(spec.MaxDuration)}, "success": {string(spec.Success)},
		"restarts": {strconv.Itoa(spec.Restarts)}, "restart_on": {string(spec.RestartOn)}, "hang_timeout": {typed(spec.HangTimeout)},
		"stop_grace": {typed(spec.StopGrace)},
	}
	if spec.CheckNodes {
		values.Set("check_nodes", "true")
	}
	if spec.Preemptible {
		values.Set("preemptible", "true")
	}
	for row, role := range spec.Roles {
		for name, value := range map[string]string{
			"name": role.Name, "replicas": strconv.Itoa(role.Replicas), "gpus": role.GPUs.String(), "cpus": typed(role.CPUs),
			"shared_memory": typed(role.SharedMemory),
			"memory":        typed(role.Memory), "command": commandText(role.Command, role.Args), "image": role.Image, "env": variablesText(role.Env),
		} {
			values.Set(roleInput(row, name), value)
		}
	}
	setQueueValues(values, spec)
	setAssetValues(values, spec)
	setOriginValues(values, spec)
	return values
}

// readTask returns the form's spec, and the problems of inputs that cannot be
// read. Such an input is left at its default, so that the rest can be checked.
func readTask(f form) (jobspec.Spec, jobspec.Problems) {
	var problems jobspec.Problems
	spec := jobspec.Spec{
		Name: f.text("name"), Visibility: jobspec.Visibility(f.text("visibility")),
		Command: f.lines("command"), Image: f.text("image"), Code: f.text("code"),
		PythonEnv: f.text("python_env"), Env: readVariables(f, "env", &problems),
		Pool: f.text("pool"), Framework: jobspec.Framework(f.text("framework")),
		Priority: parsed(f, "priority", &problems, wholeNumber(1)), Preemptible: f.Values.Has("preemptible"), CheckNodes: f.Values.Has("check_nodes"),
		MaxDuration: parsed(f, "max_duration", &problems, jobspec.ParseDuration), Success: jobspec.Success(f.text("success")),
		Restarts: parsed(f, "restarts", &problems, wholeNumber(0)), RestartOn: jobspec.RestartOn(f.text("restart_on")),
		HangTimeout: parsed(f, "hang_timeout", &problems, jobspec.ParseDuration),
		StopGrace:   parsed(f, "stop_grace", &problems, jobspec.ParseDuration),
	}
	for row := range roleRows(f.Values) {
		spec.Roles = append(spec.Roles, jobspec.Role{
			Name:         f.text(roleInput(row, "name")),
			Replicas:     parsed(f, roleInput(row, "replicas"), &problems, wholeNumber(1)),
			GPUs:         parsed(f, roleInput(row, "gpus"), &problems, jobspec.ParseDecimal),
			CPUs:         parsed(f, roleInput(row, "cpus"), &problems, jobspec.ParseDecimal),
			Memory:       parsed(f, roleInput(row, "memory"), &problems, jobspec.ParseSize),
			SharedMemory: parsed(f, roleInput(row, "shared_memory"), &problems, jobspec.ParseSize),
			Command:      f.lines(roleInput(row, "command")),
			Image:        f.text(roleInput(row, "image")),
			Env:          readVariables(f, roleInput(row, "env"), &problems),
		})
	}
	readQueueInputs(f, &spec, &problems)
	readAssetInputs(f, &spec, &problems)
	readOriginInputs(f, &spec, &problems)
	return spec, problems
}

func roleRows(values url.Values) int { return countRows(values, roleInput) }

// rowInput names an input of one row of a list.
type rowInput func(row int, name string) string

func countRows(values url.Values, input rowInput) (rows int) {
	for values.Has(input(rows, "name")) {
		rows++
	}
	return rows
}

// dropBlankRows closes the gaps that empty rows leave, so that a row has the
// number by which the spec's problems name it.
func dropBlankRows(values url.Values, input rowInput, names []string) {
	kept := 0
	for row := range countRows(values, input) {
		inputs := map[string]string{}
		blank := true
		for _, name := range names {
			inputs[name] = values.Get(input(row, name))
			blank = blank && strings.TrimSpace(inputs[name]) == ""
			values.Del(input(row, name))
		}
		if blank {
			continue
		}
		for name, value := range inputs {
			values.Set(input(kept, name), value)
		}
		kept++
	}
}

// commandText writes a list of arguments as the shell text that runs it.
func commandText(command string, args []string) string {
	if len(args) == 0 {
		return command
	}
	return jobspec.ShellWords(args)
}

// variablesText writes a NAME=value a line, in quotes where readVariables
// would otherwise read another value.
func variablesText(env map[string]string) string {
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(env)) {
		value := env[name]
		if strings.ContainsAny(value, "\r\n") || value != unquoted(strings.TrimSpace(value)) {
			value = strconv.Quote(value)
		}
		lines = append(lines, name+"="+value)
	}
	return strings.Join(lines, "\n")
}

// readVariables reads lines as they stand in a .env file or a shell script.
func readVariables(f form, input string, problems *jobspec.Problems) map[string]string {
	var env map[string]string
	for i, line := range strings.Split(f.lines(input), "\n") {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		name, value, found := strings.Cut(strings.TrimPrefix(line, "export "), "=")
		name = strings.TrimSpace(name)
		if _, repeated := env[name]; repeated {
			problems.Add(input, "must set each name once, and line %d sets %s again", i+1, name)
		} else if !found {
			problems.Add(input, "must have NAME=value on each line, and line %d has no =", i+1)
		} else {
			if env == nil {
				env = map[string]string{}
			}
			env[name] = unquoted(strings.TrimSpace(value))
		}
	}
	return env
}

func unquoted(value string) string {
	if len(value) >= 2 && value[0] == '\'' && strings.IndexByte(value[1:], '\'') == len(value)-2 {
		return value[1 : len(value)-1]
	}
	if plain, err := strconv.Unquote(value); err == nil && value[0] == '"' {
		return plain
	}
	return value
}
