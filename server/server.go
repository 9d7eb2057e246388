// Package server is Trainyard's HTTP side: the REST API, the runner API and
// the mount of the console. Handlers parse, call a service and render.
package server

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"strings"

	"github.com/gin-gonic/gin"

	"github.com/trainyard/trainyard/service"
	"github.com/trainyard/trainyard/service/access"
	"github.com/trainyard/trainyard/service/assets"
	"github.com/trainyard/trainyard/service/care"
	"github.com/trainyard/trainyard/service/files"
	"github.com/trainyard/trainyard/service/joblogs"
	"github.com/trainyard/trainyard/service/jobmetrics"
	"github.com/trainyard/trainyard/service/jobs"
	"github.com/trainyard/trainyard/service/monitor"
	"github.com/trainyard/trainyard/service/pools"
	"github.com/trainyard/trainyard/service/readiness"
	"github.com/trainyard/trainyard/service/runtimes"
	"github.com/trainyard/trainyard/service/tunnels"
)

// Services are the use cases behind the API.
type Services struct {
	Access *access.Service
	Assets *assets.Service
	Files  *files.Service
	Jobs   *jobs.Service
	Logs   *joblogs.Service
	Pools  *pools.Service

	Notifications *care.Notifications
	Tunnels       *tunnels.Service
	Metrics       *jobmetrics.Service
	Monitor       *monitor.Service
	Runtimes      *runtimes.Service
	Readiness     *readiness.Service
}

// Config is what the handler is made of.
type Config struct {
	Services
	// Console serves every path that the API does not own.
	Console http.Handler
	// Runners serves the paths under /runner/, and does its own authentication.
	Runners http.Handler
	// Ready reports why this replica cannot serve, if it cannot.
	Ready   func(context.Context) error
	Version string
	// TrustedProxies are the addresses and networks whose X-Forwarded-For, -Host and -Proto are believed.
	TrustedProxies []string
	// Log defaults to slog's default logger.
	Log *slog.Logger
}

type api struct {
	Config
	proxies []netip.Prefix
}

// New returns the handler of everything that the server offers on its port.
func New(config Config) (http.Handler, error) {
	if config.Log == nil {
		config.Log = slog.Default()
	}
	proxies, err := networks(config.TrustedProxies)
	if err != nil {
		return nil, fmt.Errorf("read the trusted proxies: %w", err)
	}
	a := &api{Config: config, proxies: proxies}

	gin.SetMode(gin.ReleaseMode)
	engine := gin.New()
	engine.HandleMethodNotAllowed = true
	engine.RedirectTrailingSlash = false
	engine.RemoteIPHeaders = []string{"X-Forwarded-For"}
	if err := engine.SetTrustedProxies(config.TrustedProxies); err != nil {
		return nil, fmt.Errorf("read the trusted proxies: %w", err)
	}
	if config.Monitor != nil {
		engine.Use(a.countRequest)
	}
	engine.Use(identifyRequest, a.logRequest, recoverPanic, secureHeaders)
	for _, r := range a.routes() {
		engine.Handle(r.method, r.path, answer(a.guarded(r)))
	}
	engine.NoMethod(answer(wrongMethod))
	engine.NoRoute(answer(a.outsideTable))
	return engine, nil
}

func wrongMethod(c *gin.Context) error {
	return service.Refuse(http.StatusMethodNotAllowed, "method_not_allowed", "this path takes only %s", c.Writer.Header().Get("Allow"))
}

// outsideTable serves the paths that the route table does not have.
func (a *api) outsideTable(c *gin.Context) error {
	handler := a.Console
	switch path := c.Request.URL.Path + "/"; {
	case strings.HasPrefix(path, "/api/"):
		handler = nil
	case strings.HasPrefix(path, "/runner/"):
		handler = a.Runners
	}
	if handler == nil {
		return service.Refuse(http.StatusNotFound, "no_route", "there is no such route; /api/docs lists them all")
	}
	c.Status(http.StatusOK) // gin has already chosen 404
	handler.ServeHTTP(c.Writer, a.asSentByClient(c))
	return nil
}
