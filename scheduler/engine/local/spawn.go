package local

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/trainyard/trainyard/internal/prose"
	"github.com/trainyard/trainyard/runner"
	"github.com/trainyard/trainyard/runner/proc"
	"github.com/trainyard/trainyard/runner/sandbox"
	"github.com/trainyard/trainyard/scheduler/engine"
)

const (
	// logFile takes what a runner itself has to say: why it gave up, or a panic.
	logFile = "runner.log"
	// maxCauseBytes keeps a runner's last words fit for an event.
	maxCauseBytes = 500
	// probeTimeout allows for a slow network disk among the mounts.
	probeTimeout = 30 * time.Second
	// sweepRetry paces the search for a dead runner's orphans after it has failed.
	sweepRetry  = time.Second
	defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
)

// inherited lists the server's variables that jobs get. None of them carries a
// secret, which is why the proxy settings are not among them.
var inherited = []string{
	"PATH", "LD_LIBRARY_PATH", "LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE", "TZ",
	"CUDA_HOME", "CUDA_PATH", "PYENV_ROOT", "PYENV_VERSION", "MODULEPATH", "MODULESHOME",
}

var userName = sync.OnceValue(func() string {
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return "trainyard"
})

func (e *Engine) startRunner(held *attempt, a engine.Attempt, instance engine.Instance, policy sandbox.Policy) error {
	grant, err := e.machine.grant(instance.Devices, e.isolation)
	if err != nil {
		return err
	}
	policy.Devices, policy.SharedMemory = grant.files, int64(instance.SharedMemory)
	boot := runner.Boot{
		Socket: e.socketPath(), Token: instance.Token, Sandbox: policy, Trusted: a.Trusted, Env: baseEnvironment(),
		VisibleDevices: grant.visible, GPUs: grant.uuids, NvidiaSMI: e.machine.smi,
	}
	rec := record{Isolation: e.isolation, GPUs: grant.uuids}
	cmd, err := e.spawn(boot, fmt.Sprintf("job-%d/%s", a.Job.ID, instance.Name), func(id proc.ID) error {
		rec.Process = id
		return writeRecord(policy.Dir, rec)
	})
	if err != nil {
		return err
	}
	e.watch(held, policy.Dir, rec, cmd.Wait)
	return nil
}

// spawn starts a runner. It gets its token only after remember has returned, so
// a server that dies in between leaves no runner that the next one cannot find.
func (e *Engine) spawn(boot runner.Boot, label string, remember func(proc.ID) error) (*exec.Cmd, error) {
	dir := boot.Sandbox.Dir
	if err := cmp.Or(os.RemoveAll(dir), os.Mkdir(dir, 0o700)); err != nil {
		return nil, err
	}
	log, err := os.Create(filepath.Join(dir, logFile))
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer func() { _ = w.Close() }()

	cmd := &exec.Cmd{
		Path: e.binary, Args: append([]string{"trainyard"}, runner.Args(label)...), Dir: "/",
		// On a large machine the Go runtime would otherwise size itself for every core.
		Env:    []string{"GOMAXPROCS=1"},
		Stderr: log, ExtraFiles: []*os.File{r},
	}
	boot.Sandbox.Prepare(cmd)
	err = cmd.Start()
	for _, file := range cmd.ExtraFiles {
		_ = file.Close()
	}
	if err != nil {
		return nil, err
	}
	p, err := proc.Find(cmd.Process.Pid)
	if err == nil && boot.Sandbox.Kind != sandbox.Namespaces {
		err = p.Mark()
	}
	if err == nil {
		err = boot.Sandbox.Admit(p.PID)
	}
	if err == nil {
		err = remember(p.ID)
	}
	if err != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		return nil, err
	}
	_ = json.NewEncoder(w).Encode(boot) // a runner that has died already is reported like any other
	return cmd, nil
}

func writeRecord(dir string, rec record) error {
	data, err := json.Marshal(rec)
	if err != nil {
		return err
	}
	path := filepath.Join(dir, recordFile)
	if err := os.WriteFile(path+".new", data, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// chooseIsolation returns the strongest sandbox that a real runner can enter.
func (e *Engine) chooseIsolation(demanded sandbox.Kind) (sandbox.Kind, error) {
	kinds := sandbox.Kinds()
	if demanded != "" {
		if !slices.Contains(kinds, demanded) {
			return "", fmt.Errorf("isolation %q is not one of %v", demanded, kinds)
		}
		kinds = []sandbox.Kind{demanded}
	}
	var failures error
	for _, kind := range kinds {
		err := e.probe(kind)
		if err == nil {
			if failures != nil {
				slog.Warn("jobs run with weaker isolation; see docs/security.md", "isolation", kind, "reason", failures)
			}
			return kind, nil
		}
		failures = errors.Join(failures, fmt.Errorf("isolation %q: %w", kind, err))
	}
	return "", fmt.Errorf("cannot start a runner from %s: %w", e.binary, failures)
}

func (e *Engine) probe(kind sandbox.Kind) error {
	dir := filepath.Join(e.dir, "probe")
	defer func() { _ = e.discard(dir) }()
	policy := sandbox.Policy{Kind: kind, View: e.survey.View(false), Dir: dir, Output: filepath.Join(dir, "work"), Hostname: "probe"}
	cmd, err := e.spawn(runner.Boot{Probe: true, Socket: e.socketPath(), Sandbox: policy}, "probe", func(proc.ID) error { return nil })
	if err != nil {
		return err
	}
	defer time.AfterFunc(probeTimeout, func() { _ = cmd.Process.Kill() }).Stop()
	if err := cmd.Wait(); err != nil {
		return errors.New(exitCause(dir, err))
	}
	return nil
}

// exitCause says what is known of a runner's end: its own words, or else its status.
func exitCause(dir string, status error) string {
	log, _ := os.ReadFile(filepath.Join(dir, logFile)) // there may be nothing to know
	if words, _, _ := strings.Cut(string(log), "\n"); words != "" {
		return prose.Cut(words, maxCauseBytes)
	}
	if status != nil {
		return status.Error()
	}
	return ""
}

func baseEnvironment() map[string]string {
	env := map[string]string{
		"PATH": defaultPath, "USER": userName(), "LOGNAME": userName(),
		// Makes CUDA count devices as nvidia-smi does.
		"CUDA_DEVICE_ORDER": "PCI_BUS_ID",
	}
	for _, name := range inherited {
		if value := os.Getenv(name); value != "" {
			env[name] = value
		}
	}
	return env
}
