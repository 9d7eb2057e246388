package joblogs

import (
	"context"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/logs"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/models/modelstest"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service"
)

// epoch is 2026-01-05T08:00:00Z.
const epoch = 1_767_600_000_000_000

// world is a workspace with one running job.
type world struct {
	*Service
	t         testing.TB
	ctx       context.Context
	owner     rbac.Caller
	workspace *models.Workspace
	poolID    int64
	job       service.JobRef
}

func each(t *testing.T, test func(*testing.T, *world)) {
	modelstest.Each(t, func(t *testing.T, db *models.DB) { test(t, newWorld(t, db)) })
}

func newWorld(t testing.TB, db *models.DB) *world {
	w := &world{Service: New(db), t: t, ctx: t.Context()}
	w.owner = w.newUser("owner")
	w.workspace = &models.Workspace{Name: "lab", OwnerID: w.owner.UserID}
	pool := &models.Pool{Name: "local", Engine: "local"}
	w.write(func(tx *models.Tx) error { return tx.CreateWorkspace(w.workspace) })
	w.write(func(tx *models.Tx) error { return tx.CreatePool(pool) })
	w.poolID = pool.ID
	w.job = w.newJob(w.owner)
	return w
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (w *world) write(change func(*models.Tx) error) {
	w.t.Helper()
	if err := w.db.Write(w.ctx, change); err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) newUser(name string, roles ...string) rbac.Caller {
	user := &models.User{Username: name}
	w.write(func(tx *models.Tx) error { return tx.CreateUser(user) })
	if len(roles) > 0 {
		w.write(func(tx *models.Tx) error { return tx.SetRoles(w.workspace.ID, user.ID, roles) })
	}
	return rbac.Caller{UserID: user.ID, Username: name}
}

func (w *world) newJob(owner rbac.Caller) service.JobRef {
	job := &models.Job{WorkspaceID: w.workspace.ID, OwnerID: owner.UserID, PoolID: w.poolID, Name: "job", State: client.Running, Attempt: 1}
	w.write(func(tx *models.Tx) error { return tx.CreateJob(job) })
	return service.JobRef{Workspace: w.workspace.Name, ID: job.ID}
}

func (w *world) finish(ref service.JobRef, daysAgo int) {
	w.write(func(tx *models.Tx) error {
		job := must(tx.LockJob(ref.ID))
		job.State, job.FinishedAt = client.Succeeded, new(models.Now().AddDate(0, 0, -daysAgo))
		return tx.SaveJob(job)
	})
}

func (w *world) open(instance string) *Intake { return must(w.Open(w.ctx, w.job.ID, 1, instance)) }

// batch returns lines whose time in seconds is their number.
func batch(first int64, texts ...string) logs.Batch {
	b := logs.Batch{First: first}
	for _, text := range texts {
		b.Lines = append(b.Lines, logs.Line{Time: epoch + b.Next()*1e6, Text: []byte(text)})
	}
	return b
}

func (w *world) send(i *Intake, b logs.Batch) int64 { return must(i.Append(w.ctx, b.Append(nil))) }

func (w *world) print(i *Intake, texts ...string) { w.send(i, batch(i.Next(), texts...)) }

func (w *world) lines(query client.LogQuery) client.LogPage {
	return must(w.Lines(w.ctx, w.owner, w.job, query))
}

func (w *world) counted(filter client.LogFilter) client.LogCount {
	return must(w.Count(w.ctx, w.owner, w.job, filter))
}

func textsOf(lines []client.LogLine) (texts []string) {
	for _, line := range lines {
		texts = append(texts, line.Text)
	}
	return texts
}
