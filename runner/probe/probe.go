// Package probe has the measurements of a readiness check. It needs nothing of
// the image that it runs in, and judges little: the server compares the nodes.
package probe

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/trainyard/trainyard/runner/wire"
)

const (
	// LeastRoom is less than any job can work in.
	LeastRoom = 256 << 20
	// IdleMiB is more than a driver or a desktop keeps on a GPU that nobody computes on.
	IdleMiB = 1024
	// The server's clock is read in whole seconds, so it is asked until one has turned.
	clockTries = 15
	clockPause = 100 * time.Millisecond
	// filePatience bounds the wait for a file server, since a hard mount waits for ever.
	filePatience = 30 * time.Second
)

// Text returns an error's words, or "" for none.
func Text(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// patiently leaves behind a call that hangs in the kernel.
func patiently[T any](call func() (T, error)) (value T, err error) {
	type result struct {
		value T
		err   error
	}
	done := make(chan result, 1)
	go func() {
		value, err := call()
		done <- result{value, err}
	}()
	select {
	case r := <-done:
		return r.value, r.err
	case <-time.After(filePatience):
		return value, fmt.Errorf("it gave no answer within %s", filePatience)
	}
}

// Disk writes a file in a folder, and says how much room is left.
func Disk(name, dir string) wire.Disk {
	free, err := patiently(func() (int64, error) {
		file, err := os.CreateTemp(dir, ".trainyard-check-")
		if err != nil {
			return 0, err
		}
		_, err = file.WriteString(name)
		var stat unix.Statfs_t
		err = errors.Join(err, file.Close(), os.Remove(file.Name()), unix.Statfs(dir, &stat))
		return int64(stat.Bavail * uint64(stat.Bsize)), err
	})
	return wire.Disk{Name: name, Free: free, Error: Text(err)}
}

// Clock compares now with the Date of a server's replies.
func Clock(ctx context.Context, client *http.Client, url string, now func() time.Time) (clock wire.Clock) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for try := range clockTries {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return wire.Clock{Error: err.Error()}
		}
		sent := now()
		response, err := client.Do(request)
		if err != nil {
			return wire.Clock{Error: err.Error()}
		}
		received := now()
		_ = response.Body.Close()
		date, err := http.ParseTime(response.Header.Get("Date"))
		if err != nil {
			return wire.Clock{Error: "the server's replies carry no date"}
		}
		least, most := sent.Sub(date.Add(time.Second)), received.Sub(date)
		if try > 0 {
			least, most = max(least, clock.Least), min(most, clock.Most)
		}
		if clock.Least, clock.Most = least, most; most-least < 5*clockPause {
			break
		}
		time.Sleep(clockPause)
	}
	return clock
}

// GPUQuery has the arguments of nvidia-smi whose reply ParseGPUs reads.
var GPUQuery = [...]string{
	"--query-gpu=uuid,driver_version,memory.used,ecc.errors.uncorrected.volatile.total,retired_pages.pending,clocks_throttle_reasons.hw_slowdown",
	"--format=csv,noheader,nounits",
}

// ParseGPUs takes "[N/A]" as no fault, since many devices lack ECC or page retirement.
func ParseGPUs(reply string) (devices []wire.GPUState) {
	for line := range strings.Lines(reply) {
		row := strings.Split(strings.TrimSpace(line), ", ")
		if len(row) != 6 || !strings.HasPrefix(row[0], "GPU-") {
			continue // a warning
		}
		gpu := wire.GPUState{UUID: row[0], Driver: row[1]}
		gpu.UsedMiB, _ = strconv.ParseInt(row[2], 10, 64)
		errorCount, _ := strconv.Atoi(row[3])
		switch lower := strings.ToLower(line); {
		case strings.Contains(lower, "requires reset"), strings.Contains(lower, "gpu is lost"), strings.Contains(lower, "unknown error"):
			gpu.Fault = "no longer answers its driver"
		case errorCount > 0:
			gpu.Fault = fmt.Sprintf("has uncorrected memory errors (%d)", errorCount)
		case row[4] == "Yes":
			gpu.Fault = "has memory pages that wait to be retired"
		case row[5] == "Active":
			gpu.Fault = "is slowed down by its hardware, for heat or power"
		}
		devices = append(devices, gpu)
	}
	return devices
}

// RemapQuery asks for what has replaced page retirement since the A100. Older devices and drivers refuse it.
var RemapQuery = [...]string{"--query-remapped-rows=gpu_uuid,remapped_rows.pending,remapped_rows.failure", "--format=csv,noheader,nounits"}

// AddRemaps gives devices the faults in a reply to RemapQuery.
func AddRemaps(devices []wire.GPUState, reply string) {
	for line := range strings.Lines(reply) {
		row := strings.Split(strings.TrimSpace(line), ", ")
		for i := range devices {
			if len(row) == 3 && row[0] == devices[i].UUID && devices[i].Fault == "" && slices.ContainsFunc(row[1:], func(v string) bool { return v == "1" || v == "Yes" }) {
				devices[i].Fault = "has memory rows whose remapping is pending or has failed"
			}
		}
	}
}

// GPUFault says what is wrong with devices of which there should be at least count, or returns "".
func GPUFault(report wire.GPUReport, count int) string {
	if report.Error != "" {
		return "nvidia-smi failed: " + report.Error
	}
	for _, gpu := range report.Devices {
		if gpu.Fault != "" {
			return gpu.UUID + " " + gpu.Fault
		}
	}
	if len(report.Devices) < count {
		return fmt.Sprintf("nvidia-smi lists %d of %d GPUs", len(report.Devices), count)
	}
	return ""
}

// GPUInUse names a device that someone computes on, or returns "".
func GPUInUse(report wire.GPUReport) string {
	for _, gpu := range report.Devices {
		if gpu.UsedMiB > IdleMiB {
			return fmt.Sprintf("%s has %d MiB in use by another process", gpu.UUID, gpu.UsedMiB)
		}
	}
	return ""
}
