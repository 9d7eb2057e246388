package files

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service"
)

const (
	// maxNotes bounds the memory that a folder of pipes or links costs.
	maxNotes = 1000
	// maxArchiveDepth bounds the folders that one download holds open.
	maxArchiveDepth = 64
	namesPerRead    = 1000
)

// WriteOutputArchive writes a folder of a job's outputs as tar.gz, with paths
// relative to that folder. It writes nothing before it knows that the folder
// can be read. Whatever it must leave out is named in a last file.
func (s *Service) WriteOutputArchive(ctx context.Context, caller rbac.Caller, ref service.JobRef, dir string, w io.Writer) error {
	// This gzip passes over checkpoints, which do not shrink, at the speed of the disk.
	zipped, err := gzip.NewWriterLevel(w, gzip.BestSpeed)
	if err != nil {
		return err
	}
	if err := s.pack(ctx, caller, ref, dir, zipped, (*packing).addNotes); err != nil {
		return err
	}
	return zipped.Close()
}

// WriteOutputTar is WriteOutputArchive as a plain tar, and returns what it left out.
func (s *Service) WriteOutputTar(ctx context.Context, caller rbac.Caller, ref service.JobRef, dir string, w io.Writer) (leftOut []string, err error) {
	err = s.pack(ctx, caller, ref, dir, w, func(p *packing) error {
		leftOut = p.notes
		return nil
	})
	return leftOut, err
}

// pack calls finish after the last entry.
func (s *Service) pack(ctx context.Context, caller rbac.Caller, ref service.JobRef, dir string, w io.Writer, finish func(*packing) error) error {
	outputs, dir, err := s.openOutputs(ctx, caller, ref, dir)
	if err != nil {
		return err
	}
	defer outputs.close()
	p := &packing{outputs: outputs, top: dir, archive: tar.NewWriter(w), buffer: make([]byte, copyBufferBytes)}
	if outputs.root != nil || dir != "." {
		folder, _, err := outputs.open(dir, client.KindFolder)
		if err == nil {
			err = p.addChildren(ctx, folder, ".")
		}
		if err != nil {
			return err
		}
	}
	if err := finish(p); err != nil {
		return err
	}
	return p.archive.Close()
}

// packing writes one archive. Its names are relative to top.
type packing struct {
	outputs outputFolder
	top     string
	archive *tar.Writer
	buffer  []byte
	notes   []string
}

func (p *packing) addChildren(ctx context.Context, folder *os.File, dir string) error {
	defer func() { _ = folder.Close() }()
	for {
		names, err := folder.Readdirnames(namesPerRead)
		if errors.Is(err, io.EOF) || errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err != nil {
			return err
		}
		for _, name := range names {
			name = path.Join(dir, name)
			err := p.add(ctx, name)
			if problem, ok := errors.AsType[*client.Problem](err); ok {
				if problem.Status != http.StatusNotFound {
					p.note(name, problem.Detail)
				}
			} else if err != nil {
				return err
			}
		}
	}
}

func (p *packing) add(ctx context.Context, name string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	output, err := p.outputs.describe(path.Join(p.top, name))
	switch {
	case err != nil:
		return err
	case output.Kind == client.KindOther:
		p.note(name, "it "+specialFile)
		return nil
	case output.Kind == client.KindLink && !client.LinkStaysInside(name, output.Target):
		p.note(name, fmt.Sprintf("it is a link to %s, which is absolute or outside this folder", quotePath(output.Target)))
		return nil
	case output.Kind == client.KindLink:
		return p.writeHeader(client.UploadFile{Path: name, Kind: client.KindLink, Target: output.Target}, output.ModifiedAt)
	case strings.Count(name, "/") > maxArchiveDepth:
		p.note(name, fmt.Sprintf("it lies below more than %d folders; download its own folder", maxArchiveDepth))
		return nil
	}
	file, info, err := p.outputs.open(output.Path, output.Kind)
	if err != nil {
		return err
	}
	entry := client.UploadFile{Path: name, Kind: output.Kind, Size: info.Size(), Executable: info.Mode()&0o100 != 0}
	if err := p.writeHeader(entry, output.ModifiedAt); err != nil {
		return errors.Join(err, file.Close())
	}
	if output.Kind == client.KindFolder {
		return p.addChildren(ctx, file, name)
	}
	defer func() { _ = file.Close() }()
	return p.addContent(ctx, entry, file)
}

// addContent writes exactly the size that the header gave, though a running job may be changing the file.
func (p *packing) addContent(ctx context.Context, entry client.UploadFile, file *os.File) error {
	shrank := false
	content := readerFunc(func(into []byte) (int, error) {
		n := 0
		if !shrank {
			var err error
			if n, err = file.Read(into); !errors.Is(err, io.EOF) {
				return n, errors.Join(err, ctx.Err())
			}
			shrank = true
			p.note(entry.Path, "it shrank while it was read, so its end here is zeros")
		}
		clear(into[n:])
		return len(into), ctx.Err()
	})
	_, err := io.CopyBuffer(p.archive, io.LimitReader(content, entry.Size), p.buffer)
	return err
}

func (p *packing) writeHeader(entry client.UploadFile, modified time.Time) error {
	header := tarHeader(entry)
	header.ModTime = modified.Truncate(time.Second)
	return p.archive.WriteHeader(header)
}

func (p *packing) note(name, reason string) {
	switch {
	case len(p.notes) < maxNotes:
		p.notes = append(p.notes, quotePath(name)+": "+reason)
	case len(p.notes) == maxNotes:
		p.notes = append(p.notes, "and more")
	}
}

func (p *packing) addNotes() error {
	if len(p.notes) == 0 {
		return nil
	}
	// The notes must not replace a file of the job's.
	name := client.LeftOutFile
	for {
		if _, err := p.outputs.root.Lstat(path.Join(p.top, name)); err != nil {
			break
		}
		name = "_" + name
	}
	text := strings.Join(p.notes, "\n") + "\n"
	if err := p.writeHeader(client.UploadFile{Path: name, Kind: client.KindFile, Size: int64(len(text))}, time.Now()); err != nil {
		return err
	}
	_, err := io.WriteString(p.archive, text)
	return err
}
