package files

import (
	"cmp"
	"context"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service"
)

// Draft gathers files and archives into one upload. It needs no clean-up: what
// an abandoned draft has stored is collected.
type Draft struct {
	service *Service
	grant   *rbac.Grant
	chunks  *chunkWriter
	files   []client.UploadFile
	// These count all that was read, whether it was kept or not.
	entries, nameBytes int
	size               int64
}

// NewDraft begins an upload.
func (s *Service) NewDraft(ctx context.Context, caller rbac.Caller, workspace string) (*Draft, error) {
	grant, err := s.enter(ctx, caller, workspace)
	if err != nil {
		return nil, err
	}
	return &Draft{service: s, grant: grant, chunks: s.newChunkWriter(uploader(grant))}, nil
}

// AddFile adds a file under a relative path. A browser tells no modes, so a
// file that begins with #! becomes executable.
func (d *Draft) AddFile(ctx context.Context, name string, r io.Reader) error {
	file := client.UploadFile{Path: name, Kind: client.KindFile}
	if err := d.admit(file); err != nil {
		return err
	}
	content := sniff(blame(r, quotePath(name)))
	file.Executable = content.startsWith("#!")
	if err := d.store(ctx, &file, content); err != nil {
		return err
	}
	d.files = append(d.files, file)
	return nil
}

// AddArchive adds the entries of a zip, tar or tar.gz archive, which is told by
// its content; the name is for messages. If one folder encloses all entries, it
// is left out.
func (d *Draft) AddArchive(ctx context.Context, name string, r io.Reader) error {
	title := "the archive"
	if name != "" {
		title += " " + quotePath(name)
	}
	tooLarge := service.TooLarge("%s is larger than the limit of %s", title, jobspec.Size(client.MaxArchiveBytes).Rounded())
	content := sniff(limit(blame(r, title), client.MaxArchiveBytes, tooLarge))
	unpacked := &unpacking{draft: d, title: title, entries: map[string]client.UploadFile{}}
	read := unpacked.readTar
	if content.startsWith("PK\x03\x04") || content.startsWith("PK\x05\x06") {
		read = unpacked.readZip
	}
	if err := read(ctx, content); err != nil {
		return err
	}
	if len(unpacked.entries) == 0 {
		return service.Invalid(jobspec.Problems{{Field: codeField, Message: "has no files in " + title}})
	}
	d.files = append(d.files, withoutTopFolder(unpacked.entries)...)
	return nil
}

// Commit stores the upload, whose ID goes into a spec's code field.
func (d *Draft) Commit(ctx context.Context) (client.Upload, error) {
	if err := d.chunks.flush(ctx); err != nil {
		return client.Upload{}, err
	}
	// Two archives may well have the same folder.
	slices.SortFunc(d.files, func(a, b client.UploadFile) int {
		return cmp.Or(strings.Compare(a.Path, b.Path), cmp.Compare(a.Kind, b.Kind))
	})
	d.files = slices.CompactFunc(d.files, func(a, b client.UploadFile) bool {
		return a.Path == b.Path && a.Kind == client.KindFolder && b.Kind == client.KindFolder
	})
	return d.service.commit(ctx, d.grant, d.files)
}

// admit refuses an entry by what it declares, before its content is read.
func (d *Draft) admit(file client.UploadFile) error {
	if err := file.CheckPaths(); err != nil {
		return refuseEntry(file.Path, err.Error())
	}
	d.entries++
	d.nameBytes += len(file.Path) + len(file.Target)
	switch {
	case d.entries > client.MaxUploadFiles:
		return tooManyFiles()
	case d.nameBytes > MaxManifestBytes:
		return service.TooLarge("the code's paths add up to more than the limit of %s", jobspec.Size(MaxManifestBytes).Rounded())
	case file.Size > client.MaxUploadBytes-d.size:
		return tooManyBytes()
	}
	return nil
}

// store reads a file's content, and fills in its chunks and true size.
func (d *Draft) store(ctx context.Context, file *client.UploadFile, content io.Reader) (err error) {
	file.Chunks, file.Size, err = d.chunks.write(ctx, limit(content, client.MaxUploadBytes-d.size, tooManyBytes()))
	d.size += file.Size
	return err
}

func withoutTopFolder(entries map[string]client.UploadFile) []client.UploadFile {
	var files []client.UploadFile
	var top string
	enclosed := true
	for _, file := range entries {
		first, _, below := strings.Cut(file.Path, "/")
		top = cmp.Or(top, first)
		enclosed = enclosed && first == top && (below || file.Kind == client.KindFolder)
		files = append(files, file)
	}
	if !enclosed {
		return files
	}
	files = slices.DeleteFunc(files, func(file client.UploadFile) bool { return file.Path == top })
	for i := range files {
		files[i].Path = strings.TrimPrefix(files[i].Path, top+"/")
	}
	return files
}

// tidyPath drops the "./" and the closing slash that archivers write. It leaves
// alone a path that is absolute or climbs, so that it is refused as written.
func tidyPath(name string) string {
	if slices.Contains(strings.Split(name, "/"), "..") {
		return name
	}
	return path.Clean(name)
}
