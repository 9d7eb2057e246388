package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/client"
)

const (
	// trendPoints is the width of a trend in a table.
	trendPoints = 24
	// saidOutliers keeps a gang in disarray from filling the screen.
	saidOutliers = 5
)

func (a *app) metricsCommand() *cobra.Command {
	var query client.MetricQuery
	cmd := &cobra.Command{
		Use: "metrics ID", Short: "Show a job's loss and other training values, and what its instances use", Args: jobIDs(1, 1),
		Example:           "  trainyard job metrics 12\n  trainyard job metrics 12 --name loss --json",
		ValidArgsFunction: a.completeJobs(),
	}
	cmd.Flags().StringVar(&query.Kind, "kind", "", "only training or resources")
	cmd.Flags().StringArrayVar(&query.Names, "name", nil, "only the series of this name (repeatable)")
	cmd.Flags().StringArrayVar(&query.Instances, "instance", nil, "only the resources of this instance (repeatable)")
	cmd.RunE = a.eachJob(func(ctx context.Context, api *client.Client, workspace string, id int64) error {
		if !a.json {
			query.Points = trendPoints
		}
		metrics, err := api.Metrics(ctx, workspace, id, query)
		if err != nil {
			return err
		}
		if a.json {
			return a.printJSON(metrics)
		}
		return a.printMetrics(metrics)
	})
	return cmd
}

func (a *app) printMetrics(metrics client.Metrics) error {
	var text string
	if len(metrics.Training) > 0 {
		text = trainingTable(metrics.Training).String()
	}
	if len(metrics.Resources) > 0 {
		if text != "" {
			text += "\n"
		}
		text += resourceTable(metrics.Resources).String()
	}
	if text == "" {
		a.say("There are no such metrics. Resources are sampled every 5 s, and training values come from lines such as `step 10 loss 0.3`.")
	}
	_, err := fmt.Fprint(a.stdout, text)
	for _, outlier := range metrics.Outliers[:min(len(metrics.Outliers), saidOutliers)] {
		a.say("Stands out: %s.", outlier)
	}
	return err
}

func trainingTable(training []client.MetricSeries) table {
	rows := table{{"NAME", "LAST", "LOWEST", "HIGHEST", "STEP", "FROM", "TREND"}}
	for _, s := range training {
		step := "-"
		if s.Stepped {
			step = fmt.Sprint(s.Points[len(s.Points)-1].Step)
		}
		rows.add(s.Name, s.LastText(client.FormatMetric), client.FormatMetric(s.Low), client.FormatMetric(s.High), step, s.Instance, trend(s))
	}
	return rows
}

// trend draws a series in block characters, with ! where a value was not finite.
func trend(s client.MetricSeries) string {
	blocks := []rune("▁▂▃▄▅▆▇█")
	var drawn []rune
	for _, p := range s.Points {
		switch {
		case p.NotFinite > 0 || p.Value == nil:
			drawn = append(drawn, '!')
		case s.High == s.Low:
			drawn = append(drawn, blocks[0])
		default:
			level := int((*p.Value - s.Low) / (s.High - s.Low) * float64(len(blocks)))
			drawn = append(drawn, blocks[min(max(level, 0), len(blocks)-1)])
		}
	}
	return string(drawn)
}

func resourceTable(resources []client.MetricSeries) table {
	rows := table{{"INSTANCE", "GPU LOAD", "GPU MEMORY", "CPU CORES", "MEMORY"}}
	for i, s := range resources {
		if i == 0 || resources[i-1].Instance != s.Instance {
			rows.add(s.Instance, "-", "-", "-", "-")
		}
		if at := slices.IndexFunc(client.MetricResources, func(r client.MetricResource) bool { return r.Name == s.Name }); at >= 0 {
			format := client.MetricResources[at].Format
			rows[len(rows)-1][at+1] = fmt.Sprintf("%s (peak %s)", s.LastText(format), format(s.High))
		}
	}
	return rows
}
