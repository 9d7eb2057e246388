package tunnels_test

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/models/modelstest"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service"
	"github.com/trainyard/trainyard/service/tunnels"
)

// runningJob stores a job of one instance, and returns the account admin who owns it.
func runningJob(t *testing.T, db *models.DB) (owner rbac.Caller, ref service.JobRef, instanceID int64) {
	err := db.Write(t.Context(), func(tx *models.Tx) error {
		user, pool := models.User{Username: "root", Admin: true}, models.Pool{Name: "local"}
		err := cmp.Or(tx.CreateUser(&user), tx.CreatePool(&pool))
		lab := models.Workspace{Name: "lab", OwnerID: user.ID}
		err = cmp.Or(err, tx.CreateWorkspace(&lab))
		job := models.Job{WorkspaceID: lab.ID, OwnerID: user.ID, PoolID: pool.ID, State: client.Running}
		err = cmp.Or(err, tx.CreateJob(&job))
		instances := []models.Instance{{Name: "worker-0", State: client.InstanceRunning, Devices: []int{}}}
		err = cmp.Or(err, tx.CreateAttempt(&models.Attempt{JobID: job.ID, WorkspaceID: lab.ID, PoolID: pool.ID, Number: 1, Instances: instances}))
		owner, ref, instanceID = rbac.Caller{UserID: user.ID, Admin: true}, service.JobRef{Workspace: "lab", ID: job.ID}, instances[0].ID
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return owner, ref, instanceID
}

// The value is written out, as in docs/limits.md, so that changing the constant fails here.
func TestLimitOfTheWaitForARunner(t *testing.T) {
	const limit = 20 * time.Second
	synctest.Test(t, func(t *testing.T) {
		db := modelstest.SQLite(t)
		s := tunnels.New(db)
		owner, ref, instanceID := runningJob(t, db)
		// answeredAfter returns what the user's end and the runner's end are told.
		answeredAfter := func(delay time.Duration) (user, runner error) {
			opened := make(chan error, 1)
			go func() {
				tunnel, err := s.Exec(t.Context(), owner, ref, client.Exec{})
				if err == nil {
					tunnel.Close()
				}
				opened <- err
			}()
			synctest.Wait()
			waiting, err := db.Read(t.Context()).WaitingTunnels(instanceID)
			if err != nil || len(waiting) != 1 {
				t.Fatalf("%d tunnels wait: %v", len(waiting), err)
			}
			time.Sleep(delay)
			runner = s.Answer(t.Context(), instanceID, waiting[0].ID, func() (io.ReadWriter, error) { return new(bytes.Buffer), nil })
			return <-opened, runner
		}

		if user, runner := answeredAfter(limit - time.Millisecond); user != nil || runner != nil {
			t.Errorf("just in time, the user got %v and the runner %v", user, runner)
		}
		user, runner := answeredAfter(limit + time.Millisecond)
		if user == nil || !strings.Contains(user.Error(), "did not answer within 20s") || !errors.Is(runner, models.ErrNotFound) {
			t.Errorf("just too late, the user got %v and the runner %v", user, runner)
		}
	})
}
