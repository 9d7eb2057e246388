// Package dlc reads the job files of PAI's dlc command, which have a key=value on each line.
package dlc

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/jobspec/reading"
)

// Read turns a job file into a spec.
func Read(data []byte, options reading.Options) (reading.Result, error) {
	text, err := reading.Text(data)
	if err != nil {
		return reading.Result{}, err
	}
	r := reading.New(reading.DLC, options)
	job := settingsOf(r, text)
	readRoles(r, job)
	readJob(r, job)
	r.WarnOfRest(job, advice)
	return r.Finish()
}

func settingsOf(r *reading.Reader, text string) reading.Settings {
	job := reading.Settings{}
	for i, line := range strings.Split(text, "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		key, value, found := strings.Cut(line, "=")
		key, value = strings.TrimPrefix(strings.TrimSpace(key), "--"), strings.TrimSpace(value)
		first, _ := utf8.DecodeRuneInString(value)
		if !found || key == "" || strings.ContainsAny(key, " \t") {
			r.Refuse(i+1, jobspec.Excerpt(line), "is no key=value: each setting, the command too, takes one line")
		} else if err := reading.Typeset(first, false); err != nil {
			r.Refuse(i+1, jobspec.Excerpt(key), "%v", err)
		} else if value = unquoted(value); value != "" {
			r.Put(job, reading.Setting{Name: key, Value: value, Line: i + 1})
		}
	}
	return job
}

// unquoted takes off quotes that hold the whole value, as those copied from a command line do.
func unquoted(value string) string {
	if len(value) >= 2 && (value[0] == '"' || value[0] == '\'') && strings.IndexByte(value[1:], value[0]) == len(value)-2 {
		return value[1 : len(value)-1]
	}
	return value
}

// kinds are dlc's roles in rank order: the key that counts them, their keys' prefix, and their name here.
var kinds = []struct{ count, prefix, role string }{
	{"masters", "master", jobspec.RoleMaster}, {"chief", "chief", jobspec.RoleChief}, {"workers", "worker", jobspec.RoleWorker},
	{"ps", "ps", jobspec.RolePS}, {"evaluators", "evaluator", jobspec.RoleEvaluator}, {"graphlearns", "graphlearn", "graphlearn"},
}

func readRoles(r *reading.Reader, job reading.Settings) {
	for _, kind := range kinds {
		count := job.Take(kind.count)
		if asNumber, isSwitch := map[string]string{"true": "1", "false": "0"}[strings.ToLower(count.Value)]; isSwitch {
			count.Value = asNumber
		}
		role := jobspec.Role{Name: kind.role, Replicas: r.Count(count, 0)}
		if !count.Given() && kind.role == jobspec.RoleWorker && len(r.Spec.Roles) == 0 {
			role.Replicas = 1
			r.Warn(1, "workers is not given, so the job has one")
		}
		if role.Replicas == 0 {
			continue
		}
		at := len(r.Spec.Roles)
		r.At(reading.RoleField(at, ""), count.Line)
		take := func(key, field string) reading.Setting {
			s := job.Take(kind.prefix + "_" + key)
			r.At(reading.RoleField(at, field), s.Line)
			return s
		}
		role.Image = take("image", "image").Value
		role.CPUs, role.GPUs = decimal(r, take("cpu", "cpus")), decimal(r, take("gpu", "gpus"))
		role.Memory, role.SharedMemory = size(r, take("memory", "memory")), size(r, take("shared_memory", "shared_memory"))
		if role.GPUs > 0 && job[kind.prefix+"_gpu_type"].Given() {
			model := take("gpu_type", "gpu_types")
			r.WantGPUs(at, model.Line, model.Value)
		}
		// The framework is dlc's subcommand, and not in the file. Only tfjob has these roles.
		if kind.role != jobspec.RoleMaster && kind.role != jobspec.RoleWorker {
			r.Spec.Framework = jobspec.TensorFlow
		}
		r.Spec.Roles = append(r.Spec.Roles, role)
	}
	if len(r.Spec.Roles) == 0 && !r.Refused() {
		r.Refuse(0, "workers", "must be 1 or more, unless there is a master")
	}
	if r.Spec.Framework == "" {
		r.Spec.Framework = jobspec.PyTorch
	}
	r.ShareProgram()
}

func decimal(r *reading.Reader, s reading.Setting) jobspec.Decimal {
	value, err := jobspec.ParseDecimal(cmp.Or(s.Value, "0"))
	if err != nil {
		r.RefuseValue(s, "a number such as 4")
	}
	return value
}

