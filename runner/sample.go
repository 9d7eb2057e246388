package runner

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/trainyard/trainyard/logs"
	"github.com/trainyard/trainyard/runner/nvidia"
	"github.com/trainyard/trainyard/runner/proc"
	"github.com/trainyard/trainyard/runner/wire"
)

const (
	// sampleInterval also spares short jobs any sampling at all.
	sampleInterval = wire.Heartbeat
	// gpuEvery thins out the calls of nvidia-smi, each of which takes a lock in the driver.
	gpuEvery = 3
	// maxGPUReply is far above a line for each device.
	maxGPUReply = 64 << 10
)

// sample measures the instance until ctx ends.
func (in *instance) sample(ctx context.Context) {
	var usedBefore time.Duration
	var query *task
	kills := in.memoryKills.Load()
	readings := make(chan []wire.GPUSample, 1)
	for round, before := 0, time.Now(); !waitAtMost(ctx.Done(), sampleInterval); round++ {
		// One sample behind, since a launcher takes a while to notice a killed worker.
		in.memoryKills.Store(kills)
		kills = proc.MemoryKills()
		sample, used := measure()
		sample.CPUs = max(0, (used-usedBefore).Seconds()/time.Since(before).Seconds())
		usedBefore, before = used, time.Now()
		// A query that hangs is not followed by more.
		if in.boot.samplesGPUs() && round%gpuEvery == 0 && (query == nil || closed(query.exited)) {
			if query = in.queryGPUs(readings); query != nil {
				waitAtMost(query.silent, time.Second)
			}
		}
		select {
		case sample.GPUs = <-readings:
			in.gpus.note(sample.GPUs, time.Now())
		default:
		}
		in.link.setSample(sample)
	}
}

// measure returns the present use, and all the CPU time used so far.
func measure() (sample wire.Sample, used time.Duration) {
	sample.Time = time.Now().UTC()
	processes, used := ownProcesses()
	for _, p := range processes {
		sample.Memory += p.Memory
		sample.Processes++
	}
	return sample, used
}

// queryGPUs starts nvidia-smi, and returns nil if it cannot.
func (in *instance) queryGPUs(readings chan<- []wire.GPUSample) *task {
	args := []string{in.boot.NvidiaSMI, "--query-gpu=uuid,utilization.gpu,memory.used", nvidia.Format}
	if len(in.boot.GPUs) > 0 {
		args = append(args, "--id="+strings.Join(in.boot.GPUs, ","))
	}
	query, _ := in.tasks.start(program{dir: in.sandbox.Work, env: in.boot.Env, args: args}, func(stream logs.Stream, r io.Reader) {
		if reply, err := io.ReadAll(io.LimitReader(r, maxGPUReply)); err == nil && stream == logs.Stdout {
			offer(readings, parseGPUSamples(string(reply)))
		}
	})
	return query
}

// parseGPUSamples skips a device that reports no numbers, as one in MIG mode does.
func parseGPUSamples(reply string) []wire.GPUSample {
	var samples []wire.GPUSample
	for _, row := range nvidia.Rows(reply, 3) {
		gpu := wire.GPUSample{UUID: row[0]}
		if _, err := fmt.Sscan(row[1]+" "+row[2], &gpu.Utilization, &gpu.Memory); err == nil {
			gpu.Memory <<= 20
			samples = append(samples, gpu)
		}
	}
	return samples
}
