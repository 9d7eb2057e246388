package shellhelp

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trainyard/trainyard/internal/quote"
)

// condaRoots are where installers put conda, beside those that the engine knows.
func (p Place) condaRoots() []string {
	roots := slices.Concat([]string{os.Getenv("MAMBA_ROOT_PREFIX")}, filepath.SplitList(os.Getenv("CONDA_ENVS_PATH")), p.Conda)
	for _, parent := range []string{os.Getenv("HOME"), "/opt", "/usr/local"} {
		for _, name := range []string{"conda", "miniforge3", "miniconda3", "anaconda3", "mambaforge", "micromamba", ".local/share/mamba", ".conda"} {
			roots = append(roots, filepath.Join(parent, name))
		}
	}
	return slices.DeleteFunc(roots, func(root string) bool { return !filepath.IsAbs(root) })
}

// condaProgram returns conda, or else mamba or micromamba, or "".
func (p Place) condaProgram() string {
	inRoots := func(name string) (paths []string) {
		for _, root := range append(p.condaRoots(), filepath.Join(os.Getenv("HOME"), ".local")) {
			paths = append(paths, filepath.Join(root, "bin", name))
		}
		return paths
	}
	return firstFile([]string{os.Getenv("CONDA_EXE")}, onPath("conda"), inRoots("conda"),
		[]string{os.Getenv("MAMBA_EXE")}, onPath("micromamba"), onPath("mamba"), inRoots("micromamba"), inRoots("mamba"))
}

func isEnvironment(dir string) bool {
	info, err := os.Stat(filepath.Join(dir, "conda-meta"))
	return err == nil && info.IsDir()
}

// environmentNamed finds one that the program may not, since the job's home is not its owner's.
func (p Place) environmentNamed(name string) string {
	if strings.Contains(name, "/") {
		if dir, err := filepath.Abs(name); err == nil && isEnvironment(dir) {
			return dir
		}
		return ""
	}
	for _, root := range p.condaRoots() {
		for _, dir := range []string{filepath.Join(root, "envs", name), filepath.Join(root, name), root} {
			if filepath.Base(dir) == name && isEnvironment(dir) {
				return dir
			}
		}
	}
	return ""
}

func (p Place) conda(args []string) string {
	program, verb := p.condaProgram(), cmp.Or(args...)
	isConda := filepath.Base(program) == "conda"
	switch {
	case verb == "activate" || verb == "deactivate":
		return p.activation(program, verb, args[1:])
	case verb == "init" || !isConda && strings.HasPrefix(verb, "shell."):
		return "" // these functions are all that it would add
	case program == "":
		warn("conda: neither conda, mamba nor micromamba is installed here")
		return "return 127"
	}
	return quote.Words(append([]string{program}, args...)...)
}

func (p Place) activation(program, verb string, args []string) string {
	name := ""
	if at := slices.IndexFunc(args, func(arg string) bool { return !strings.HasPrefix(arg, "-") }); at >= 0 {
		name = args[at]
	}
	dir := p.environmentNamed(name)
	switch {
	case program == "" && dir != "":
		return "export CONDA_PREFIX=" + quote.Words(dir) + " CONDA_DEFAULT_ENV=" + quote.Words(name) + ` PATH=` + quote.Words(dir+"/bin:") + `"$PATH"
for __trainyard_file in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do if [ -r "$__trainyard_file" ]; then . "$__trainyard_file"; fi; done`
	case program == "":
		warn("warning: conda is not installed here, so the job goes on without `conda %s`", strings.Join(append([]string{verb}, args...), " "))
		return ""
	}
	line := []string{program, "shell.posix", verb}
	if filepath.Base(program) != "conda" {
		line = []string{program, "shell", verb, "--shell", "bash"}
	}
	// The program's own environments come first.
	if dir != "" {
		if text, err := exec.Command(program, slices.Concat(line[1:], args)...).Output(); err == nil {
			return string(text)
		}
		args = slices.Clone(args)
		args[slices.Index(args, name)] = dir
	}
	return "__trainyard_text=$(" + quote.Words(append(line, args...)...) + `) && eval "$__trainyard_text"`
}
