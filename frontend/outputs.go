package frontend

import (
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/service"
	"github.com/trainyard/trainyard/service/files"
)

type outputsView struct {
	jobFrame
	List client.OutputList
	// Unreadable says why the server cannot list the folder.
	Unreadable string
}

// Link is the address of a route of the Outputs tab, for a file or a folder.
func (o outputsView) Link(route, name string) string {
	return withQuery(o.Path()+"/outputs"+route, url.Values{"path": {name}})
}

// Folders leads from the top to the folder shown.
func (o outputsView) Folders() []link {
	folders := []link{{"outputs", o.Link("", ""), o.List.Path == ""}}
	above := ""
	for name := range strings.FieldsFuncSeq(o.List.Path, func(r rune) bool { return r == '/' }) {
		above = path.Join(above, name)
		folders = append(folders, link{name, o.Link("", above), above == o.List.Path})
	}
	return folders
}

func (v *visit) outputPath() string { return v.r.URL.Query().Get("path") }

func (c *console) showOutputs(v *visit) error {
	frame, err := v.jobFrame("Outputs")
	if err != nil {
		return err
	}
	list, err := c.Files.Outputs(v.ctx, v.caller, v.jobRef(), v.outputPath())
	if client.HasStatus(err, http.StatusConflict) && v.outputPath() == "" {
		return v.show("outputs", outputsView{frame, list, sentence(service.Explain(err).Detail)})
	} else if err != nil {
		return err
	}
	return v.show("outputs", outputsView{frame, list, ""})
}

func (c *console) downloadOutput(v *visit) error {
	file, err := c.Files.OpenOutput(v.ctx, v.caller, v.jobRef(), v.outputPath())
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	return files.ServeOutput(v.w, v.r, file)
}

func (c *console) downloadOutputArchive(v *visit) error {
	archive := &download{visit: v, filename: files.ArchiveName(v.jobRef(), v.outputPath())}
	return archive.finish(c.Files.WriteOutputArchive(v.ctx, v.caller, v.jobRef(), v.outputPath(), archive))
}
