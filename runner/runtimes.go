package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/trainyard/trainyard/internal/quote"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/runner/archive"
	"github.com/trainyard/trainyard/runner/wire"
)

// loadedVariable lists the runtimes that an environment has, as NAME/VERSION with colons between.
const loadedVariable = "TRAINYARD_RUNTIMES"

var (
	errNoRuntime = errors.New("there is no such runtime")
	// unpacking keeps several tasks that load the same runtime from each unpacking it.
	unpacking sync.Mutex
)

// loadedRuntime is a runtime whose files the instance can see.
type loadedRuntime struct {
	wire.Runtime
	dir string
}

// loadRuntimes adds the runtimes that the spec names to the job's variables, where its own still win.
func (in *instance) loadRuntimes(ctx context.Context, job *wire.Assignment) error {
	if len(job.Runtimes) == 0 {
		return nil
	}
	own, env := maps.Clone(job.Env), variables{}
	maps.Copy(env, in.boot.Env)
	maps.Copy(env, variables{"HOME": in.sandbox.Home, "TMPDIR": in.sandbox.Temp})
	maps.Copy(env, own)
	delete(env, loadedVariable)
	before := maps.Clone(env)
	for _, reference := range job.Runtimes {
		found, err := in.fetchRuntime(ctx, reference)
		if err != nil {
			return &startError{code: 1, message: fmt.Sprintf("the runtime %s cannot be loaded: %v", reference, err),
				advice: "`trainyard runtime list` shows what there is. An account admin can mend a runtime, or roll it back."}
		}
		if found.isConda() && job.PythonEnv == "" {
			job.PythonEnv = found.dir // which activates it, also for pip
		}
		found.apply(env, own, job.PythonEnv != found.dir)
	}
	for name, value := range env {
		if old, had := before[name]; !had || old != value {
			job.Env[name] = value
		}
	}
	return nil
}

// moduleScript returns the shell text that loads a runtime into a shell with these variables.
func (in *instance) moduleScript(ctx context.Context, reference string, env map[string]string) (text string, exists bool, err error) {
	found, err := in.fetchRuntime(ctx, reference)
	if errors.Is(err, errNoRuntime) {
		return "", false, nil
	} else if err != nil {
		return "", true, err
	}
	changed := variables{}
	maps.Copy(changed, env)
	found.apply(changed, nil, true)
	var script strings.Builder
	for _, name := range slices.Sorted(maps.Keys(changed)) {
		if old, had := env[name]; (!had || old != changed[name]) && jobspec.IsShellName(name) {
			fmt.Fprintf(&script, "export %s=%s\n", name, quote.Words(changed[name]))
		}
	}
	if found.isConda() && script.Len() > 0 {
		script.WriteString(`for _script in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do if [ -f "$_script" ]; then . "$_script"; fi; done; unset _script` + "\n")
	}
	return script.String(), true, nil
}

func (in *instance) fetchRuntime(ctx context.Context, reference string) (found loadedRuntime, err error) {
	found.Runtime, err = in.link.askForRuntime(ctx, wire.RuntimeRequest{Reference: reference, Shared: in.sandbox.Runtimes != ""})
	switch {
	case err != nil:
		return found, err
	case found.Problem != "":
		return found, errors.New(found.Problem)
	case found.ID == 0:
		return found, errNoRuntime
	case found.Unpacked:
		found.dir = filepath.Join(in.sandbox.Runtimes, found.SHA256)
	case found.SHA256 != "":
		if found.dir, err = in.unpackRuntime(ctx, found.Runtime); err != nil {
			return found, err
		}
	default:
		found.dir = found.Path
	}
	// An empty folder is what a missing mount leaves.
	if entries, _ := os.ReadDir(found.dir); len(entries) == 0 {
		return found, fmt.Errorf("its folder %s is missing or empty on this node", found.dir)
	}
	if found.Conda && !found.isConda() {
		return found, fmt.Errorf("its folder %s is no conda environment: it has no conda-meta", found.dir)
	}
	return found, nil
}

// unpackRuntime makes a copy of the instance's own, which no other job can have altered.
func (in *instance) unpackRuntime(ctx context.Context, wanted wire.Runtime) (string, error) {
	unpacking.Lock()
	defer unpacking.Unlock()
	staging := filepath.Join(in.sandbox.Temp, ".trainyard-runtimes")
	dir := filepath.Join(staging, wanted.SHA256)
	if isFolder(dir) {
		return dir, nil
	}
	if err := os.MkdirAll(staging, 0o755); err != nil {
		return "", err
	}
	download := &archiveDownload{ctx: ctx, link: in.link, id: wanted.ID}
	defer download.close()
	return dir, archive.Install(download, wanted.SHA256, staging, dir, false)
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func (r loadedRuntime) isConda() bool { return isFolder(filepath.Join(r.dir, "conda-meta")) }

// apply sets the runtime's variables, unless env has it loaded. It replaces none of
// those in keep, though it adds to them.
func (r loadedRuntime) apply(env, keep variables, activates bool) {
	reference := r.Name + "/" + r.Version
	if slices.Contains(strings.Split(env[loadedVariable], ":"), reference) {
		return
	}
	wanted := variables{}
	if r.isConda() {
		if activates {
			activate(r.dir, env, keep)
		}
	} else {
		for _, usual := range [][2]string{{"PATH", "bin"}, {"LD_LIBRARY_PATH", "lib"}, {"LD_LIBRARY_PATH", "lib64"}} {
			if name, folder := usual[0], usual[1]; isFolder(filepath.Join(r.dir, folder)) {
				wanted[name] = "$" + jobspec.RuntimeDirVariable + "/" + folder + ":" + cmp.Or(wanted[name], "$"+name)
			}
		}
	}
	maps.Copy(wanted, r.Env)

	before := maps.Clone(env)
	before[jobspec.RuntimeDirVariable], before["$"] = r.dir, "$"
	for name, template := range wanted {
		adds := false
		value := os.Expand(template, func(used string) string {
			adds = adds || used == name
			return before[used]
		})
		if adds && before[name] == "" {
			value = strings.Trim(value, ":") // an empty item of a search path would mean the working folder
		}
		if _, kept := keep[name]; adds || !kept {
			env[name] = value
		}
	}
	env[jobspec.RuntimeVariable(r.Name)] = r.dir
	env[loadedVariable] = strings.TrimPrefix(env[loadedVariable]+":"+reference, ":")
}
