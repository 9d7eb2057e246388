package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Landlock is used through its system calls because the Go library restricts
// every thread, and the runner itself must stay outside.

const (
	readAccess = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_READ_DIR
	// fileAccess is all that a rule on a file may name.
	fileAccess = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE |
		unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE
	// fullAccess is every right up to version 3.
	fullAccess = unix.LANDLOCK_ACCESS_FS_TRUNCATE<<1 - 1

	// oldestLandlock (Linux 6.2) is the first that stops a job from truncating the database.
	oldestLandlock = 3
	// scopedLandlock (Linux 6.12) also confines signals and abstract sockets.
	scopedLandlock = 6
)

func landlockVersion() int {
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return int(version)
}

// restrictScope closes the machine's abstract sockets, which belong to the
// shared network and not to any folder, and keeps signals from the runner.
func restrictScope() error {
	if landlockVersion() < scopedLandlock {
		return nil
	}
	return restrict(0, func(ruleset) error { return nil })
}

func (s *Sandbox) restrictFiles() error {
	if landlockVersion() < oldestLandlock {
		return errors.New("the kernel has no Landlock, or one from before Linux 6.2")
	}
	mounts := slices.Concat(s.policy.Mounts, []Mount{{Path: "/sys"}, {Path: "/proc"}})
	shared := slices.Concat(basicDevices, s.policy.Devices, []string{"/dev/shm", "/dev/ptmx"})
	if s.policy.HostTemp {
		shared = append(shared, "/tmp")
	}
	if os.Geteuid() != 0 {
		shared = append(shared, "/proc") // CUDA names its threads there; root could also reach /proc/sys
	}
	for _, path := range shared {
		mounts = append(mounts, Mount{Path: path, Writable: true})
	}
	return restrict(fullAccess, func(rules ruleset) (err error) {
		for _, m := range mounts {
			err = errors.Join(err, rules.allowExcept(m, s.closedIn(m)))
		}
		for _, v := range s.volumes {
			err = errors.Join(err, rules.allowExcept(Mount{Path: v.real, Writable: !v.ReadOnly}, s.policy.Hidden))
		}
		err = errors.Join(err, rules.allow(Mount{Path: s.Program}))
		for _, own := range []string{s.Work, s.Temp, s.Output, filepath.Join(s.policy.Dir, "home")} {
			err = errors.Join(err, rules.allow(Mount{Path: own, Writable: true}))
		}
		return err
	})
}

// closedIn returns what a mount must not show: what is hidden, and the storage inside it.
func (s *Sandbox) closedIn(m Mount) []string {
	inside := slices.DeleteFunc(slices.Clone(s.policy.Withheld), func(path string) bool { return !within(path, m.Path) })
	return append(inside, s.policy.Hidden...)
}

type ruleset uintptr

// restrict denies the calling thread the handled rights, except as fill allows.
func restrict(handled uint64, fill func(ruleset) error) error {
	attr := unix.LandlockRulesetAttr{Handled_access_fs: handled}
	if landlockVersion() >= scopedLandlock {
		attr.Scoped = unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET | unix.LANDLOCK_SCOPE_SIGNAL
	}
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return fmt.Errorf("create Landlock rules: %w", errno)
	}
	defer func() { _ = unix.Close(int(fd)) }()
	if err := fill(ruleset(fd)); err != nil {
		return err
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, fd, 0, 0); errno != 0 {
		return fmt.Errorf("apply Landlock rules: %w", errno)
	}
	return nil
}

// allowExcept allows a mount without its hidden parts. Landlock has no rule
// that denies, so a folder above one is allowed entry by entry.
func (r ruleset) allowExcept(m Mount, hidden []string) error {
	if withinAny(m.Path, hidden) {
		return nil
	}
	if !slices.ContainsFunc(hidden, func(path string) bool { return within(path, m.Path) }) {
		return r.allow(m)
	}
	entries, err := os.ReadDir(m.Path)
	err = unlessMissing(err)
	for _, entry := range entries {
		if entry.Type() != fs.ModeSymlink {
			err = errors.Join(err, r.allowExcept(Mount{Path: filepath.Join(m.Path, entry.Name()), Writable: m.Writable}, hidden))
		}
	}
	return err
}

func (r ruleset) allow(m Mount) error {
	file, err := os.OpenFile(m.Path, unix.O_PATH|unix.O_NOFOLLOW, 0)
	if err != nil {
		return unlessMissing(err)
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	rule := unix.LandlockPathBeneathAttr{Allowed_access: readAccess, Parent_fd: int32(file.Fd())}
	if m.Writable {
		rule.Allowed_access = fullAccess
	}
	if !info.IsDir() {
		rule.Allowed_access &= fileAccess
	}
	_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, uintptr(r), unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
	if errno != 0 {
		return fmt.Errorf("allow %s: %w", m.Path, errno)
	}
	return nil
}
