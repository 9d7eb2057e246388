package scheduler

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/runner/wire"
)

// launch returns what a runner needs to start tasks on its peers, or nil if the job does not.
func (l *Link) launch(q models.Queries) (*wire.Launch, error) {
	job, spec := l.Job, l.Job.Spec
	if !spec.RunsOnce() {
		return nil, nil
	}
	owner, err := q.User(job.OwnerID)
	if err != nil {
		return nil, err
	}
	key := hmac.New(sha256.New, l.scheduler.TokenKey)
	_, _ = fmt.Fprintf(key, "launch %d.%d", job.ID, l.Attempt.ID) // a hash cannot fail
	launch := &wire.Launch{
		Key: key.Sum(nil), Roles: map[string]wire.Room{}, Batch: spec.Batch, Pool: spec.Pool, Array: spec.Array, Limit: time.Duration(spec.MaxDuration),
		Facts: spec.FileFacts(job.ID, job.ArrayID, job.ArrayIndex, owner.Username),
	}
	launch.Facts.Restarts = l.Attempt.Number - 1
	first := spec.Resolve(*spec.Instances()[0].Role)
	for _, role := range spec.Roles {
		room := wire.Room{Slots: role.Slots(), CPUs: max(role.CPUs.Ceil(), role.Slots())}
		if spec.Batch != nil {
			room.Component = max(0, slices.IndexFunc(spec.Batch.Components, func(c jobspec.Component) bool { return slices.Contains(c.Roles, role.Name) }))
		}
		launch.Roles[role.Name] = room
		if own := spec.Resolve(role); role.Name == l.Instance.Role && l.Instance.Rank != 0 {
			launch.Idle = own.Command == first.Command && slices.Equal(own.Args, first.Args) && slices.Equal(own.ImageArgs, first.ImageArgs) ||
				own.Command == "" && len(own.Args)+len(own.ImageArgs) == 0
		}
	}
	return launch, nil
}
