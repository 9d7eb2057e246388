package frontend

import (
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"
	"strings"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/service"
	"github.com/trainyard/trainyard/service/files"
)

const (
	// maxTaskBytes is the most code, with a KiB of headers for each file.
	maxTaskBytes = client.MaxUploadBytes + client.MaxUploadFiles<<10
	// maxTaskText is held in memory. It leaves a spec's own limits to say what is too long.
	maxTaskText = 2 * jobspec.MaxSpecBytes
	// maxTaskInputs is well above the inputs of a form with the most roles.
	maxTaskInputs = 32 * jobspec.MaxRoles
)

// upload is the Create Task form as it arrived.
type upload struct {
	form form
	// draft holds the files, and is nil if none was chosen.
	draft *files.Draft
	// problems are those of the files.
	problems jobspec.Problems

	inputs, textBytes int
}

// readUpload passes files on as they arrive, so that none is held in memory.
func (c *console) readUpload(v *visit) (*upload, error) {
	if v.r.ContentLength > maxTaskBytes {
		return nil, &http.MaxBytesError{Limit: client.MaxUploadBytes}
	}
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, maxTaskBytes)
	parts, err := v.r.MultipartReader()
	if err != nil {
		return nil, v.checkCSRF("")
	}
	u := &upload{form: form{Values: url.Values{}}}
	first, err := parts.NextPart()
	if err == nil {
		err = u.addText(first)
	}
	if refusal := v.checkCSRF(u.form.text(csrfField)); refusal != nil {
		return nil, refusal
	}
	for err == nil {
		var part *multipart.Part
		switch part, err = parts.NextPart(); {
		case err == io.EOF: // a wrapped one means that the form was cut off
			return u, nil
		case err != nil:
			err = unreadableForm(err)
		case part.FileName() == "":
			err = u.addText(part)
		default:
			err = u.addFile(v, part)
		}
	}
	return nil, err
}

func (u *upload) addText(part *multipart.Part) error {
	text, err := io.ReadAll(io.LimitReader(part, maxTaskText+1))
	if err != nil {
		return unreadableForm(err)
	}
	u.inputs++
	u.textBytes += len(part.FormName()) + len(text)
	if u.textBytes > maxTaskText || u.inputs > maxTaskInputs {
		return service.TooLarge("the form holds more than %s of text, or %d inputs; upload long text as a file",
			jobspec.Size(maxTaskText).Rounded(), maxTaskInputs)
	}
	u.form.Values.Add(part.FormName(), string(text))
	return nil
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
