package slurm

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/jobspec/reading"
)

// amount is a count and the option that gave it. It is 0 if none did.
type amount struct {
	n int
	reading.Setting
}

// request is what one component asks for. Its options constrain one another, and never add up.
type request struct {
	nodes, tasks, tasksPerNode, tasksPerGPU amount
	cpusPerTask, cpusPerGPU, cpusPerNode    amount
	gpus, gpusPerNode, gpusPerTask          amount
	maxNodes                                int
	// models are the GPUs' types, from the line modelLine.
	models    []string
	modelLine int
	// memory is per node, CPU or GPU, as memoryOption says.
	memory       jobspec.Size
	memoryOption reading.Setting
	given        map[string]string
}

func readRequest(r *reading.Reader, settings reading.Settings) *request {
	q := &request{}
	count := func(name string) amount {
		s := settings.Take(name)
		q.note(s, s.Value)
		return amount{r.Count(s, 1), s}
	}
	q.readNodes(r, settings.Take("--nodes"))
	q.tasks, q.tasksPerNode, q.tasksPerGPU = count("--ntasks"), count("--ntasks-per-node"), count("--ntasks-per-gpu")
	q.cpusPerTask, q.cpusPerGPU, q.cpusPerNode = count("--cpus-per-task"), count("--cpus-per-gpu"), count("--mincpus")
	q.gpus, q.gpusPerTask = q.readGPUs(r, settings.Take("--gpus")), q.readGPUs(r, settings.Take("--gpus-per-task"))
	gres, gpus := readGres(r, settings.Take("--gres"))
	if s := r.Later(gres, settings.Take("--gpus-per-node")); s == gres {
		q.gpusPerNode = q.sumGPUs(r, gres, gpus)
	} else {
		q.gpusPerNode = q.readGPUs(r, s)
	}
	if q.cpusPerTask.Given() && q.cpusPerGPU.Given() {
		if r.Later(q.cpusPerTask.Setting, q.cpusPerGPU.Setting) == q.cpusPerTask.Setting {
			q.cpusPerGPU = amount{}
			delete(q.given, "cpus-per-gpu")
		} else {
			q.cpusPerTask = amount{}
			delete(q.given, "cpus-per-task")
		}
	}
	s := r.Later(r.Later(settings.Take("--mem"), settings.Take("--mem-per-cpu")), settings.Take("--mem-per-gpu"))
	if s.Given() {
		var ok bool
		if q.memory, ok = parseMemory(s.Value); !ok {
			r.RefuseValue(s, "a size such as 4000M or 64G")
		}
		q.memoryOption = s
		q.note(s, strconv.FormatInt(int64(q.memory/jobspec.MiB), 10))
	}
	return q
}

func (q *request) note(s reading.Setting, value string) {
	if !s.Given() {
		return
	}
	if q.given == nil {
		q.given = map[string]string{}
	}
	q.given[s.Name[2:]] = value
}

// readNodes reads a count, a range with or without a step, or a list of them.
func (q *request) readNodes(r *reading.Reader, s reading.Setting) {
	if !s.Given() {
		return
	}
	bounds, _, _ := strings.Cut(s.Value, ":")
	var counts []int
	for word := range strings.SplitSeq(strings.ReplaceAll(bounds, "-", ","), ",") {
		count, ok := number(word)
		if !ok || count == 0 {
			r.RefuseValue(s, "a number of nodes, or a range such as 2-4")
			return
		}
		counts = append(counts, count)
	}
	q.nodes, q.maxNodes = amount{slices.Min(counts), s}, slices.Max(counts)
	if q.note(s, s.Value); q.maxNodes > q.nodes.n {
		r.Warn(s.Line, "--nodes %s leaves a choice: the job gets the fewest nodes that hold it", jobspec.Excerpt(s.Value))
	}
}

// readGPUs reads [TYPE:]COUNT, or a list of them.
func (q *request) readGPUs(r *reading.Reader, s reading.Setting) amount {
	q.note(s, s.Value)
	return q.sumGPUs(r, s, jobspec.SplitList(s.Value))
}

func (q *request) sumGPUs(r *reading.Reader, s reading.Setting, items []string) amount {
	total := amount{Setting: s}
	for _, item := range items {
		model, count, typed := strings.Cut(item, ":")
		if _, isCount := number(item); isCount {
			model, count = "", item
		} else if !typed && s.Name == "--gres" && !strings.ContainsAny(item, "${") {
			count = "1"
		} else if !typed {
			count = item
		}
		total.n = min(total.n+r.Count(reading.Setting{Name: s.Name, Line: s.Line, Value: count}, 0), 1<<24)
		if model != "" && !slices.Contains(q.models, model) && len(q.models) < jobspec.MaxRoles {
			q.models, q.modelLine = append(q.models, model), s.Line
		}
	}
	if len(items) > 1 {
		r.Warn(s.Line, "%s lists several kinds of GPU: the job gets their total, in any of those kinds", s.Name)
	}
	return total
}

// readGres returns the GPUs among generic resources, with their setting if there are any, and keeps the others for a real cluster.
func readGres(r *reading.Reader, s reading.Setting) (reading.Setting, []string) {
	var gpus, others []string
	for _, item := range jobspec.SplitList(s.Value) {
		if name, rest, _ := strings.Cut(strings.TrimPrefix(item, "gres/"), ":"); name == "gpu" {
			gpus = append(gpus, cmp.Or(rest, "1"))
		} else if item != "none" {
			others = append(others, item)
		}
	}
	if len(others) > 0 {
		r.ForSite("gres", reading.Setting{Name: s.Name, Line: s.Line, Value: strings.Join(others, ",")})
	}
	if len(gpus) == 0 {
		return reading.Setting{}, nil
	}
	return s, gpus
}
