package files

import (
	"fmt"
	"mime"
	"net/http"
	"os"
	"path"
	"strings"

	"github.com/trainyard/trainyard/service"
)

// SetAttachment sets the headers under which a browser saves a job's file, and
// neither renders nor runs it.
func SetAttachment(header http.Header, name string) {
	name = strings.ToValidUTF8(path.Base(name), "_")
	header.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	header.Set("Content-Type", "application/octet-stream")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Content-Security-Policy", "default-src 'none'; sandbox")
	header.Set("Cache-Control", "private, no-cache")
}

// ServeOutput answers with a file from OpenOutput, as an attachment, or with the ranges asked for.
func ServeOutput(w http.ResponseWriter, r *http.Request, file *os.File) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	SetAttachment(w.Header(), info.Name())
	// Last-Modified has whole seconds, in which a job may rewrite a checkpoint.
	w.Header().Set("ETag", fmt.Sprintf(`"%x-%x"`, info.ModTime().UnixNano(), info.Size()))
	http.ServeContent(w, r, "", info.ModTime(), file)
	return nil
}

// ArchiveName is the file name for what WriteOutputArchive writes.
func ArchiveName(ref service.JobRef, dir string) string {
	name := path.Base(dir)
	if name == "." {
		name = "outputs"
	}
	return fmt.Sprintf("job-%d-%s.tar.gz", ref.ID, name)
}
