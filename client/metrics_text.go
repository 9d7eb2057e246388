package client

import (
	"fmt"
	"math"
	"strconv"

	"github.com/trainyard/trainyard/jobspec"
)

// MetricResource is something of which each instance's use is measured.
type MetricResource struct{ Name, Label string }

// MetricResources lists them in the order in which they are shown.
var MetricResources = []MetricResource{{MetricGPULoad, "GPU load"}, {MetricGPUMemory, "GPU memory"}, {MetricCPU, "CPU cores"}, {MetricMemory, "Memory"}}

// Format writes an amount of the resource for people.
func (r MetricResource) Format(value float64) string {
	switch r.Name {
	case MetricGPULoad:
		return fmt.Sprintf("%.0f%%", value)
	case MetricCPU:
		return FormatMetric(math.Round(value*100) / 100)
	}
	return jobspec.Size(value).Rounded()
}

// FormatMetric writes a training value for people, to five digits.
func FormatMetric(value float64) string {
	if size := math.Abs(value); size >= 1e4 && size < 1e9 {
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	return strconv.FormatFloat(value, 'g', 5, 64)
}

// LastText writes the latest reading, also if it is not finite.
func (s MetricSeries) LastText(format func(float64) string) string {
	if s.Last == nil {
		return s.LastNotFinite
	}
	return format(*s.Last)
}

// String says how the instance stands out.
func (o Outlier) String() string {
	resource := MetricResource{o.Name, o.Name}
	for _, known := range MetricResources {
		if known.Name == o.Name {
			resource = known
		}
	}
	return fmt.Sprintf("%s on %s: %s %s, against the gang's median of %s", o.Instance, o.Node, resource.Label, resource.Format(o.Value), resource.Format(o.Median))
}
