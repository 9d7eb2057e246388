package simulate

import (
	"cmp"
	"encoding/csv"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/scheduler/plan"
)

// The traces are Alibaba's cluster-trace-gpu-v2023, and the figures those of FGD
// in Weng et al., "Beware of Fragmentation" (USENIX ATC 2023).
var published = []struct {
	trace string
	fgd   float64
}{{"default", 95.39}, {"multigpu50", 97.18}, {"gpuspec33", 94.55}}

const tolerance = 0.15

func readTrace(tb testing.TB, name string) []map[string]string {
	tb.Helper()
	file, err := os.Open(filepath.Join(cmp.Or(os.Getenv("TRAINYARD_TEST_TRACES"), "../../../shared/traces"), name))
	if err != nil {
		tb.Skipf("the trace is not at hand; TRAINYARD_TEST_TRACES names its folder: %v", err)
	}
	defer func() { _ = file.Close() }()
	records, err := csv.NewReader(file).ReadAll()
	if err != nil {
		tb.Fatal(err)
	}
	var rows []map[string]string
	for _, record := range records[1:] {
		row := map[string]string{}
		for i, column := range records[0] {
			row[column] = record[i]
		}
		rows = append(rows, row)
	}
	return rows
}

func integer(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}

// paperScenario follows the paper: random copies of tasks are added until demand
// is 130% of the GPUs, all are offered in random order, and none ends.
func paperScenario(tb testing.TB, trace string, seed uint64) Scenario {
	tb.Helper()
	scenario := Scenario{NoQueue: true}
	var capacity, demand jobspec.Decimal
	for _, row := range readTrace(tb, "openb_node_list_gpu_node.csv") {
		scenario.Nodes = append(scenario.Nodes, plan.Node{
			Name: row["sn"], CPUs: jobspec.Decimal(integer(row["cpu_milli"])), Memory: jobspec.Size(integer(row["memory_mib"])) * jobspec.MiB,
			GPUs: integer(row["gpu"]), GPUType: row["model"],
		})
		capacity += jobspec.Decimal(integer(row["gpu"])) * jobspec.One
	}
	var jobs []Job
	for _, row := range readTrace(tb, "openb_pod_list_"+trace+".csv") {
		job := Job{Workspace: "default", Priority: 1, Duration: 1e6 * time.Second}
		job.Count, job.Exact, job.GPUTypes = 1, true, row["gpu_spec"]
		job.CPUs, job.Memory = jobspec.Decimal(integer(row["cpu_milli"])), jobspec.Size(integer(row["memory_mib"]))*jobspec.MiB
		job.GPUs = jobspec.Decimal(integer(row["num_gpu"]) * integer(row["gpu_milli"]))
		jobs, demand = append(jobs, job), demand+job.GPUs
	}

	random, target := rand.New(rand.NewPCG(seed, 0)), capacity*13/10
	for originals := len(jobs); demand < target; {
		drawn := jobs[random.IntN(originals)]
		jobs, demand = append(jobs, drawn), demand+drawn.GPUs
	}
	random.Shuffle(len(jobs), func(i, j int) { jobs[i], jobs[j] = jobs[j], jobs[i] })
	// A trace may start above 130%.
	for last := len(jobs) - 1; demand-jobs[last].GPUs >= target; last-- {
		jobs, demand = jobs[:last], demand-jobs[last].GPUs
	}
	for i := range jobs {
		jobs[i].Name, jobs[i].Submit = strconv.Itoa(i), time.Duration(i)*time.Second
	}
	scenario.Jobs = jobs
	return scenario
}

// allocated returns the mean percentage of GPUs held at the end, and the slowest run.
func allocated(tb testing.TB, trace string, seeds uint64) (percent float64, slowest time.Duration) {
	tb.Helper()
	for seed := range seeds {
		scenario, began := paperScenario(tb, trace, seed), time.Now()
		report, err := Run(tb.Context(), scenario, func(Start) error { return nil })
		if err != nil {
			tb.Fatal(err)
		}
		percent, slowest = percent+100*report.PeakAllocation/float64(seeds), max(slowest, time.Since(began))
	}
	return percent, slowest
}

func TestPackingMatchesThePaper(t *testing.T) {
	for _, p := range published {
		t.Run(p.trace, func(t *testing.T) {
			if got, _ := allocated(t, p.trace, 2); got < p.fgd-tolerance {
				t.Errorf("allocated %.2f%%, and FGD %.2f%%", got, p.fgd)
			}
		})
	}
}

func BenchmarkTraces(b *testing.B) {
	for _, p := range published {
		b.Run(p.trace, func(b *testing.B) {
			for b.Loop() {
				percent, slowest := allocated(b, p.trace, 10)
				b.ReportMetric(percent, "%allocated")
				b.ReportMetric(p.fgd, "%FGD")
				b.ReportMetric(slowest.Seconds(), "s/slowest-run")
			}
		})
	}
}
