package jobs_test

import (
	"context"
	"errors"
	"net/http"
	"os"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service"
	"github.com/trainyard/trainyard/service/files"
	"github.com/trainyard/trainyard/service/jobs"
)

// ended stops a job that was just queued.
func (tm *team) ended(job client.Job, err error) service.JobRef {
	tm.t.Helper()
	ref := service.JobRef{Workspace: "lab", ID: job.ID}
	if err == nil {
		_, err = tm.Stop(tm.t.Context(), tm.callers["admin"], ref)
	}
	if err != nil {
		tm.t.Fatal(err)
	}
	return ref
}

func (tm *team) endedJob(who string) service.JobRef {
	return tm.ended(client.Job{ID: tm.submit(who, jobspec.Spec{Name: "first"}).ID}, nil)
}

func (tm *team) resume(who string, ref service.JobRef, spec *jobspec.Spec, key string) (client.Job, error) {
	return tm.Resume(tm.t.Context(), tm.callers[who], ref, spec, key)
}

// answers returns a check of a call's status.
func answers[T any](t *testing.T, want int) func(T, error) {
	return func(_ T, err error) {
		t.Helper()
		if status(err) != want {
			t.Errorf("got %d (%v), want %d", status(err), err, want)
		}
	}
}

type oneFolder string

func (f oneFolder) OutputDir(context.Context, *models.Job) (string, error) { return string(f), nil }

func TestAFolderHasOneWriter(t *testing.T) {
	eachTeam(t, func(t *testing.T, tm *team) {
		answers[client.Job](t, http.StatusConflict)(tm.resume("developer", tm.submit("developer", jobspec.Spec{Name: "live"}), nil, ""))
		first := tm.endedJob("developer")
		second := tm.ended(tm.resume("developer", first, nil, ""))
		var group sync.WaitGroup
		results := make([]int, 8)
		for i := range results {
			group.Go(func() {
				_, err := tm.resume("developer", []service.JobRef{first, second}[i%2], nil, strconv.Itoa(i))
				results[i] = status(err)
			})
		}
		group.Wait()
		if slices.Sort(results); results[0] != http.StatusOK || results[1] != http.StatusConflict || results[7] != http.StatusConflict {
			t.Errorf("resuming at once gave %v", results)
		}
		job, err := tm.Get(t.Context(), tm.callers["developer"], second)
		if err != nil || job.Resumes != first.ID || !job.SharesOutput || slices.Contains(job.Actions, client.ActionResume) {
			t.Errorf("got %+v, %v", job, err)
		}
	})
}

func TestResumingTwiceUnderOneKey(t *testing.T) {
	eachTeam(t, func(t *testing.T, tm *team) {
		first := tm.endedJob("developer")
		invalid := answers[client.Job](t, http.StatusUnprocessableEntity)
		invalid(tm.resume("developer", first, &jobspec.Spec{Name: "n", Command: "true", Array: "0-1"}, ""))
		tm.write(func(tx *models.Tx) error {
			other := models.Pool{Name: "other"}
			lab, err := tx.WorkspaceNamed("lab")
			return errors.Join(err, tx.CreatePool(&other), tx.SetQuota(models.Quota{WorkspaceID: lab.ID, PoolID: other.ID}))
		})
		invalid(tm.resume("developer", first, &jobspec.Spec{Name: "n", Command: "true", Pool: "other"}, ""))
		var group sync.WaitGroup
		for range 6 {
			group.Go(func() {
				if job, err := tm.resume("developer", first, nil, "key"); err != nil || job.ID != first.ID+1 {
					t.Errorf("got job %d, %v", job.ID, err)
				}
			})
		}
		group.Wait()
		invalid(tm.resume("developer", tm.endedJob("developer"), nil, "key"))
	})
}

func TestAFolderStaysItsOwnersAndOutlastsJobs(t *testing.T) {
	eachTeam(t, func(t *testing.T, tm *team) {
		dir := t.TempDir()
		outputs := files.New(tm.db, oneFolder(dir))
		tm.Service = jobs.New(tm.db, outputs)
		reads := func(who string, ref service.JobRef, want int) {
			t.Helper()
			answers[client.OutputList](t, want)(outputs.Outputs(t.Context(), tm.callers[who], ref, ""))
		}
		first := tm.endedJob("developer")
		second := tm.ended(tm.resume("operator", first, &jobspec.Spec{Name: "n", Command: "true", Visibility: jobspec.Shared}, ""))
		reads("visitor", second, http.StatusForbidden)
		reads("developer", second, http.StatusOK)
		if job, err := tm.Get(t.Context(), tm.callers["visitor"], second); err != nil || job.Resumes != 0 {
			t.Errorf("a private job is named: %d, %v", job.Resumes, err)
		}
		answers[client.Job](t, http.StatusOK)(tm.Change(t.Context(), tm.callers["developer"], first, client.JobChange{Visibility: new(jobspec.Shared)}))
		reads("visitor", second, http.StatusOK)

		// Having resumed it once is no lasting right to write to it.
		tm.write(func(tx *models.Tx) error {
			lab, err := tx.WorkspaceNamed("lab")
			return errors.Join(err, tx.SetRoles(lab.ID, tm.callers["operator"].UserID, []string{rbac.RoleDeveloper}))
		})
		answers[client.Job](t, http.StatusForbidden)(tm.resume("operator", second, nil, ""))

		for _, ref := range []service.JobRef{first, second} {
			err := tm.Delete(t.Context(), tm.callers["admin"], ref)
			if _, missing := os.Stat(dir); err != nil || (missing != nil) != (ref == second) {
				t.Errorf("after job %d: %v, %v", ref.ID, err, missing)
			}
			if ref == first {
				reads("visitor", second, http.StatusForbidden)
			}
		}
	})
}

func TestOthersWorkIsConfined(t *testing.T) {
	eachTeam(t, func(t *testing.T, tm *team) {
		ctx, admin := t.Context(), tm.callers["admin"]
		expect := func(what string, ref service.JobRef, want bool) service.JobRef {
			t.Helper()
			if rows, err := tm.db.Read(ctx).JobsByID([]int64{ref.ID}); err != nil || rows[0].Confined != want {
				t.Errorf("%s: want confined %t (%v)", what, want, err)
			}
			return ref
		}
		own, foreign := tm.endedJob("admin"), tm.endedJob("developer")
		expect("a clone of one's own", tm.ended(tm.Clone(ctx, admin, own, nil, "")), false)
		expect("one's own, resumed", tm.ended(tm.resume("admin", own, nil, "")), false)
		clone := expect("a clone of another's", tm.ended(tm.Clone(ctx, admin, foreign, nil, "")), true)
		expect("a clone of that", tm.ended(tm.Clone(ctx, admin, clone, nil, "")), true)
		spec := jobspec.Spec{Name: "n", Command: "true"}
		expect("another's, resumed with new code", tm.ended(tm.resume("admin", foreign, &spec, "")), true)
		expect("a clone of a deleted job", tm.ended(tm.CloneOfDeleted(ctx, admin, "lab", spec, "")), true)
		if err := tm.Delete(ctx, admin, tm.ended(tm.resume("operator", own, nil, ""))); err != nil {
			t.Fatal(err)
		}
		expect("one's own, after another wrote to its folder", tm.ended(tm.resume("admin", own, nil, "")), true)
	})
}
