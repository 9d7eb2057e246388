package jobs_test

import (
	"errors"
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/models/modelstest"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service"
	"github.com/trainyard/trainyard/service/jobs"
)

// team is a workspace with a member named after each role, and a pool of one node of 8 GPUs.
type team struct {
	*jobs.Service
	t       *testing.T
	db      *models.DB
	pool    models.Pool
	callers map[string]rbac.Caller
}

func eachTeam(t *testing.T, test func(t *testing.T, team *team)) {
	t.Parallel()
	modelstest.Each(t, func(t *testing.T, db *models.DB) {
		tm := &team{Service: jobs.New(db), t: t, db: db, pool: models.Pool{Name: "local"}, callers: map[string]rbac.Caller{}}
		tm.write(func(tx *models.Tx) error {
			var errs []error
			for _, name := range []string{"admin", "operator", "developer", "labeler", "visitor", "outsider"} {
				user := models.User{Username: name}
				errs = append(errs, tx.CreateUser(&user))
				tm.callers[name] = rbac.Caller{UserID: user.ID, Username: name}
			}
			workspace := models.Workspace{Name: "lab", OwnerID: tm.callers["admin"].UserID}
			errs = append(errs, tx.CreateWorkspace(&workspace), tx.CreatePool(&tm.pool))
			for _, role := range rbac.BuiltInRoles {
				errs = append(errs, tx.SetRoles(workspace.ID, tm.callers[role.Name].UserID, []string{role.Name}))
			}
			node := models.Node{PoolID: tm.pool.ID, Name: "n1", CPUs: 64 * jobspec.One, Memory: jobspec.TiB, GPUs: make([]models.GPU, 8)}
			return errors.Join(append(errs,
				tx.SetQuota(models.Quota{WorkspaceID: workspace.ID, PoolID: tm.pool.ID}), tx.SetNodes(tm.pool.ID, []models.Node{node}))...)
		})
		test(t, tm)
	})
}

func (tm *team) write(change func(*models.Tx) error) {
	tm.t.Helper()
	if err := tm.db.Write(tm.t.Context(), change); err != nil {
		tm.t.Fatal(err)
	}
}

func (tm *team) submit(who string, spec jobspec.Spec) service.JobRef {
	tm.t.Helper()
	spec.Command = "true"
	job, err := tm.Submit(tm.t.Context(), tm.callers[who], "lab", spec, "")
	if err != nil {
		tm.t.Fatal(err)
	}
	return service.JobRef{Workspace: "lab", ID: job.ID}
}

func (tm *team) names(who string, filter client.JobFilter) (names []string) {
	tm.t.Helper()
	for {
		page, err := tm.List(tm.t.Context(), tm.callers[who], "lab", filter)
		if err != nil {
			tm.t.Fatal(err)
		}
		for _, job := range page.Jobs {
			names = append(names, job.Name)
		}
		if filter.Cursor = page.NextCursor; filter.Cursor == "" {
			return names
		}
	}
}

func status(err error) int {
	if err == nil {
		return http.StatusOK
	}
	return service.Explain(err).Status
}

func TestWhoMayReadAndStopAJob(t *testing.T) {
	eachTeam(t, func(t *testing.T, tm *team) {
		private := tm.submit("admin", jobspec.Spec{Name: "private"})
		shared := tm.submit("admin", jobspec.Spec{Name: "shared", Visibility: jobspec.Shared})
		own := tm.submit("developer", jobspec.Spec{Name: "own"})
		for who, want := range map[string]struct {
			listed []string
			stop   [3]int
		}{
			"operator":  {[]string{"own", "shared", "private"}, [3]int{200, 200, 200}},
			"developer": {[]string{"own", "shared"}, [3]int{404, 403, 200}},
			"visitor":   {[]string{"shared"}, [3]int{404, 403, 404}},
			"labeler":   {nil, [3]int{404, 404, 404}},
		} {
			if got := tm.names(who, client.JobFilter{Limit: 1}); !slices.Equal(got, want.listed) {
				t.Errorf("%s lists %v, want %v", who, got, want.listed)
			}
			for i, ref := range []service.JobRef{private, shared, own} {
				if _, err := tm.Stop(t.Context(), tm.callers[who], ref); status(err) != want.stop[i] {
					t.Errorf("%s stopping job %d got %v, want %d", who, ref.ID, err, want.stop[i])
				}
			}
		}
		if _, err := tm.List(t.Context(), tm.callers["outsider"], "lab", client.JobFilter{}); status(err) != 404 {
			t.Errorf("an outsider got %v", err)
		}
		if _, err := tm.Clone(t.Context(), tm.callers["visitor"], shared, nil, ""); status(err) != 403 {
			t.Errorf("a visitor's clone got %v", err)
		}
	})
}

