package frontend

import (
	"log/slog"
	"net/http"
	"net/url"
	"strconv"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/service"
)

type errorView struct {
	frame
	Problem *client.Problem
	// Back is the console's page that led here, if one did.
	Back string
	// Again is the page that the server failed to show, and RequestID finds that failure in its log.
	Again, RequestID string
}

// errorView stays inside the workspace in the path, if the visitor may see that.
func (v *visit) errorView(problem *client.Problem) errorView {
	view := errorView{Problem: problem, Back: v.referrer()}
	if problem.Status >= http.StatusInternalServerError {
		if view.RequestID = v.requestID(); v.r.Method == http.MethodGet {
			view.Again = localPath(v.r.URL.RequestURI())
		}
	} else if v.caller.UserID != 0 && v.workspaceName() != "" {
		view.frame, _ = v.workspaceFrame(problem.Title, "")
	}
	if view.Workspace == nil {
		view.frame = v.frame(problem.Title, "")
	}
	return view
}

// requestID is what the server has put on the reply and in its access log.
func (v *visit) requestID() string { return v.w.Header().Get("X-Request-Id") }

func (v *visit) referrer() string {
	from, err := url.Parse(v.r.Referer())
	if err != nil || from.Host != v.r.Host && from.Scheme+"://"+from.Host != v.console.ExternalURL {
		return ""
	}
	return localPath(from.RequestURI())
}

// fail shows an error as a page, or asks the visitor to sign in.
func (v *visit) fail(err error) {
	problem := v.explain(err)
	switch {
	case v.fromScript():
		http.Error(v.w, sentence(problem.Error()), problem.Status)
	case problem.Status == http.StatusUnauthorized:
		_ = v.redirect(signInPath(v.r))
	default:
		if err := v.render(problem.Status, "error", v.errorView(problem)); err != nil {
			http.Error(v.w, v.explain(err).Detail, http.StatusInternalServerError)
		}
	}
}

// explain returns what the visitor is told, and logs what they are not.
func (v *visit) explain(err error) *client.Problem {
	// A refused form's page may be refused in turn, and is still one request.
	if !v.explained {
		caller := v.caller
		caller.Address = v.address()
		v.explained, err = true, v.console.Access.Refused(v.r, caller, v.workspaceName(), err)
	}
	problem := service.Explain(err)
	if problem.RetryAfter > 0 {
		v.w.Header().Set("Retry-After", strconv.Itoa(problem.RetryAfter))
	}
	if problem.Status >= http.StatusInternalServerError && v.ctx.Err() == nil {
		slog.ErrorContext(v.ctx, "console request failed", "id", v.requestID(), "route", v.r.Pattern, "error", err)
	}
	return problem
}
