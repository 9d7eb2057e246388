package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

var (
	programFolders = []string{"bin", "sbin", "shims", "condabin"}
	// prefixMarks tell an installation from a folder that merely has a bin.
	prefixMarks = []string{"conda-meta", "pyvenv.cfg", "libexec", "lib", "lib64", "versions", "installs", "pkg/tool"}
	condaHomes  = []string{
		".conda/envs", ".local/share/mamba", "anaconda3", "mambaforge", "micromamba", "miniconda3", "miniforge3",
	}
)

// toolchains lists the installations behind the server's PATH, and conda's roots.
func toolchains() []string {
	home, _ := os.UserHomeDir() // without one, only the PATH counts
	var found []string
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if filepath.IsAbs(dir) {
			found = append(found, installation(filepath.Clean(dir), home)...)
		}
	}
	found = append(found, condaRoots(home)...)
	for _, dir := range found {
		if base := basePython(dir); base != "" {
			found = append(found, installation(base, home)...)
		}
	}
	// A careless PATH must not lay open a whole home folder.
	broad := append(realPaths([]string{home}), "/tmp", "/var/tmp", "/run", "/home", "/root")
	return slices.DeleteFunc(found, func(dir string) bool {
		target, err := filepath.EvalSymlinks(dir)
		return err != nil || slices.ContainsFunc(broad, func(path string) bool { return within(path, target) })
	})
}

// installation returns the folders that the programs in dir need.
func installation(dir, home string) []string {
	prefix := filepath.Dir(dir)
	switch {
	case !slices.Contains(programFolders, filepath.Base(dir)) || prefix == home || prefix == "/":
		return []string{dir}
	case prefix == filepath.Join(home, ".local"):
		// The rest of ~/.local holds keyrings and the like.
		return []string{dir, prefix + "/lib", prefix + "/share/uv/python", prefix + "/share/uv/tools", prefix + "/share/pipx/venvs"}
	case slices.ContainsFunc(prefixMarks, func(mark string) bool { return exists(filepath.Join(prefix, mark)) }):
		return []string{dir, prefix}
	}
	return []string{dir}
}

// basePython returns the folder of the interpreter that a virtual environment borrows.
func basePython(env string) string {
	for _, line := range readLines(filepath.Join(env, "pyvenv.cfg")) {
		key, value, _ := strings.Cut(line, "=")
		if value = strings.TrimSpace(value); strings.TrimSpace(key) == "home" && filepath.IsAbs(value) {
			return filepath.Clean(value)
		}
	}
	return ""
}

func condaRoots(home string) []string {
	roots := []string{os.Getenv("CONDA_PREFIX"), os.Getenv("MAMBA_ROOT_PREFIX"), filepath.Dir(filepath.Dir(os.Getenv("CONDA_EXE")))}
	roots = append(roots, filepath.SplitList(os.Getenv("CONDA_ENVS_PATH"))...)
	for _, name := range condaHomes {
		roots = append(roots, filepath.Join(home, name))
	}
	for _, env := range readLines(filepath.Join(home, ".conda", "environments.txt")) {
		if exists(filepath.Join(env, "conda-meta")) {
			roots = append(roots, env)
		}
	}
	return slices.DeleteFunc(roots, func(root string) bool { return !filepath.IsAbs(root) })
}

// readLines returns nothing for a file that cannot be read.
func readLines(path string) []string {
	data, _ := os.ReadFile(path)
	return strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' })
}
