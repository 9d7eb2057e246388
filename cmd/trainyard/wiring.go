package main

import (
	"context"
	"net"
	"net/http"

	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac/auth"
	"github.com/trainyard/trainyard/server"
	"github.com/trainyard/trainyard/service/access"
)

// application is the server's parts, joined.
type application struct {
	db       *models.DB
	services server.Services
	handler  http.Handler
}

func assemble(c *config, db *models.DB, keys *auth.Keyring) (app *application, err error) {
	app = &application{db: db}
	app.services = server.Services{Access: access.New(db, keys)}
	app.handler, err = server.New(server.Config{
		Services: app.services, Ready: db.Ping, Version: version(), TrustedProxies: c.trustedProxies,
	})
	return app, err
}

// run serves until ctx ends or a part fails.
func (app *application) run(ctx context.Context, listener net.Listener) error {
	return server.Serve(ctx, listener, app.handler)
}

func (app *application) close() error { return nil }
