package main

import (
	"context"
	"net"
	"net/http"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/trainyard/trainyard/frontend"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/models/blob"
	"github.com/trainyard/trainyard/rbac/auth"
	"github.com/trainyard/trainyard/scheduler"
	"github.com/trainyard/trainyard/scheduler/engine"
	"github.com/trainyard/trainyard/scheduler/engine/local"
	"github.com/trainyard/trainyard/server"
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

// application is the server's parts, joined.
type application struct {
	db         *models.DB
	machine    *local.Engine
	dispatcher *scheduler.Scheduler
	services   server.Services
	handler    http.Handler
	runners    http.Handler
	// loops are the background work. Each runs until its context ends.
	loops []func(context.Context) error
}

// privateFiles are the server's own, outside its data folder.
func (c *config) privateFiles() []string {
	return slices.DeleteFunc([]string{c.file, c.secretKeyFile, c.tlsKey}, func(path string) bool { return path == "" })
}

func (c *config) localEngine() (*local.Engine, error) {
	return local.New(local.Config{
		DataDir: c.dataDir, Mounts: c.mounts, Simulate: c.simulate, Hidden: c.privateFiles(), Isolation: engine.Isolation(c.isolation),
	})
}

func assemble(c *config, db *models.DB, keys *auth.Keyring, machine *local.Engine) (*application, error) {
	replica, err := c.replicaID()
	if err != nil {
		return nil, err
	}
	site, err := c.site(machine.Binary())
	if err != nil {
		return nil, err
	}
	dispatcher := scheduler.New(scheduler.Config{
		DB: db, Host: c.hostName, Replica: replica, Local: machine, Keys: keys, TokenKey: keys.Derive(runnerTokenPurpose),
		PreviousTokenKeys: previousRunnerKeys(keys), Kinds: kinds(), Site: site,
	})
	jobFiles, jobLogs := files.New(db, dispatcher), joblogs.New(db)
	services := server.Services{
		Access:  access.NewWith(db, keys, c.access),
		Assets:  assets.New(db, keys, append(c.privateFiles(), c.dataDir)...),
		Files:   jobFiles,
		Jobs:    jobs.New(db, jobFiles, jobLogs).OnMachine(machine),
		Logs:    jobLogs,
		Pools:   pools.NewWith(dispatcher),
		Tunnels: tunnels.New(db),
		Metrics: jobmetrics.New(db),
		Monitor: monitor.New(db, version()),
	}
	services.Notifications = care.NewNotifications(db, keys, c.origin, c.mail.server)
	unpacked, staging := machine.RuntimeDirs()
	services.Runtimes = runtimes.New(runtimes.Config{DB: db, Jobs: services.Jobs, Unpacked: unpacked, Staging: staging})
	services.Readiness = readiness.New(dispatcher)
	resumer := &pools.Resumer{DB: db, Replica: replica, Check: services.Readiness.BeforeResuming}
	runners := server.RunnerAPI(dispatcher, services)
	console := frontend.New(frontend.Config{
		Access: services.Access, Assets: services.Assets, Jobs: services.Jobs, Pools: services.Pools, Logs: jobLogs, Files: jobFiles, Keys: keys,
		ExternalURL: c.externalURL, Notifications: services.Notifications, Metrics: services.Metrics, Runtimes: services.Runtimes,
		Readiness: services.Readiness,
	})
	handler, err := server.New(server.Config{
		Services: services, Console: console, Runners: runners, Ready: db.Ping, Version: version(), TrustedProxies: c.trustedProxies,
	})
	return &application{
		db: db, machine: machine, dispatcher: dispatcher, services: services, handler: handler, runners: runners,
		loops: []func(context.Context) error{
			dispatcher.Run, resumer.Run, services.Readiness.Run, services.Runtimes.Run, jobFiles.Run, jobLogs.Run,
			services.Notifications.Run, services.Metrics.Run, blob.Tender{DB: db, Replica: replica}.Run,
		},
	}, err
}

// run serves until ctx ends or a part fails. The loops stop last, because
// requests that are still finishing may wait for them.
func (app *application) run(ctx context.Context, listener net.Listener) error {
	if err := app.dispatcher.Prepare(ctx); err != nil {
		return err
	}
	socket, err := app.machine.Listen()
	if err != nil {
		return err
	}
	tellSystemdReady()
	parts, ctx := errgroup.WithContext(ctx)
	background, stopLoops := context.WithCancel(context.WithoutCancel(ctx))
	defer stopLoops()
	for _, loop := range app.loops {
		parts.Go(func() error {
			if err := loop(background); background.Err() == nil {
				return err
			}
			return nil
		})
	}
	parts.Go(func() error {
		defer stopLoops()
		doors, ctx := errgroup.WithContext(ctx)
		doors.Go(func() error { return server.Serve(ctx, listener, app.handler) })
		doors.Go(func() error { return server.Serve(ctx, socket, app.runners) })
		return doors.Wait()
	})
	return parts.Wait()
}
