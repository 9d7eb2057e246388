package sandbox

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// nobody is the one id that a public mount keeps. All others count as strangers.
const nobody = 65534

// Prepare sets cmd up to start a runner that can enter the policy, and completes
// the policy. It may add to cmd.ExtraFiles, which the caller closes after the start.
func (p *Policy) Prepare(cmd *exec.Cmd) {
	// A session of its own keeps the terminal's Ctrl-C from the runner.
	attr := &syscall.SysProcAttr{Setsid: true}
	cmd.SysProcAttr = attr
	if p.Kind != Namespaces {
		return
	}
	attr.Cloneflags = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC
	if os.Geteuid() != 0 {
		// Until its exec the child is as non-dumpable as the server, and only root
		// may write the id maps of such a process. So the runner writes its own.
		p.Owner = &Owner{UID: os.Geteuid(), GID: os.Getegid()}
		// Only root's capabilities would survive the exec. The last one is for
		// overlayfs, which gives its own scratch folder no permissions.
		attr.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_SETPCAP, unix.CAP_DAC_OVERRIDE}
		return
	}
	attr.UidMappings, attr.GidMappings = allIDs()
	p.Trees = map[string]int{}
	for _, m := range p.Mounts {
		if !m.Public {
			continue
		}
		// Without it, as in a container, the secrets that the survey found are still hidden.
		if tree, err := publicTree(m.Path); err == nil {
			p.Trees[m.Path] = 3 + len(cmd.ExtraFiles)
			cmd.ExtraFiles = append(cmd.ExtraFiles, tree)
		}
	}
}

// allIDs maps every id to itself, so that root's runner can mount from other users' folders.
var allIDs = sync.OnceValues(func() (users, groups []syscall.SysProcIDMap) {
	return identity("/proc/self/uid_map"), identity("/proc/self/gid_map")
})

func identity(mapFile string) (ranges []syscall.SysProcIDMap) {
	for _, line := range readLines(mapFile) {
		var first, outside, size int
		if _, err := fmt.Sscan(line, &first, &outside, &size); err == nil {
			ranges = append(ranges, syscall.SysProcIDMap{ContainerID: first, HostID: first, Size: size})
		}
	}
	return ranges
}

// mapIDs makes the owner the only user and group of the calling process's namespace.
func (o *Owner) mapIDs() error {
	err := cmp.Or(
		os.WriteFile("/proc/self/setgroups", []byte("deny"), 0),
		os.WriteFile("/proc/self/uid_map", fmt.Appendf(nil, "%d %[1]d 1", o.UID), 0),
		os.WriteFile("/proc/self/gid_map", fmt.Appendf(nil, "%d %[1]d 1", o.GID), 0),
	)
	if err != nil {
		return fmt.Errorf("enter a user namespace: %w", err)
	}
	return nil
}

// publicTree returns a detached, read-only mount of dir in which root owns
// nothing. Unlike a cover over each secret, that also holds for a file that is
// written later, as /etc/shadow is with each new password.
func publicTree(dir string) (*os.File, error) {
	strangers, err := strangersNamespace()
	if err != nil {
		return nil, err
	}
	fd, err := unix.OpenTree(unix.AT_FDCWD, dir, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE)
	if err != nil {
		return nil, err
	}
	err = unix.MountSetattr(fd, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{
		Attr_set:  unix.MOUNT_ATTR_IDMAP | unix.MOUNT_ATTR_RDONLY,
		Userns_fd: uint64(strangers.Fd()),
		// Or else what the runner mounts inside it would appear on the machine.
		Propagation: unix.MS_PRIVATE,
	})
	if err != nil {
		_ = unix.Close(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), dir), nil
}

// strangersNamespace is a user namespace without root. Making one takes a
// process, which is traced so that it stops before its first instruction.
var strangersNamespace = sync.OnceValues(func() (*os.File, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	ids := []syscall.SysProcIDMap{{ContainerID: nobody, HostID: nobody, Size: 1}}
	holder, err := os.StartProcess("/bin/sh", []string{"sh", "-c", ":"}, &os.ProcAttr{
		Env: []string{},
		Sys: &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER, UidMappings: ids, GidMappings: ids, Ptrace: true},
	})
	if err != nil {
		return nil, err
	}
	defer func() { _ = holder.Release() }()
	namespace, err := os.Open(fmt.Sprintf("/proc/%d/ns/user", holder.Pid))
	_ = holder.Kill()
	for status := unix.WaitStatus(0); ; {
		// The stop is reported before the death.
		if _, waitErr := unix.Wait4(holder.Pid, &status, 0, nil); waitErr != nil || !status.Stopped() {
			return namespace, err
		}
	}
})
