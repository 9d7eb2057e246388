package plan

import (
	"fmt"
	"math/rand/v2"
	"syscall"
	"testing"
	"time"

	"github.com/trainyard/trainyard/jobspec"
)

// largeSnapshot has nodes of 8 GPUs of two types in domains of 50, a workspace
// per 100 nodes with a quota, and two waiting jobs per node. The pool is first
// filled by the planner, and then the share `free` of its jobs end.
func largeSnapshot(nodes int, free float64) Snapshot {
	random := rand.New(rand.NewPCG(1, 1))
	w := newWorld(nodes)
	w.Policy = Policy{MinRunTime: time.Minute, DomainLabel: "domain"}
	for i := range w.Nodes {
		w.Nodes[i].Labels = map[string]string{"domain": fmt.Sprint(i / 50)}
		w.Nodes[i].GPUType = []string{"A100", "H100"}[i/50%2]
	}
	workspaces := nodes / 100
	for workspace := range workspaces {
		w.Quotas[int64(workspace+1)] = Quota{Guaranteed: Resources{GPUs: 400 * one}, MaxGPUs: new(1600 * one)}
	}
	tally := Tally{}
	submit := func(count int) {
		for range count {
			shape := Shape{Resources: Resources{GPUs: []jobspec.Decimal{one / 2, one, one, one, 2 * one, 4 * one, 8 * one, 8 * one}[random.IntN(8)]}}
			shape.CPUs, shape.GPUTypes = shape.GPUs*jobspec.Decimal(random.IntN(3)*6), []string{"", "", "H100"}[random.IntN(3)]
			replicas := 1
			if shape.GPUs >= 4*one {
				replicas = []int{1, 1, 2, 4, 8}[random.IntN(5)]
			}
			demand := NewDemand([]Group{{shape, replicas}}, nil, nil)
			tally.Add(demand)
			w.submit(demand, waited(time.Duration(random.IntN(3600))*time.Second), func(j *Job) {
				j.Workspace, j.User, j.Priority = 1+random.Int64N(int64(workspaces)), random.Int64N(10), 1+random.IntN(9)
				j.Preemptible, j.Limit = random.IntN(4) == 0, time.Duration(random.IntN(8))*time.Hour
			})
		}
		w.Mix = tally.Mix()
	}
	submit(2 * nodes)
	for _, start := range Make(w.Snapshot).Starts {
		if random.Float64() >= free {
			w.Running = append(w.Running, Running{Job: w.Waiting[start.JobID-1], Started: w.Now, Placements: start.Placements})
		}
	}
	w.Waiting = nil
	w.after(30 * time.Minute)
	submit(2 * nodes)
	return w.Snapshot
}

// processorTime counts the garbage collector too, and not the machine's other work.
func processorTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func BenchmarkPass(b *testing.B) {
	for _, load := range []struct {
		name    string
		free    float64
		windows []Window
	}{{"busy", 0.05, nil}, {"empty", 1, nil}, {"maintenance", 0.05, []Window{
		{Nodes: []string{"n1"}}, {Nodes: []string{"n2", "n3"}, Start: noon.Add(2 * time.Hour)}, {Start: noon.Add(6 * time.Hour), End: noon.Add(8 * time.Hour)},
	}}} {
		for _, nodes := range []int{500, 5000} {
			b.Run(fmt.Sprintf("%s/nodes=%d", load.name, nodes), func(b *testing.B) {
				snapshot := largeSnapshot(nodes, load.free)
				snapshot.Windows = load.windows
				var decided Plan
				before := processorTime(b)
				for b.Loop() {
					decided = Make(snapshot)
				}
				b.ReportMetric((processorTime(b)-before).Seconds()*1000/float64(b.N), "cpu-ms/op")
				b.ReportMetric(float64(len(decided.Starts)), "starts")
				b.ReportMetric(float64(len(decided.Preemptions)), "preemptions")
			})
		}
	}
}
