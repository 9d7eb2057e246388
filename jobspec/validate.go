package jobspec

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Validate returns everything that is wrong with the spec, whichever pool it
// goes to. A zero field counts as its default.
func (s Spec) Validate() Problems {
	var p Problems
	s = s.WithDefaults()
	if strings.TrimSpace(s.Name) == "" {
		p.Add("name", "is required")
	} else {
		p.CheckLine("name", s.Name, MaxNameLength)
	}
	p.checkProgram("", Role{Command: s.Command, Args: s.Args, Image: s.Image, Env: s.Env})
	p.CheckLine("code", s.Code, MaxNameLength)
	p.checkInputs(s)
	p.CheckLine("pool", s.Pool, MaxNameLength)
	p.CheckLine("python_env", s.PythonEnv, maxPathLength)
	if s.PythonEnv != "" && !strings.HasPrefix(s.PythonEnv, "/") {
		p.Add("python_env", "must be an absolute path, such as /opt/conda/envs/train")
	}
	checkChoice(&p, "framework", s.Framework, Frameworks...)
	checkRange(&p, "priority", s.Priority, 1, MaxPriority)
	checkChoice(&p, "visibility", s.Visibility, Private, Shared)
	p.checkNames("exclude_nodes", s.ExcludeNodes, MaxInstances)
	p.checkNodeLabels(s.NodeLabels)
	p.checkDependencies(s.DependsOn)
	p.checkArray(s.Array)
	checkChoice(&p, "success", s.Success, SuccessAll, SuccessPrimary)
	checkRange(&p, "max_duration", s.MaxDuration, 0, maxDuration)
	checkRange(&p, "restarts", s.Restarts, 0, MaxRestarts)
	checkChoice(&p, "restart_on", cmp.Or(s.RestartOn, RestartOnTransient), RestartOnTransient, RestartOnAny)
	checkRange(&p, "stop_grace", s.StopGrace, 0, maxStopGrace)
	checkRange(&p, "hang_timeout", s.HangTimeout, 0, maxDuration)
	if len(s.Roles) > MaxRoles {
		p.Add("roles", "has %d roles, and the limit is %d", len(s.Roles), MaxRoles)
	} else {
		p.checkGang(s)
		p.checkResolved(s)
		p.checkBatch(s)
		p.checkVertex(s)
	}
	return p.capped()
}

func (p *Problems) checkGang(s Spec) {
	instances, ranked := 0, false
	for i, role := range s.Roles {
		path := indexPath("roles", i)
		if !hostLabel(role.Name) {
			p.Add(path+".name", "must be up to %d lower-case letters, digits and inner hyphens, since it names hosts", MaxRoleNameLength)
		} else if first := slices.IndexFunc(s.Roles, func(r Role) bool { return r.Name == role.Name }); first < i {
			p.Add(path+".name", "must differ from that of roles[%d], which is also %s", first, role.Name)
		}
		if checkRange(p, path+".replicas", role.Replicas, 1, MaxInstances) {
			instances += role.Replicas
		}
		if checkRange(p, path+".gpus", role.GPUs, 0, maxGPUs) && role.GPUs > One && role.GPUs%One != 0 {
			p.Add(path+".gpus", "must be a whole number, or a share of one GPU such as 0.5")
		}
		p.checkNames(path+".gpu_types", role.GPUTypes, maxSelectors)
		if len(role.GPUTypes) > 0 && role.GPUs == 0 {
			p.Add(path+".gpu_types", "has no effect without gpus")
		}
		checkRange(p, path+".cpus", role.CPUs, 0, maxCPUs)
		checkRange(p, path+".memory", role.Memory, 0, maxMemory)
		if checkRange(p, path+".shared_memory", role.SharedMemory, 0, maxMemory) && role.Memory > 0 && role.SharedMemory > role.Memory {
			p.Add(path+".shared_memory", "must not be more than memory, of which it is a part")
		}
		checkRange(p, path+".tasks", role.Tasks, 0, MaxTasks)
		p.checkProgram(path, role)
		p.checkImageArgs(path+".image_args", s.Resolve(role))
		ranked = ranked || role.Ranked()
	}
	if instances > MaxInstances {
		p.Add("roles", "add up to %d instances, and the limit is %d", instances, MaxInstances)
	}
	if !ranked {
		p.Add("roles", "must include one that trains, such as worker, beside %s and %s", RolePS, RoleEvaluator)
	}
}

// checkResolved checks what each role ends up with from the job and from itself.
func (p *Problems) checkResolved(s Spec) {
	var idle []int
	tooLarge := false
	for i, role := range s.Roles {
		role = s.Resolve(role)
		if strings.TrimSpace(role.Command) == "" && len(role.Args) == 0 && role.Image == "" {
			idle = append(idle, i)
		}
		tooLarge = tooLarge || execBytes(role) > MaxExecBytes
	}
	if tooLarge {
		p.Add("env", "and the command together must be at most %s for an instance: upload long values as files", Size(MaxExecBytes).Rounded())
	}
	if len(idle) == len(s.Roles) {
		p.Add("command", "is required, unless there is args or image")
		return
	}
	for _, i := range idle {
		p.Add(indexPath("roles", i)+".command", "is required, since the job has no command, args or image")
	}
}

