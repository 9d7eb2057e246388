package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

// CacheTarget is the target of the volume that is the workspace's cache.
const CacheTarget = ownRoot + "/cache"

// Volume is a part of registered storage, shown at a path of the job's choosing.
type Volume struct {
	Label string `json:"label"`
	// Root is the storage's top. Folder may not lead out of it, nor Path out of Folder.
	Root     string `json:"root"`
	Folder   string `json:"folder"`
	Path     string `json:"path"`
	Target   string `json:"target"`
	ReadOnly bool   `json:"read_only,omitempty"`
	NoLinks  bool   `json:"no_links,omitempty"`
	Create   bool   `json:"create,omitempty"`
	Optional bool   `json:"optional,omitempty"`
	Quiet    bool   `json:"quiet,omitempty"`
}

// openVolume is a volume whose source no later rename or link can change.
type openVolume struct {
	Volume
	source *os.File
	isDir  bool
	// real is the source's path on the machine, without links.
	real string
}

// openVolumes must run while the machine's files are still in view.
func (s *Sandbox) openVolumes() {
	for _, v := range s.policy.Volumes {
		opened, err := v.open()
		if err == nil && withinAny(opened.real, s.policy.Hidden) {
			_ = opened.source.Close()
			err = errors.New("it is among the server's own files")
		}
		if err != nil {
			s.lack(v, err)
			continue
		}
		s.volumes = append(s.volumes, opened)
	}
}

// Source returns where the volume's file or folder really is, for a container runtime that mounts by path.
func (v Volume) Source() (string, error) {
	opened, err := v.open()
	if err != nil {
		return "", err
	}
	return opened.real, opened.source.Close()
}

func (v Volume) open() (opened openVolume, err error) {
	storage, err := os.OpenRoot(v.Root)
	if err != nil {
		return opened, fmt.Errorf("its storage is not on this node: %w", errors.Unwrap(err))
	}
	defer func() { _ = storage.Close() }()
	if v.Create {
		_ = storage.MkdirAll(v.Folder, 0o755) // opening it tells
	}
	// With the dot, a pipe in the folder's place is refused and not waited on.
	folder, err := storage.OpenRoot(cmp.Or(v.Folder, ".") + "/.")
	if err != nil {
		return opened, explainOpen(v.Folder, err)
	}
	defer func() { _ = folder.Close() }()
	if v.Create {
		_ = folder.MkdirAll(v.Path, 0o755) // opening it tells
	}
	// Without O_NONBLOCK, a pipe in its place would hold the runner for ever.
	source, err := folder.OpenFile(v.Path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return opened, explainOpen(v.Path, err)
	}
	opened = openVolume{Volume: v, source: source}
	if err = opened.identify(); err == nil && v.NoLinks {
		err = opened.refuseLinks(folder)
	}
	if err != nil {
		_ = source.Close()
	}
	return opened, err
}

func (v *openVolume) identify() error {
	info, err := v.source.Stat()
	if err != nil {
		return err
	}
	if v.isDir = info.IsDir(); !v.isDir && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is neither a folder nor a file", v.Path)
	}
	v.real, err = realPathOf(v.source)
	return err
}

// refuseLinks looks at where the open source really is, so no swap can come after the check.
func (v *openVolume) refuseLinks(folder *os.Root) error {
	top, err := folder.Open(".")
	if err != nil {
		return err
	}
	defer func() { _ = top.Close() }()
	start, err := realPathOf(top)
	if err == nil && v.real != filepath.Join(start, v.Path) {
		return fmt.Errorf("%s leads through a link, which only an open grant allows; give the path that the link leads to", v.Path)
	}
	return err
}

func explainOpen(name string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s does not exist on its storage", name)
	}
	if number, ok := errors.AsType[syscall.Errno](err); ok {
		return fmt.Errorf("%s: %w", name, number)
	}
	return fmt.Errorf("%s leads out of the workspace's storage, or through a link with an absolute path", name)
}

// lack records a volume that the job does not get.
func (s *Sandbox) lack(v Volume, err error) {
	if v.Optional && v.Quiet {
		return
	}
	if v.Optional {
		s.Skipped = append(s.Skipped, fmt.Sprintf("%s: %v", v.Label, err))
	} else {
		s.MountError = errors.Join(s.MountError, fmt.Errorf("%s cannot be mounted: %w", v.Label, err))
	}
}

// leaveVolumesInPlace is for a sandbox without mounts, whose jobs use storage by its own path.
func (s *Sandbox) leaveVolumesInPlace() {
	for _, v := range s.volumes {
		switch v.Target {
		case CacheTarget:
			s.Cache = v.real
		case filepath.Join(v.Root, v.Folder, v.Path):
		default:
			s.lack(v.Volume, errors.New("this node has no mount namespaces"))
		}
	}
}

func (s *Sandbox) closeVolumes() {
	for _, v := range s.volumes {
		_ = v.source.Close()
	}
}

// OnStorage reports whether a path lies on storage, where jobs may have written.
func (s *Sandbox) OnStorage(path string) bool {
	paths := append(realPaths([]string{path}), filepath.Clean(path))
	folders := slices.Clone(s.policy.Withheld)
	for _, v := range s.volumes {
		folders = append(folders, v.Target, v.real)
	}
	return slices.ContainsFunc(paths, func(path string) bool { return withinAny(path, folders) })
}
