package probe

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/trainyard/trainyard/runner/nvidia"
	"github.com/trainyard/trainyard/runner/wire"
)

// GPUQuery has the arguments of nvidia-smi whose reply ParseGPUs reads.
var GPUQuery = [...]string{
	"--query-gpu=uuid,driver_version,memory.used,ecc.errors.uncorrected.volatile.total,retired_pages.pending,clocks_throttle_reasons.hw_slowdown",
	nvidia.Format,
}

// ParseGPUs takes "[N/A]" as no fault, since many devices lack ECC or page retirement.
func ParseGPUs(reply string) (devices []wire.GPUState) {
	for _, row := range nvidia.Rows(reply, 6) {
		gpu := wire.GPUState{UUID: row[0], Driver: row[1]}
		gpu.UsedMiB, _ = strconv.ParseInt(row[2], 10, 64)
		errorCount, _ := strconv.Atoi(row[3])
		switch lower := strings.ToLower(strings.Join(row, ",")); {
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
var RemapQuery = [...]string{"--query-remapped-rows=gpu_uuid,remapped_rows.pending,remapped_rows.failure", nvidia.Format}

// AddRemaps gives devices the faults in a reply to RemapQuery.
func AddRemaps(devices []wire.GPUState, reply string) {
	for _, row := range nvidia.Rows(reply, 3) {
		for i := range devices {
			if row[0] == devices[i].UUID && devices[i].Fault == "" && slices.ContainsFunc(row[1:], func(v string) bool { return v == "1" || v == "Yes" }) {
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
		if gpu.UsedMiB > nvidia.IdleMiB {
			return fmt.Sprintf("%s has %d MiB in use by another process", gpu.UUID, gpu.UsedMiB)
		}
	}
	return ""
}
