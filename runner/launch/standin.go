package launch

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/trainyard/trainyard/jobspec"
)

const visibleDevices = "CUDA_VISIBLE_DEVICES"

type standIn struct {
	run func(g *Gang, args []string) (int, error)
	// dialect, if set, is the only one whose scripts have it.
	dialect jobspec.Dialect
}

// standIns has an entry for each of invoke.StandIns.
var standIns = map[string]standIn{
	"srun":       {(*Gang).srun, jobspec.Slurm},
	"scontrol":   {(*Gang).scontrol, jobspec.Slurm},
	"blaunch":    {(*Gang).blaunch, jobspec.LSF},
	"jsrun":      {(*Gang).jsrun, jobspec.LSF},
	"ddlrun":     {run: (*Gang).ddlrun},
	"ssh":        {run: (*Gang).ssh},
	"pdsh":       {run: (*Gang).pdsh},
	"horovodrun": {run: (*Gang).horovodrun},
	"deepspeed":  {run: (*Gang).deepspeed},
	agentName:    {run: (*Gang).mpiAgent},
	rankName:     {run: (*Gang).mpiRank},
}

// Main runs the stand-in that this process was started as, and returns its exit status.
func Main() int {
	runtime.GOMAXPROCS(1)
	g, err := load()
	code := 1
	if err == nil {
		code, err = standIns[ownName()].run(g, os.Args[1:])
	}
	if err != nil {
		complain("error: %v", err)
		return max(code, 1)
	}
	return code
}

// PassesSignalsOn reports whether a process of this name would hand a signal to processes that get their own.
func PassesSignalsOn(name string) bool {
	_, ours := standIns[name]
	return ours || slices.Contains([]string{"mpirun", "mpiexec", "orterun", "orted", "prterun", "prted", "mpiexec.hydra", "hydra_pmi_proxy"}, name)
}

func ownName() string { return filepath.Base(os.Args[0]) }

func complain(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "%s: %s\n", ownName(), fmt.Sprintf(format, args...))
}

func environment() variables {
	env := variables{}
	for _, pair := range os.Environ() {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
	return env
}

func isProgram(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

// realProgram returns the first program of a name on PATH that is no stand-in, or "".
func realProgram(name string) string {
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		path := filepath.Join(dir, name)
		if _, err := os.Stat(filepath.Join(dir, "..", gangFile)); err != nil && isProgram(path) {
			return path
		}
	}
	return ""
}

// become replaces this process with the real program of a name.
func become(name string, args []string) (int, error) {
	path := name
	if !strings.Contains(name, "/") {
		if path = realProgram(name); path == "" {
			return 127, fmt.Errorf("%s is not on the job's PATH", name)
		}
	}
	err := syscall.Exec(path, append([]string{path}, args...), os.Environ())
	if err == syscall.ENOEXEC {
		return become("/bin/sh", append([]string{path}, args...))
	}
	if err == syscall.ENOENT {
		return 127, fmt.Errorf("cannot run %q: it, or its interpreter, does not exist", name)
	}
	return 126, fmt.Errorf("cannot run %q: %w", name, err)
}

// inShell is how rsh and its heirs run their words. With none, the shell reads its input.
func inShell(words []string) []string {
	shell := "/bin/sh"
	if isProgram("/bin/bash") {
		shell = "/bin/bash"
	}
	if len(words) == 0 {
		return []string{shell}
	}
	return []string{shell, "-c", strings.Join(words, " ")}
}
