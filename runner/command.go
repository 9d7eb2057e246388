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
	"syscall"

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
	advice  string
}

func (e *startError) Error() string { return e.message }

// cannotRun explains why the system refused the program at path.
func cannotRun(name, path string, err error) error {
	refusal := &startError{code: codeNotRunnable, message: fmt.Sprintf("cannot run %q: %v", name, err)}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		refusal.code = codeNotFound
		if _, err := os.Stat(path); err == nil {
			refusal.advice = "The file is there, but its interpreter is not. Check its #! line, and that it has no Windows line ends."
		} else if path == "/bin/sh" {
			refusal.advice = "The image has no shell to run a command in. Give the program as args."
		}
	case errors.Is(err, syscall.ENOEXEC):
		refusal.advice = "Start a script with a #! line, or name its interpreter. A compiled program must be built for the node's processor."
	}
	return refusal
}

// commandLine returns the program and arguments of a job. It activates the
// Python environment at python, if any, in env.
func commandLine(job *wire.Assignment, env variables, dir, python string) ([]string, error) {
	hasScripts := python != "" && activate(python, env, job.Env)
	args := job.Args
	switch {
	case job.Command != "":
		args = []string{shell(env, dir), "-c", job.Command}
	case job.Launch != nil && job.Launch.Idle:
	case len(args) == 0:
		return nil, &startError{code: 1, message: "the job has neither a command nor args, and its image no entry point", advice: "Give the job a command."}
	}
	if hasScripts {
		args = slices.Concat([]string{shell(env, dir), "-c", activateScript, "activate"}, args)
	}
	return args, nil
}

// activationIn returns the part of commandLine's result that runs an environment's scripts, if any.
func activationIn(args []string) []string {
	if len(args) >= 4 && args[2] == activateScript {
		return args[:4]
	}
	return nil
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
	refusal := &startError{code: codeNotFound, message: fmt.Sprintf("cannot run %q: command not found on the job's PATH", name)}
	if info, err := os.Stat(filepath.Join(dir, name)); err == nil && info.Mode().IsRegular() {
		refusal.advice = fmt.Sprintf("The working folder is not on the PATH. Write ./%s, or name its interpreter first.", name)
	} else if name == "python" {
		refusal.advice = "Try python3, or name a conda or virtual environment in python_env."
	}
	return "", refusal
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
		return "", &startError{
			code: codeNotFound, message: fmt.Sprintf("python_env %q is not a conda or virtual environment that this job can see", path),
			advice: "Give the environment's own folder, the one that holds bin, as it is named on the nodes.",
		}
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
