package simulate

import (
	"cmp"
	"errors"
	"io"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/scheduler/plan"
)

// Bounds that keep sums exact. Each is far beyond any real value.
const (
	maxSeconds   = 4e9 // takes Unix times too
	maxCPUs      = 1e6
	maxMemoryMiB = 1e9
	maxGPUs      = 1e6
	maxNodeGPUs  = 1024
)

// DomainLabel carries the nodes' domain column to the planner.
const DomainLabel = "domain"

// Job is one row of a trace.
type Job struct {
	Name      string
	Workspace string
	Submit    time.Duration
	// Duration is how long the job really runs, which the planner never sees.
	Duration    time.Duration
	MaxDuration time.Duration
	Priority    int
	Preemptible bool
	plan.Group
}

// ReadNodes reads name,cpus,memory_mib,gpus,gpu_type, and optionally domain.
func ReadNodes(source io.Reader) ([]plan.Node, error) {
	var nodes []plan.Node
	seen := map[string]int{}
	err := readTable(source, columns{[]string{"name", "cpus", "memory_mib", "gpus"}, []string{"gpu_type", DomainLabel}}, func(r *row) {
		nodes = append(nodes, plan.Node{
			Name: r.unique("name", seen), CPUs: r.decimal("cpus", maxCPUs), Memory: r.mebibytes("memory_mib"),
			GPUs: r.whole("gpus", 0, maxNodeGPUs), GPUType: r.text("gpu_type"), Labels: map[string]string{DomainLabel: r.text(DomainLabel)},
		})
	})
	if err == nil && len(nodes) == 0 {
		err = errors.New("the file has a header and no node")
	}
	return nodes, err
}

// ReadJobs reads name,submit,duration,replicas,cpus,memory_mib,gpus, and
// optionally gpu_types, workspace, priority, max_duration and preemptible.
func ReadJobs(source io.Reader) ([]Job, error) {
	var jobs []Job
	seen := map[string]int{}
	want := columns{
		[]string{"name", "submit", "duration", "replicas", "cpus", "memory_mib", "gpus"},
		[]string{"gpu_types", "workspace", "priority", "max_duration", "preemptible"},
	}
	err := readTable(source, want, func(r *row) {
		job := Job{
			Name: r.unique("name", seen), Workspace: cmp.Or(r.text("workspace"), "default"), Priority: 1,
			Submit: r.seconds("submit"), Duration: r.seconds("duration"), Preemptible: r.yes("preemptible"),
		}
		job.Count, job.Exact, job.GPUTypes = r.whole("replicas", 1, jobspec.MaxInstances), true, r.text("gpu_types")
		job.CPUs, job.Memory, job.GPUs = r.decimal("cpus", maxCPUs), r.mebibytes("memory_mib"), r.decimal("gpus", maxGPUs)
		if job.GPUs > jobspec.One && job.GPUs%jobspec.One != 0 {
			r.refuse("gpus", "is %s, and must be whole or less than 1", job.GPUs)
		}
		if r.text("priority") != "" {
			job.Priority = r.whole("priority", 1, jobspec.MaxPriority)
		}
		if r.text("max_duration") != "" {
			job.MaxDuration = r.seconds("max_duration")
		}
		jobs = append(jobs, job)
	})
	if err == nil && len(jobs) == 0 {
		err = errors.New("the file has a header and no job")
	}
	return jobs, err
}

// ReadQuotas reads workspace,gpus, and optionally max_gpus.
func ReadQuotas(source io.Reader) (map[string]plan.Quota, error) {
	quotas, seen := map[string]plan.Quota{}, map[string]int{}
	err := readTable(source, columns{[]string{"workspace", "gpus"}, []string{"max_gpus"}}, func(r *row) {
		quota := plan.Quota{Guaranteed: plan.Resources{GPUs: r.decimal("gpus", maxGPUs)}}
		if r.text("max_gpus") != "" {
			if quota.MaxGPUs = new(r.decimal("max_gpus", maxGPUs)); *quota.MaxGPUs < quota.Guaranteed.GPUs {
				r.refuse("max_gpus", "must be at least gpus")
			}
		}
		quotas[r.unique("workspace", seen)] = quota
	})
	return quotas, err
}

func (r *row) unique(column string, seen map[string]int) string {
	name := r.text(column)
	if first, twice := seen[name]; name == "" {
		r.refuse(column, "is empty")
	} else if twice {
		r.refuse(column, "is %.40q, as on line %d; each must differ", name, first)
	}
	seen[name] = r.line
	return name
}

func (r *row) number(column string, most float64) float64 {
	value, _ := strconv.ParseFloat(r.digits(column), 64)
	if value > most {
		r.refuse(column, "is %s, and must be at most %.0f", r.text(column), most)
		return 0
	}
	return value
}

func (r *row) whole(column string, least, most int) int {
	before := len(*r.problems)
	value := r.number(column, float64(most))
	if len(*r.problems) == before && (value != math.Trunc(value) || value < float64(least)) {
		r.refuse(column, "is %s, and must be a whole number from %d to %d", r.text(column), least, most)
	}
	return int(value)
}

// decimal rounds to thousandths, but never a small amount to none.
func (r *row) decimal(column string, most float64) jobspec.Decimal {
	value := r.number(column, most)
	if value == 0 {
		return 0
	}
	return max(jobspec.Decimal(math.Round(value*float64(jobspec.One))), 1)
}

func (r *row) mebibytes(column string) jobspec.Size {
	return jobspec.Size(r.number(column, maxMemoryMiB) * float64(jobspec.MiB))
}

func (r *row) seconds(column string) time.Duration {
	return time.Duration(math.Round(r.number(column, maxSeconds)*1e6)) * time.Microsecond
}

func (r *row) yes(column string) bool {
	switch cell := r.text(column); strings.ToLower(cell) {
	case "true", "yes", "1":
		return true
	case "false", "no", "0", "":
	default:
		r.refuse(column, "is %.40q, and must be true or false", cell)
	}
	return false
}
