package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/internal/prose"
	"github.com/trainyard/trainyard/scheduler/simulate"
)

// namedRefusals keeps a trace on the wrong nodes from flooding the terminal.
const namedRefusals = 20

func (a *app) simulateCommand() *cobra.Command {
	var nodes, jobs, quotas string
	var scenario simulate.Scenario
	cmd := &cobra.Command{
		Use: "simulate --nodes NODES.csv --jobs JOBS.csv", Short: "Run the scheduler over CSV files, without a server",
		Long: "Run the real planner over CSV files, to try a purchase or a quota first. It prints waiting times and\n" +
			"utilisation, or with --json a line for each start. Times are seconds.\n\n" +
			"  nodes   name,cpus,memory_mib,gpus, and optionally gpu_type,domain\n" +
			"  jobs    name,submit,duration,replicas,cpus,memory_mib,gpus, and optionally\n" +
			"          gpu_types (joined by |),workspace,priority,max_duration,preemptible\n" +
			"  quotas  workspace,gpus, and optionally max_gpus",
		Args: takes(0, 0),
	}
	cmd.Flags().StringVar(&nodes, "nodes", "", "the `file` of nodes")
	cmd.Flags().StringVar(&jobs, "jobs", "", "the `file` of jobs")
	cmd.Flags().StringVar(&quotas, "quotas", "", "a `file` of workspaces' guaranteed and maximum GPUs")
	cmd.Flags().BoolVar(&scenario.FIFO, "fifo", false, "start jobs strictly in the order of their submission")
	cmd.Flags().BoolVar(&scenario.NoQueue, "no-queue", false, "drop a job that does not fit on arrival")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if nodes == "" || jobs == "" {
			return UsageError("both --nodes and --jobs are needed")
		}
		ctx := cmd.Context()
		if scenario.Nodes, err = readCSV(ctx, nodes, simulate.ReadNodes); err != nil {
			return err
		}
		if scenario.Jobs, err = readCSV(ctx, jobs, simulate.ReadJobs); err != nil {
			return err
		}
		if quotas != "" {
			if scenario.Quotas, err = readCSV(ctx, quotas, simulate.ReadQuotas); err != nil {
				return err
			}
		}
		return a.simulate(ctx, scenario)
	}
	return a.withJSON(cmd)
}

func readCSV[T any](ctx context.Context, path string, read func(io.Reader) (T, error)) (T, error) {
	return unlessInterrupted(ctx, func() (rows T, err error) {
		file, err := os.Open(path)
		if err != nil {
			return rows, err
		}
		defer func() { _ = file.Close() }()
		if rows, err = read(file); err != nil {
			err = fmt.Errorf("%s: %w", path, err)
		}
		return rows, err
	})
}

// startLine is one line of `simulate --json`.
type startLine struct {
	Job string `json:"job"`
	// Start is in seconds.
	Start      float64         `json:"start"`
	Placements []placementLine `json:"placements"`
}

type placementLine struct {
	Node string `json:"node"`
	GPUs []int  `json:"gpus"`
}

func (a *app) simulate(ctx context.Context, scenario simulate.Scenario) error {
	for name := range scenario.Quotas {
		if !slices.ContainsFunc(scenario.Jobs, func(job simulate.Job) bool { return job.Workspace == name }) {
			a.say("No job is in the workspace %q, which has a quota.", name)
		}
	}
	out := bufio.NewWriter(a.stdout)
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	report, err := simulate.Run(ctx, scenario, func(start simulate.Start) error {
		if !a.json {
			return nil
		}
		line := startLine{Job: start.Job, Start: float64(start.At.Microseconds()) / 1e6}
		for _, placed := range start.Placements {
			line.Placements = append(line.Placements, placementLine{placed.Node, append([]int{}, placed.Devices...)})
		}
		return encoder.Encode(line)
	})
	if err = errors.Join(err, out.Flush()); err != nil {
		return err
	}
	for _, refusal := range report.Refusals[:min(len(report.Refusals), namedRefusals)] {
		a.say("Refused %s: it %s.", oneLine(refusal.Job), oneLine(refusal.Why))
	}
	if more := len(report.Refusals) - namedRefusals; more > 0 {
		a.say("Refused %d more.", more)
	}
	if !a.json {
		_, err = fmt.Fprint(a.stdout, simulationSummary(scenario, report), "\n", waitsTable(report))
	}
	return err
}

func simulationSummary(scenario simulate.Scenario, report simulate.Report) table {
	rows := table{
		{"Pool:", fmt.Sprintf("%s, %s GPUs", prose.Count(len(scenario.Nodes), "node"), report.GPUs)},
		{"Jobs:", fmt.Sprintf("%d started, %d dropped, %d refused", report.All.Jobs, report.Dropped, len(report.Refusals))},
		{"Span:", brief(report.Span) + ", from the first submission to the last end"},
		{"Utilisation:", fmt.Sprintf("%.1f%% of the GPUs' time, and %.2f%% of the GPUs at the peak", 100*report.Utilisation, 100*report.PeakAllocation)},
	}
	if report.Preemptions > 0 {
		rows.add("Preemptions:", fmt.Sprintf("%d, which lost %.1f GPU hours", report.Preemptions, report.LostGPUHours))
	}
	return rows
}

func waitsTable(report simulate.Report) table {
	rows := table{{"WAITS OF", "JOBS", "MEAN", "MEDIAN", "95TH", "LONGEST", "GPU HOURS"}}
	add := func(prefix string, w simulate.Waits) {
		rows.add(prefix+w.Name, strconv.Itoa(w.Jobs), brief(w.Mean), brief(w.Median), brief(w.P95), brief(w.Max), fmt.Sprintf("%.1f", w.GPUHours))
	}
	add("", report.All)
	for _, waits := range report.BySize {
		add("", waits)
	}
	if len(report.ByWorkspace) > 1 {
		for _, waits := range report.ByWorkspace {
			add("workspace ", waits)
		}
	}
	return rows
}
