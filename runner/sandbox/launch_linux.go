package sandbox

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// nobody is the one id that a public mount keeps. All others count as strangers.
const nobody = 65534

// lastCommonCapability is the last that every kernel since 3.16 knows.
const lastCommonCapability = unix.CAP_AUDIT_READ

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
	// With a user namespace Go would copy the server's page tables, at a cost that
	// grows with its memory, so as to write id maps before the exec. Ours come after.
	attr.Cloneflags |= unix.CLONE_VM | unix.CLONE_VFORK
	if os.Geteuid() != 0 {
		// The runner maps its one id itself.
		p.Owner = &Owner{UID: os.Geteuid(), GID: os.Getegid()}
		// Only ambient capabilities survive the exec. The last one is for
		// overlayfs, which gives its own scratch folder no permissions.
		attr.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_SETPCAP, unix.CAP_DAC_OVERRIDE}
		return
	}
	for capability := range uintptr(lastCommonCapability + 1) {
		attr.AmbientCaps = append(attr.AmbientCaps, capability)
	}
	// Without its maps, root cannot pass through other users' folders on the way to the program.
	if dir, err := os.Open(filepath.Dir(cmd.Path)); err == nil {
		cmd.Path = fmt.Sprintf("/proc/self/fd/%d/%s", 3+len(cmd.ExtraFiles), filepath.Base(cmd.Path))
		cmd.ExtraFiles = append(cmd.ExtraFiles, dir)
	}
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

// Admit completes the start of a prepared runner, and must come before it gets its policy.
func (p *Policy) Admit(pid int) error {
	if p.Kind != Namespaces || p.Owner != nil {
		return nil
	}
	users, groups := allIDs()
	return writeIDMaps(strconv.Itoa(pid), users, groups)
}

// allIDs maps every id to itself, so that root's runner can mount from other users' folders.
var allIDs = sync.OnceValues(func() (users, groups []byte) {
	return identity("/proc/self/uid_map"), identity("/proc/self/gid_map")
})

func identity(mapFile string) (ranges []byte) {
	for _, line := range readLines(mapFile) {
		var first, outside, size int
		if _, err := fmt.Sscan(line, &first, &outside, &size); err == nil {
			ranges = fmt.Appendf(ranges, "%d %[1]d %d\n", first, size)
		}
	}
	return ranges
}

// mapIDs makes the owner the only user and group of the calling process's namespace.
func (o *Owner) mapIDs() error {
	return writeIDMaps("self", fmt.Appendf(nil, "%d %[1]d 1", o.UID), fmt.Appendf(nil, "%d %[1]d 1", o.GID))
}

func writeIDMaps(process string, users, groups []byte) error {
	err := cmp.Or(
		os.WriteFile("/proc/"+process+"/setgroups", []byte("deny"), 0),
		os.WriteFile("/proc/"+process+"/uid_map", users, 0),
		os.WriteFile("/proc/"+process+"/gid_map", groups, 0),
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
