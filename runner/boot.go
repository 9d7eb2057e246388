// Package runner is what runs beside the user's command, on every engine. It
// prepares the instance, waits for its gang, supervises the command, and ships
// its output and its exit to the server.
package runner

import (
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/runner/invoke"
	"github.com/trainyard/trainyard/runner/launch"
	"github.com/trainyard/trainyard/runner/sandbox"
	"github.com/trainyard/trainyard/runner/shellhelp"
)

const (
	bootDescriptor = 3
	removeSource   = "remove"
	shellSource    = "shell"
)

// Boot is what an engine tells a runner. It holds the token, so it travels by
// descriptor or private file, never in arguments or variables.
type Boot struct {
	// Probe asks only whether the sandbox works, and whether the server answers
	// at URL, if there is one. The runner then exits.
	Probe bool `json:"probe,omitempty"`
	// URL is where the server is, for a runner on another machine, and CA the PEM
	// certificates to trust for it, beside the system's.
	URL string `json:"url,omitempty"`
	CA  string `json:"ca,omitempty"`
	// FirstContact is how long such a runner tries for its first connection; 0 is 5 minutes.
	FirstContact time.Duration `json:"first_contact,omitempty"`
	// Socket is the path of the server's unix socket.
	Socket string `json:"socket"`
	Token  string `json:"token"`
	// Without a Kind, the runner is hosted: a container or an allocation confines
	// the job, Folders applies, and the command inherits the runner's variables.
	Sandbox sandbox.Policy `json:"sandbox"`
	Folders Folders        `json:"folders,omitzero"`
	// Trusted says that the command sees the whole machine, as an account admin's may.
	Trusted bool `json:"trusted,omitempty"`
	// Env is where the command's variables start from.
	Env map[string]string `json:"env,omitempty"`
	// VisibleDevices is the value of CUDA_VISIBLE_DEVICES.
	VisibleDevices string `json:"visible_devices"`
	// GPUs holds the UUIDs of the real devices to sample with the program at NvidiaSMI.
	GPUs      []string `json:"gpus,omitempty"`
	NvidiaSMI string   `json:"nvidia_smi,omitempty"`

	// The rest is for hosted runners.

	// ClusterGPUs leaves CUDA_VISIBLE_DEVICES as it is inherited, and samples those devices.
	ClusterGPUs bool `json:"cluster_gpus,omitempty"`
	// ClusterLaunch leaves srun, blaunch, MPI and their variables to a real cluster. It
	// names the cluster's dialect; a script of the other dialect gets Trainyard's.
	ClusterLaunch jobspec.Dialect `json:"cluster_launch,omitempty"`
	// TasksDir is a private folder that all nodes of a Slurm allocation share. The
	// tasks of the cluster's srun find their nodes' runners there, which file their lines.
	TasksDir string `json:"tasks_dir,omitempty"`
	// Address is where peers reach the instance. Interface, a name or a network such
	// as 10.1.0.0/16, chooses one. The default is the one that leads to the server.
	Address   string `json:"address,omitempty"`
	Interface string `json:"interface,omitempty"`
	// Node is the cluster's name for this machine, where the cluster has chosen it.
	Node string `json:"node,omitempty"`
	// Host is a name that resolves on every instance. The default is the address.
	Host string `json:"host,omitempty"`
	// WriteHosts, in a container, makes the gang's names resolve through /etc/hosts.
	// Host then defaults to the container's. If the file is read-only, addresses are used.
	WriteHosts bool `json:"write_hosts,omitempty"`
	// Entrypoint and Cmd are the image's, for a job without command or args. Its image_args replace Cmd.
	Entrypoint []string `json:"entrypoint,omitempty"`
	Cmd        []string `json:"cmd,omitempty"`
	// WorkingDir is where a job without code runs; "." is where the runner was started.
	WorkingDir string `json:"working_dir,omitempty"`
	// Pins are the volumes that the engine has mounted itself; see StageArgs.
	Pins []sandbox.Pin `json:"pins,omitempty"`
	// Notices go into the job's events.
	Notices []string `json:"notices,omitempty"`
}

// Args returns the arguments that make this binary a runner that reads its
// Boot from descriptor 3. The label is only for those who list processes.
func Args(label string) []string { return invoke.Args("fd", label) }

// FileArgs is Args for a Boot in a private file, which the runner removes if it
// can. The path "-" is standard input.
func FileArgs(path, label string) []string { return invoke.Args(path, label) }

// RemoveArgs returns the arguments that make this binary delete a folder and
// exit, for an engine that reaches its storage only through containers.
func RemoveArgs(dir string) []string { return invoke.Args(removeSource, dir) }

// Invoked reports whether this process was started as a runner.
func Invoked() bool {
	_, isRunner := invoke.Boot()
	return isRunner
}

// Main runs the runner, and returns its exit status. That says whether the
// runner did its work; the command's own status goes to the server.
func Main() int {
	switch source, _ := invoke.Boot(); source {
	case invoke.StandIn:
		return launch.Main()
	case launch.TaskSource:
		return launch.TaskMain(os.Args[3:])
	case shellSource:
		return shellhelp.Main(os.Args[3:])
	}
	if err := obey(); err != nil {
		fmt.Fprintln(os.Stderr, strings.ReplaceAll(err.Error(), "\n", "; "))
		return 1
	}
	return 0
}

func obey() error {
	source, _ := invoke.Boot()
	if source == removeSource && len(os.Args) == 4 {
		return RemoveTree(os.Args[3])
	}
	if source == errandSource && len(os.Args) == 4 {
		return runErrand(os.Args[3])
	}
	if source == stageSource && len(os.Args) == 5 {
		return stage(os.Args[3], os.Args[4])
	}
	boot, err := readBoot(source)
	if err != nil {
		return err
	}
	if boot.hosted() {
		leave, err := boot.settleIn()
		if err != nil {
			return err
		}
		defer leave()
	}
	return run(boot)
}

func readBoot(source string) (boot Boot, err error) {
	var file *os.File
	switch source {
	case "fd":
		file = os.NewFile(bootDescriptor, "boot")
	case "-":
		file = os.Stdin
	default:
		if file, err = os.Open(source); err != nil {
			return boot, err
		}
		// A file that cannot be removed holds a token that is spent before any command starts.
		_ = os.Remove(source)
	}
	if file != os.Stdin { // whose number the next file would take
		defer func() { _ = file.Close() }()
	}
	if err := json.NewDecoder(file).Decode(&boot); err != nil {
		return boot, fmt.Errorf("read the runner's boot settings: %w", err)
	}
	return boot, nil
}

// closeInherited closes the sandbox's mounts and whatever the server's own
// parent left open, which would otherwise pass on to the command.
func closeInherited() error {
	dir, err := os.Open("/dev/fd")
	if err != nil {
		dir, err = os.Open("/proc/self/fd") // a bare image may lack the link
	}
	if err != nil {
		return err
	}
	defer func() { _ = dir.Close() }()
	names, err := dir.Readdirnames(0)
	for _, name := range names {
		fd, _ := strconv.Atoi(name)
		// The runner's own descriptors are all marked close-on-exec.
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); fd > 2 && err == nil && flags&unix.FD_CLOEXEC == 0 {
			_ = unix.Close(fd)
		}
	}
	return err
}
