package runner

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trainyard/trainyard/runner/wire"
)

// The exit codes that shells give to a program that they cannot start.
const (
	codeNotRunnable = 126
	codeNotFound    = 127
)

// activateScript does what "conda activate" does beyond setting variables.
const activateScript = `for script in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do . "$script"; done; exec "$@"`

// startError is why a program could not be started, with the code that a shell would give.
type startError struct {
	code    int
	message string
}

func (e *startError) Error() string { return e.message }

func cannotRun(name string, err error) error {
	code := codeNotRunnable
	if errors.Is(err, fs.ErrNotExist) {
		code = codeNotFound
	}
	return &startError{code: code, message: fmt.Sprintf("cannot run %q: %v", name, err)}
}

// commandLine returns the program and arguments of a job. It activates the
// Python environment at python, if any, in env.
func commandLine(job *wire.Assignment, env variables, dir, python string) ([]string, error) {
	hasScripts := python != "" && activate(python, env, job.Env)
	args := job.Args
	switch {
	case job.Command != "":
		args = []string{shell(env, dir), "-c", job.Command}
	case len(args) == 0:
		return nil, errors.New("the job has neither a command nor args")
	}
	if hasScripts {
		args = slices.Concat([]string{shell(env, dir), "-c", activateScript, "activate"}, args)
	}
	return args, nil
}

// shell finds one even if the job has set a PATH without it.
func shell(env variables, dir string) string {
	if bash, err := lookPath("bash", "/bin:/usr/bin:"+env["PATH"], dir); err == nil {
		return bash
	}
	return "/bin/sh"
}

// lookPath searches the job's PATH, where exec.LookPath would search the runner's.
func lookPath(name, path, dir string) (string, error) {
	if strings.Contains(name, "/") {
		return name, nil
	}
	for _, folder := range filepath.SplitList(path) {
		candidate := filepath.Join(absolute(folder, dir), name)
		if info, err := os.Stat(candidate); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return candidate, nil
		}
	}
	return "", &startError{code: codeNotFound, message: fmt.Sprintf("cannot run %q: command not found on the job's PATH", name)}
}

func absolute(path, dir string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// findPythonEnv checks a job's python_env, so that a missing one fails before
// the gang starts and never falls back on another interpreter.
func findPythonEnv(path, dir string) (string, error) {
	if path == "" {
		return "", nil
	}
	path = absolute(path, dir)
	if info, err := os.Stat(filepath.Join(path, "bin")); err != nil || !info.IsDir() {
		return "", &startError{code: codeNotFound, message: fmt.Sprintf("python_env %q is not a conda or virtual environment that this job can see", path)}
	}
	return path, nil
}

// activate sets an environment's variables, except those in keep, and reports
// whether it also has scripts to run.
func activate(python string, env, keep variables) (hasScripts bool) {
	env["PATH"] = strings.TrimSuffix(filepath.Join(python, "bin")+":"+env["PATH"], ":")
	if _, err := os.Stat(filepath.Join(python, "conda-meta")); err != nil {
		env["VIRTUAL_ENV"] = python
		return false
	}
	env["CONDA_PREFIX"], env["CONDA_DEFAULT_ENV"] = python, filepath.Base(python)

	// What "conda env config vars set" has stored.
	var state struct {
		Variables variables `json:"env_vars"`
	}
	if data, err := os.ReadFile(filepath.Join(python, "conda-meta", "state")); err == nil && json.Unmarshal(data, &state) == nil {
		for name, value := range state.Variables {
			if _, kept := keep[name]; !kept && name != "CUDA_VISIBLE_DEVICES" {
				env[name] = value
			}
		}
	}
	scripts, _ := fs.Glob(os.DirFS(python), "etc/conda/activate.d/*.sh") // the pattern is valid
	return len(scripts) > 0
}
