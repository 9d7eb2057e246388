package jobmetrics

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/logs"
	"github.com/trainyard/trainyard/runner/wire"
	"github.com/trainyard/trainyard/service/jobmetrics/scan"
	"github.com/trainyard/trainyard/service/jobmetrics/series"
)

const (
	// A recorder's readings wait for a hundredth of its age, which no chart would
	// show, but at most maxDelay: that is what a server's crash may lose.
	delayShare = 100
	maxDelay   = 30 * time.Second
	// manyReadings are stored without delay, and beyond maxReadings more are dropped.
	manyReadings = 1 << 10
	maxReadings  = 128 << 10
	// lineCost is what scanning a line costs on top of its bytes.
	lineCost = 16
)

// Source is one instance of one attempt.
type Source struct {
	JobID    int64
	Attempt  int
	Instance string
	// Rank decides whose values are kept when several instances begin to print them at once.
	Rank int
	// Gang is how many instances share the job's space.
	Gang int
}

type reading struct {
	series.Reading
	name string
	// sampled is for a resource, and known for a training value with a usual name.
	sampled, known bool
}

// Recorder takes in the samples and lines of one runner's connection. It holds
// nothing, and causes no query, until there is a reading. Calls must not overlap.
type Recorder struct {
	service *Service
	source  Source
	opened  time.Time

	// The service's mutex guards the rest.
	readings []reading
	since    time.Time
	closed   bool
	// refused is the names that another instance supplies, or that the job has no room for.
	refused map[string]bool
}

// Open returns a recorder. Another may be open for the same source, on any replica.
func (s *Service) Open(source Source) *Recorder {
	return &Recorder{service: s, source: source, opened: time.Now()}
}

// Close has the last readings stored without delay.
func (r *Recorder) Close() {
	r.service.mutex.Lock()
	defer r.service.mutex.Unlock()
	r.closed = true
}

func (r *Recorder) isDue() bool {
	return r.closed || len(r.readings) >= manyReadings || time.Since(r.since) >= min(time.Since(r.opened)/delayShare, maxDelay)
}

func (r *Recorder) keep(readings []reading) {
	if len(readings) == 0 {
		return
	}
	r.service.mutex.Lock()
	defer r.service.mutex.Unlock()
	if len(r.readings) == 0 {
		r.since = time.Now()
	}
	for _, next := range readings {
		if len(r.readings) < maxReadings && (next.sampled || !r.refused[next.name]) {
			r.readings, r.service.waiting[r] = append(r.readings, next), true
		}
	}
}

// place keeps a time within what the API can write, whatever a node's clock says.
func (r *Recorder) place(order, micros int64) series.Place {
	const year9000 = 221_845_392_000e6
	return series.Place{Attempt: int64(r.source.Attempt), Order: order, Time: min(max(micros, 0), year9000)}
}

// Sample records what the instance uses.
func (r *Recorder) Sample(sample wire.Sample) {
	var readings []reading
	add := func(name string, values ...float64) {
		var mean float64
		for _, value := range values {
			mean += value / float64(len(values))
		}
		readings = append(readings, reading{name: name, sampled: true, Reading: series.Reading{
			Place: r.place(0, sample.Time.UnixMicro()), Step: series.NoStep, Value: mean, Low: slices.Min(values), High: slices.Max(values),
		}})
	}
	add(client.MetricCPU, min(max(sample.CPUs, 0), math.MaxInt32))
	add(client.MetricMemory, float64(sample.Memory))
	if len(sample.GPUs) > 0 {
		var loads, memories []float64
		for _, gpu := range sample.GPUs {
			loads, memories = append(loads, float64(gpu.Utilization)), append(memories, float64(gpu.Memory))
		}
		add(client.MetricGPULoad, loads...)
		add(client.MetricGPUMemory, memories...)
	}
	r.keep(readings)
}

// Lines records the training values in a batch. Of a flood it scans a share of
// the lines, drawn by chance so that no kind of line in a cycle is always missed.
func (r *Recorder) Lines(batch logs.Batch) {
	size := 0
	for _, line := range batch.Lines {
		size += min(len(line.Text), scan.MaxLineBytes) + lineCost
	}
	allowed := r.service.allow(size)
	var readings []reading
	for i, line := range batch.Lines {
		if allowed == size || i == len(batch.Lines)-1 || rand.IntN(size) < allowed {
			readings = r.scan(readings, line, 2*(batch.First+int64(i)))
		}
	}
	for _, line := range batch.Open {
		// tqdm ends with a bracket. Any other open line may stop in the middle of a number.
		if bytes.HasSuffix(bytes.TrimRight(line.Text, " "), []byte("]")) {
			readings = r.scan(readings, line, 2*batch.Next()-1) // between two whole lines
		}
	}
	r.keep(readings)
}

func (r *Recorder) scan(readings []reading, line logs.Line, order int64) []reading {
	found := scan.Line(line.Text)
	for _, value := range found.Values {
		readings = append(readings, reading{name: value.Name, known: value.Known, Reading: series.Reading{
			Place: r.place(order, line.Time), Value: value.Number, Low: value.Number, High: value.Number,
			Step: found.Step, Epoch: found.Epoch, Bar: found.Bar,
		}})
	}
	return readings
}
