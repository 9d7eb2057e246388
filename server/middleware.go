package server

import (
	"crypto/rand"
	"fmt"
	"log/slog"
	"net/http"
	"runtime/debug"
	"strings"
	"time"

	"github.com/gin-gonic/gin"
)

const (
	requestIDHeader = "X-Request-Id"
	// maxRequestID has room for a UUID or a trace id from a proxy.
	maxRequestID = 64
	// maxLoggedPath keeps a stranger from filling the log with one request.
	maxLoggedPath = 256
)

// identifyRequest gives the reply an id by which its line in the log can be found.
func identifyRequest(c *gin.Context) {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."
	id := c.GetHeader(requestIDHeader)
	if id == "" || len(id) > maxRequestID || strings.Trim(id, allowed) != "" {
		id = rand.Text()[:16]
	}
	c.Header(requestIDHeader, id)
}

// logRequest writes the access log. It leaves out the query, which holds users' searches.
func (a *api) logRequest(c *gin.Context) {
	start := time.Now()
	defer func() {
		path := c.Request.URL.Path
		attributes := []slog.Attr{
			slog.String("method", c.Request.Method),
			slog.String("path", path[:min(len(path), maxLoggedPath)]),
			slog.Int("status", c.Writer.Status()),
			slog.Float64("ms", float64(time.Since(start).Microseconds())/1000),
			slog.String("address", c.ClientIP()),
			slog.String("id", c.Writer.Header().Get(requestIDHeader)),
		}
		if user := callerOf(c).Username; user != "" {
			attributes = append(attributes, slog.String("user", user))
		}
		if last := c.Errors.Last(); last != nil {
			attributes = append(attributes, slog.String("error", last.Error()))
		}
		a.Log.LogAttrs(c.Request.Context(), logLevel(c), "request", attributes...)
	}()
	c.Next()
}

func logLevel(c *gin.Context) slog.Level {
	switch status := c.Writer.Status(); {
	case len(c.Errors) > 0 || status == http.StatusInternalServerError:
		return slog.LevelError
	case status < http.StatusBadRequest && isRoutine(c.Request):
		return slog.LevelDebug
	}
	return slog.LevelInfo
}

// isRoutine reports whether no person asked: a health check, a page's files, or
// its script, which polls every few seconds. Any client can send that script's
// header, so the API never counts.
func isRoutine(r *http.Request) bool {
	path := r.URL.Path
	polled := r.Method == http.MethodGet && r.Header.Get("X-Requested-With") != "" && !strings.HasPrefix(path, "/api/")
	return polled || path == "/healthz" || path == "/readyz" || path == "/metrics" || strings.HasPrefix(path, "/static/")
}

func recoverPanic(c *gin.Context) {
	defer func() {
		switch value := recover(); value {
		case nil:
		case http.ErrAbortHandler:
			panic(value)
		default:
			fail(c, fmt.Errorf("panic: %v\n%s", value, debug.Stack()))
		}
	}()
	c.Next()
}

// secureHeaders sets the strictest defaults. Pages and files loosen their own.
func secureHeaders(c *gin.Context) {
	c.Header("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'")
	c.Header("X-Content-Type-Options", "nosniff")
	c.Header("X-Frame-Options", "DENY")
	c.Header("Referrer-Policy", "same-origin")
	c.Header("Cache-Control", "no-store")
}
