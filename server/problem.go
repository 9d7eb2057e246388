package server

import (
	"context"
	"errors"
	"net/http"
	"strconv"

	"github.com/gin-gonic/gin"

	"github.com/trainyard/trainyard/service"
)

const problemType = "application/problem+json"

func answer(handle handler) gin.HandlerFunc {
	return func(c *gin.Context) {
		if err := handle(c); err != nil {
			fail(c, err)
		}
	}
}

// fail sends an error as an RFC 9457 document.
func fail(c *gin.Context, err error) {
	c.Abort()
	problem := service.Explain(err)
	// Drivers report a canceled query in many ways, and none is the server's fault.
	if cause := context.Cause(c.Request.Context()); cause != nil &&
		(problem.Status == http.StatusInternalServerError || problem.Code == service.CodeStoreAway || errors.Is(err, context.Canceled)) {
		problem = service.Explain(cause)
	}
	if problem.Status == http.StatusInternalServerError || problem.Code == service.CodeStoreAway || problem.Code == service.CodeDiskFull {
		_ = c.Error(err) // for the access log
	}
	if c.Writer.Written() {
		// Breaking the connection keeps half a download from passing for a whole one.
		panic(http.ErrAbortHandler)
	}
	header := c.Writer.Header()
	for _, name := range []string{"Content-Disposition", "Content-Length", "Content-Encoding"} {
		header.Del(name)
	}
	header.Set("Content-Type", problemType)
	if problem.Status == http.StatusUnauthorized {
		header.Set("WWW-Authenticate", "Bearer")
	}
	if problem.Status == http.StatusTooManyRequests {
		header.Set("Retry-After", strconv.Itoa(max(problem.RetryAfter, 1)))
	}
	c.JSON(problem.Status, problem)
}

// reply returns a function that sends a use case's result or returns its
// error: return reply(c, http.StatusOK)(a.Access.Users(ctx, caller)).
func reply(c *gin.Context, status int) func(any, error) error {
	return func(result any, err error) error {
		if err == nil {
			c.JSON(status, result)
		}
		return err
	}
}

// replyEmpty answers 204 for a use case that has no result, or returns its error.
func replyEmpty(c *gin.Context, err error) error {
	if err == nil {
		c.Status(http.StatusNoContent)
	}
	return err
}
