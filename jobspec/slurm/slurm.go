// Package slurm reads scripts with #SBATCH directives.
package slurm

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/trainyard/trainyard/internal/hostlist"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/jobspec/reading"
)

// Read turns a script into a spec. Options.Args beat its directives.
func Read(data []byte, options reading.Options) (reading.Result, error) {
	text, err := reading.Text(data)
	if err != nil {
		return reading.Result{}, err
	}
	r := reading.NewScript(jobspec.Slurm, text, options)
	given := optionLine.CommandLine(r)
	job, components := reading.Settings{}, []reading.Settings{{}}
	for _, settings := range [][]reading.Setting{directives(r, text), given} {
		at := 0
		for _, s := range settings {
			switch {
			case s.Name == nextComponent && at == maxComponents-1:
				r.Refuse(s.Line, s.Name, "starts more than %d components", maxComponents)
			case s.Name == nextComponent:
				if at++; at == len(components) {
					components = append(components, reading.Settings{})
				}
			case listed(ofComponent, s.Name[2:]):
				r.Put(components[at], s)
			default:
				r.Put(job, s)
			}
		}
	}
	for name := range strings.FieldsSeq(ofComponentInSlurm) {
		if s := job["--"+name]; s.Given() && len(components) > 1 {
			r.Warn(s.Line, "%s counts for all components of the job, where in Slurm it is for one", s.Name)
		}
	}
	readComponents(r, components)
	readJob(r, job)
	r.WarnOfRest(job, advice)
	return r.Finish()
}

const (
	// maxComponents leaves each the three roles that uneven hosts can take.
	maxComponents = jobspec.MaxRoles / 3
	// ofComponent are the options that each part of a heterogeneous job has for itself.
	ofComponent = "partition time nodes ntasks ntasks-per-node ntasks-per-gpu cpus-per-task cpus-per-gpu mincpus " +
		"gres gpus gpus-per-node gpus-per-task mem mem-per-cpu mem-per-gpu"
	// ofComponentInSlurm are those that a spec has only once.
	ofComponentInSlurm = "exclusive exclude constraint prefer nodelist licenses image container-image"
)

func readComponents(r *reading.Reader, components []reading.Settings) {
	batch, limited := r.Spec.Batch, false
	for i, settings := range components {
		partition := settings.Take("--partition")
		queues := jobspec.SplitList(partition.Value)
		if i == 0 {
			r.SetQueues(partition.Line, queues)
		} else if partition.Given() && partition.Value != batch.Queue && r.Target().Engine != string(jobspec.Slurm) {
			r.Warn(partition.Line, "--partition %s is ignored: all parts of a job run in one pool", jobspec.Excerpt(partition.Value))
		}
		limit := settings.Take("--time")
		readLimit(r, limit, limited)
		limited = limited || limit.Given()
		name := jobspec.RoleWorker
		if len(components) > 1 {
			name = "het" + strconv.Itoa(i)
		}
		component := readRequest(r, settings).addRoles(r, name)
		if component.Queue = strings.Join(queues, ","); i == 0 {
			batch.CPUsPerTask, batch.Given = component.CPUsPerTask, component.Given
		}
		if len(components) > 1 {
			batch.Components = append(batch.Components, component)
		}
	}
}

// readLimit is told whether an earlier component has given --time.
func readLimit(r *reading.Reader, s reading.Setting, limited bool) {
	if !s.Given() {
		return
	}
	limit, ok := parseTime(s.Value)
	if !ok {
		r.RefuseValue(s, "MINUTES, MINUTES:SECONDS, HOURS:MINUTES:SECONDS or DAYS-HOURS[:MINUTES[:SECONDS]]")
	}
	earlier := r.Spec.MaxDuration
	if limited && earlier != limit {
		r.Warn(s.Line, "--time differs from an earlier component's: the whole job gets the longest limit")
	}
	if r.Spec.MaxDuration = max(earlier, limit); limited && min(earlier, limit) == 0 {
		r.Spec.MaxDuration = 0 // none is the longest
	}
	r.At("max_duration", s.Line)
}

