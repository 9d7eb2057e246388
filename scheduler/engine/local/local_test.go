package local

import (
	"encoding/json"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/runner/proc"
	"github.com/trainyard/trainyard/runner/sandbox"
	"github.com/trainyard/trainyard/runner/wire/wiretest"
	"github.com/trainyard/trainyard/scheduler/engine"
	"github.com/trainyard/trainyard/scheduler/engine/enginetest"
)

func TestConformance(t *testing.T) {
	for _, kind := range sandbox.Kinds() {
		t.Run(string(kind), func(t *testing.T) {
			enginetest.Run(t, func(t *testing.T) enginetest.Bed { return bed(t, engine.Isolation(kind)) })
		})
	}
}

func bed(t *testing.T, isolation engine.Isolation) enginetest.Bed {
	// Too long for a socket's address, and awkward for mount options.
	dir := filepath.Join(t.TempDir(), strings.Repeat("long, odd: ", 12))
	return enginetest.Bed{
		Open: func(t *testing.T) (engine.Engine, net.Listener, func()) {
			e := open(t, Config{DataDir: dir, Simulate: "2x2", Isolation: isolation})
			listener, err := e.Listen()
			check(t, err)
			return e, listener, func() { check(t, e.Close()) }
		},
		KillRunner: func(t *testing.T, id int64, instance string) {
			data, err := os.ReadFile(filepath.Join(dir, "local/attempts", strconv.FormatInt(id, 10), instance, recordFile))
			check(t, err)
			var rec record
			check(t, json.Unmarshal(data, &rec))
			rec.Process.Signal(syscall.SIGKILL)
		},
		Processes: func(t *testing.T) (lines []string) {
			all, err := process.Processes()
			check(t, err)
			for _, p := range all {
				line, _ := p.Cmdline() // empty once it has exited
				lines = append(lines, line)
			}
			return lines
		},
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t testing.TB, path, text string, mode os.FileMode) string {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	// No child may be forked while a script is open for writing.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	check(t, os.WriteFile(path, []byte(text), mode))
	return path
}

func TestAReusedProcessIDIsNotAdopted(t *testing.T) {
	stranger := exec.Command("sleep", "600")
	check(t, stranger.Start())
	defer func() { _, _ = stranger.Process.Kill(), stranger.Wait() }()
	found, err := proc.Find(stranger.Process.Pid)
	check(t, err)

	data := t.TempDir()
	earlier, rebooted := found.ID, found.ID
	earlier.Start--
	rebooted.Boot = "another boot"
	for name, id := range map[string]proc.ID{"earlier": earlier, "rebooted": rebooted} {
		dir := filepath.Join(data, "local/attempts/1", name)
		check(t, os.MkdirAll(dir, 0o700))
		check(t, writeRecord(dir, record{Process: id, Isolation: sandbox.None}))
	}
	write(t, filepath.Join(data, "local/attempts/1/torn", recordFile), `{"process":{"pi`, 0o600)

	p := newPool(t, Config{DataDir: data})
	wiretest.Eventually(t, "all three to count as ended", func() bool {
		list, err := p.List(t.Context())
		return err == nil && len(list) == 1 && len(list[0].Ended) == 3
	})
	check(t, p.Stop(t.Context(), 1))
	if !found.Alive() {
		t.Error("Stop killed a process that only had a runner's number")
	}
}

func TestStartCompletesAGangThatACrashCutShort(t *testing.T) {
	data := t.TempDir()
	write(t, filepath.Join(data, "local/attempts/1/worker-0", logFile), "it never got its token", 0o600)
	if output, exit := newPool(t, Config{DataDir: data}).run(t, job{command: "echo ran"}); output != "ran" || exit.Code != 0 {
		t.Errorf("printed %q, exit %+v", output, exit)
	}
}

func TestFilesAreClearedAway(t *testing.T) {
	data := t.TempDir()
	write(t, filepath.Join(data, "local/bin/trainyard-old"), "an earlier release", 0o700)
	p := newPool(t, Config{DataDir: data})
	if _, exit := p.run(t, job{trusted: true, command: "mkdir -p a/b && touch a/b/c && chmod 0 a/b a"}); exit.Code != 0 {
		t.Fatalf("exit %+v", exit)
	}
	check(t, p.Stop(t.Context(), 1))
	wiretest.Eventually(t, "only the present binary to be left", func() bool {
		left, err := filepath.Glob(filepath.Join(p.dir, "*", "*"))
		return err == nil && len(left) == 1 && left[0] == p.binary
	})
}

func TestSimulatedNodes(t *testing.T) {
	p := newPool(t, Config{Simulate: "4x8"})
	nodes, err := p.Nodes(t.Context())
	check(t, err)
	if last := nodes[len(nodes)-1]; last.Name != "n4" || len(last.GPUs) != 8 || last.CPUs != 128*jobspec.One || last.Memory != jobspec.TiB || !p.Traits().Simulated {
		t.Errorf("the last node is %+v", last)
	}
	for want, devices := range map[string][]int{"[]": nil, "[3,5]": {3, 5}} {
		if got, _ := p.run(t, job{command: `echo "[${CUDA_VISIBLE_DEVICES-unset}]"`, devices: devices}); got != want {
			t.Errorf("devices %v show as %s", devices, got)
		}
	}
}

func TestBadSettingsAreRefused(t *testing.T) {
	busy := newPool(t, Config{})
	data := t.TempDir()
	for want, config := range map[string]Config{
		`"4": write NODESxGPUS`:   {DataDir: data, Simulate: "4"},
		`"0x8": write NODESxGPUS`: {DataDir: data, Simulate: "0x8"},
		"no such file":            {DataDir: data, Mounts: []string{data + "-missing"}},
		"the server's own files":  {DataDir: data, Mounts: []string{data + "/outputs"}},
		"name the folders":        {DataDir: data, Mounts: []string{"/"}},
		"is not one of":           {DataDir: data, Isolation: "chroot"},
		"another server is using": {DataDir: filepath.Dir(busy.dir)},
	} {
		if _, err := New(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", config, err, want)
		}
	}
}

func TestHostnames(t *testing.T) {
	for name, want := range map[string]string{
		"worker-0": "worker-0", "My_Role.a-12": "my-role-a-12", strings.Repeat("a", 70) + "-7": strings.Repeat("a", 61) + "-7",
	} {
		if got := engine.Hostname(name); got != want {
			t.Errorf("hostname(%q) = %q, want %q", name, got, want)
		}
	}
}

// BenchmarkInstance is the engine's and the runner's share of a job: from Start to Stop of "true".
func BenchmarkInstance(b *testing.B) {
	for _, kind := range sandbox.Kinds() {
		for name, trusted := range map[string]bool{"member": false, "admin": true} {
			b.Run(string(kind)+"/"+name, func(b *testing.B) {
				p := newPool(b, Config{Isolation: engine.Isolation(kind)})
				for b.Loop() {
					p.start(b, job{command: "true", trusted: trusted})
					<-p.Changes()
					check(b, p.Stop(b.Context(), p.lastID))
				}
			})
		}
	}
}
