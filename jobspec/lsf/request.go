package lsf

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/jobspec/reading"
)

// scope is what an amount is for each of.
type scope string

const (
	perHost scope = "host"
	perTask scope = "task"
	perJob  scope = "job"
)

// smallestMB is the least memory without a unit that is taken for LSF's default
// of MB. Sites that count in GB write less, and no job runs in so little.
const smallestMB = 256

// request is what a script asks for. Each amount is 0, and its setting absent, unless it was given.
type request struct {
	slots, nodes, tile, cores, gpus, memory reading.Setting
	oneHost, exclusive                      bool
	model                                   reading.Setting
	// tests are what select[…] asks of a host.
	tests []reading.Setting
}

func readRequest(r *reading.Reader, job reading.Settings, requirements []reading.Setting) *request {
	q := &request{slots: job.Take("-n"), nodes: job.Take("-nnodes"), exclusive: job.Take("-x").Given()}
	if least, _, ranged := strings.Cut(q.slots.Value, ","); ranged {
		r.Warn(q.slots.Line, "-n %s leaves a choice: the job gets the fewest slots", jobspec.Excerpt(q.slots.Value))
		q.slots.Value = least
	}
	for _, s := range requirements {
		q.readRequirement(r, s)
	}
	q.readGPU(r, job.Take("-gpu"))
	if len(q.tests) > 0 {
		tests := make([]string, len(q.tests))
		for i, test := range q.tests {
			r.ForSite("select", test) // for its warning
			tests[i] = "(" + test.Value + ")"
		}
		if len(tests) > 1 {
			r.Spec.Batch.Site["select"] = strings.Join(tests, " && ")
		}
	}
	return q
}

// readRequirement reads sections such as span[ptile=4]. Text outside any is a select.
func (q *request) readRequirement(r *reading.Reader, s reading.Setting) {
	text := strings.TrimSpace(s.Value)
	if first, _, found := strings.Cut(text, "}"); found && text[0] == '{' && strings.Contains(text[len(first):], "||") {
		r.Warn(s.Line, "-R has alternatives, and only the first is used")
		text = first[1:]
	} else if found {
		r.Refuse(s.Line, "-R", "is a compound requirement, which gives hosts different shapes: write one for all hosts, or a spec with a role for each shape")
		return
	}
	for text != "" {
		before, after, opened := strings.Cut(text, "[")
		body, rest, closed := strings.Cut(after, "]")
		if opened && !closed {
			r.Refuse(s.Line, "-R", "has a [ that is not closed: put a requirement with spaces in quotes")
			return
		}
		bare, section := strings.TrimSpace(before), ""
		if at := strings.LastIndexAny(bare, " \t"); opened {
			bare, section = strings.TrimSpace(bare[:at+1]), bare[at+1:]
		}
		if bare != "" {
			q.readSection(r, s.Line, "select", bare)
		}
		if opened {
			q.readSection(r, s.Line, section, strings.TrimSpace(body))
		}
		text = strings.TrimSpace(rest)
	}
}

func (q *request) readSection(r *reading.Reader, line int, section, body string) {
	if section == "select" {
		q.tests = append(q.tests, reading.Setting{Name: "-R select", Value: body, Line: line})
		return
	}
	if first, _, found := strings.Cut(body, "||"); found {
		r.Warn(line, "-R %s has alternatives, and only the first is used", jobspec.Excerpt(section))
		body = first
	}
	for _, item := range strings.FieldsFunc(body, func(c rune) bool { return c == ',' || c == ':' }) {
		key, value, _ := strings.Cut(strings.Join(strings.Fields(item), ""), "=")
		s := reading.Setting{Name: "-R " + jobspec.Excerpt(section+"["+key+"]"), Value: value, Line: line}
		switch name := section + "." + key; {
		case name == "span.hosts" && (value == "1" || value == "-1"):
			q.oneHost = value == "1"
		case name == "span.ptile" && !strings.Contains(value, "!"):
			q.tile = r.Later(q.tile, s)
		case name == "rusage.mem":
			q.memory = r.Later(q.memory, s)
		case listed("rusage.ngpus_physical rusage.ngpus_excl_p rusage.ngpus_excl_t rusage.ngpus_shared rusage.ngpus", name):
			if q.gpus = r.Later(q.gpus, s); !strings.Contains(value, "/") {
				r.Warn(line, "%s is per host or per slot as each site chooses, and is taken as per host; -gpu \"num=%s/task\" is per slot", s.Name, jobspec.Excerpt(value))
			}
		case strings.HasPrefix(name, "affinity.core("), strings.HasPrefix(name, "affinity.thread("):
			_, count, _ := strings.Cut(key, "(")
			s.Value, count, _ = strings.Cut(count, ")")
			// core(2)*4 is four groups of two.
			if groups, repeats := strings.CutPrefix(count, "*"); repeats {
				s.Value = strconv.Itoa(r.Count(s, 1) * r.Count(reading.Setting{Name: s.Name, Value: groups, Line: line}, 1))
			}
			q.cores = r.Later(q.cores, s)
		default:
			r.Warn(line, "-R %s is ignored: it has no meaning here", jobspec.Excerpt(section+"["+strings.TrimSpace(item)+"]"))
		}
	}
}

