package files

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service"
)

const (
	// MaxChunkRequestBytes bounds one request of chunks, packed and unpacked.
	// The Go client sends an eighth of it.
	MaxChunkRequestBytes = 64 << 20
	// uploadIDLength is 128 bits in hex.
	uploadIDLength = 32
)

// enter admits those who may create jobs.
func (s *Service) enter(ctx context.Context, caller rbac.Caller, workspace string) (*rbac.Grant, error) {
	return service.EnterWith(s.db.Read(ctx), caller, workspace, rbac.CreateJobs)
}

// MayUpload refuses a caller who may not upload, before a large request is read.
func (s *Service) MayUpload(ctx context.Context, caller rbac.Caller, workspace string) error {
	_, err := s.enter(ctx, caller, workspace)
	return err
}

func uploader(grant *rbac.Grant) models.Uploader {
	return models.Uploader{WorkspaceID: grant.Workspace.ID, OwnerID: grant.Caller.UserID}
}

// MissingChunks returns those of the chunks that the caller has yet to send to
// this workspace. What other users have sent does not count.
func (s *Service) MissingChunks(ctx context.Context, caller rbac.Caller, workspace string, wanted client.ChunkList) (client.ChunkList, error) {
	grant, err := s.enter(ctx, caller, workspace)
	if err != nil {
		return client.ChunkList{}, err
	}
	if i := slices.IndexFunc(wanted.Chunks, func(hash string) bool { return !isHash(hash) }); i >= 0 {
		return client.ChunkList{}, service.Invalid(jobspec.Problems{{Field: fmt.Sprintf("chunks[%d]", i), Message: "must be a SHA-256 hash in lower-case hex"}})
	}
	known, err := s.claim(ctx, uploader(grant), wanted.Chunks)
	if err != nil {
		return client.ChunkList{}, err
	}
	missing := client.ChunkList{Chunks: []string{}}
	for _, hash := range wanted.Chunks {
		if _, ok := known[hash]; !ok {
			missing.Chunks, known[hash] = append(missing.Chunks, hash), 0
		}
	}
	return missing, nil
}

// PutChunks stores the entries of a tar or tar.gz stream, each of which is one
// chunk and is named by its hash.
func (s *Service) PutChunks(ctx context.Context, caller rbac.Caller, workspace string, body io.Reader) error {
	grant, err := s.enter(ctx, caller, workspace)
	if err != nil {
		return err
	}
	tooLarge := service.TooLarge("one request may hold %s of chunks; send them in several", jobspec.Size(MaxChunkRequestBytes).Rounded())
	writer := s.newChunkWriter(uploader(grant))
	err = readTar(body, "the request", MaxChunkRequestBytes, tooLarge, func(header *tar.Header, content io.Reader) error {
		if header.Size < 1 || header.Size > client.ChunkBytes {
			return service.BadRequest("the chunk %s must have from 1 to %d bytes", quotePath(header.Name), client.ChunkBytes)
		}
		data := writer.buffer[:header.Size]
		if _, err := io.ReadFull(content, data); err != nil {
			return err
		}
		if client.ChunkHash(data) != header.Name {
			return service.BadRequest("the chunk %s is not named by the SHA-256 hash of its content", quotePath(header.Name))
		}
		return writer.add(ctx, header.Name, data)
	})
	if err != nil {
		return err
	}
	return writer.flush(ctx)
}

// CreateUpload makes an upload of chunks that the caller has sent.
func (s *Service) CreateUpload(ctx context.Context, caller rbac.Caller, workspace string, upload client.NewUpload) (client.Upload, error) {
	grant, err := s.enter(ctx, caller, workspace)
	if err != nil {
		return client.Upload{}, err
	}
	return s.commit(ctx, grant, upload.Files)
}

// UploadArchive makes an upload of a zip, tar or tar.gz archive.
func (s *Service) UploadArchive(ctx context.Context, caller rbac.Caller, workspace string, archive io.Reader) (client.Upload, error) {
	draft, err := s.NewDraft(ctx, caller, workspace)
	if err == nil {
		err = draft.AddArchive(ctx, "", archive)
	}
	if err != nil {
		return client.Upload{}, err
	}
	return draft.Commit(ctx)
}

