package jobspec_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/jobspec"
)

func variables(count, bytes int) map[string]string {
	env := map[string]string{}
	for i := range count {
		env[fmt.Sprint("V", i)] = strings.Repeat("x", bytes)
	}
	return env
}

func TestValidate(t *testing.T) {
	type (
		spec  = jobspec.Spec
		roles = []jobspec.Role
		env   = map[string]string
	)
	long := func(count int) string { return strings.Repeat("x", count) }
	// Each case changes a valid spec, and names the fields that are then wrong.
	for i, c := range []struct {
		change func(*spec)
		fields string
	}{
		{func(s *spec) { s.Name = "1_My.Job" + long(80) }, ""},
		{func(s *spec) { s.Name = "训练 <b>'&' 👩‍🔬" }, ""},
		{func(s *spec) { s.Name = " " }, "name"},
		{func(s *spec) { s.Name = long(256) }, "name"},
		{func(s *spec) { s.Name, s.Pool, s.Code = "a\nb", "\xff", "\u202e" }, "name code pool"},
		{func(s *spec) { s.Command, s.Image = "", "ubuntu" }, ""},
		{func(s *spec) { s.Command = " \n" }, "command"},
		{func(s *spec) { s.Command = long(jobspec.MaxArgBytes) }, ""},
		{func(s *spec) { s.Command = long(jobspec.MaxArgBytes + 1) }, "command"},
		{func(s *spec) { s.Command, s.Env = "a\x00", env{"A": "\x00", "B": "\xff"} }, "command env.A env.B"},
		{func(s *spec) { s.Args = []string{"ls"} }, "args"},
		{func(s *spec) { s.Command, s.Args = "", []string{""} }, "args[0]"},
		{func(s *spec) { s.Command, s.Args = "", []string{"ls", "", "\x00"} }, "args[2]"},
		{func(s *spec) { s.Image = "--privileged" }, "image"},
		{func(s *spec) { s.PythonEnv = "venv" }, "python_env"},
		{func(s *spec) { s.Env = env{"a.b-c": "", "1A": "", "A=B": "", "": ""} }, `env."" env.1A env.A=B`},
		{func(s *spec) { s.Env = env{"A": long(jobspec.MaxArgBytes - 1)} }, "env.A"},
		{func(s *spec) { s.Env = variables(jobspec.MaxVariables, 100) }, ""},
		{func(s *spec) { s.Env = variables(jobspec.MaxVariables+1, 0) }, "env"},
		{func(s *spec) { s.Env = variables(6, 100_000) }, "env"},
		{func(s *spec) { s.Priority, s.Restarts, s.MaxDuration = 10, -1, -1 }, "priority max_duration restarts"},
		{func(s *spec) { s.Visibility, s.Success, s.RestartOn = "x", "x", "x" }, "visibility success restart_on"},
		{func(s *spec) { s.Roles = roles{{Replicas: jobspec.MaxInstances, GPUs: 500}} }, ""},
		{func(s *spec) { s.Roles = roles{{Replicas: 1 << 62}, {Name: "a", Replicas: -1}} }, "roles[0].replicas roles[1].replicas"},
		{func(s *spec) { s.Roles = roles{{Replicas: jobspec.MaxInstances}, {Name: "ps"}} }, "roles"},
		{func(s *spec) { s.Roles = make(roles, jobspec.MaxRoles+1) }, "roles"},
		{func(s *spec) { s.Roles = roles{{}, {Name: "worker"}} }, "roles[1].name"},
		{func(s *spec) { s.Roles = roles{{Name: "a_b"}, {Name: "-a"}, {Name: long(59)}} }, "roles[0].name roles[1].name roles[2].name"},
		{func(s *spec) { s.Roles = roles{{Name: "ps"}, {Name: "evaluator"}} }, "roles"},
		{func(s *spec) { s.Roles = roles{{GPUs: 1500, CPUs: -1, Memory: 1 << 62}} }, "roles[0].gpus roles[0].cpus roles[0].memory"},
		{func(s *spec) { s.Command, s.Roles = "", roles{{Command: "a"}, {Name: "ps"}} }, "roles[1].command"},
	} {
		s := spec{Name: "a", Command: "b"}
		c.change(&s)
		problems := s.Validate()
		var fields []string
		for _, problem := range problems {
			fields = append(fields, problem.Field)
		}
		if strings.Join(fields, " ") != c.fields || len(s.WithDefaults().Validate()) != len(problems) {
			t.Errorf("case %d gave %q, want problems with %q", i, problems, c.fields)
		}
	}
}
