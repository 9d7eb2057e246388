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

	"golang.org/x/sys/unix"

	"github.com/trainyard/trainyard/runner/invoke"
	"github.com/trainyard/trainyard/runner/sandbox"
)

const bootDescriptor = 3

// Boot is what an engine tells a runner. It holds the token, so it travels by
// descriptor or private file, never in arguments or variables.
type Boot struct {
	// Probe asks only whether the sandbox works: the runner enters it and exits.
	Probe bool `json:"probe,omitempty"`
	// URL is where the server is, for a runner on another machine, and CA the PEM
	// certificates to trust for it, if not the system's.
	URL string `json:"url,omitempty"`
	CA  string `json:"ca,omitempty"`
	// Socket is the path of the server's unix socket.
	Socket  string         `json:"socket"`
	Token   string         `json:"token"`
	Sandbox sandbox.Policy `json:"sandbox"`
	// Trusted says that the command sees the whole machine, as an account admin's may.
	Trusted bool `json:"trusted,omitempty"`
	// Env is where the command's variables start from.
	Env map[string]string `json:"env,omitempty"`
	// VisibleDevices is the value of CUDA_VISIBLE_DEVICES.
	VisibleDevices string `json:"visible_devices"`
	// GPUs holds the UUIDs of the real devices to sample with the program at NvidiaSMI.
	GPUs      []string `json:"gpus,omitempty"`
	NvidiaSMI string   `json:"nvidia_smi,omitempty"`
}

// Args returns the arguments that make this binary a runner that reads its
// Boot from descriptor 3. The label is only for those who list processes.
func Args(label string) []string { return invoke.Args("fd", label) }

// Invoked reports whether this process was started as a runner.
func Invoked() bool {
	_, isRunner := invoke.Boot()
	return isRunner
}

// Main runs the runner, and returns its exit status. That says whether the
// runner did its work; the command's own status goes to the server.
func Main() int {
	source, _ := invoke.Boot()
	boot, err := readBoot(source)
	if err == nil {
		err = run(boot)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, strings.ReplaceAll(err.Error(), "\n", "; "))
		return 1
	}
	return 0
}

func readBoot(source string) (boot Boot, err error) {
	var file *os.File
	if source == "fd" {
		file = os.NewFile(bootDescriptor, "boot")
	} else {
		if file, err = os.Open(source); err != nil {
			return boot, err
		}
		// A file that cannot be removed holds a token that is spent before any command starts.
		_ = os.Remove(source)
	}
	defer func() { _ = file.Close() }()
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