func readJob(r *reading.Reader, job reading.Settings) {
	spec, batch := &r.Spec, r.Spec.Batch
	set := func(field string, into *string, s reading.Setting) {
		*into = s.Value
		r.At(field, s.Line)
	}
	set("name", &spec.Name, job.Take("--job-name"))
	set("array", &spec.Array, job.Take("--array"))
	spec.Array = strings.NewReplacer("[", "", "]", "").Replace(spec.Array)
	set("image", &spec.Image, r.Later(job.Take("--image"), job.Take("--container-image")))
	// Shifter writes docker:NAME, and Pyxis REGISTRY#NAME.
	spec.Image = strings.Replace(strings.TrimPrefix(strings.TrimPrefix(spec.Image, "docker://"), "docker:"), "#", "/", 1)

	if batch.Output = "slurm-%j.out"; spec.Array != "" {
		batch.Output = "slurm-%A_%a.out"
	}
	r.SetPath("output", &batch.Output, job.Take("--output"))
	r.SetPath("error", &batch.Error, job.Take("--error"))
	r.SetPath("input", &batch.Input, job.Take("--input"))
	r.SetPath("work_dir", &batch.WorkDir, job.Take("--chdir"))
	if mode := job.Take("--open-mode"); mode.Value == "append" {
		batch.AppendOutput, batch.AppendError = true, true
	} else if mode.Given() && mode.Value != "truncate" {
		r.RefuseValue(mode, "append or truncate")
	}
	if job.Take("--get-user-env").Given() {
		batch.LoginShell = "/bin/bash"
	}
	if export := job.Take("--export"); export.Given() {
		r.Export(export, strings.Split(export.Value, ","))
	}
	if job.Take("--exclusive").Given() {
		batch.Whole = append(batch.Whole, jobspec.ResourceCPUs)
	}
	if r.Later(job.Take("--requeue"), job.Take("--no-requeue")).Name == "--requeue" {
		spec.Restarts = reading.Requeues
	}
	readExcluded(r, job.Take("--exclude"))
	readSignal(r, job.Take("--signal"))
	readDependencies(r, job.Take("--dependency"))
	for _, name := range jobspec.Slurm.SiteOptions() {
		r.ForSite(name, job.Take("--"+name))
	}
	// These ask for what happens anyway.
	for name, values := range map[string][]string{"--kill-on-invalid-dep": {"yes"}, "--wait-all-nodes": {"0", "1"}, "--ignore-pbs": {""}, "--parsable": {""}} {
		if slices.Contains(values, job[name].Value) {
			job.Take(name)
		}
	}
}

func readExcluded(r *reading.Reader, s reading.Setting) {
	if !s.Given() {
		return
	}
	nodes, ok := hostlist.Expand(s.Value, jobspec.MaxInstances)
	if !ok {
		r.RefuseValue(s, "a list of up to 4096 nodes, such as n1,gpu[01-04,07]")
	}
	r.Spec.ExcludeNodes = nodes
	r.At("exclude_nodes", s.Line)
}

func readSignal(r *reading.Reader, s reading.Setting) {
	if !s.Given() {
		return
	}
	warning := &jobspec.Warning{To: jobspec.ToTasks}
	text, seconds, _ := strings.Cut(s.Value, "@")
	if flags, name, found := strings.Cut(strings.ToUpper(text), ":"); found {
		if text = name; strings.Trim(flags, "BR") != "" {
			r.RefuseValue(s, "[B:]SIGNAL[@SECONDS]")
		} else if strings.Contains(flags, "B") {
			warning.To = jobspec.ToScript
		}
	}
	warning.Signal = r.Signal(s, text)
	warning.Before = second * jobspec.Duration(r.Count(reading.Setting{Name: s.Name, Line: s.Line, Value: cmp.Or(seconds, "60")}, 0))
	if r.Spec.Batch.Warning = warning; r.Spec.MaxDuration == 0 {
		r.Warn(s.Line, "--signal is sent only if the job has a time limit, and the script sets none")
	}
}

var endings = map[string]jobspec.Ending{
	"after": jobspec.AfterStart, "afterany": jobspec.AfterEnd, "afterburstbuffer": jobspec.AfterEnd,
	"afterok": jobspec.AfterSuccess, "aftercorr": jobspec.AfterSuccess, "afternotok": jobspec.AfterFailure,
}

func readDependencies(r *reading.Reader, s reading.Setting) {
	const form = "like afterok:12:13,afterany:14, with after, afterany, afterok, afternotok, aftercorr or singleton, and either commas or ? between them"
	r.At("depends_on", s.Line)
	anyOf := strings.Contains(s.Value, "?")
	add := func(d jobspec.Dependency) {
		if anyOf {
			d.Alternative = len(r.Spec.DependsOn) + 1
		}
		r.Spec.DependsOn = append(r.Spec.DependsOn, d)
	}
	for _, item := range strings.FieldsFunc(s.Value, func(c rune) bool { return c == '?' || c == ',' && !anyOf }) {
		if item == "singleton" {
			add(jobspec.Dependency{Singleton: true})
			continue
		}
		kind, ids, found := strings.Cut(item, ":")
		if !found {
			kind, ids = "afterany", item
		}
		for id := range strings.SplitSeq(ids, ":") {
			d, ok := parseDependency(kind, id)
			if !ok {
				r.RefuseValue(s, form)
				return
			}
			add(d)
		}
	}
}

// parseDependency reads ID[_INDEX][+MINUTES]. In Slurm an array's id stands for all
// its jobs, and the server takes an id that is no array's for a job's.
func parseDependency(kind, text string) (d jobspec.Dependency, ok bool) {
	text, delay, delayed := strings.Cut(text, "+")
	text, index, _ := strings.Cut(text, "_")
	id, err := strconv.ParseInt(text, 10, 64)
	minutes, whole := number(cmp.Or(delay, "0"))
	d = jobspec.Dependency{Array: id, After: endings[kind], Indexes: strings.TrimSuffix(index, "*"), Delay: jobspec.Duration(minutes) * 60 * second}
	if kind == "aftercorr" {
		d.Indexes = jobspec.SameIndex
	}
	return d, err == nil && id > 0 && whole && d.After != "" && (!delayed || kind == "after")
}
