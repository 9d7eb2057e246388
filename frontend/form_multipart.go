package frontend

import (
	"io"
	"mime/multipart"
	"net/http"
	"net/url"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/service"
)

const (
	// maxTaskText is held in memory. It leaves a spec's own limits to say what is too long.
	maxTaskText = 2 * jobspec.MaxSpecBytes
	// maxTaskInputs is well above the inputs of a form with the most roles.
	maxTaskInputs = 32 * jobspec.MaxRoles
)

// multipartForm is a form with files, which is read as it arrives.
type multipartForm struct {
	// form has the text that has come so far.
	form              form
	parts             *multipart.Reader
	inputs, textBytes int
}

// openMultipart checks the form's token, which must be its first input, before any file is read.
func (v *visit) openMultipart(maxBytes int64) (*multipartForm, error) {
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, maxBytes)
	parts, err := v.r.MultipartReader()
	m := &multipartForm{form: form{Values: url.Values{}}, parts: parts}
	if err == nil {
		if first, err := parts.NextPart(); err == nil {
			_ = m.addText(first) // it then has no token
		}
	}
	return m, v.checkCSRF(m.form.text(csrfField))
}

// nextFile reads the text up to the next file. It returns nil at the form's end, and with an error.
func (m *multipartForm) nextFile() (*multipart.Part, error) {
	for {
		part, err := m.parts.NextPart()
		switch {
		case err == io.EOF: // a wrapped one means that the form was cut off
			return nil, nil
		case err != nil:
			return nil, unreadableForm(err)
		case part.FileName() != "":
			return part, nil
		}
		if err := m.addText(part); err != nil {
			return nil, err
		}
	}
}

func (m *multipartForm) addText(part *multipart.Part) error {
	text, err := io.ReadAll(io.LimitReader(part, maxTaskText+1))
	if err != nil {
		return unreadableForm(err)
	}
	m.inputs++
	m.textBytes += len(part.FormName()) + len(text)
	if m.textBytes > maxTaskText || m.inputs > maxTaskInputs {
		return service.TooLarge("the form holds more than %s of text, or %d inputs; upload long text as a file",
			jobspec.Size(maxTaskText).Rounded(), maxTaskInputs)
	}
	m.form.Values.Add(part.FormName(), string(text))
	return nil
}
