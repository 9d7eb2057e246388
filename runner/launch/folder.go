package launch

import (
	"archive/tar"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"syscall"
)

const (
	// removedRecord marks a tar entry for a file that is gone, and endRecord the last of a whole stream.
	removedRecord = "TRAINYARD.removed"
	endRecord     = "TRAINYARD.end"
	partialPrefix = ".trainyard-partial-"
)

// Folder is an instance's working folder, which exchanges changes with its peers'
// so that a script can take them for one shared folder.
type Folder struct {
	root *os.Root
	// first is how it was before the job changed it.
	first snapshot

	mu sync.Mutex
	// agreed has, by peer, the files that were exchanged with it, as they were here just then.
	agreed map[int]snapshot
	// Skipped names files that are never exchanged. It must not change once the job runs.
	Skipped []string
}

// state is zero for a file that does not exist.
type state struct {
	mode          fs.FileMode
	size, changed int64
	inode         uint64
	exists        bool
}

type snapshot map[string]state

func stateOf(info fs.FileInfo, err error) state {
	switch {
	case err != nil:
		return state{}
	case info.IsDir():
		return state{mode: fs.ModeDir, exists: true}
	}
	return state{mode: info.Mode(), size: info.Size(), changed: info.ModTime().UnixNano(), inode: info.Sys().(*syscall.Stat_t).Ino, exists: true}
}

// OpenFolder notes how a folder is now.
func OpenFolder(dir string) (*Folder, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	f := &Folder{root: root, agreed: map[int]snapshot{}}
	f.first = f.scan()
	return f, nil
}

// Close lets go of the folder.
func (f *Folder) Close() error { return f.root.Close() }

// scan passes over what it cannot read, as a peer's task could not either.
func (f *Folder) scan() snapshot {
	now := snapshot{}
	var walk func(dir string)
	walk = func(dir string) {
		entries, _ := os.ReadDir(path.Join(f.root.Name(), dir))
		for _, entry := range entries {
			name := path.Join(dir, entry.Name())
			if entry.Name() == "__pycache__" || strings.HasPrefix(entry.Name(), partialPrefix) || entry.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 {
				continue
			}
			if now[name] = stateOf(entry.Info()); entry.IsDir() {
				walk(name)
			}
		}
	}
	walk(".")
	return now
}

func (f *Folder) known(peer int, name string) state {
	f.mu.Lock()
	defer f.mu.Unlock()
	if agreed, exchanged := f.agreed[peer][name]; exchanged {
		return agreed
	}
	return f.first[name]
}

func (f *Folder) agree(peer int, files snapshot) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.agreed[peer] == nil {
		f.agreed[peer] = snapshot{}
	}
	maps.Copy(f.agreed[peer], files)
}

// changes returns what differs from what a peer knows.
func (f *Folder) changes(peer int) snapshot {
	changed := f.scan()
	f.mu.Lock()
	for _, earlier := range []snapshot{f.first, f.agreed[peer]} {
		for name := range earlier {
			if _, found := changed[name]; !found {
				changed[name] = state{}
			}
		}
	}
	f.mu.Unlock()
	maps.DeleteFunc(changed, func(name string, now state) bool {
		return now == f.known(peer, name) || slices.Contains(f.Skipped, name)
	})
	return changed
}

