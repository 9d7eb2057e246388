package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// stages is where a volume is made ready, out of reach of other jobs' renames.
const stages = ownRoot + "/.volumes"

// procPath names an open file itself, whatever has become of its path.
func procPath(file *os.File) string { return "/proc/self/fd/" + strconv.Itoa(int(file.Fd())) }

func realPathOf(file *os.File) (string, error) { return os.Readlink(procPath(file)) }

// mountPoints makes places for volumes without ever writing to the machine's folders.
type mountPoints struct {
	// own has the devices of the file systems that are the instance's alone.
	own map[uint64]bool
	// scratch has those that were mounted here. They end up read-only, so that no job writes what nothing keeps.
	scratch []*os.File
}

// mountVolumes covers the storage that the view would show, and then mounts the job's part of it.
func (s *Sandbox) mountVolumes() error {
	if len(s.volumes)+len(s.policy.Withheld) == 0 {
		return nil
	}
	var root unix.Stat_t
	if err := cmp.Or(unix.Stat("/", &root), os.Mkdir(stages, 0o700)); err != nil {
		return err
	}
	points := &mountPoints{own: map[uint64]bool{root.Dev: true}}
	for _, path := range s.policy.Withheld {
		if _, shown := s.policy.mountOf(path); shown {
			if err := unlessMissing(points.blank(path)); err != nil {
				return err
			}
		}
	}
	for i, v := range s.volumes {
		if err := s.mountVolume(v, filepath.Join(stages, strconv.Itoa(i)), points); err != nil {
			s.lack(v.Volume, err)
		} else if v.Target == CacheTarget {
			s.Cache = v.Target
		}
	}
	var err error
	for _, dir := range points.scratch {
		err = errors.Join(err, mount("", procPath(dir), "", unix.MS_REMOUNT|unix.MS_RDONLY|unix.MS_NOSUID|unix.MS_NODEV, ""), dir.Close())
	}
	return err
}

func (s *Sandbox) mountVolume(v openVolume, stage string, points *mountPoints) (err error) {
	defer func() {
		if err != nil {
			_ = unix.Unmount(stage, unix.MNT_DETACH) // it may not have come that far
		}
	}()
	if err := bind(procPath(v.source), stage, !v.ReadOnly); err != nil {
		return err
	}
	for _, hidden := range s.policy.Hidden {
		if within(hidden, v.real) {
			if err := cover(filepath.Join(stage, strings.TrimPrefix(hidden, v.real))); err != nil {
				return err
			}
		}
	}
	target, err := points.open(v.Target, v.isDir)
	if err != nil {
		return err
	}
	defer func() { _ = target.Close() }()
	return unix.Mount(stage, procPath(target), "", unix.MS_MOVE, "")
}

// blank mounts an empty folder over path.
func (p *mountPoints) blank(path string) error {
	if err := mount("tmpfs", path, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=755"); err != nil {
		return err
	}
	dir, err := os.OpenFile(path, unix.O_PATH|unix.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	var stat unix.Stat_t
	err = unix.Fstat(int(dir.Fd()), &stat)
	p.own[stat.Dev], p.scratch = true, append(p.scratch, dir)
	return err
}

// open returns the mount point at target, and makes what is missing of it. It
// follows no link, which could lead to a system folder.
func (p *mountPoints) open(target string, isDir bool) (*os.File, error) {
	at, err := os.OpenFile("/", unix.O_PATH, 0)
	path, inTemp := "/", false
	for name := range strings.SplitSeq(target[1:], "/") {
		if err != nil {
			break
		}
		parent, folder := at, path
		path = filepath.Join(folder, name)
		at, err = openEntry(procPath(parent)+"/"+name, path, isDir || path != target)
		if errors.Is(err, fs.ErrNotExist) {
			if err = p.create(parent, folder, name, isDir || path != target, inTemp); err == nil {
				at, err = openEntry(path, path, isDir || path != target)
			}
		} else {
			inTemp = path == "/tmp"
		}
		_ = parent.Close()
	}
	return at, err
}

func openEntry(entry, path string, isDir bool) (*os.File, error) {
	file, err := os.OpenFile(entry, unix.O_PATH|unix.O_NOFOLLOW, 0)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, errors.Unwrap(err))
	}
	if info, err := file.Stat(); err != nil || info.IsDir() != isDir || info.Mode().Type() == fs.ModeSymlink {
		_ = file.Close()
		return nil, fmt.Errorf("a link or another kind of file is in the way at %s; choose another mount_path", path)
	}
	return file, nil
}

// create adds an entry to a folder. One of the machine's is first replaced by
// a folder of the instance's own with the same entries.
func (p *mountPoints) create(parent *os.File, folder, name string, isDir, private bool) error {
	var stat unix.Stat_t
	if err := unix.Fstat(int(parent.Fd()), &stat); err != nil {
		return err
	}
	place := procPath(parent)
	if !private && !p.own[stat.Dev] {
		if now, err := filepath.EvalSymlinks(folder); err != nil || now != folder {
			return fmt.Errorf("%s was moved meanwhile", folder)
		}
		if err := p.blank(folder); err != nil {
			return err
		}
		place = procPath(p.scratch[len(p.scratch)-1])
		if err := mirror(procPath(parent), place); err != nil {
			return err
		}
	}
	if isDir {
		return os.Mkdir(place+"/"+name, 0o755)
	}
	return unix.Mknod(place+"/"+name, unix.S_IFREG, 0)
}

// mirror shows each entry of one folder in another, as writable as it was.
func mirror(from, to string) error {
	entries, err := os.ReadDir(from)
	for _, entry := range entries {
		err = cmp.Or(err, unlessMissing(mirrorEntry(from+"/"+entry.Name(), to+"/"+entry.Name())))
	}
	return err
}

func mirrorEntry(from, to string) error {
	// Opened first, or a link swapped in after the look would be followed to the machine's root.
	file, err := os.OpenFile(from, unix.O_PATH|unix.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if info.Mode().Type() != fs.ModeSymlink {
		return bind(procPath(file), to, true)
	}
	target, err := os.Readlink(from)
	if err != nil {
		return err
	}
	return os.Symlink(target, to)
}
