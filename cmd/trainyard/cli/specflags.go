package cli

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/jobspec"
)

// specFlags are the flags that override a spec. Each records its change as it
// is parsed, so a flag that is not given changes nothing.
type specFlags struct {
	cmd     *cobra.Command
	role    string
	job     []func(*jobspec.Spec)
	perRole []func(*jobspec.Role)
}

func (a *app) addSpecFlags(cmd *cobra.Command) *specFlags {
	f := &specFlags{cmd: cmd}
	type spec = jobspec.Spec
	type role = jobspec.Role
	override(cmd, &f.perRole, "gpus", "GPUs for each instance, a `number` such as 2, or 0.5 for a share that is not enforced", jobspec.ParseDecimal, func(r *role, v jobspec.Decimal) { r.GPUs = v })
	override(cmd, &f.perRole, "replicas", "the `number` of instances", atLeast(1), func(r *role, v int) { r.Replicas = v })
	override(cmd, &f.perRole, "cpus", "the `number` of CPUs for each instance", jobspec.ParseDecimal, func(r *role, v jobspec.Decimal) { r.CPUs = v })
	override(cmd, &f.perRole, "memory", "memory for each instance, a `size` such as 64Gi", jobspec.ParseSize, func(r *role, v jobspec.Size) { r.Memory = v })
	override(cmd, &f.perRole, "gpu-types", "the `types` of GPU that will do, such as A100,H100", asText, func(r *role, v string) { r.GPUTypes = jobspec.SplitList(v) })
	override(cmd, &f.perRole, "shared-memory", "the `size` of each instance's /dev/shm", jobspec.ParseSize, func(r *role, v jobspec.Size) { r.SharedMemory = v })
	cmd.Flags().StringVar(&f.role, "role", "", "the `role` that the flags above change (default: the only one, or worker)")

	override(cmd, &f.job, "name", "the job's `name`", asText, func(s *spec, v string) { s.Name = v })
	override(cmd, &f.job, "command", "the command, as shell `text`", asText, func(s *spec, v string) { s.Command, s.Args = v, nil })
	cmd.Flags().FuncP("env", "e", "a variable as `NAME=VALUE`, or NAME for its value here; repeats", f.setVariable)
	override(cmd, &f.job, "python-env", "the `folder` of a conda or virtual environment on the nodes", absolute, func(s *spec, v string) { s.PythonEnv = v })
	override(cmd, &f.job, "image", "a registered `image`, or any container image", asText, func(s *spec, v string) { s.Image = v })
	override(cmd, &f.job, "pool", "the `pool` to run on", asText, func(s *spec, v string) { s.Pool = v })
	override(cmd, &f.job, "priority", "a `number` from 1 to 9; 9 goes first", atLeast(1), func(s *spec, v int) { s.Priority = v })
	override(cmd, &f.job, "preemptible", "let it use lent and reserved GPUs", strconv.ParseBool, func(s *spec, v bool) { s.Preemptible = v })
	cmd.Flags().Lookup("preemptible").NoOptDefVal = "true"
	override(cmd, &f.job, "max-duration", "the running `time` of each attempt, such as 2h", jobspec.ParseDuration, func(s *spec, v jobspec.Duration) { s.MaxDuration = v })
	override(cmd, &f.job, "hang-timeout", "end an attempt that is silent for this `time`", jobspec.ParseDuration, func(s *spec, v jobspec.Duration) { s.HangTimeout = v })
	override(cmd, &f.job, "check-nodes", "check each node quickly before each attempt", strconv.ParseBool, func(s *spec, v bool) { s.CheckNodes = v })
	cmd.Flags().Lookup("check-nodes").NoOptDefVal = "true"
	override(cmd, &f.job, "restarts", "the `number` of retries after a failure", atLeast(0), func(s *spec, v int) { s.Restarts = v })
	choice(f, "restart-on", "which `failures` are retried", func(s *spec, v jobspec.RestartOn) { s.RestartOn = v }, jobspec.RestartOnTransient, jobspec.RestartOnAny)
	choice(f, "framework", "the `framework`", func(s *spec, v jobspec.Framework) { s.Framework = v }, jobspec.Frameworks...)
	choice(f, "visibility", "`who` may read the job", func(s *spec, v jobspec.Visibility) { s.Visibility = v }, jobspec.Private, jobspec.Shared)
	choice(f, "success", "which `instances` must succeed", func(s *spec, v jobspec.Success) { s.Success = v }, jobspec.SuccessAll, jobspec.SuccessPrimary)
	f.addQueueFlags()
	f.addInputFlags()
	completeFlag(cmd, "pool", a.completePools)
	cmd.Flags().SortFlags = false
	return f
}

func choice[Value ~string](f *specFlags, name, usage string, set func(*jobspec.Spec, Value), values ...Value) {
	override(f.cmd, &f.job, name, usage+": "+strings.Join(names(values), ", "), oneOf(values), set)
	completeFlag(f.cmd, name, cobra.FixedCompletions(names(values), cobra.ShellCompDirectiveNoFileComp))
}

func (f *specFlags) setVariable(text string) error {
	name, value, given := strings.Cut(text, "=")
	if !given {
		if value, given = os.LookupEnv(name); !given {
			return fmt.Errorf("%s is not set here; write %[1]s=VALUE", name)
		}
	}
	f.job = append(f.job, func(spec *jobspec.Spec) {
		if spec.Env == nil {
			spec.Env = map[string]string{}
		}
		spec.Env[name] = value
		for _, role := range spec.Roles {
			delete(role.Env, name) // it would win over the flag
		}
	})
	return nil
}

func (f *specFlags) apply(spec *jobspec.Spec) error {
	for _, change := range f.job {
		change(spec)
	}
	if len(f.perRole) == 0 {
		return nil
	}
	if len(spec.Roles) == 0 {
		spec.Roles = []jobspec.Role{{Name: f.role}}
	}
	var roles []string
	for _, role := range spec.WithDefaults().Roles {
		roles = append(roles, role.Name)
	}
	index := slices.Index(roles, cmp.Or(f.role, jobspec.RoleWorker))
	if len(roles) == 1 && f.role == "" {
		index = 0
	}
	if index < 0 {
		return UsageError("say with --role which role to change: %s", strings.Join(roles, ", "))
	}
	for _, change := range f.perRole {
		change(&spec.Roles[index])
	}
	return nil
}
