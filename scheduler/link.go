package scheduler

import (
	"context"
	"errors"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/runner/wire"
)

// Why a runner is refused. Each is final.
var (
	ErrBadToken     = errors.New("the runner's token is not valid")
	ErrSecondRunner = errors.New("another runner already holds this instance")
	ErrAttemptEnded = errors.New("the attempt has ended")
)

// minKeyLength refuses a key that could be guessed.
const minKeyLength = 16

// Link is the server's side of one runner. It keeps nothing that the database
// lacks, so a runner may reconnect to any replica.
type Link struct {
	scheduler *Scheduler
	id        runnerID
	// Job, Attempt and Instance are as they stood when the runner connected.
	Job      *models.Job
	Attempt  *models.Attempt
	Instance *models.Instance
}

// Connect admits a runner. The first key to come with a token is the only one
// that the token works with afterwards.
func (s *Scheduler) Connect(ctx context.Context, token, key string) (*Link, error) {
	id, ok := s.parseToken(token)
	if !ok || len(key) < minKeyLength {
		return nil, ErrBadToken
	}
	link := &Link{scheduler: s, id: id}
	return link, link.change(ctx, func(g *gang, instance *models.Instance) error {
		link.Job, link.Attempt, link.Instance = g.job, g.attempt, instance
		switch {
		case instance.KeyHash != "" && instance.KeyHash != hashKey(key):
			return ErrSecondRunner
		case instance.Drained:
			return ErrAttemptEnded
		case instance.KeyHash == "":
			instance.KeyHash, instance.State = hashKey(key), client.InstancePreparing
			g.tx.Notify(models.JobTopic(id.job))
		}
		instance.SeenAt = new(models.Now())
		if err := g.leaveQueue(); err != nil {
			return err
		}
		return g.tx.SaveInstance(instance)
	})
}

func (l *Link) change(ctx context.Context, apply func(*gang, *models.Instance) error) error {
	err := l.scheduler.DB.Write(ctx, func(tx *models.Tx) error {
		g, err := lockGang(tx, l.id.job, l.id.attempt)
		if err != nil {
			return err
		}
		instance, err := tx.Instance(l.id.instance)
		if err != nil {
			return err
		}
		return apply(g, instance)
	})
	return endedIfMissing(err)
}

func endedIfMissing(err error) error {
	if errors.Is(err, models.ErrNotFound) {
		return ErrAttemptEnded
	}
	return err
}

// Assignment returns what the runner is to run.
func (l *Link) Assignment(ctx context.Context) (*wire.Assignment, error) {
	workspace, err := l.scheduler.DB.Read(ctx).Workspace(l.Job.WorkspaceID)
	if err != nil {
		return nil, err
	}
	spec := l.Job.Spec
	assignment := &wire.Assignment{
		Workspace: workspace.Name, JobID: l.Job.ID, JobName: l.Job.Name, Attempt: l.Attempt.Number, Instance: l.Instance.Name,
		Framework: spec.Framework, PythonEnv: spec.PythonEnv, HasCode: l.Job.UploadID != "",
		HangTimeout: time.Duration(spec.HangTimeout),
		// The scheduler's own deadline comes first, and names those who are late.
		GangTimeout: maxBusy + 2*time.Duration(LongestStartTimeout),
	}
	for _, role := range spec.Roles {
		if role.Name == l.Instance.Role {
			role = spec.Resolve(role)
			assignment.Command, assignment.Args, assignment.Env = role.Command, role.Args, role.Env
			assignment.ImageArgs = role.ImageArgs
		}
	}
	if assignment.Inputs, err = l.inputs(l.scheduler.DB.Read(ctx)); err != nil {
		return nil, err
	}
	if assignment.Launch, err = l.launch(l.scheduler.DB.Read(ctx)); err != nil {
		return nil, err
	}
	assignment.Vertex = spec.Vertex
	assignment.Inspects, assignment.QuickCheck = l.Job.Inputs.Inspection != nil, l.quickCheck()
	return assignment, addArrayVariables(assignment.Env, l.Job)
}

// Watch returns a channel that fires when Orders may have changed.
func (l *Link) Watch() (fired <-chan struct{}, cancel func()) {
	return l.scheduler.DB.Subscribe(models.AttemptTopic(l.id.attempt))
}

// Orders returns where the attempt stands. The gang is long, so it is left out
// if the runner has it.
func (l *Link) Orders(ctx context.Context, hasGang bool) (wire.Order, error) {
	q := l.scheduler.DB.Read(ctx)
	attempt, err := q.Attempt(l.id.attempt)
	switch {
	case err != nil:
		return wire.Order{}, endedIfMissing(err)
	case attempt.EndedAt != nil:
		return wire.Order{}, ErrAttemptEnded
	case attempt.Outcome != models.Undecided:
		return wire.Order{Stop: &wire.Stop{Grace: attempt.Grace}}, nil
	}
	order := wire.Order{StacksRound: attempt.StacksRound}
	if order.Step, err = l.nextStep(q); err != nil {
		return order, err
	}
	if order.Tunnels, err = l.waitingTunnels(q, attempt); err != nil || attempt.StartedAt == nil || hasGang {
		return order, err
	}
	instances, err := q.Instances(attempt.ID)
	for _, peer := range instances {
		order.Gang = append(order.Gang, wire.Peer{
			Name: peer.Name, Role: peer.Role, Index: peer.RoleIndex, Rank: peer.Rank, GPUs: askedGPUs(&l.Job.Spec, &peer),
			Endpoint: wire.Endpoint(*peer.Endpoint),
		})
	}
	return order, err
}

// Heard notes that the runner is alive.
func (l *Link) Heard() { l.scheduler.heard.add(l.id.instance) }

// Report stores a runner's report, and returns once it is durable.
func (l *Link) Report(ctx context.Context, report wire.Report) error {
	status := report.Status
	if err := l.storeAnswer(ctx, status); err != nil {
		return err
	}
	if status != nil && status.Started && status.Exit == nil {
		status = nil // the gang was marked as running when it was let go
	}
	if status == nil && report.Notice == nil && report.Activity == nil && report.Stacks == nil && report.Output == nil {
		return nil
	}
	var exit *models.Exit
	if status != nil && status.Exit != nil {
		exit = exitOf(status.Exit) // outside the transaction, since it reads the last lines
	}
	return l.change(ctx, func(g *gang, instance *models.Instance) error {
		if report.Notice != nil {
			if err := g.applyNotice(instance, *report.Notice); err != nil {
				return err
			}
		}
		if report.Activity != nil {
			if err := g.applyActivity(instance, report.Activity); err != nil {
				return err
			}
		}
		if report.Stacks != nil {
			if err := g.applyStacks(instance, report.Stacks); err != nil {
				return err
			}
		}
		if report.Output != nil {
			if err := g.applyOutput(report.Output); err != nil {
				return err
			}
		}
		if status == nil {
			return nil
		}
		return g.applyStatus(instance, *status, exit)
	})
}
