package server

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service"
)

// maxBodyBytes is far above any request but an upload, and small enough to
// hold in memory for many callers at once.
const maxBodyBytes = 1 << 20

type callerKey struct{}

// guarded returns the route's handler behind its guard.
func (a *api) guarded(r route) handler {
	return func(c *gin.Context) error {
		if r.guard != public {
			caller, err := a.authenticate(c)
			if err != nil {
				return err
			}
			c.Set(callerKey{}, caller)
			// Any token may revoke itself.
			if caller.Limits.ReadOnly && r.method != http.MethodGet && r.path != v1+"/logout" {
				return a.Access.Refused(c.Request, caller, c.Param("workspace"), service.ReadOnlyToken())
			}
		}
		if r.guard != ownLimit {
			if err := limitBody(c, maxBodyBytes); err != nil {
				return err
			}
		}
		if err := r.handle(c); err != nil {
			return a.Access.Refused(c.Request, callerOf(c), c.Param("workspace"), err)
		}
		return nil
	}
}

// limitBody refuses a body that is declared too large without keeping any of
// it, and makes reads beyond the limit fail.
func limitBody(c *gin.Context, limit int64) error {
	if c.Request.ContentLength > limit {
		discardBody(c)
		return &http.MaxBytesError{Limit: limit}
	}
	c.Request.Body = http.MaxBytesReader(c.Writer, c.Request.Body, limit)
	return nil
}

// discardBody reads on for a moment. Many clients send their whole body before
// they look for an answer, and would see a reset connection in place of the refusal.
func discardBody(c *gin.Context) {
	const patience = time.Second
	if c.GetHeader("Expect") == "" && http.NewResponseController(c.Writer).SetReadDeadline(time.Now().Add(patience)) == nil {
		_, _ = io.Copy(io.Discard, c.Request.Body) // the refusal follows either way
	}
}

// authenticate returns whom the request's token signs in now. A long-lived
// stream calls it again every few seconds, at the cost of one indexed read.
func (a *api) authenticate(c *gin.Context) (rbac.Caller, error) {
	token := bearerToken(c)
	if token == "" {
		return rbac.Caller{}, service.Refuse(http.StatusUnauthorized, "unauthenticated",
			"sign in, and send the token in the header Authorization: Bearer TOKEN")
	}
	return a.Access.Authenticate(c.Request.Context(), token, c.ClientIP())
}

// bearerToken never looks at cookies, so no other site can make a browser call the API.
func bearerToken(c *gin.Context) string {
	scheme, token, _ := strings.Cut(c.GetHeader("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

// callerOf returns who made the request: on a public route, nobody.
func callerOf(c *gin.Context) rbac.Caller {
	value, _ := c.Get(callerKey{})
	caller, _ := value.(rbac.Caller)
	return caller
}

// pathID returns an id in the request's path. One that is no number becomes 0, which nothing has.
func pathID(c *gin.Context, name string) int64 {
	id, _ := strconv.ParseInt(c.Param(name), 10, 64)
	return id
}

// jobRef returns the job that the request's path names.
func jobRef(c *gin.Context) (service.JobRef, error) {
	id, err := strconv.ParseInt(c.Param("id"), 10, 64)
	if err != nil {
		return service.JobRef{}, service.NotFound("job")
	}
	return service.JobRef{Workspace: c.Param("workspace"), ID: id}, nil
}
