package files

import (
	"archive/tar"
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"strings"

	"github.com/trainyard/trainyard/client"
)

const (
	// maxTarBytes is the most content, and for each entry a header, a long name and padding.
	maxTarBytes = client.MaxUploadBytes + client.MaxUploadFiles*(4<<10)
	// zipEncrypted is a bit of a zip entry's flags.
	zipEncrypted = 1
	specialFile  = "is a device, pipe or other special file"
)

// unpacking reads one archive into a draft. Nothing is written to a path that
// the archive names: entries only become chunks and lines of a manifest.
type unpacking struct {
	draft *Draft
	title string
	// entries is by path. A later one replaces an earlier, as with tar itself.
	entries map[string]client.UploadFile
}

func (u *unpacking) add(ctx context.Context, file client.UploadFile, content io.Reader) error {
	file.Path = tidyPath(file.Path)
	// macOS's Finder puts its own notes beside the folder that it packs.
	if first, _, _ := strings.Cut(file.Path, "/"); first == "__MACOSX" || file.Path == "." && file.Kind == client.KindFolder {
		return nil
	}
	if err := u.draft.admit(file); err != nil {
		return err
	}
	if content == nil {
		u.draft.size += file.Size
	} else if err := u.draft.store(ctx, &file, content); err != nil {
		return err
	}
	u.entries[file.Path] = file
	return nil
}

func (u *unpacking) readTar(ctx context.Context, r io.Reader) error {
	return readTar(r, u.title, maxTarBytes, tooManyBytes(), func(header *tar.Header, content io.Reader) error {
		switch header.Typeflag {
		case tar.TypeXGlobalHeader: // git archive's note of the commit
			return nil
		case tar.TypeDir:
			return u.add(ctx, client.UploadFile{Path: header.Name, Kind: client.KindFolder}, nil)
		case tar.TypeSymlink:
			return u.add(ctx, client.UploadFile{Path: header.Name, Kind: client.KindLink, Target: header.Linkname}, nil)
		case tar.TypeLink:
			original, ok := u.entries[tidyPath(header.Linkname)]
			if !ok || original.Kind != client.KindFile {
				return refuseEntry(header.Name, "is a hard link to a file that the archive does not have")
			}
			original.Path = header.Name
			return u.add(ctx, original, nil)
		case tar.TypeReg, tar.TypeGNUSparse:
			return u.add(ctx, client.UploadFile{Path: header.Name, Kind: client.KindFile, Size: header.Size, Executable: header.Mode&0o100 != 0}, content)
		default:
			return refuseEntry(header.Name, specialFile)
		}
	})
}

// readZip spools the archive, since a zip's index is at its end.
func (u *unpacking) readZip(ctx context.Context, r io.Reader) (err error) {
	spool, err := os.CreateTemp("", "trainyard-zip-")
	if err != nil {
		return fmt.Errorf("spool an archive: %w", err)
	}
	defer func() { err = errors.Join(err, spool.Close()) }()
	// Without a name, nothing else can open it and a crash leaves nothing.
	if err := os.Remove(spool.Name()); err != nil {
		return err
	}
	size, err := io.Copy(spool, r)
	if err != nil {
		return err
	}
	// The index is read into memory whole, before its entries can be counted.
	source := &budgetReader{ReaderAt: spool, left: MaxManifestBytes}
	archive, err := zip.NewReader(source, size)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return unreadable(u.title, err)
	}
	source.left = math.MaxInt64

	if len(archive.File) > client.MaxUploadFiles {
		return tooManyFiles()
	}
	var declared uint64
	for _, entry := range archive.File {
		if declared += min(entry.UncompressedSize64, client.MaxUploadBytes+1); declared > client.MaxUploadBytes {
			return tooManyBytes()
		}
	}
	for _, entry := range archive.File {
		if err := u.addZipEntry(ctx, entry); err != nil {
			return err
		}
	}
	return nil
}

func (u *unpacking) addZipEntry(ctx context.Context, entry *zip.File) error {
	// Some Windows tools write backslashes.
	name := strings.ReplaceAll(entry.Name, `\`, "/")
	mode := entry.Mode()
	switch {
	case mode.IsDir() || strings.HasSuffix(name, "/"):
		return u.add(ctx, client.UploadFile{Path: name, Kind: client.KindFolder}, nil)
	case entry.Flags&zipEncrypted != 0:
		return refuseEntry(name, "is encrypted; pack it without a password")
	case !mode.IsRegular() && mode&fs.ModeSymlink == 0:
		return refuseEntry(name, specialFile)
	}
	opened, err := entry.Open()
	if errors.Is(err, zip.ErrAlgorithm) {
		return refuseEntry(name, "is compressed by an unusual method; pack it with deflate")
	}
	if err != nil {
		return unreadable(u.title, err)
	}
	defer func() { _ = opened.Close() }() // reads report the checksum
	content := blame(opened, u.title)
	if mode.IsRegular() {
		return u.add(ctx, client.UploadFile{Path: name, Kind: client.KindFile, Size: int64(entry.UncompressedSize64), Executable: mode&0o100 != 0}, content)
	}
	target, err := io.ReadAll(io.LimitReader(content, client.MaxPathBytes+1))
	if err != nil {
		return err
	}
	return u.add(ctx, client.UploadFile{Path: name, Kind: client.KindLink, Target: string(target)}, nil)
}

type budgetReader struct {
	io.ReaderAt
	left int64
}

func (b *budgetReader) ReadAt(into []byte, offset int64) (int, error) {
	if b.left -= int64(len(into)); b.left < 0 {
		return 0, tooManyFiles()
	}
	return b.ReaderAt.ReadAt(into, offset)
}
