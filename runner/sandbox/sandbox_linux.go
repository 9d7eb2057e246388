package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// Kinds lists what this system may offer, strongest first.
func Kinds() []Kind { return []Kind{Namespaces, Landlock, None} }

func (s *Sandbox) protect() (err error) {
	if s.policy.Owner != nil {
		if err := s.policy.Owner.mapIDs(); err != nil {
			return err
		}
	}
	// The command has the runner's uid, and must not read its memory or descriptors.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return fmt.Errorf("protect the runner's memory: %w", err)
	}
	if s.policy.Kind != Hosted {
		s.hostRoot, err = OpenOutside("/")
	}
	return err
}

func (s *Sandbox) enter() error {
	if s.policy.Kind == Namespaces {
		return s.buildRoot()
	}
	return nil
}

// Confine takes every privilege from the calling thread, for good, and so from
// all that it starts. The caller must have locked the thread.
func (s *Sandbox) Confine() error {
	if s.policy.Kind == None {
		return nil
	}
	if s.policy.Kind == Hosted {
		return dropTracing()
	}
	if err := dropCapabilities(); err != nil {
		return fmt.Errorf("drop capabilities: %w", err)
	}
	if s.policy.Kind == Landlock {
		return s.restrictFiles()
	}
	return restrictScope()
}

func dropCapabilities() error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	for capability := uintptr(0); ; capability++ {
		err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0)
		// EINVAL is the end of the list. An ordinary user may not shorten it, but
		// under no_new_privs an exec gains nothing from it.
		if errors.Is(err, unix.EINVAL) || errors.Is(err, unix.EPERM) {
			break
		}
		if err != nil {
			return err
		}
	}
	var none [2]unix.CapUserData
	return unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0])
}

// dropTracing takes the one capability that would open the runner's memory. A
// container's root keeps the others, which installing packages needs.
func dropTracing() error {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var held [2]unix.CapUserData
	const tracing = 1 << unix.CAP_SYS_PTRACE
	if err := unix.Capget(&header, &held[0]); err != nil || held[0].Permitted&tracing == 0 {
		return err
	}
	if unix.Prctl(unix.PR_CAPBSET_DROP, unix.CAP_SYS_PTRACE, 0, 0, 0) != nil {
		if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
			return err
		}
	}
	held[0].Effective &^= tracing
	held[0].Permitted &^= tracing
	held[0].Inheritable &^= tracing
	return unix.Capset(&header, &held[0])
}

// onHost looks a path up among the machine's files.
func (s *Sandbox) onHost(path string) (isDir, found bool) {
	var stat unix.Stat_t
	err := s.hostRoot.Use(func(dir *os.File) error {
		root := int(dir.Fd())
		fd, err := unix.Openat2(root, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT})
		switch {
		case err == nil:
			return cmp.Or(unix.Fstat(fd, &stat), unix.Close(fd))
		case errors.Is(err, unix.ENOSYS):
			return unix.Fstatat(root, "."+path, &stat, 0)
		}
		return err
	})
	return err == nil && stat.Mode&unix.S_IFMT == unix.S_IFDIR, err == nil
}
