package sandbox

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	// oldRoot holds the machine's files while the new root is built.
	oldRoot = ownRoot + "/.host"
	// These are mounted over what is hidden. Nobody may open them.
	blankFile   = ownRoot + "/.file"
	blankFolder = ownRoot + "/.folder"
	hostsFile   = ownRoot + "/.hosts"
	programFile = ownRoot + "/.program"
)

var (
	basicDevices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}
	basicLinks   = map[string]string{
		"/dev/fd": "/proc/self/fd", "/dev/stdin": "/proc/self/fd/0", "/dev/stdout": "/proc/self/fd/1",
		"/dev/stderr": "/proc/self/fd/2", "/dev/ptmx": "pts/ptmx", "/var/tmp": "/tmp",
	}
	// The kernel guards these by uid alone, so they need cover when the server is root.
	rootWritable = []string{"/proc/sys", "/proc/sysrq-trigger", "/proc/irq", "/proc/bus", "/proc/fs", "/proc/acpi", "/proc/scsi", "/proc/driver"}
	rootReadable = []string{"/proc/keys", "/proc/timer_list", "/proc/vmallocinfo", "/proc/kpageflags", "/sys/firmware", "/sys/kernel/debug", "/sys/kernel/tracing"}
)

// buildRoot replaces the process's root with one that holds only the policy's view.
func (s *Sandbox) buildRoot() error {
	if os.Getpid() != 1 {
		return errors.New("the runner was not started in namespaces of its own")
	}
	for _, step := range []func() error{s.pivot, s.mountKernel, s.mountOwn, s.mountView, s.nameHosts, s.hide, s.mountVolumes, seal} {
		if err := step(); err != nil {
			return err
		}
	}
	s.Folders = Folders{Work: ownRoot + "/work", Output: ownRoot + "/output", Home: ownRoot + "/home", Temp: "/tmp"}
	return nil
}

func (s *Sandbox) pivot() error {
	// As a slave, the instance still sees what the machine's automounter adds.
	if err := mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return err
	}
	// Any folder will do as the stage: the pivot uncovers it again.
	stage := s.policy.Dir
	if err := mount("tmpfs", stage, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=755"); err != nil {
		return err
	}
	if err := os.MkdirAll(stage+oldRoot, 0o755); err != nil {
		return err
	}
	if err := unix.PivotRoot(stage, stage+oldRoot); err != nil {
		return fmt.Errorf("pivot_root: %w", err)
	}
	return os.Chdir("/")
}

func (s *Sandbox) mountKernel() error {
	shared := "mode=1777"
	if s.policy.SharedMemory > 0 {
		shared += fmt.Sprint(",size=", s.policy.SharedMemory)
	}
	err := errors.Join(
		mountNew("proc", "/proc", unix.MS_NODEV|unix.MS_NOEXEC, ""),
		mountNew("tmpfs", "/dev/shm", unix.MS_NODEV, shared),
		mountNew("devpts", "/dev/pts", unix.MS_NOEXEC, "newinstance,ptmxmode=0666,mode=620"),
		bind(oldRoot+"/sys", "/sys", false),
	)
	// Read-only still lets a device be written, but not its owner or mode.
	for _, device := range append(s.policy.Devices, basicDevices...) {
		err = errors.Join(err, unlessMissing(bind(oldRoot+device, device, false)))
	}
	if os.Geteuid() == 0 {
		for _, path := range rootWritable {
			err = errors.Join(err, unlessMissing(bind(path, path, false)))
		}
	}
	return err
}

