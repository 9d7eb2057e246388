package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/trainyard/trainyard/internal/pace"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/runner/nvidia"
	"github.com/trainyard/trainyard/scheduler/engine"
)

const (
	// scanInterval is how soon an outside process is noticed.
	scanInterval = 3 * time.Second
	// scanPatience is how long the server's start waits for the first scan.
	scanPatience = 3 * time.Second
	// queryTimeout allows for eight GPUs that have to be woken first.
	queryTimeout = 30 * time.Second
	// driverInfo has a folder per GPU, which tells its device file.
	driverInfo = "/proc/driver/nvidia/gpus"
)

type gpu struct {
	engine.GPU
	index, uuid string
	// file is its device file, or empty if the driver does not tell.
	file string
}

// ownership says whether a process on a GPU belongs to a job.
type ownership func(pid int, gpuUUID string) bool

// watchGPUs scans until ctx ends. It closes scanned after the first try.
func (m *machine) watchGPUs(ctx context.Context, owns ownership, scanned chan<- struct{}) {
	if m.smi != "" {
		m.scanGPUs(ctx, owns)
	}
	close(scanned)
	for m.smi != "" && pace.Sleep(ctx, scanInterval) {
		m.scanGPUs(ctx, owns)
	}
}

// scanGPUs keeps the last picture if nvidia-smi fails.
func (m *machine) scanGPUs(ctx context.Context, owns ownership) {
	m.mu.Lock()
	gpus := slices.Clone(m.gpus)
	m.mu.Unlock()
	var err error
	if len(gpus) == 0 {
		gpus, err = m.findGPUs(ctx)
	}
	if len(gpus) > 0 {
		err = m.markForeign(ctx, gpus, owns)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if err != nil && !m.failing && ctx.Err() == nil {
		slog.Warn("nvidia-smi failed; the pool keeps the GPUs that it knows, and asks again", "gpus", len(gpus), "error", err)
	}
	m.gpus, m.failing = gpus, err != nil
}

func (m *machine) findGPUs(ctx context.Context) ([]gpu, error) {
	rows, err := m.query(ctx, "--query-gpu=index,uuid,name,memory.total", 4)
	files := deviceFiles(driverInfo)
	var gpus []gpu
	for _, row := range rows {
		mebibytes, _ := strconv.ParseInt(row[3], 10, 64) // "[N/A]" where memory is shared with the CPU
		gpus = append(gpus, gpu{
			index: row[0], uuid: row[1], file: files[row[1]],
			GPU: engine.GPU{Type: row[2], Memory: jobspec.Size(mebibytes << 20)},
		})
	}
	if setting, set := os.LookupEnv("CUDA_VISIBLE_DEVICES"); set {
		gpus = onlyVisible(gpus, setting)
	}
	if len(gpus) > 0 && len(files) > 0 {
		// CUDA would create /dev/nvidia-uvm through this setuid program, which a job cannot run.
		_, _ = m.run(ctx, "nvidia-modprobe", "-u", "-c=0")
	}
	return gpus, err
}

// onlyVisible reads CUDA_VISIBLE_DEVICES as CUDA does: indexes or the starts of
// UUIDs, up to the first that names no device.
func onlyVisible(gpus []gpu, setting string) []gpu {
	var visible []gpu
	for name := range strings.SplitSeq(setting, ",") {
		name = strings.TrimSpace(name)
		at := slices.IndexFunc(gpus, func(g gpu) bool {
			return g.index == name || strings.HasPrefix(name, "GPU-") && strings.HasPrefix(g.uuid, name)
		})
		if at < 0 || slices.Contains(visible, gpus[at]) {
			break
		}
		visible = append(visible, gpus[at])
	}
	return visible
}

func (m *machine) markForeign(ctx context.Context, gpus []gpu, owns ownership) error {
	rows, err := m.query(ctx, "--query-compute-apps=gpu_uuid,pid", 2)
	if err != nil {
		return err
	}
	for i := range gpus {
		gpus[i].Foreign = slices.ContainsFunc(rows, func(row []string) bool {
			pid, _ := strconv.Atoi(row[1]) // "[N/A]" is a process that we cannot see
			return row[0] == gpus[i].uuid && !owns(pid, row[0])
		})
	}
	return nil
}

func (m *machine) query(ctx context.Context, question string, columns int) ([][]string, error) {
	reply, err := m.run(ctx, m.smi, question, nvidia.Format)
	return nvidia.Rows(reply, columns), err
}

// run gives up on a program that hangs. One that is stuck in the driver ignores
// even SIGKILL, so it is left behind, and no other starts until it has gone.
func (m *machine) run(ctx context.Context, program string, args ...string) (string, error) {
	if !m.querying.CompareAndSwap(false, true) {
		return "", errors.New("an earlier call still hangs")
	}
	var reply, complaint strings.Builder
	cmd := exec.Command(program, args...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = &reply, &complaint, &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		m.querying.Store(false)
		return "", err
	}
	done := make(chan error, 1)
	go func() {
		err := cmd.Wait()
		m.querying.Store(false)
		done <- err
	}()
	select {
	case err := <-done:
		if err != nil {
			return "", fmt.Errorf("%w: %s", err, strings.TrimSpace(cmp.Or(complaint.String(), reply.String())))
		}
		return reply.String(), nil
	case <-ctx.Done():
	case <-time.After(queryTimeout):
	}
	_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
	return "", fmt.Errorf("no answer within %s", queryTimeout)
}

// deviceFiles maps UUIDs to device files, whose numbers need not be nvidia-smi's indexes.
func deviceFiles(dir string) map[string]string {
	files := map[string]string{}
	paths, _ := filepath.Glob(filepath.Join(dir, "*", "information")) // the pattern is valid
	for _, path := range paths {
		text, _ := os.ReadFile(path) // an unknown file leaves the GPU unmasked
		facts := map[string]string{}
		for line := range strings.Lines(string(text)) {
			key, value, _ := strings.Cut(line, ":")
			facts[key] = strings.TrimSpace(value)
		}
		if minor := facts["Device Minor"]; minor != "" {
			files[facts["GPU UUID"]] = "/dev/nvidia" + minor
		}
	}
	return files
}
