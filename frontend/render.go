package frontend

import (
	"bytes"
	"fmt"
	"html/template"
	"net/http"
	"slices"
	"sync"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/rbac"
)

// frame is what surrounds every page. Each view embeds it.
type frame struct {
	Title string
	// Section is the entry of the side navigation that is marked.
	Section string
	Caller  rbac.Caller
	// Workspace is nil on the account's pages.
	Workspace *client.Workspace
	CSRF      string
	Flash     string
	Theme     string
	// Self is the page's own address, from which live.js refreshes it.
	Self    string
	Banners banners
}

// May reports whether the caller has a right in the page's workspace.
func (f frame) May(right rbac.Right) bool {
	return f.Workspace != nil && slices.Contains(f.Workspace.Rights, string(right))
}

// Base is the path of the page's workspace.
func (f frame) Base() string { return workspacePath(f.Workspace.Name) }

func (v *visit) frame(title, section string) frame {
	return frame{
		Title: title, Section: section, Caller: v.caller, CSRF: v.console.csrfToken(v.csrfSubject()),
		Flash: v.takeFlash(), Theme: v.cookie(themeCookie), Self: v.r.URL.RequestURI(), Banners: v.banners(),
	}
}

// workspaceFrame is frame for a page of the workspace in the path.
func (v *visit) workspaceFrame(title, section string) (frame, error) {
	workspace, err := v.console.Access.Workspace(v.ctx, v.caller, v.workspaceName())
	if err != nil {
		return frame{}, err
	}
	f := v.frame(title, section)
	f.Workspace = &workspace
	return f, nil
}

// pageTemplates holds a parser for each page, which runs on first use because
// runners share this binary and pay for whatever is done at start-up.
var pageTemplates sync.Map

func pageTemplate(page string) (*template.Template, error) {
	parse, _ := pageTemplates.LoadOrStore(page, sync.OnceValues(func() (*template.Template, error) {
		return template.New(page).Funcs(templateFuncs()).
			ParseFS(embedded, "templates/layout.html", "templates/partials/*.html", "templates/pages/"+page+".html")
	}))
	return parse.(func() (*template.Template, error))()
}

// execute renders one block of a page into memory, so that a failure sends
// nothing half done.
func execute(page, block string, view any) ([]byte, error) {
	parsed, err := pageTemplate(page)
	if err != nil {
		return nil, err
	}
	var html bytes.Buffer
	if err := parsed.ExecuteTemplate(&html, block, view); err != nil {
		return nil, fmt.Errorf("render %s: %w", page, err)
	}
	return html.Bytes(), nil
}

func (v *visit) render(status int, page string, view any) error {
	return v.renderBlock(status, page, "layout", view)
}

func (v *visit) show(page string, view any) error { return v.render(http.StatusOK, page, view) }

func (v *visit) renderBlock(status int, page, block string, view any) error {
	html, err := execute(page, block, view)
	if err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	_, _ = v.w.Write(html) // A visitor who has left cannot be told.
	return nil
}
