package client

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"
)

// The limits on code. Every instance gets a copy of it, so data belongs elsewhere.
const (
	// MaxUploadFiles counts files, folders and links. PyTorch's repository has about a fifth as many.
	MaxUploadFiles = 100_000
	// MaxUploadBytes is the size of all files together, unpacked.
	MaxUploadBytes = 2 << 30
	// MaxArchiveBytes is the size of an archive as it is sent.
	MaxArchiveBytes = 1 << 30
	// MaxPathBytes leaves room for the working folder within Linux's 4096.
	MaxPathBytes = 1024
	// maxNameBytes is what file systems allow for one part of a path.
	maxNameBytes = 255
	// ChunkBytes is the size of every chunk of a file but its last.
	ChunkBytes = 1 << 20
)

// FileKind is what an entry of a folder is.
type FileKind string

// The kinds of entry.
const (
	KindFile   FileKind = "file"
	KindFolder FileKind = "folder"
	KindLink   FileKind = "link"
	KindOther  FileKind = "other" // a pipe, socket or device; only among outputs
)

// UploadFile is one entry of an upload.
type UploadFile struct {
	// Path is relative, with slashes. The folders above it need no entries.
	Path       string   `json:"path" example:"src/train.py"`
	Kind       FileKind `json:"kind"`
	Executable bool     `json:"executable,omitempty"`
	Size       int64    `json:"size,omitempty"`
	// Chunks are the SHA-256 hashes, in lower-case hex, of each MiB of a file.
	Chunks []string `json:"chunks,omitempty"`
	// Target is where a link points. It is relative, and stays inside the upload.
	Target string `json:"target,omitempty"`
}

// CheckPaths says why the entry's path, or a link's target, cannot be uploaded.
func (f UploadFile) CheckPaths() error {
	switch {
	case len(f.Path) > MaxPathBytes || len(f.Target) > MaxPathBytes:
		return fmt.Errorf("has a path longer than %d bytes", MaxPathBytes)
	case !isText(f.Path) || !isText(f.Target):
		return errors.New("has a name that is not UTF-8 text")
	case !fs.ValidPath(f.Path) || f.Path == ".":
		return errors.New("must be a plain relative path inside the folder")
	case f.Kind == KindLink && !LinkStaysInside(f.Path, f.Target):
		return errors.New("is a link that leads outside the folder")
	}
	for name := range strings.SplitSeq(f.Path, "/") {
		if len(name) > maxNameBytes {
			return fmt.Errorf("has a name longer than %d bytes", maxNameBytes)
		}
	}
	return nil
}

func isText(text string) bool {
	return strings.ToValidUTF8(text, "") == text && !strings.Contains(text, "\x00")
}

// LinkStaysInside reports whether a link at a relative path points into the
// same tree. A ".." after a name is refused, because that name may be a link
// too. What is left holds through any chain of such links.
func LinkStaysInside(path, target string) bool {
	if target == "" || strings.HasPrefix(target, "/") {
		return false
	}
	above := strings.Count(path, "/")
	for part := range strings.SplitSeq(target, "/") {
		switch part {
		case "", ".":
		case "..":
			if above--; above < 0 {
				return false
			}
		default:
			above = 0
		}
	}
	return true
}

// ChunkHash returns the name of a chunk with this content.
func ChunkHash(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// ChunkList names chunks by their hashes.
type ChunkList struct {
	Chunks []string `json:"chunks"`
}

// NewUpload makes an upload of chunks that the caller has sent.
type NewUpload struct {
	Files []UploadFile `json:"files"`
}

// Upload is a folder of code on the server.
type Upload struct {
	// ID is what a spec's code field takes.
	ID string `json:"id"`
	// Files counts files and links, and Size is their bytes.
	Files int   `json:"files"`
	Size  int64 `json:"size"`
}

// LeftOutFile is the file in an archive of outputs that names what it could not hold.
const LeftOutFile = "TRAINYARD-LEFT-OUT.txt"

// Output is one entry of a job's output folder.
type Output struct {
	Name string `json:"name"`
	// Path is relative to the output folder.
	Path       string    `json:"path"`
	Kind       FileKind  `json:"kind"`
	Size       int64     `json:"size"`
	ModifiedAt time.Time `json:"modified_at"`
	// Target is where a link points.
	Target string `json:"target,omitempty"`
}

// OutputList is the entries of one folder of outputs, folders first, by name.
type OutputList struct {
	// Path is empty for the output folder itself.
	Path    string   `json:"path"`
	Entries []Output `json:"entries"`
	// Truncated says that there are more entries, which only an archive holds.
	Truncated bool `json:"truncated"`
}