func (s *Service) commit(ctx context.Context, grant *rbac.Grant, files []client.UploadFile) (client.Upload, error) {
	who := uploader(grant)
	files = slices.SortedFunc(slices.Values(files), func(a, b client.UploadFile) int { return strings.Compare(a.Path, b.Path) })
	if err := checkFiles(files); err != nil {
		return client.Upload{}, err
	}
	summary, err := s.claimFiles(ctx, who, files)
	if err != nil {
		return client.Upload{}, err
	}
	data, err := json.Marshal(manifest{Version: manifestVersion, Files: files})
	if err != nil {
		return client.Upload{}, err
	}
	writer := s.newChunkWriter(who)
	hashes, _, err := writer.write(ctx, bytes.NewReader(data))
	if err == nil {
		err = writer.flush(ctx)
	}
	if err != nil {
		return client.Upload{}, err
	}
	// The same files get the same id, so a repeated submit has the same spec.
	summary.ID = client.ChunkHash(fmt.Appendf(nil, "%d %d %s", who.WorkspaceID, who.OwnerID, hashes))[:uploadIDLength]
	now := models.Now()
	return summary, s.db.Write(ctx, func(tx *models.Tx) error {
		if err := tx.PutUpload(&models.Upload{ID: summary.ID, Uploader: who, Manifest: hashes, CreatedAt: now, UsedAt: now}); err != nil {
			return err
		}
		return service.AuditIn(tx, grant, "upload.create", "upload/"+summary.ID, fmt.Sprintf("%d files, %d bytes", summary.Files, summary.Size))
	})
}

// claimFiles checks that the uploader has every chunk of the files, and counts them.
func (s *Service) claimFiles(ctx context.Context, who models.Uploader, files []client.UploadFile) (client.Upload, error) {
	var summary client.Upload
	sizes, err := s.claim(ctx, who, chunksOf(files))
	if err != nil {
		return summary, err
	}
	for _, file := range files {
		for i, hash := range file.Chunks {
			size, ok := sizes[hash]
			if !ok {
				return summary, service.Conflict("missing_chunks", "you have not sent the chunk %s of %s; send the missing chunks first", hash, quotePath(file.Path))
			}
			if size != min(client.ChunkBytes, file.Size-int64(i)*client.ChunkBytes) {
				return summary, refuseEntry(file.Path, "has a size that its chunks do not add up to")
			}
		}
		if file.Kind != client.KindFolder {
			summary.Files++
			summary.Size += file.Size
		}
	}
	return summary, nil
}

// WriteCode writes an upload as a plain tar stream, for a runner. A folder that
// holds something may have no entry of its own.
func (s *Service) WriteCode(ctx context.Context, workspaceID int64, uploadID string, w io.Writer) error {
	upload, err := s.db.Read(ctx).Upload(workspaceID, uploadID)
	if errors.Is(err, models.ErrNotFound) {
		return service.NotFound("upload")
	}
	if err != nil {
		return err
	}
	files, err := s.readManifest(ctx, upload)
	if err != nil {
		return err
	}
	content := s.newChunkReader(ctx, upload.Uploader, chunksOf(files))
	archive := tar.NewWriter(w)
	buffer := make([]byte, copyBufferBytes)
	for _, file := range files {
		header := tarHeader(file)
		// Python's wheel builder refuses files from before 1980, so the time is real.
		header.ModTime = upload.CreatedAt.Truncate(time.Second)
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := io.CopyBuffer(archive, io.LimitReader(content, file.Size), buffer); err != nil {
			return err
		}
	}
	return archive.Close()
}

const copyBufferBytes = 64 << 10

// tarHeader describes an entry with no owner and no special mode bits.
func tarHeader(file client.UploadFile) *tar.Header {
	switch {
	case file.Kind == client.KindFolder:
		return &tar.Header{Typeflag: tar.TypeDir, Name: file.Path + "/", Mode: 0o755}
	case file.Kind == client.KindLink:
		return &tar.Header{Typeflag: tar.TypeSymlink, Name: file.Path, Linkname: file.Target, Mode: 0o777}
	case file.Executable:
		return &tar.Header{Typeflag: tar.TypeReg, Name: file.Path, Size: file.Size, Mode: 0o755}
	default:
		return &tar.Header{Typeflag: tar.TypeReg, Name: file.Path, Size: file.Size, Mode: 0o644}
	}
}
