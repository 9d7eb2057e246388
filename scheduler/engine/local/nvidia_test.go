package local

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/runner/proc"
	"github.com/trainyard/trainyard/runner/sandbox"
	"github.com/trainyard/trainyard/runner/wire/wiretest"
	"github.com/trainyard/trainyard/scheduler/engine"
)

// fakeSMI puts a script with three GPUs on the PATH. It lists the processes in
// the file "apps" of the returned folder, and first runs the file "fault" there.
func fakeSMI(t *testing.T, visible string) string {
	dir := t.TempDir()
	write(t, dir+"/apps", "", 0o644)
	write(t, dir+"/fault", "", 0o644)
	write(t, dir+"/nvidia-smi", `#!/bin/sh
. "${0%/*}/fault"
case $1 in
--query-gpu=index*) echo "WARNING: infoROM is corrupted"; for i in 0 1 2; do echo "$i, GPU-abc$i, NVIDIA H100 80GB HBM3, 81559"; done ;;
--query-gpu=uuid*) echo "${3#--id=}, 97, 2048" ;;
*) cat "${0%/*}/apps" ;;
esac`, 0o755)
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	t.Setenv("CUDA_VISIBLE_DEVICES", visible)
	return dir
}

func (p *pool) gpus(t *testing.T) []engine.GPU {
	nodes, err := p.Nodes(t.Context())
	check(t, err)
	return nodes[0].GPUs
}

func TestGPUs(t *testing.T) {
	dir := fakeSMI(t, "2,GPU-abc0")
	p := newPool(t, Config{})
	if gpus := p.gpus(t); !slices.Equal(gpus, slices.Repeat([]engine.GPU{{Type: "NVIDIA H100 80GB HBM3", Memory: 81559 * jobspec.MiB}}, 2)) {
		t.Fatalf("found %+v", gpus)
	}
	r := p.start(t, job{command: `echo "$CUDA_VISIBLE_DEVICES"; while :; do :; sleep .05; done`, devices: []int{0}})
	r.AwaitLine(t, "2")

	table, err := proc.Table()
	check(t, err)
	ours := proc.Descendants(table, p.attempts[1].runners["worker-0"].Process.PID)[0]
	write(t, dir+"/apps", fmt.Sprintf("GPU-abc2, %d\nGPU-abc0, %d\n", ours.PID, os.Getpid()), 0o644)
	wiretest.Eventually(t, "the outside process to show", func() bool { return p.gpus(t)[1].Foreign })
	if p.gpus(t)[0].Foreign {
		t.Error("a job's own process counts as foreign")
	}

	sample := r.Await(t, "a sample", func(s wiretest.State) bool { return s.Sample != nil && len(s.Sample.GPUs) > 0 }).Sample
	if gpu := sample.GPUs[0]; gpu.UUID != "GPU-abc2" || gpu.Utilization != 97 || gpu.Memory != 2<<30 || sample.Processes == 0 {
		t.Errorf("sampled %+v", sample)
	}
}

func TestAFaultyNvidiaSMI(t *testing.T) {
	for name, fault := range map[string]string{"fails": "echo no driver; exit 9", "hangs": "exec sleep 600", "babbles": "echo a,b; exit"} {
		t.Run(name, func(t *testing.T) {
			write(t, fakeSMI(t, "0,1,2")+"/fault", fault, 0o644)
			p := newPool(t, Config{})
			if output, _ := p.run(t, job{command: "echo ran"}); output != "ran" || len(p.gpus(t)) > 0 {
				t.Errorf("printed %q, with GPUs %+v", output, p.gpus(t))
			}
		})
	}
}

func TestAFailedScanKeepsTheLastPicture(t *testing.T) {
	dir := fakeSMI(t, "0,1,2")
	write(t, dir+"/apps", "GPU-abc1, [N/A]\n", 0o644)
	m, err := newMachine("")
	check(t, err)
	for _, fault := range []string{"", "exit 15"} {
		write(t, dir+"/fault", fault, 0o644)
		m.scanGPUs(t.Context(), new(Engine).owns)
		if gpus := m.nodes()[0].GPUs; len(gpus) != 3 || gpus[0].Foreign || !gpus[1].Foreign {
			t.Errorf("after %q: %+v", fault, gpus)
		}
	}
}

func TestTheServersVisibleDevices(t *testing.T) {
	gpus := []gpu{{index: "0", uuid: "GPU-aa"}, {index: "1", uuid: "GPU-bb"}}
	for setting, want := range map[string]string{"": "", "-1": "", "1, 0": "10", "GPU-b": "1", "0,7,1": "0", "1,1": "1"} {
		got := ""
		for _, g := range onlyVisible(gpus, setting) {
			got += g.index
		}
		if got != want {
			t.Errorf("%q leaves %q, want %q", setting, got, want)
		}
	}
}

func TestGrantsFollowTheDriversNumbers(t *testing.T) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "0000:1b:00.0/information"), "Model: \t\t H100\nGPU UUID: \t GPU-aa\nDevice Minor: \t 3\n", 0o644)
	m := &machine{gpus: []gpu{{index: "0", uuid: "GPU-aa", file: deviceFiles(dir)["GPU-aa"]}, {index: "1", uuid: "GPU-bb", file: "/dev/nvidia0"}}}
	masked, err := m.grant([]int{0}, sandbox.Namespaces)
	check(t, err)
	if masked.visible != "GPU-aa" || !slices.Contains(masked.files, "/dev/nvidia3") || slices.Contains(masked.files, "/dev/nvidia0") {
		t.Errorf("in a sandbox: %+v", masked)
	}
	if bare, err := m.grant([]int{1}, sandbox.None); bare.visible != "1" || err != nil {
		t.Errorf("without one: %+v, %v", bare, err)
	}
	if none, err := m.grant(nil, sandbox.Namespaces); slices.Contains(none.files, "/dev/nvidiactl") || err != nil {
		t.Errorf("without GPUs: %+v, %v", none, err)
	}
	if _, err := m.grant([]int{2}, sandbox.Namespaces); err == nil {
		t.Error("a GPU that does not exist was granted")
	}
}
