package probe

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"time"

	"github.com/trainyard/trainyard/runner/wire"
)

const (
	// A node stops writing at whichever of these comes first.
	writeTime  = 2 * time.Second
	writeBytes = 512 << 20
	// syncBytes keeps the page cache from taking all of it at once.
	syncBytes = 64 << 20
)

// Files are one node's files of one check, on any volume. Jobs write there too,
// so no link is followed out of a volume.
type Files struct {
	Key  string
	Seat int
}

func (f Files) name(seat int) string { return fmt.Sprintf(".trainyard-check-%s-%d", f.Key, seat) }

// create makes a file in the first of a volume's folders that lets it.
func (f Files) create(root *os.Root, volume wire.Volume, suffix string) (file *os.File, name string, first error) {
	for _, folder := range volume.Folders {
		name = path.Join(folder, f.name(f.Seat)+suffix)
		file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		if err == nil {
			return file, name, nil
		}
		first = cmp.Or(first, errors.Unwrap(err), err)
	}
	return nil, "", first
}

func inVolume[T any](volume wire.Volume, use func(*os.Root) (T, error)) (T, error) {
	return patiently(func() (none T, err error) {
		root, err := os.OpenRoot(volume.Path)
		if err != nil {
			return none, err
		}
		defer func() { _ = root.Close() }()
		return use(root)
	})
}

// Mark leaves a file for the other nodes to find. A read-only volume is only listed.
func (f Files) Mark(volume wire.Volume) wire.VolumeState {
	state, err := inVolume(volume, func(root *os.Root) (wire.VolumeState, error) {
		if volume.ReadOnly {
			top, err := root.Open(".")
			if err != nil {
				return wire.VolumeState{}, err
			}
			defer func() { _ = top.Close() }()
			if _, err = top.Readdirnames(1); errors.Is(err, io.EOF) {
				err = errors.New("it is empty, as a mount point is with nothing on it")
			}
			return wire.VolumeState{}, err
		}
		file, _, err := f.create(root, volume, "")
		if err == nil {
			_, err = file.WriteString(f.Key)
			err = cmp.Or(err, file.Sync(), file.Close())
		}
		return wire.VolumeState{Unwritable: Text(err)}, nil
	})
	state.Absent = Text(err)
	return state
}

// Sees reports for each seat whether its file can be read here.
func (f Files) Sees(volume wire.Volume, seats []int) []bool {
	seen, err := inVolume(volume, func(root *os.Root) ([]bool, error) {
		seen := make([]bool, len(seats))
		for i, seat := range seats {
			for _, folder := range volume.Folders {
				text, _ := root.ReadFile(path.Join(folder, f.name(seat))) // it is in at most one
				if seen[i] = string(text) == f.Key; seen[i] {
					break
				}
			}
		}
		return seen, nil
	})
	if err != nil {
		return make([]bool, len(seats))
	}
	return seen
}

// Write times data on its way to the volume's disks. The data is random, which no server can compress.
func (f Files) Write(volume wire.Volume) (wire.Transfer, error) {
	return inVolume(volume, func(root *os.Root) (written wire.Transfer, err error) {
		file, name, err := f.create(root, volume, ".data")
		if err != nil {
			return written, err
		}
		defer func() { err = cmp.Or(err, file.Close(), root.Remove(name)) }()
		block := make([]byte, 4*blockSize)
		_, _ = rand.Read(block) // it never fails
		start := time.Now()
		for err == nil && written.Bytes < writeBytes && time.Since(start) < writeTime {
			_, err = file.Write(block)
			if written.Bytes += int64(len(block)); err == nil && written.Bytes%syncBytes == 0 {
				err = file.Sync()
			}
		}
		err = cmp.Or(err, file.Sync())
		written.Took = time.Since(start)
		return written, err
	})
}

// Clear removes the node's file.
func (f Files) Clear(volume wire.Volume) {
	_, _ = inVolume(volume, func(root *os.Root) (struct{}, error) {
		for _, folder := range volume.Folders {
			_ = root.Remove(path.Join(folder, f.name(f.Seat))) // it is in at most one
		}
		return struct{}{}, nil
	})
}
