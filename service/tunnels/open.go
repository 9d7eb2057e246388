package tunnels

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/internal/prose"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/runner/wire"
	"github.com/trainyard/trainyard/service"
)

// maxAuditedCommand keeps a pasted script from bloating the audit log.
const maxAuditedCommand = 4000

// use is what a tunnel is for, and how it is recorded.
type use struct {
	instance string
	order    wire.Tunnel
	// deed is for the job's events, which more people read than the audit log's detail.
	kind, deed, detail string
}

// Exec opens a tunnel for a shell or a command. It lives no longer than ctx.
func (s *Service) Exec(ctx context.Context, caller rbac.Caller, ref service.JobRef, want client.Exec) (*Tunnel, error) {
	if err := want.Validate(); err != nil {
		return nil, service.BadRequest("%v", err)
	}
	task := &wire.Task{Dir: []byte(want.Dir)}
	u := use{instance: want.Instance, order: wire.Tunnel{Task: task}, kind: "exec", deed: "opened a shell", detail: "a shell"}
	for _, arg := range want.Args {
		task.Args = append(task.Args, []byte(arg))
	}
	if len(want.Args) > 0 {
		u.deed, u.detail = "ran a command", fmt.Sprintf("%q", want.Args)
	}
	if want.Dir != "" {
		u.detail += fmt.Sprintf(" in %q", want.Dir)
	}
	for _, pair := range want.Env {
		task.Env = append(task.Env, []byte(pair))
		name, _, _ := strings.Cut(pair, "=")
		u.detail += fmt.Sprintf(", setting %q", name)
	}
	u.detail = prose.Abridge(u.detail, maxAuditedCommand)
	return s.open(ctx, caller, ref, u)
}

// Forward opens a tunnel for any number of connections to one port. It lives no longer than ctx.
func (s *Service) Forward(ctx context.Context, caller rbac.Caller, ref service.JobRef, instance string, port int) (*Tunnel, error) {
	if port < 1 || port > math.MaxUint16 {
		return nil, service.BadRequest("port must be a number from 1 to %d", math.MaxUint16)
	}
	detail := fmt.Sprintf("port %d", port)
	return s.open(ctx, caller, ref, use{instance: instance, order: wire.Tunnel{Port: port}, kind: "port_forward", deed: "forwarded " + detail, detail: detail})
}

// open returns once the runner has answered.
func (s *Service) open(ctx context.Context, caller rbac.Caller, ref service.JobRef, u use) (*Tunnel, error) {
	t := &Tunnel{service: s, id: rand.Text(), job: ref, byAdmin: caller.Admin, arrived: make(chan io.ReadWriter, 1), closed: make(chan struct{})}
	u.order.ID, u.order.Admin = t.id, caller.Admin
	t.fired, t.unsubscribe = s.db.Subscribe(models.TunnelTopic(t.id, false))
	s.here.Store(t.id, t)
	err := s.db.Write(ctx, func(tx *models.Tx) error { return t.record(tx, caller, u) })
	if err == nil {
		err = t.awaitRunner(ctx)
	}
	if err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

func (t *Tunnel) record(tx *models.Tx, caller rbac.Caller, u use) error {
	_, grant, err := service.FindJobToEnter(tx.Queries, caller, t.job)
	if err != nil {
		return err
	}
	job, err := tx.LockJob(t.job.ID)
	if err != nil {
		return service.NotFoundAs("job", err)
	}
	if job.State != client.Running {
		return service.Conflict("job_not_running", "job %d is %s, and only a running job can be entered", job.ID, job.State)
	}
	attempt, err := tx.LiveAttemptOf(job.ID)
	if err != nil {
		return err
	}
	instances, err := tx.Instances(attempt.ID)
	if err != nil {
		return err
	}
	instance, err := choose(instances, u.instance)
	if err != nil {
		return err
	}
	t.instanceID = instance.ID
	request, err := json.Marshal(u.order)
	if err != nil {
		return err
	}
	if err := tx.CreateTunnel(attempt.ID, &models.Tunnel{ID: t.id, InstanceID: instance.ID, Request: string(request)}); err != nil {
		return err
	}
	message := fmt.Sprintf("%s %s in %s.", caller.Username, u.deed, instance.Name)
	if err := tx.AddEvent(models.Event{JobID: job.ID, Kind: u.kind, Attempt: attempt.Number, Instance: instance.Name, Message: message}); err != nil {
		return err
	}
	return service.AuditIn(tx, grant, "job."+u.kind, fmt.Sprintf("job/%d", job.ID), instance.Name+": "+u.detail)
}

// choose returns the named instance, or without a name the first that still runs.
func choose(instances []models.Instance, name string) (models.Instance, error) {
	i := slices.IndexFunc(instances, func(instance models.Instance) bool {
		return instance.Name == name || name == "" && instance.State == client.InstanceRunning
	})
	switch {
	case i < 0 && name == "":
		return models.Instance{}, instanceGone()
	case i < 0:
		return models.Instance{}, service.BadRequest("the job has no instance %.64q; it has %d, of which the first is %s", name, len(instances), instances[0].Name)
	case instances[i].State != client.InstanceRunning:
		return models.Instance{}, service.Conflict("instance_gone", "%s is no longer running (%s); choose another instance", name, instances[i].State)
	}
	return instances[i], nil
}

// Check reports why the caller may not enter a job, if so.
func (s *Service) Check(ctx context.Context, caller rbac.Caller, ref service.JobRef) error {
	_, _, err := service.FindJobToEnter(s.db.Read(ctx), caller, ref)
	return err
}
