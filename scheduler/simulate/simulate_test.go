package simulate

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/scheduler/plan"
)

func eightGPUNodes(count int) []plan.Node {
	nodes := make([]plan.Node, count)
	for i := range nodes {
		nodes[i] = plan.Node{Name: "n" + strconv.Itoa(i), CPUs: 128 * jobspec.One, Memory: jobspec.TiB, GPUs: 8}
	}
	return nodes
}

func TestStartsAndReport(t *testing.T) {
	const backfill = "a,0,100,1,1,1,4,100\nbig,1,100,1,1,1,8\nlong,2,10,1,1,1,4\nshort,3,500,1,1,1,4,50\nhuge,4,1,1,1,1,9\n"
	for name, c := range map[string]struct {
		scenario                      Scenario
		jobs, starts                  string
		dropped, refused, preemptions int
		utilisation                   float64
	}{
		"only a limit fits the gap": {Scenario{}, backfill, "a@0 short@3 big@100 long@200", 0, 1, 0, 1440.0 / 8 / 210},
		"strict FIFO":               {Scenario{FIFO: true}, backfill, "a@0 big@100 long@200 short@200", 0, 1, 0, 1440.0 / 8 / 250},
		"no queue":                  {Scenario{NoQueue: true}, backfill, "a@0 long@2", 2, 1, 0, 440.0 / 8 / 100},
		"a guarantee is taken back": {
			Scenario{Quotas: map[string]plan.Quota{"owner": {Guaranteed: plan.Resources{GPUs: 8 * jobspec.One}}}},
			"guest,0,100,1,1,1,8,,,true\nown,1,20,1,1,1,8,,owner\n", "guest@0 own@10 guest@30", 0, 0, 1, 1,
		},
	} {
		t.Run(name, func(t *testing.T) {
			jobs, err := ReadJobs(strings.NewReader(jobsHeader + ",max_duration,workspace,preemptible\n" + c.jobs))
			if err != nil {
				t.Fatal(err)
			}
			c.scenario.Nodes, c.scenario.Jobs = eightGPUNodes(1), jobs
			var starts []string
			report, err := Run(t.Context(), c.scenario, func(start Start) error {
				starts = append(starts, fmt.Sprint(start.Job, "@", start.At.Seconds()))
				return nil
			})
			if got := strings.Join(starts, " "); err != nil || got != c.starts {
				t.Errorf("got %s, %v, want %s", got, err, c.starts)
			}
			if report.Dropped != c.dropped || len(report.Refusals) != c.refused || report.Preemptions != c.preemptions || math.Abs(report.Utilisation-c.utilisation) > 1e-9 {
				t.Errorf("got %+v", report)
			}
		})
	}
}

// gangWorkload is for 32 nodes of 8 GPUs. Jobs of four workspaces arrive at random
// and ask for 90% of the GPUs' time. 50% take 1 GPU, 15% 2, 10% 4, 15% a node, and
// 6%, 3% and 1% gangs of 2, 4 and 8 nodes. Run times are log-uniform from 5 minutes
// to 8 hours, and each job's limit is 1 to 3 times its run time.
func gangWorkload(count int, seed uint64) Scenario {
	const nodes, load = 32, 0.9
	sizes := []struct{ upTo, replicas, gpus int }{{50, 1, 1}, {65, 1, 2}, {75, 1, 4}, {90, 1, 8}, {96, 2, 8}, {99, 4, 8}, {100, 8, 8}}
	random := rand.New(rand.NewPCG(seed, 0))
	jobs := make([]Job, count)
	var gpuTime float64
	for i := range jobs {
		size, drawn := sizes, random.IntN(100)
		for drawn >= size[0].upTo {
			size = size[1:]
		}
		duration, gpus := float64(5*time.Minute)*math.Pow(96, random.Float64()), jobspec.Decimal(size[0].gpus)*jobspec.One
		jobs[i] = Job{
			Name: strconv.Itoa(i), Workspace: strconv.Itoa(random.IntN(4)), Priority: 1,
			Duration: time.Duration(duration), MaxDuration: time.Duration(duration * (1 + 2*random.Float64())),
			Group: plan.Group{Count: size[0].replicas, Shape: plan.Shape{Resources: plan.Resources{GPUs: gpus}}},
		}
		gpuTime += duration * float64(size[0].replicas*size[0].gpus)
	}
	for i := range jobs {
		jobs[i].Submit = time.Duration(random.Float64() * gpuTime / (nodes * 8 * load))
	}
	return Scenario{Nodes: eightGPUNodes(nodes), Jobs: jobs}
}

func TestGangWorkloadSharesNoDeviceAndBeatsFIFO(t *testing.T) {
	scenario := gangWorkload(1000, 1)
	run := func() Report {
		busyUntil := map[string]time.Duration{}
		report, err := Run(t.Context(), scenario, func(start Start) error {
			job := scenario.Jobs[integer(start.Job)]
			if start.At < job.Submit || len(start.Placements) != job.Count {
				return fmt.Errorf("%+v does not suit %+v", start, job)
			}
			for _, placed := range start.Placements {
				for _, device := range placed.Devices {
					gpu := fmt.Sprint(placed.Node, "/", device)
					if busyUntil[gpu] > start.At {
						return fmt.Errorf("job %s got the busy GPU %s", job.Name, gpu)
					}
					busyUntil[gpu] = start.At + job.Duration
				}
			}
			return nil
		})
		if err != nil || report.All.Jobs != len(scenario.Jobs) {
			t.Fatalf("%d jobs started: %v", report.All.Jobs, err)
		}
		return report
	}
	fair := run()
	scenario.FIFO = true
	if fifo := run(); fair.All.Mean >= fifo.All.Mean {
		t.Errorf("jobs wait %s on average, and %s in a strict queue", fair.All.Mean, fifo.All.Mean)
	}
}

// BenchmarkGangWorkload reports means over five seeds of 5,000 jobs.
func BenchmarkGangWorkload(b *testing.B) {
	const seeds = 5
	for _, order := range []string{"fair", "fifo"} {
		b.Run(order, func(b *testing.B) {
			for b.Loop() {
				figures := map[string]float64{}
				for seed := range uint64(seeds) {
					scenario, began := gangWorkload(5000, seed), time.Now()
					scenario.FIFO = order == "fifo"
					report, err := Run(b.Context(), scenario, func(Start) error { return nil })
					if err != nil {
						b.Fatal(err)
					}
					figures["s/run"] += time.Since(began).Seconds()
					figures["%utilisation"] += 100 * report.Utilisation
					figures["h-mean-wait"] += report.All.Mean.Hours()
					figures["h-p95-wait"] += report.All.P95.Hours()
					figures["h-longest-wait"] += report.All.Max.Hours()
					figures["h-mean-gang-wait"] += report.BySize[len(report.BySize)-1].Mean.Hours()
				}
				for unit, sum := range figures {
					b.ReportMetric(sum/seeds, unit)
				}
			}
		})
	}
}
