package runner

import (
	"context"
	_ "embed"
	"maps"
	"path/filepath"
	"strings"

	"github.com/trainyard/trainyard/runner/wire"
)

// ignoreWorkFolder keeps a file of the job, such as venv.py, from standing in for a module.
const ignoreWorkFolder = "import sys; sys.path = [p for p in sys.path if p]\n"

//go:embed install_packages.py
var installScript string

// installPackages runs pip, as the job and with its variables. It returns the
// folder of the instance's own environment, or "" if the job needs none.
func (in *instance) installPackages(ctx context.Context, job *wire.Assignment, python string) (string, error) {
	if len(job.Pip) == 0 && job.Requirements == "" {
		return "", nil
	}
	own := filepath.Join(in.sandbox.Temp, ".trainyard-pip")
	install := *job
	install.Command, install.Args = "", []string{"python3", "-c", ignoreWorkFolder + installScript, own, "--no-input", "--disable-pip-version-check", "--progress-bar=off"}
	if job.Requirements != "" {
		install.Args = append(install.Args, "--requirement="+job.Requirements)
	}
	install.Args = append(append(install.Args, "--"), job.Pip...)

	env := variables{}
	maps.Copy(env, in.boot.Env)
	maps.Copy(env, variables{"HOME": in.sandbox.Home, "TMPDIR": in.sandbox.Temp})
	maps.Copy(env, job.Env)
	env["PIP_USER"] = "0"
	in.boot.limitDevices(env)
	args, err := commandLine(&install, env, in.sandbox.Work, python)
	if err != nil {
		return "", err
	}
	words, err := in.runHelper(ctx, program{args: args, env: env, dir: in.sandbox.Work}, in.link.masks())
	if err != nil {
		return "", &startError{
			code: 1, message: "pip could not install the job's packages: " + err.Error(),
			advice: "Check the names and versions in pip and requirements. For a mirror or a private index, set PIP_INDEX_URL in env or as a secret.",
		}
	}
	if _, installed, found := strings.Cut(words, "Successfully installed "); found {
		in.link.notify("pip installed " + installed)
	}
	return own, nil
}

// usePackages puts the instance's own environment ahead of any other.
func usePackages(own string, env variables) {
	if own == "" {
		return
	}
	env["PATH"] = filepath.Join(own, "bin") + ":" + env["PATH"]
	// A script such as torchrun names the Python underneath, and must see the packages too.
	env["PYTHONPATH"] = strings.TrimPrefix(env["PYTHONPATH"]+":"+filepath.Join(own, "packages"), ":")
}
