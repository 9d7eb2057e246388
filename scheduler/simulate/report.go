package simulate

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/scheduler/plan"
)

// Report sums up a simulation.
type Report struct {
	// Span runs from the first submission to the last end.
	Span time.Duration
	GPUs jobspec.Decimal
	// Utilisation is the share of the GPUs' time that jobs held over the span, and
	// PeakAllocation the largest share held at once.
	Utilisation, PeakAllocation float64
	// Dropped counts the jobs that were not refused and never started.
	Dropped      int
	Refusals     []Refusal
	Preemptions  int
	LostGPUHours float64

	All         Waits
	ByWorkspace []Waits
	// BySize has the jobs of up to 1 GPU, of up to 8, and of more.
	BySize []Waits
}

// Refusal is a job that could never start.
type Refusal struct {
	Job, Why string
}

// Waits is how long some jobs waited for their first start.
type Waits struct {
	Name                   string
	Jobs                   int
	Mean, Median, P95, Max time.Duration
	GPUHours               float64
}

var sizeNames = []string{"up to 1 GPU", "2 to 8 GPUs", "over 8 GPUs"}

// meter keeps the figures while a simulation runs.
type meter struct {
	Report
	held, peak jobspec.Decimal
	last       time.Duration

	all                 sample
	byWorkspace, bySize map[string]*sample
}

type sample struct {
	waits    []time.Duration
	gpuHours float64
}

func newMeter(nodes []plan.Node) *meter {
	m := &meter{byWorkspace: map[string]*sample{}, bySize: map[string]*sample{}}
	for _, node := range nodes {
		m.GPUs += jobspec.Decimal(node.GPUs) * jobspec.One
	}
	return m
}

func (m *meter) samplesOf(job *tracked) []*sample {
	in := func(samples map[string]*sample, name string) *sample {
		samples[name] = cmp.Or(samples[name], &sample{})
		return samples[name]
	}
	size := 0
	for _, bound := range []jobspec.Decimal{jobspec.One, 8 * jobspec.One} {
		if job.planned.Demand.GPUs() > bound {
			size++
		}
	}
	return []*sample{&m.all, in(m.byWorkspace, job.Workspace), in(m.bySize, sizeNames[size])}
}

func gpuHours(job *tracked, end time.Duration) float64 {
	return float64(job.planned.Demand.GPUs()) / float64(jobspec.One) * (end - job.started).Hours()
}

func (m *meter) refuse(job, why string) { m.Refusals = append(m.Refusals, Refusal{job, why}) }

func (m *meter) waited(job *tracked, now time.Duration) {
	for _, s := range m.samplesOf(job) {
		s.waits = append(s.waits, now-job.Submit)
	}
}

func (m *meter) ran(job *tracked, now time.Duration) {
	m.held -= job.planned.Demand.GPUs()
	for _, s := range m.samplesOf(job) {
		s.gpuHours += gpuHours(job, now)
	}
}

func (m *meter) preempted(job *tracked, now time.Duration) {
	m.Preemptions++
	m.LostGPUHours += gpuHours(job, now)
}

func (m *meter) observe(now time.Duration) { m.peak, m.last = max(m.peak, m.held), now }

func (m *meter) report(jobs []tracked) Report {
	if len(jobs) > 0 {
		m.Span = m.last - jobs[0].Submit
	}
	if m.GPUs > 0 {
		m.PeakAllocation = float64(m.peak) / float64(m.GPUs)
	}
	if m.GPUs > 0 && m.Span > 0 {
		m.Utilisation = m.all.gpuHours / (float64(m.GPUs) / float64(jobspec.One) * m.Span.Hours())
	}
	m.Dropped = len(jobs) - len(m.Refusals) - len(m.all.waits)
	m.All = m.all.summary("all jobs")
	for _, name := range slices.Sorted(maps.Keys(m.byWorkspace)) {
		m.ByWorkspace = append(m.ByWorkspace, m.byWorkspace[name].summary(name))
	}
	for _, name := range sizeNames {
		if s := m.bySize[name]; s != nil {
			m.BySize = append(m.BySize, s.summary(name))
		}
	}
	return m.Report
}

func (s *sample) summary(name string) Waits {
	w := Waits{Name: name, Jobs: len(s.waits), GPUHours: s.gpuHours}
	if w.Jobs == 0 {
		return w
	}
	slices.Sort(s.waits)
	var seconds float64
	for _, wait := range s.waits {
		seconds += wait.Seconds()
	}
	percentile := func(p int) time.Duration { return s.waits[(w.Jobs*p+99)/100-1] }
	w.Mean = time.Duration(seconds / float64(w.Jobs) * float64(time.Second))
	w.Median, w.P95, w.Max = percentile(50), percentile(95), percentile(100)
	return w
}