func size(r *reading.Reader, s reading.Setting) jobspec.Size {
	value, err := jobspec.ParseSize(cmp.Or(s.Value, "0"))
	if err == nil {
		return value
	}
	if value, err = jobspec.ParseSize(s.Value + "Gi"); err != nil {
		r.RefuseValue(s, "a size such as 500Mi or 16Gi")
	} else {
		r.Warn(s.Line, "%s has no unit, and is taken as %s", s.Name, value.Rounded())
	}
	return value
}

func readJob(r *reading.Reader, job reading.Settings) {
	spec := &r.Spec
	take := func(key, field string) reading.Setting {
		s := job.Take(key)
		r.At(field, s.Line)
		return s
	}
	spec.Name, spec.Command = take("name", "name").Value, take("command", "command").Value
	spec.Priority = r.Count(take("priority", "priority"), 1)
	spec.MaxDuration = jobspec.Duration(r.Count(take("job_max_running_time_minutes", "max_duration"), 0)) * jobspec.Duration(time.Minute)
	spec.Tags = jobspec.SplitList(take("tags", "tags").Value)
	spec.Env = pairs(r, take("envs", "env"))
	spec.Pip = packages(take("thirdparty_libs", "pip").Value)
	if folder := take("thirdparty_lib_dir", "requirements"); folder.Given() {
		spec.Requirements = path.Join(folder.Value, "requirements.txt")
	}
	for _, name := range jobspec.SplitList(take("data_sources", "datasets").Value) {
		spec.Datasets = append(spec.Datasets, jobspec.Dataset{Name: name})
	}
	if spec.CodeSource = take("code_source", "code_source").Value; spec.CodeSource != "" {
		// A commit is on whichever branch, and so says it all.
		ref := cmp.Or(job.Take("code_commit"), job.Take("code_branch"))
		spec.CodeRef = ref.Value
		r.At("code_ref", ref.Line)
	}
	switch policy := take("success_policy", "success"); strings.ToLower(policy.Value) {
	case "chiefworker":
		spec.Success = jobspec.SuccessPrimary
	case "allworkers", "":
	default:
		r.RefuseValue(policy, "AllWorkers or ChiefWorker")
	}
}

// pairs reads NAME=VALUE between commas. What has no = goes on with the value before it.
func pairs(r *reading.Reader, s reading.Setting) map[string]string {
	if !s.Given() {
		return nil
	}
	parts, last := map[string][]string{}, ""
	for item := range strings.SplitSeq(s.Value, ",") {
		if name, value, found := strings.Cut(item, "="); found {
			if last = strings.TrimSpace(name); parts[last] != nil {
				r.Warn(s.Line, "envs sets %s twice, and the last counts", jobspec.Excerpt(last))
			}
			parts[last] = []string{value}
		} else if last == "" {
			r.RefuseValue(s, "NAME=VALUE pairs between commas")
			return nil
		} else {
			parts[last] = append(parts[last], item)
		}
	}
	env := map[string]string{}
	for name := range parts {
		env[name] = strings.Join(parts[name], ",")
	}
	return env
}

// packages splits a list at the commas that are not inside a range such as numpy>=1,<2.
func packages(text string) (list []string) {
	start := 0
	for i := range len(text) + 1 {
		if i == len(text) || text[i] == ',' && strings.IndexAny(strings.TrimSpace(text[i+1:min(i+8, len(text))]), "<>=!~") != 0 {
			list, start = append(list, strings.TrimSpace(text[start:i])), i+1
		}
	}
	if list = slices.DeleteFunc(list, func(item string) bool { return item == "" }); len(list) == 0 {
		return nil
	}
	return list
}

func advice(key string) string {
	prefix, field, _ := strings.Cut(key, "_")
	isRole := slices.ContainsFunc(kinds, func(kind struct{ count, prefix, role string }) bool { return kind.prefix == prefix })
	switch {
	case key == "workspace_id":
		return "-w chooses the workspace"
	case key == "resource_id":
		return "--pool chooses the pool"
	case prefix == "code":
		return "there is no code_source"
	case isRole && field == "spec":
		return "give the size with " + prefix + "_cpu, " + prefix + "_gpu and " + prefix + "_memory"
	case isRole && slices.Contains([]string{"image", "cpu", "gpu", "gpu_type", "memory", "shared_memory"}, field):
		return "the job has no " + prefix + " that it is for"
	}
	return ""
}
