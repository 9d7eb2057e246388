package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/trainyard/trainyard/runner/mountinfo"
)

func mount(source, target, kind string, flags uintptr, options string) error {
	if err := unix.Mount(source, target, kind, flags, options); err != nil {
		return fmt.Errorf("mount %s: %w", target, err)
	}
	return nil
}

// mountNew mounts a fresh file system.
func mountNew(kind, target string, flags uintptr, options string) error {
	if err := os.MkdirAll(target, 0o755); err != nil {
		return err
	}
	return mount(kind, target, kind, flags|unix.MS_NOSUID, options)
}

// attach puts a detached mount at target.
func attach(tree int, target string) error {
	if err := os.MkdirAll(target, 0o755); err != nil {
		return err
	}
	return unix.MoveMount(tree, "", unix.AT_FDCWD, target, unix.MOVE_MOUNT_F_EMPTY_PATH)
}

// bind shows source, with the mounts below it, at target.
func bind(source, target string, writable bool) error {
	info, err := os.Stat(source)
	if err != nil {
		return err
	}
	if info.IsDir() {
		err = os.MkdirAll(target, 0o755)
	} else if !exists(target) {
		err = errors.Join(os.MkdirAll(filepath.Dir(target), 0o755), unix.Mknod(target, unix.S_IFREG, 0))
	}
	if err != nil {
		return err
	}
	if err := mount(source, target, "", unix.MS_BIND|unix.MS_REC, ""); err != nil || writable {
		return err
	}
	if unix.MountSetattr(unix.AT_FDCWD, target, unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}) == nil {
		return nil
	}
	return remountReadOnly(target)
}

// remountReadOnly is for kernels before 5.12, which change one mount at a time.
func remountReadOnly(target string) error {
	table, err := os.ReadFile(mountinfo.Path)
	if err != nil {
		return fmt.Errorf("list the mounts below %s: %v", target, err) // never to be taken for a missing source
	}
	// A user namespace may not clear these.
	locked := map[string]uintptr{"nosuid": unix.MS_NOSUID, "nodev": unix.MS_NODEV, "noexec": unix.MS_NOEXEC}
	for _, below := range mountinfo.Parse(string(table)) {
		if !within(below.Point, target) {
			continue
		}
		flags := uintptr(unix.MS_REMOUNT | unix.MS_BIND | unix.MS_RDONLY)
		for _, option := range below.Options {
			flags |= locked[option]
		}
		if err := unlessMissing(mount("", below.Point, "", flags, "")); err != nil {
			return err
		}
	}
	return nil
}

// unlessMissing forgives a path that has gone since the survey, or that is
// closed to the runner and so to its command.
func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.EACCES) {
		return nil
	}
	return err
}
