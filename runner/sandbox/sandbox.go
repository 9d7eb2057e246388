// Package sandbox keeps a job away from the server and from other jobs.
//
// The engine surveys the machine, writes a Policy and has it Prepare the
// runner's start and Admit the new process. The runner calls Enter, and starts
// every process from a thread on which it has called Confine.
package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Kind is the mechanism that enforces a policy.
type Kind string

// The kinds, strongest first.
const (
	Namespaces Kind = "namespaces"
	Landlock   Kind = "landlock"
	None       Kind = "none"
)

// Policy is what one instance may see.
type Policy struct {
	Kind Kind `json:"kind"`
	View
	// Dir is the instance's own folder, and Output the job's. Both exist, and
	// like every path in a policy they pass through no symbolic link.
	Dir    string `json:"dir"`
	Output string `json:"output"`
	// Devices are the device files, or folders of them, beyond the usual few.
	Devices []string `json:"devices,omitempty"`
	// Hostname is the instance's name, and Peers those of its whole gang.
	Hostname string   `json:"hostname"`
	Peers    []string `json:"peers,omitempty"`
	// Apart gives each of Peers a loopback address of its own, or else launchers would take all for one host.
	Apart bool `json:"apart,omitempty"`
	// Volumes are all that the job sees of the storage at the Withheld paths.
	Volumes  []Volume `json:"volumes,omitempty"`
	Withheld []string `json:"withheld,omitempty"`
	// Runtimes is the folder of unpacked runtimes. Only Namespaces show it, since nothing else keeps a job from altering it.
	Runtimes string `json:"runtimes,omitempty"`
	// SharedMemory is the size of /dev/shm in bytes, or 0 for half of the machine's memory.
	SharedMemory int64 `json:"shared_memory,omitempty"`

	// Prepare fills in the rest. Owner is set if the runner has to map its own
	// ids, and Trees has the descriptors of mounts that come ready-made.
	Owner *Owner         `json:"owner,omitempty"`
	Trees map[string]int `json:"trees,omitempty"`
}

// Owner is the user that the server runs as.
type Owner struct {
	UID int `json:"uid"`
	GID int `json:"gid"`
}

// Folders are an instance's own folders, as its command names them.
type Folders struct {
	Work, Output, Home, Temp string
}

// Sandbox is a policy that a runner has entered.
type Sandbox struct {
	Folders
	policy Policy
	// Program is this binary, where the command can run it.
	Program string
	// Cache is the workspace's cache folder, if the job has one.
	Cache string
	// Runtimes is where it sees the policy's, if it does.
	Runtimes string
	// MountError is about the volumes without which the command must not start,
	// and Skipped about the others.
	MountError error
	Skipped    []string
	volumes    []openVolume
	// hostRoot still reaches the machine's files once the runner has a root of its own.
	hostRoot *Outside
}

// Enter makes the instance's folders and, under Namespaces, moves the whole
// process into the policy's view of the machine.
func Enter(policy Policy) (*Sandbox, error) {
	s := &Sandbox{policy: policy, Folders: Folders{
		Work:   filepath.Join(policy.Dir, "work"),
		Home:   filepath.Join(policy.Dir, "home"),
		Temp:   filepath.Join(policy.Dir, "tmp"),
		Output: policy.Output,
	}}
	if err := s.protect(); err != nil {
		return nil, err
	}
	for _, dir := range []string{s.Work, s.Home, s.Temp} {
		if err := os.Mkdir(dir, 0o755); err != nil {
			return nil, err
		}
	}
	s.findProgram()
	s.policy.Withheld = realPaths(policy.Withheld)
	s.openVolumes()
	defer s.closeVolumes()
	if policy.Kind != Namespaces {
		s.leaveVolumesInPlace()
	}
	if err := s.enter(); err != nil {
		return nil, err
	}
	if policy.Home != "" {
		s.Home = policy.Home
	}
	return s, nil
}

// Scratch returns a private folder for a few small files. It is in memory where
// it can be, since files on a disk are a large part of a short job's cost.
func (s *Sandbox) Scratch() string {
	if s.policy.Kind == Namespaces {
		return "/dev/shm"
	}
	return s.Temp
}

// findProgram gives the binary a name that an upgrade, which removes the engine's copy, leaves alone.
// Under Namespaces a mount does that.
func (s *Sandbox) findProgram() {
	s.Program, _ = os.Executable() // without it, only the shell's conda and module, and the launchers, fail
	if link := filepath.Join(s.policy.Dir, "trainyard"); s.policy.Kind != Namespaces && s.policy.Kind != Hosted && os.Link(s.Program, link) == nil {
		s.Program = link
	}
}

// Root returns the folder that holds the instance's own, if their paths differ from its peers'.
func (s *Sandbox) Root() string {
	if s.policy.Kind == Namespaces {
		return ""
	}
	return s.policy.Dir
}

// Passes reports whether what is written at a path may end with the instance, though the writing works.
func (s *Sandbox) Passes(path string) bool {
	mount, mounted := s.policy.mountOf(path)
	return s.policy.Kind == Hosted || s.policy.Kind == Namespaces && withinAny(path, builtFolders) && (!mounted || !mount.Writable)
}

// Host returns the name under which the gang reaches this instance.
func (s *Sandbox) Host() string {
	if s.policy.Kind == Namespaces {
		return s.policy.Hostname
	}
	return "localhost"
}

// within reports whether path is dir or lies below it.
func within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || rest[0] == '/' || dir == "/")
}

func withinAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return within(path, dir) })
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
