package frontend

import (
	"errors"
	"mime"
	"mime/multipart"
	"net/http"
	"strings"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/service/files"
)

// maxTaskBytes is the most code, with a KiB of headers for each file.
const maxTaskBytes = client.MaxUploadBytes + client.MaxUploadFiles<<10

// upload is the Create Task form as it arrived.
type upload struct {
	form form
	// draft holds the files, and is nil if none was chosen.
	draft *files.Draft
	// problems are those of the files.
	problems jobspec.Problems
}

// readUpload passes files on as they arrive, so that none is held in memory.
func (v *visit) readUpload() (*upload, error) {
	if v.r.ContentLength > maxTaskBytes {
		return nil, &http.MaxBytesError{Limit: client.MaxUploadBytes}
	}
	arriving, err := v.openMultipart(maxTaskBytes)
	if err != nil {
		return nil, err
	}
	for u := (&upload{form: arriving.form}); ; {
		file, err := arriving.nextFile()
		if file == nil {
			return u, err
		}
		if err := u.addFile(v, file); err != nil {
			return nil, err
		}
	}
}

// addFile records a refused file as a problem and skips those after it, so
// that the rest of the form is still read and can be shown again.
func (u *upload) addFile(v *visit, part *multipart.Part) (err error) {
	if len(u.problems) > 0 {
		return nil
	}
	if u.draft == nil {
		if u.draft, err = v.console.Files.NewDraft(v.ctx, v.caller, v.workspaceName()); err != nil {
			return err
		}
	}
	switch part.FormName() {
	case "archive":
		err = u.draft.AddArchive(v.ctx, part.FileName(), part)
	case "folder":
		err = u.draft.AddFile(v.ctx, pathInFolder(part), part)
	default:
		err = u.draft.AddFile(v.ctx, part.FileName(), part)
	}
	refusal, refused := errors.AsType[*client.Problem](err)
	if !refused {
		return err
	}
	if u.problems = refusal.Errors; len(u.problems) == 0 {
		u.problems.Add("code", "was refused: %s", refusal.Detail)
	}
	return nil
}

// pathInFolder returns a file's path below the folder that was chosen.
// Part.FileName keeps only its last part.
func pathInFolder(part *multipart.Part) string {
	_, parameters, _ := mime.ParseMediaType(part.Header.Get("Content-Disposition"))
	if _, below, found := strings.Cut(parameters["filename"], "/"); found {
		return below
	}
	return part.FileName()
}