func (p *Problems) checkImageArgs(field string, role Role) {
	if len(role.ImageArgs) > 0 && (role.Command != "" || len(role.Args) > 0) {
		p.Add(field, "cannot be given with command or args, which replace the image's entrypoint")
	} else if p.checkCount(field, len(role.ImageArgs), MaxArgs) {
		for i, arg := range role.ImageArgs {
			p.checkArgument(indexPath(field, i), arg, MaxArgBytes)
		}
	}
}

func execBytes(role Role) int {
	const overhead = 10 // a pointer, an = and a NUL
	total := len(role.Command)
	for _, arg := range slices.Concat(role.Args, role.ImageArgs) {
		total += len(arg) + overhead
	}
	for name, value := range role.Env {
		total += len(name) + len(value) + overhead
	}
	return total
}

// checkProgram checks the fields that a job and a role have in common.
func (p *Problems) checkProgram(path string, role Role) {
	p.checkArgument(keyPath(path, "command"), role.Command, MaxArgBytes)

	switch args := keyPath(path, "args"); {
	case len(role.Args) == 0:
	case len(role.Args) > MaxArgs:
		p.Add(args, "has %d items, and the limit is %d", len(role.Args), MaxArgs)
	case role.Command != "":
		p.Add(args, "cannot be given with command: use command for shell text, or args for a program and its arguments")
	case role.Args[0] == "":
		p.Add(indexPath(args, 0), "must name a program")
	default:
		for i, arg := range role.Args {
			p.checkArgument(indexPath(args, i), arg, MaxArgBytes)
		}
	}

	p.CheckImage(keyPath(path, "image"), role.Image)

	env := keyPath(path, "env")
	if len(role.Env) > MaxVariables {
		p.Add(env, "has %d variables, and the limit is %d", len(role.Env), MaxVariables)
		return
	}
	for _, name := range slices.Sorted(maps.Keys(role.Env)) {
		if variableName(name) {
			p.checkArgument(keyPath(env, name), role.Env[name], MaxArgBytes-len(name+"="))
		} else {
			p.Add(keyPath(env, name), "is not a variable's name: use up to %d letters, digits and underscores, with no digit first", MaxNameLength)
		}
	}
}

// checkArgument checks text that is handed to a program.
func (p *Problems) checkArgument(field, text string, maxBytes int) {
	switch {
	case len(text) > maxBytes:
		p.Add(field, "has %d bytes, and a program can be given %d: upload it as a file", len(text), maxBytes)
	case strings.Contains(text, "\x00"):
		p.Add(field, "must not hold a NUL character")
	case !utf8.ValidString(text):
		p.Add(field, "must be UTF-8 text")
	}
}

func (p *Problems) checkNames(field string, names []string, most int) {
	if !p.checkCount(field, len(names), most) {
		return
	}
	for i, name := range names {
		if p.CheckLine(indexPath(field, i), name, MaxNameLength); strings.TrimSpace(name) == "" {
			p.Add(indexPath(field, i), "must not be empty")
		}
	}
}

func (p *Problems) checkNodeLabels(labels map[string]string) {
	if len(labels) > maxSelectors {
		p.Add("node_labels", "has %d labels, and the limit is %d", len(labels), maxSelectors)
		return
	}
	for _, label := range slices.Sorted(maps.Keys(labels)) {
		p.CheckLine(keyPath("node_labels", label), label+labels[label], maxPathLength)
	}
}

func checkRange[T cmp.Ordered](p *Problems, field string, value, least, most T) bool {
	ok := least <= value && value <= most
	if !ok {
		p.Add(field, "must be from %v to %v", least, most)
	}
	return ok
}

func checkChoice[T ~string](p *Problems, field string, value T, valid ...T) {
	if slices.Contains(valid, value) {
		return
	}
	words := make([]string, len(valid))
	for i, word := range valid {
		words[i] = string(word)
	}
	hint := ""
	if nearest := Nearest(string(value), words); nearest != "" {
		hint = ": did you mean " + nearest + "?"
	}
	p.Add(field, "must be one of %s%s", strings.Join(words, ", "), hint)
}

// printable reports whether text stays on its line and leaves its neighbours alone.
func printable(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool {
		return unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control)
	})
}

const (
	lowerCase = "abcdefghijklmnopqrstuvwxyz"
	upperCase = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	digits    = "0123456789"
)

func hostLabel(name string) bool {
	return len(name) <= MaxRoleNameLength && strings.Trim(name, lowerCase+digits+"-") == "" && strings.Trim(name, "-") == name
}

// variableName also takes inner dots and hyphens, which JVM tools use.
func variableName(name string) bool {
	return name != "" && len(name) <= MaxNameLength && strings.Contains(lowerCase+upperCase+"_", name[:1]) &&
		strings.Trim(name, lowerCase+upperCase+digits+"_.-") == ""
}
