package client

import (
	"context"
	"net/http"
	"time"
)

// The names of an instance's resources.
const (
	// MetricCPU is in busy cores.
	MetricCPU = "cpu"
	// MetricMemory is in resident bytes.
	MetricMemory = "memory"
	// MetricGPULoad is in percent, and MetricGPUMemory in bytes. Both are the mean of the instance's devices.
	MetricGPULoad   = "gpu_load"
	MetricGPUMemory = "gpu_memory"
)

// MetricQuery narrows a job's metrics. The zero value asks for all that is stored.
type MetricQuery struct {
	// Kind is training or resources, or empty for both.
	Kind  string   `form:"kind"`
	Names []string `form:"name"`
	// Instances narrows the resources.
	Instances []string `form:"instance"`
	// Points is the most that a series may have.
	Points int `form:"points"`
}

// The kinds of metrics.
const (
	TrainingMetrics = "training"
	ResourceMetrics = "resources"
)

// Metrics is the history of a job's values, over all its attempts.
type Metrics struct {
	// Training was read from the logs. Losses come first.
	Training []MetricSeries `json:"training"`
	// Resources are in rank order.
	Resources []MetricSeries `json:"resources"`
	// Outliers are the instances that lately differ from the rest of the gang, the furthest first.
	Outliers []Outlier `json:"outliers"`
}

// MetricSeries is the history of one value.
type MetricSeries struct {
	Name string `json:"name"`
	// Instance is the one that was measured, or that printed the latest values.
	Instance string `json:"instance"`
	// Stepped is false if no line had a step, so that a point's step only counts the readings.
	Stepped bool `json:"stepped"`
	// Last is the latest reading, and null if that is not finite.
	Last *float64 `json:"last" extensions:"x-nullable"`
	// LastNotFinite is then NaN, +Inf or -Inf.
	LastNotFinite string `json:"last_not_finite,omitempty"`
	// Low and High are the extremes of all finite readings, and 0 if there is none.
	Low      float64       `json:"low"`
	High     float64       `json:"high"`
	Readings int64         `json:"readings"`
	Points   []MetricPoint `json:"points"`
}

// MetricPoint sums up neighbouring readings. Its time and step are those of the last.
type MetricPoint struct {
	Attempt int       `json:"attempt"`
	Time    time.Time `json:"time"`
	Step    int64     `json:"step"`
	// Value is the mean of the finite readings, and null if there is none.
	Value *float64 `json:"value" extensions:"x-nullable"`
	Low   float64  `json:"low"`
	High  float64  `json:"high"`
	// NotFinite counts the readings that were NaN or infinite.
	NotFinite int64 `json:"not_finite,omitempty"`
}

// Outlier is an instance that uses far more or less of a resource than its peers, as a straggler does.
type Outlier struct {
	Instance string  `json:"instance"`
	Node     string  `json:"node"`
	Name     string  `json:"name"`
	Value    float64 `json:"value"`
	// Median is that of the gang.
	Median float64 `json:"median"`
}

// Metrics returns a job's training values and its instances' use of resources.
func (c *Client) Metrics(ctx context.Context, workspace string, id int64, want MetricQuery) (Metrics, error) {
	query := queryOf("kind", want.Kind, "points", positive(want.Points))
	query["name"], query["instance"] = want.Names, want.Instances
	return call[Metrics](ctx, c, request{method: http.MethodGet, path: jobPath(workspace, id) + "/metrics", query: query})
}
