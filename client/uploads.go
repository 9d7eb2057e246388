package client

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"slices"
)

// requestBytes is how much one request carries, which is what a retry repeats.
const requestBytes = 8 << 20

// UploadProgress is how far an upload has come.
type UploadProgress struct {
	// Sending is false while files are read to find what has changed.
	Sending bool
	// Done and Total are bytes: of all files at first, then of what has changed.
	Done, Total int64
}

// UploadFiles uploads files of fsys, and sends only the chunks that the server
// does not have from this user. It reads each file to find its Size and Chunks;
// a Size that is given only scales the progress. progress may be nil.
func (c *Client) UploadFiles(ctx context.Context, workspace string, fsys fs.FS, files []UploadFile, progress func(UploadProgress)) (Upload, error) {
	if progress == nil {
		progress = func(UploadProgress) {}
	}
	u := &uploading{client: c, path: workspacePath(workspace) + "/uploads", fsys: fsys, files: slices.Clone(files),
		progress: progress, buffer: make([]byte, ChunkBytes), sizes: map[string]int{}}
	hashes, err := u.hashFiles(ctx)
	if err != nil {
		return Upload{}, err
	}
	missing, err := call[ChunkList](ctx, c, request{method: http.MethodPost, path: u.path + "/missing", body: ChunkList{Chunks: hashes}, repeatable: true})
	if err == nil {
		err = u.send(ctx, missing.Chunks)
	}
	if err != nil {
		return Upload{}, err
	}
	return call[Upload](ctx, c, request{method: http.MethodPost, path: u.path, body: NewUpload{Files: u.files}, repeatable: true})
}

// UploadArchive uploads a zip, tar or tar.gz archive of the given size. If one
// folder encloses all its entries, that folder becomes the working folder.
func (c *Client) UploadArchive(ctx context.Context, workspace string, archive io.ReaderAt, size int64) (Upload, error) {
	return call[Upload](ctx, c, request{
		method: http.MethodPost, path: workspacePath(workspace) + "/uploads/archive",
		raw: io.NewSectionReader(archive, 0, size), repeatable: true,
	})
}

// uploading is the state of one UploadFiles.
type uploading struct {
	client   *Client
	path     string
	fsys     fs.FS
	files    []UploadFile
	progress func(UploadProgress)
	buffer   []byte
	sizes    map[string]int // of each chunk, by hash
}

// hashFiles fills in the files' sizes and chunks, and returns each hash once.
func (u *uploading) hashFiles(ctx context.Context) ([]string, error) {
	var state UploadProgress
	for _, file := range u.files {
		state.Total += file.Size
	}
	hashes := []string{}
	for i := range u.files {
		file := &u.files[i]
		file.Size, file.Chunks = 0, nil
		if file.Kind != KindFile {
			continue
		}
		err := u.read(file.Path, func(chunk []byte) error {
			hash := ChunkHash(chunk)
			if u.sizes[hash] == 0 {
				hashes, u.sizes[hash] = append(hashes, hash), len(chunk)
			}
			file.Size, file.Chunks = file.Size+int64(len(chunk)), append(file.Chunks, hash)
			state.Done += int64(len(chunk))
			u.progress(state)
			return ctx.Err()
		})
		if err != nil {
			return nil, err
		}
	}
	return hashes, nil
}

// read visits each chunk of a file.
func (u *uploading) read(path string, visit func([]byte) error) error {
	file, err := u.fsys.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	for {
		n, err := io.ReadFull(file, u.buffer)
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
			return err
		}
		if n > 0 {
			if err := visit(u.buffer[:n]); err != nil {
				return err
			}
		}
		if n < ChunkBytes {
			return nil
		}
	}
}

// send reads again the files that have missing chunks, and sends those in batches.
func (u *uploading) send(ctx context.Context, hashes []string) error {
	state := UploadProgress{Sending: true}
	missing := map[string]bool{}
	for _, hash := range hashes {
		missing[hash] = true
		state.Total += int64(u.sizes[hash])
	}
	u.progress(state)

	var batch chunkBatch
	flush := func() error {
		body, err := batch.close()
		if err == nil {
			err = u.client.do(ctx, request{method: http.MethodPost, path: u.path + "/chunks", raw: body, repeatable: true})
		}
		if err == nil {
			state.Done, batch = state.Done+batch.content, chunkBatch{}
			u.progress(state)
		}
		return err
	}
	isMissing := func(hash string) bool { return missing[hash] }
	for _, file := range u.files {
		if !slices.ContainsFunc(file.Chunks, isMissing) {
			continue
		}
		rest := file.Chunks
		err := u.read(file.Path, func(chunk []byte) error {
			if len(rest) == 0 {
				return nil
			}
			// A file that has only grown, such as a log, is sent as it was.
			hash := rest[0]
			rest, chunk = rest[1:], chunk[:min(len(chunk), u.sizes[hash])]
			if !missing[hash] || ChunkHash(chunk) != hash {
				return nil
			}
			delete(missing, hash)
			if err := batch.add(hash, chunk); err != nil || batch.unpacked < requestBytes {
				return err
			}
			return flush()
		})
		if err != nil {
			return err
		}
		if slices.ContainsFunc(file.Chunks, isMissing) {
			return fmt.Errorf("%q changed while it was being uploaded; try again, or leave it out", file.Path)
		}
	}
	if batch.content == 0 {
		return nil
	}
	return flush()
}

// chunkBatch is one request's tar.gz of chunks.
type chunkBatch struct {
	body              *bytes.Buffer
	zipped            *gzip.Writer
	archive           *tar.Writer
	content, unpacked int64
}

func (b *chunkBatch) add(hash string, chunk []byte) (err error) {
	if b.body == nil {
		b.body = &bytes.Buffer{}
		if b.zipped, err = gzip.NewWriterLevel(b.body, gzip.BestSpeed); err != nil {
			return err
		}
		b.archive = tar.NewWriter(b.zipped)
	}
	const headerAndPadding = 1024
	b.content += int64(len(chunk))
	b.unpacked += int64(len(chunk)) + headerAndPadding
	if err = b.archive.WriteHeader(&tar.Header{Name: hash, Size: int64(len(chunk))}); err == nil {
		_, err = b.archive.Write(chunk)
	}
	return err
}

func (b *chunkBatch) close() (*io.SectionReader, error) {
	err := errors.Join(b.archive.Close(), b.zipped.Close())
	return io.NewSectionReader(bytes.NewReader(b.body.Bytes()), 0, int64(b.body.Len())), err
}
