package jobs_test

import (
	"cmp"
	"testing"
	"testing/synctest"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/models/modelstest"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service/jobs"
)

// The database is SQLite, and opened in the bubble, so that all its goroutines follow synctest's clock.
func TestLimitOfAWait(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		db := modelstest.SQLite(t)
		tm := &team{Service: jobs.New(db), t: t, db: db, pool: models.Pool{Name: "local"}}
		tm.write(func(tx *models.Tx) error {
			user := models.User{Username: "root", Admin: true}
			err := cmp.Or(tx.CreateUser(&user), tx.CreatePool(&tm.pool))
			tm.callers = map[string]rbac.Caller{"root": {UserID: user.ID, Admin: true}}
			lab := models.Workspace{Name: "lab", OwnerID: user.ID}
			return cmp.Or(err, tx.CreateWorkspace(&lab), tx.SetQuota(models.Quota{WorkspaceID: lab.ID, PoolID: tm.pool.ID}))
		})
		ref := tm.submit("root", jobspec.Spec{Name: "waits", Array: "0"})
		for asked, want := range map[time.Duration]time.Duration{54 * time.Second: 54 * time.Second, 56 * time.Second: 55 * time.Second} {
			began := time.Now()
			job, err := tm.Await(t.Context(), tm.callers["root"], ref, asked)
			if took := time.Since(began); err != nil || job.State != client.Queued || took != want {
				t.Errorf("a wait of %s took %s, and gave a job that is %q: %v", asked, took, job.State, err)
			}
			began = time.Now()
			array, err := tm.Array(t.Context(), tm.callers["root"], ref, asked)
			if took := time.Since(began); err != nil || array.States[client.Queued] != 1 || took != want {
				t.Errorf("a wait of %s took %s, and gave the array %+v: %v", asked, took, array, err)
			}
		}
	})
}