// Send writes what has changed since the last exchange with a peer. It counts as sent once taken returns nil.
func (f *Folder) Send(peer int, w io.Writer, taken func() error) error {
	changed := f.changes(peer)
	archive := tar.NewWriter(w)
	// Folders come before their files, and go after them.
	names := slices.Sorted(maps.Keys(changed))
	for _, name := range slices.Backward(names) {
		if !changed[name].exists {
			if err := archive.WriteHeader(&tar.Header{Name: name, Typeflag: tar.TypeFifo, PAXRecords: map[string]string{removedRecord: "1"}}); err != nil {
				return err
			}
		}
	}
	for _, name := range names {
		if changed[name].exists {
			if err := f.write(archive, name); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	err := cmp.Or(archive.WriteHeader(&tar.Header{Name: ".", Typeflag: tar.TypeDir, PAXRecords: map[string]string{endRecord: "1"}}), archive.Flush())
	if err == nil {
		err = taken()
	}
	if err == nil {
		f.agree(peer, changed)
	}
	return err
}

// write passes over a file that has gone, and pads one that has shrunk: either is a change for next time.
func (f *Folder) write(archive *tar.Writer, name string) error {
	if target, err := f.root.Readlink(name); err == nil {
		return archive.WriteHeader(&tar.Header{Name: name, Typeflag: tar.TypeSymlink, Linkname: target})
	}
	file, err := f.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil || info.IsDir() {
		return cmp.Or(err, archive.WriteHeader(&tar.Header{Name: name, Typeflag: tar.TypeDir}))
	}
	header := &tar.Header{Name: name, Typeflag: tar.TypeReg, Size: info.Size(), Mode: int64(info.Mode().Perm()), ModTime: info.ModTime(), Format: tar.FormatPAX}
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err = io.CopyN(archive, io.MultiReader(file, zeros{}), header.Size)
	return err
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

// Receive applies a peer's changes. A file that has also changed here stays as it is, since a program may be writing it.
func (f *Folder) Receive(peer int, r io.Reader) error {
	return readChanges(r, func(header *tar.Header, content io.Reader) error {
		name := path.Clean(header.Name)
		if stateOf(f.root.Lstat(name)) != f.known(peer, name) || slices.Contains(f.Skipped, name) {
			return nil
		}
		err := apply(f.root, name, header, content)
		f.agree(peer, snapshot{name: stateOf(f.root.Lstat(name))})
		return err
	})
}

func readChanges(r io.Reader, take func(*tar.Header, io.Reader) error) error {
	for archive := tar.NewReader(r); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return io.ErrUnexpectedEOF
		}
		if err != nil || header.PAXRecords[endRecord] != "" {
			return err
		}
		if err := take(header, archive); err != nil {
			return fmt.Errorf("%s: %w", header.Name, err)
		}
	}
}

// apply gives a file its name only once it is whole.
func apply(root *os.Root, name string, header *tar.Header, content io.Reader) (err error) {
	if header.PAXRecords[removedRecord] != "" {
		_ = root.Remove(name) // a folder stays if it holds anything
		return nil
	}
	if info, err := root.Lstat(name); err == nil && info.IsDir() != (header.Typeflag == tar.TypeDir) {
		_ = root.Remove(name) // if it stays, what follows fails
	}
	if header.Typeflag == tar.TypeDir {
		return root.MkdirAll(name, 0o777)
	}
	if err := root.MkdirAll(path.Dir(name), 0o777); err != nil {
		return err
	}
	partial := path.Join(path.Dir(name), partialPrefix+rand.Text())
	defer func() { _ = root.Remove(partial) }()
	if header.Typeflag == tar.TypeSymlink {
		err = root.Symlink(header.Linkname, partial)
	} else {
		var file *os.File
		if file, err = root.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err != nil {
			return err
		}
		_, err = io.Copy(file, content)
		err = cmp.Or(err, file.Chmod(fs.FileMode(header.Mode).Perm()), file.Close(), root.Chtimes(partial, header.ModTime, header.ModTime))
	}
	if err != nil {
		return err
	}
	return root.Rename(partial, name)
}

// Nobody is a peer with which nothing is ever exchanged.
const Nobody = -1

// CopyTo makes dir, and copies into it what a peer does not know. It does nothing if that is nothing.
func (f *Folder) CopyTo(dir string, peer int) (files int, err error) {
	var root *os.Root
	r, w := io.Pipe()
	defer func() { _ = r.Close() }()
	go func() { _ = w.CloseWithError(f.Send(peer, w, func() error { return io.EOF })) }()
	err = readChanges(r, func(header *tar.Header, content io.Reader) (err error) {
		if root == nil {
			if header.PAXRecords[removedRecord] == "" {
				_ = os.MkdirAll(dir, 0o777) // opening tells
			}
			if root, err = os.OpenRoot(dir); err != nil && header.PAXRecords[removedRecord] != "" {
				return nil
			} else if err != nil {
				return err
			}
		}
		if header.Typeflag == tar.TypeReg {
			files++
		}
		return apply(root, path.Clean(header.Name), header, content)
	})
	if root != nil {
		err = cmp.Or(err, root.Close())
	}
	return files, err
}

// CopyFrom copies all of dir, if it exists, into the folder.
func (f *Folder) CopyFrom(dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil
	}
	defer func() { _ = root.Close() }()
	_, err = (&Folder{root: root, Skipped: f.Skipped}).CopyTo(f.root.Name(), Nobody)
	return err
}
