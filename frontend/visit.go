package frontend

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service"
)

// visit is one request to the console.
type visit struct {
	w       http.ResponseWriter
	r       *http.Request
	ctx     context.Context
	console *console
	// caller is the zero value on pages that need no sign-in.
	caller    rbac.Caller
	explained bool
	// token is set when this request has got a newer one than its cookie holds.
	token string
}

func (v *visit) workspaceName() string { return v.r.PathValue("workspace") }

// workspaceOptions are the workspaces that the caller may see.
func (v *visit) workspaceOptions() (options []option, err error) {
	list, err := v.console.Access.Workspaces(v.ctx, v.caller)
	for _, workspace := range list.Workspaces {
		options = append(options, option{workspace.Name, workspace.Name})
	}
	return options, err
}

// parseID turns what is no number into 0, which nothing has, so that it is refused like anything else that is missing.
func parseID(text string) int64 {
	id, _ := strconv.ParseInt(text, 10, 64)
	return id
}

// ref names a job or an array of the workspace in the path.
func (v *visit) ref(id string) service.JobRef {
	return service.JobRef{Workspace: v.workspaceName(), ID: parseID(id)}
}

// jobRef names the job in the path.
func (v *visit) jobRef() service.JobRef { return v.ref(v.r.PathValue("job")) }

// fromScript reports whether the console's own script asked, not the browser
// for a page to show.
func (v *visit) fromScript() bool {
	return v.r.Header.Get("X-Requested-With") != "" || v.r.Header.Get("Accept") == "text/event-stream"
}

func (v *visit) redirect(path string) error {
	http.Redirect(v.w, v.r, path, http.StatusSeeOther)
	return nil
}

// done redirects to a page that says what has just happened.
func (v *visit) done(path, message string) error {
	v.setCookie(flashCookie, url.QueryEscape(message), flashLifetime)
	return v.redirect(path)
}
