// Package frontend is the console: pages rendered on the server, which work
// without JavaScript and update by themselves with it. A handler parses its
// request, calls a service, and renders a typed view or redirects.
package frontend

import (
	"net/http"

	"github.com/trainyard/trainyard/rbac/auth"
	"github.com/trainyard/trainyard/service/access"
	"github.com/trainyard/trainyard/service/assets"
	"github.com/trainyard/trainyard/service/care"
	"github.com/trainyard/trainyard/service/files"
	"github.com/trainyard/trainyard/service/joblogs"
	"github.com/trainyard/trainyard/service/jobmetrics"
	"github.com/trainyard/trainyard/service/jobs"
	"github.com/trainyard/trainyard/service/pools"
	"github.com/trainyard/trainyard/service/readiness"
	"github.com/trainyard/trainyard/service/runtimes"
)

// Config is what the console stands on.
type Config struct {
	Access  *access.Service
	Assets  *assets.Service
	Jobs    *jobs.Service
	Pools   *pools.Service
	Logs    *joblogs.Service
	Files   *files.Service
	Metrics *jobmetrics.Service
	Keys    *auth.Keyring
	// ExternalURL is the origin at which users reach the console, if it is known.
	ExternalURL string

	Notifications *care.Notifications
	Runtimes      *runtimes.Service
	Readiness     *readiness.Service
}

type console struct {
	Config
	origins *http.CrossOriginProtection
}

// New returns the console, for every path that the API does not own.
func New(config Config) http.Handler {
	c := &console{Config: config, origins: http.NewCrossOriginProtection()}
	if config.ExternalURL != "" {
		_ = c.origins.AddTrustedOrigin(config.ExternalURL) // an origin that is not valid is not trusted
	}
	mux := http.NewServeMux()
	for _, r := range c.routes() {
		mux.Handle(r.pattern, c.serve(r))
	}
	return withSecurityHeaders(mux)
}

// contentSecurityPolicy allows no inline script or style, so that text which
// escaped its escaping still could not run.
const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; " +
	"connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

func withSecurityHeaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentSecurityPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}
