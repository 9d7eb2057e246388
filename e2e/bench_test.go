package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/runner/proc"
)

// Run these on a quiet machine: go test ./e2e -run '^$' -bench . -benchtime 1x

// BenchmarkSubmitToRunning times a job from its submit until the commands of
// both its instances have reached a socket.
func BenchmarkSubmitToRunning(b *testing.B) {
	const samples = 21
	admin := startServer(b, withFlags("--simulate", "4x8")).admin
	var times []time.Duration
	for b.Loop() {
		for range samples {
			gate := newGate(b)
			submitted := time.Now()
			job := admin.submit(withGPUs(8, shell(gate.wait, 2)))
			gate.awaitArrivals(2)
			times = append(times, gate.lastArrival.Load().Sub(submitted))
			gate.open()
			job.awaitState(client.Succeeded)
		}
	}
	slices.Sort(times)
	report(b, times[len(times)/2].Seconds()*1000, "median-ms")
	report(b, times[len(times)-1].Seconds()*1000, "worst-ms")
}

// Benchmark500Jobs times 500 jobs of one GPU each, from the first submit to the last end.
// Its CPU figures depend less than the time on what else the machine does.
func Benchmark500Jobs(b *testing.B) {
	server := startServer(b, withFlags("--simulate", "4x8"))
	admin := server.admin
	before, err := proc.Find(int(server.pid()))
	check(b, err)
	for b.Loop() {
		jobs := make([]job, 500)
		for i := range jobs {
			jobs[i] = admin.submit(withGPUs(1, shell("true", 1)))
		}
		// Backward, so that most have ended by the time that they are asked about.
		for _, job := range slices.Backward(jobs) {
			ended, err := admin.Wait(b.Context(), admin.workspace, job.id)
			if err != nil || ended.State != client.Succeeded {
				b.Fatalf("job %d is %s: %v, %+v", job.id, ended.State, err, ended.Verdict)
			}
		}
	}
	report(b, b.Elapsed().Seconds()/float64(b.N), "s/500-jobs")
	after, err := proc.Find(int(server.pid()))
	check(b, err)
	report(b, (after.CPU-before.CPU).Seconds()/float64(b.N), "server-CPU-s")
	report(b, (after.ChildCPU-before.ChildCPU).Seconds()/float64(b.N), "runners-CPU-s")
}

// BenchmarkIdleMemory measures a server without jobs, and a runner whose command is silent.
func BenchmarkIdleMemory(b *testing.B) {
	const settle = 3 * time.Second
	for b.Loop() {
		server := startServer(b)
		time.Sleep(settle)
		report(b, megabytes(b, server.pid(), "Rss"), "server-MB")

		// A second runner shares the binary's pages, as on any machine in use.
		server.admin.submit(shell("exec sleep 600", 2))
		runner, err := server.awaitProcess("sleep 600").Ppid()
		check(b, err)
		time.Sleep(settle)
		report(b, megabytes(b, runner, "Private_Clean", "Private_Dirty"), "runner-private-MB")
	}
}

func report(b *testing.B, value float64, unit string) {
	b.ReportMetric(0, "ns/op") // hides it
	b.ReportMetric(value, unit)
}

// megabytes adds up fields of a process's memory summary.
func megabytes(b *testing.B, pid int32, fields ...string) (total float64) {
	summary, err := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", pid))
	if err != nil {
		b.Skipf("this needs Linux, and root since the processes are not dumpable: %v", err)
	}
	for line := range strings.Lines(string(summary)) {
		if name, rest, _ := strings.Cut(line, ":"); slices.Contains(fields, name) {
			var kibibytes float64
			_, err := fmt.Sscan(rest, &kibibytes)
			check(b, err)
			total += kibibytes * 1024 / 1e6
		}
	}
	return total
}