func TestFiltersTakeTextAsText(t *testing.T) {
	eachTeam(t, func(t *testing.T, tm *team) {
		for _, name := range []string{"100% Done", "100 runs", "a_b", "axb", "Übung"} {
			tm.submit("developer", jobspec.Spec{Name: name})
		}
		for part, want := range map[string][]string{"0% d": {"100% Done"}, "a_": {"a_b"}, "Übung": {"Übung"}, "\x00'\xff": nil} {
			if got := tm.names("admin", client.JobFilter{Name: part}); !slices.Equal(got, want) {
				t.Errorf("%q finds %v, want %v", part, got, want)
			}
		}
		for _, filter := range []client.JobFilter{{Limit: 1001}, {Cursor: "x"}, {States: []client.JobState{"done"}}} {
			if _, err := tm.List(t.Context(), tm.callers["admin"], "lab", filter); status(err) != 400 {
				t.Errorf("%+v got %v", filter, err)
			}
		}
	})
}

func TestEveryProblemComesAtOnceAndNothingIsStored(t *testing.T) {
	eachTeam(t, func(t *testing.T, tm *team) {
		text := "name: x\ncomand: y\nimage: z\npriority: 7\ncode: nothing\nroles: [{gpus: 9}]"
		_, err := tm.ReadSpec(t.Context(), tm.callers["developer"], "lab", []byte(text))
		var fields []string
		for _, problem := range service.Explain(err).Errors {
			fields = append(fields, problem.Field)
		}
		if want := []string{"comand", "priority", "code", "image", "roles[0].gpus"}; status(err) != 422 || !slices.Equal(fields, want) {
			t.Errorf("got %v, want problems with %v", err, want)
		}
		if _, err := tm.ReadSpec(t.Context(), tm.callers["developer"], "lab", []byte(`{"name":`)); status(err) != 400 {
			t.Errorf("an unreadable spec got %v", err)
		}
		if got := tm.names("admin", client.JobFilter{}); got != nil {
			t.Errorf("stored %v", got)
		}
	})
}

func TestOneKeyMakesOneJob(t *testing.T) {
	eachTeam(t, func(t *testing.T, tm *team) {
		spec := jobspec.Spec{Name: "once", Command: "true"}
		var submits sync.WaitGroup
		ids := make([]int64, 8)
		for i := range ids {
			submits.Go(func() {
				job, err := tm.Submit(t.Context(), tm.callers["developer"], "lab", spec, "key")
				if ids[i] = job.ID; err != nil {
					t.Error(err)
				}
			})
		}
		submits.Wait()
		if len(slices.Compact(ids)) != 1 || len(tm.names("admin", client.JobFilter{})) != 1 {
			t.Errorf("made the jobs %v", ids)
		}
		spec.Name = "other"
		if _, err := tm.Submit(t.Context(), tm.callers["developer"], "lab", spec, "key"); service.Explain(err).Code != "idempotency_key_reused" {
			t.Errorf("another spec under the key got %v", err)
		}
		if _, err := tm.Submit(t.Context(), tm.callers["operator"], "lab", spec, "key"); err != nil {
			t.Errorf("someone else's key got in the way: %v", err)
		}
	})
}

func TestACloneIsTheClonersOwn(t *testing.T) {
	eachTeam(t, func(t *testing.T, tm *team) {
		original := tm.submit("admin", jobspec.Spec{Name: "big", Priority: 9, Visibility: jobspec.Shared})
		clone, err := tm.Clone(t.Context(), tm.callers["developer"], original, nil, "")
		if err != nil || clone.Owner != "developer" || clone.Spec.Priority != 6 || clone.ID == original.ID {
			t.Fatalf("got %+v, %v", clone, err)
		}
	})
}

func TestOnlyAnEndedJobCanBeDeleted(t *testing.T) {
	eachTeam(t, func(t *testing.T, tm *team) {
		ref, caller := tm.submit("developer", jobspec.Spec{Name: "x"}), tm.callers["developer"]
		if err := tm.Delete(t.Context(), caller, ref); status(err) != 409 {
			t.Fatalf("deleting a queued job got %v", err)
		}
		_, err := tm.Stop(t.Context(), caller, ref)
		if err = errors.Join(err, tm.Delete(t.Context(), caller, ref)); err != nil {
			t.Fatal(err)
		}
		if _, err := tm.Get(t.Context(), caller, ref); status(err) != 404 {
			t.Fatalf("a deleted job got %v", err)
		}
	})
}

func TestAPoolWithoutASandboxTakesOnlyAdminsJobs(t *testing.T) {
	eachTeam(t, func(t *testing.T, tm *team) {
		tm.write(func(tx *models.Tx) error { return tx.SetPoolStatus(tm.pool.ID, models.PoolStatus{Isolation: "none"}) })
		spec, caller := jobspec.Spec{Name: "x", Command: "true"}, tm.callers["developer"]
		if _, err := tm.Submit(t.Context(), caller, "lab", spec, ""); status(err) != 422 {
			t.Fatalf("a member got %v", err)
		}
		caller.Admin = true
		if _, err := tm.Submit(t.Context(), caller, "lab", spec, ""); err != nil {
			t.Fatal(err)
		}
		tm.pool.AllowUnisolated = true
		tm.write(func(tx *models.Tx) error { return tx.SavePoolSettings(&tm.pool) })
		tm.submit("developer", spec)
	})
}