func (s *Sandbox) mountOwn() error {
	err := errors.Join(
		bind(oldRoot+s.Work, ownRoot+"/work", true),
		bind(oldRoot+s.Output, ownRoot+"/output", true),
		os.Chmod(oldRoot+s.Temp, 0o777|os.ModeSticky),
	)
	if s.policy.Runtimes != "" {
		s.Runtimes = ownRoot + "/runtimes"
		err = errors.Join(err, bind(oldRoot+s.policy.Runtimes, s.Runtimes, false))
	}
	if s.Program != "" && bind(oldRoot+s.Program, programFile, false) == nil {
		s.Program = programFile
	}
	if s.policy.Home == "" {
		err = errors.Join(err, bind(oldRoot+s.Home, ownRoot+"/home", true))
	}
	// Old kernels and some file systems refuse the overlay. /tmp is then merely
	// private, and a job that misses a file there gets a hint.
	if s.policy.HostTemp = s.policy.HostTemp && s.overlayTemp() == nil; s.policy.HostTemp {
		return err
	}
	return errors.Join(err, bind(oldRoot+s.Temp, "/tmp", true))
}

// overlayTemp shows the machine's /tmp, and keeps every change in the instance's own.
func (s *Sandbox) overlayTemp() error {
	// Relative names keep commas and colons in the data folder's path out of the options.
	if err := os.Chdir(oldRoot + s.policy.Dir); err != nil {
		return err
	}
	if err := os.Mkdir("overlay", 0o700); err != nil {
		return err
	}
	// Without "volatile", each instance's end would flush the whole disk.
	return mountNew("overlay", "/tmp", unix.MS_NODEV, "lowerdir="+oldRoot+"/tmp,upperdir=tmp,workdir=overlay,userxattr,volatile")
}

func (s *Sandbox) mountView() error {
	for _, m := range s.policy.Mounts {
		if tree, ok := s.policy.Trees[m.Path]; ok && attach(tree, m.Path) == nil {
			continue
		}
		if err := unlessMissing(bind(oldRoot+m.Path, m.Path, m.Writable)); err != nil {
			return err
		}
	}
	for _, links := range []map[string]string{s.policy.Links, basicLinks} {
		for name, target := range links {
			// A link inside a mount is there already.
			if _, mounted := s.policy.mountOf(name); !mounted && os.MkdirAll(filepath.Dir(name), 0o755) == nil {
				_ = os.Symlink(target, name) // so is one that another link leads to
			}
		}
	}
	return nil
}

func (s *Sandbox) nameHosts() error {
	if err := unix.Sethostname([]byte(s.policy.Hostname)); err != nil {
		return fmt.Errorf("set the host name: %w", err)
	}
	var hosts strings.Builder
	hosts.WriteString("127.0.0.1 localhost\n")
	address := netip.AddrFrom4([4]byte{127, 0, 0, 1})
	for _, peer := range s.policy.Peers {
		if s.policy.Apart {
			address = address.Next()
		}
		hosts.WriteString(address.String() + " " + peer + "\n")
	}
	hosts.WriteString(strings.Join(readLines("/etc/hosts"), "\n") + "\n")
	if err := os.WriteFile(hostsFile, []byte(hosts.String()), 0o644); err != nil {
		return err
	}
	return mount(hostsFile, "/etc/hosts", "", unix.MS_BIND, "")
}

func (s *Sandbox) hide() error {
	err := errors.Join(os.WriteFile(blankFile, nil, 0), os.Mkdir(blankFolder, 0))
	for _, path := range s.policy.Hidden {
		if _, mounted := s.policy.mountOf(path); mounted || s.policy.HostTemp && within(path, "/tmp") {
			err = errors.Join(err, cover(path))
		}
	}
	if os.Geteuid() == 0 {
		for _, path := range rootReadable {
			err = errors.Join(err, cover(path))
		}
	}
	return err
}

func cover(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return unlessMissing(err)
	}
	blank := blankFile
	if info.IsDir() {
		blank = blankFolder
	}
	return mount(blank, path, "", unix.MS_BIND, "")
}

// seal lets go of the machine's files, and freezes the root with its blanks and hosts file.
func seal() error {
	if err := os.Chdir("/"); err != nil {
		return err
	}
	if err := unix.Unmount(oldRoot, unix.MNT_DETACH); err != nil {
		return fmt.Errorf("detach the machine's root: %w", err)
	}
	return mount("", "/", "", unix.MS_REMOUNT|unix.MS_RDONLY|unix.MS_NOSUID|unix.MS_NODEV, "")
}
