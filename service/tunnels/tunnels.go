// Package tunnels joins a user to an instance's runner, for a shell, a command
// or a forwarded port. The server cannot reach an instance, so the runner is
// told by an order and dials back, to any replica.
package tunnels

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service"
)

const (
	// recheckInterval is how long a revoked right may linger.
	recheckInterval = 2 * time.Second
	// closeTimeout keeps a database that is away from holding up a shutdown.
	closeTimeout = 3 * time.Second
)

// Service holds the use cases.
type Service struct {
	db *models.DB
	// here holds the tunnels whose users are on this replica, by id.
	here sync.Map
}

// New returns the service.
func New(db *models.DB) *Service { return &Service{db: db} }

// Tunnel is the user's end. Whoever opens one closes it.
type Tunnel struct {
	service    *Service
	id         string
	job        service.JobRef
	instanceID int64
	byAdmin    bool

	arrived     chan io.ReadWriter
	closed      chan struct{}
	fired       <-chan struct{}
	unsubscribe func()
	runner      io.ReadWriter
}

// Close ends the tunnel, and with it whatever it started in the instance.
func (t *Tunnel) Close() {
	t.unsubscribe()
	t.service.here.Delete(t.id)
	close(t.closed)
	t.service.forget(t.id)
}

func (s *Service) forget(id string) {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	if err := s.db.Write(ctx, func(tx *models.Tx) error { return tx.DeleteTunnel(id) }); err != nil {
		slog.Warn("could not delete a closed tunnel; it goes with its job", "error", err)
	}
}

func (t *Tunnel) awaitRunner(ctx context.Context) error {
	db := t.service.db
	for deadline := time.After(models.TunnelPatience); ; {
		select {
		case t.runner = <-t.arrived:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-deadline:
			return service.Conflict("runner_silent", "the instance's runner did not answer within %s; see the job's events, and try again", models.TunnelPatience)
		case <-t.fired:
		case <-time.After(relayPoll):
		}
		row, err := db.Read(ctx).Tunnel(t.id)
		if errors.Is(err, models.ErrNotFound) {
			return instanceGone()
		}
		if err != nil {
			return err
		}
		if row.Relayed {
			t.runner = &relay{ctx: ctx, db: db, id: t.id, fired: t.fired}
			return nil
		}
		if err := t.checkRunning(db.Read(ctx)); err != nil {
			return err
		}
	}
}

// Carry passes bytes between the user and the runner. It returns what to tell
// the user about why that has ended. The caller then closes user.
func (t *Tunnel) Carry(ctx context.Context, user io.ReadWriter, authenticate func(context.Context) (rbac.Caller, error)) error {
	ended := make(chan struct{}, 2)
	pass := func(to io.Writer, from io.Reader) {
		_, _ = io.Copy(to, from) // if the fault is at the user's end, nobody hears the reason
		ended <- struct{}{}
	}
	go pass(t.runner, user)
	go pass(user, t.runner)
	for {
		select {
		case <-ended:
			return instanceGone()
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(recheckInterval):
		}
		caller, err := authenticate(ctx)
		if err != nil {
			return err
		}
		if t.byAdmin && !caller.Admin {
			return service.Forbidden("you are no longer an account admin")
		}
		q := t.service.db.Read(ctx)
		if _, _, err := service.FindJobToEnter(q, caller, t.job); err != nil {
			return err
		}
		if err := t.checkRunning(q); err != nil {
			return err
		}
	}
}

func (t *Tunnel) checkRunning(q models.Queries) error {
	instance, err := q.Instance(t.instanceID)
	if errors.Is(err, models.ErrNotFound) || err == nil && (instance.Exit != nil || instance.Drained) {
		return instanceGone()
	}
	return err
}

func instanceGone() error {
	return service.Conflict("instance_gone", "the instance has ended, or its runner was cut off")
}

// Answer takes a runner's end of a tunnel, and returns when the tunnel has
// closed. It calls accept only for the first answer of the tunnel's own
// instance, and returns models.ErrNotFound for any other.
func (s *Service) Answer(ctx context.Context, instanceID int64, id string, accept func() (io.ReadWriter, error)) error {
	id = models.Storable(id)
	local, isLocal := s.here.Load(id)
	if err := s.db.Write(ctx, func(tx *models.Tx) error { return tx.AnswerTunnel(id, instanceID, !isLocal) }); err != nil {
		return err
	}
	defer s.forget(id)
	runner, err := accept()
	if err != nil {
		return err
	}
	if t, _ := local.(*Tunnel); isLocal {
		t.arrived <- runner
		select {
		case <-t.closed:
		case <-ctx.Done():
		}
		return nil
	}
	fired, unsubscribe := s.db.Subscribe(models.TunnelTopic(id, true))
	defer unsubscribe()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	user := &relay{ctx: ctx, db: s.db, id: id, atRunner: true, fired: fired}
	go func() {
		_, _ = io.Copy(user, runner) // however it ends, the tunnel is over
		cancel()
	}()
	_, _ = io.Copy(runner, user)
	return nil
}