// readGPU reads -gpu, which without a number is one for each host.
func (q *request) readGPU(r *reading.Reader, s reading.Setting) {
	if !s.Given() {
		return
	}
	count := reading.Setting{Name: "-gpu num", Value: "1", Line: s.Line}
	for item := range strings.SplitSeq(s.Value, ":") {
		switch key, value, _ := strings.Cut(strings.TrimSpace(item), "="); {
		case key == "num":
			count.Value = value
		case key == "gmodel":
			q.model = reading.Setting{Name: key, Value: value, Line: s.Line}
		// A job has its GPUs to itself, in the mode that they are in.
		case key == "-", key == "", listed("j_exclusive=yes j_exclusive=no mode=shared mps=no aff=no", key+"="+value):
		case key == "mode":
			r.Warn(s.Line, "-gpu mode=%s is not set: no other job shares the GPUs, but the job's own processes may", jobspec.Excerpt(value))
		case value == "":
			r.RefuseValue(s, `like "num=2:mode=shared", or - for one GPU`)
		default:
			r.Warn(s.Line, "-gpu %s is ignored: it has no meaning here", jobspec.Excerpt(item))
		}
	}
	if q.gpus.Given() {
		r.Warn(q.gpus.Line, "%s is replaced by -gpu", q.gpus.Name)
	}
	q.gpus = count
}

// scoped takes a suffix such as /task off a setting.
func scoped(r *reading.Reader, s reading.Setting) (reading.Setting, scope) {
	value, suffix, _ := strings.Cut(s.Value, "/")
	each := scope(cmp.Or(suffix, string(perHost)))
	if each != perHost && each != perTask && each != perJob {
		r.RefuseValue(s, "an amount, which /host, /task or /job may follow")
	}
	s.Value = value
	return s, each
}

func readMemory(r *reading.Reader, written reading.Setting, slots int) (jobspec.Size, scope) {
	if !written.Given() {
		return 0, perHost
	}
	s, each := scoped(r, written)
	var guesses []string
	if amount, err := strconv.ParseFloat(s.Value, 64); err == nil && amount != 0 {
		unit := "MB"
		if amount < smallestMB {
			unit = "GB"
		}
		s.Value, guesses = s.Value+unit, append(guesses, "unit")
	}
	size, err := jobspec.ParseSize(s.Value)
	if err != nil {
		r.RefuseValue(written, "a size such as 16GB")
		return 0, each
	}
	if slots > 1 && !strings.Contains(written.Value, "/") {
		guesses = append(guesses, "scope")
	}
	if len(guesses) > 0 {
		r.Warn(s.Line, "%s leaves its %s to the site, and is taken as %s per %s; write one such as mem=16GB/task to be sure",
			s.Name, strings.Join(guesses, " and "), size.Rounded(), each)
	}
	return size, each
}

// addRoles gives the job its hosts.
func (q *request) addRoles(r *reading.Reader) {
	batch := r.Spec.Batch
	slots, nodes, tile := max(1, r.Count(q.slots, 1)), r.Count(q.nodes, 1), r.Count(q.tile, 1)
	batch.CPUsPerTask = r.Count(q.cores, 1)
	gpuSetting, gpuScope := scoped(r, q.gpus)
	gpus, cores := r.Count(gpuSetting, 0), max(1, batch.CPUsPerTask)
	memory, memoryScope := readMemory(r, q.memory, slots)
	for name, s := range map[string]reading.Setting{"n": q.slots, "nnodes": q.nodes, "ptile": q.tile} {
		if s.Given() && batch.Given == nil {
			batch.Given = map[string]string{}
		}
		if s.Given() {
			batch.Given[name] = s.Value
		}
	}

	count := 1
	switch {
	case nodes > 0:
		count, slots = nodes, max(slots, nodes)
		if tile > 0 && tile*nodes != slots || q.oneHost && nodes > 1 {
			r.Warn(cmp.Or(q.tile.Line, q.nodes.Line), "-R span is ignored with -nnodes: the slots are spread evenly over its nodes")
		}
	case q.oneHost && tile > 0 && tile < slots:
		r.Refuse(q.tile.Line, q.tile.Name, "spreads the slots over several hosts, and span[hosts=1] keeps them on one")
	case tile > 0:
		count = reading.Ceil(slots, tile)
	case !q.oneHost:
		count = r.HostsFor(slots, cores, map[scope]int{perTask: gpus}[gpuScope])
	}
	size := cmp.Or(q.nodes, q.slots)
	if !r.CheckHosts(size, count) {
		return
	}
	hosts := make([]reading.Host, count)
	for i := range hosts {
		tasks := reading.Share(slots, count, i)
		if tile > 0 && nodes == 0 {
			tasks = min(tile, slots-i*tile)
		}
		hosts[i] = reading.Host{
			Tasks: tasks, CPUs: tasks * cores,
			GPUs:   map[scope]int{perHost: gpus, perTask: gpus * tasks, perJob: reading.Share(gpus, count, i)}[gpuScope],
			Memory: map[scope]jobspec.Size{perHost: memory, perTask: reading.Times(memory, tasks), perJob: memory / jobspec.Size(count)}[memoryScope],
		}
		if nodes > 0 && !q.slots.Given() {
			hosts[i].Tasks = 0 // one for each GPU that the node turns out to have
		}
	}
	if nodes > 0 {
		batch.Whole = []jobspec.Resource{jobspec.ResourceCPUs, jobspec.ResourceMemory, jobspec.ResourceGPUs}
	} else if q.exclusive {
		batch.Whole = []jobspec.Resource{jobspec.ResourceCPUs}
	}
	r.At("roles", size.Line)
	for _, role := range r.AddHosts(jobspec.RoleWorker, hosts) {
		r.At(reading.RoleField(role, "gpus"), q.gpus.Line)
		r.At(reading.RoleField(role, "memory"), q.memory.Line)
		if q.model.Value != "" {
			r.WantGPUs(role, q.model.Line, q.model.Value)
		}
	}
}
