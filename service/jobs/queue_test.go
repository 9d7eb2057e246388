package jobs_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/service"
)

func TestArrayIsStoredOnceAndStoppedAsAWhole(t *testing.T) {
	eachTeam(t, func(t *testing.T, tm *team) {
		ctx, owner := t.Context(), tm.callers["developer"]
		spec := jobspec.Spec{Name: "sweep", Command: "true", Array: "1-600", Visibility: jobspec.Shared}
		first, err := tm.Submit(ctx, owner, "lab", spec, "key")
		again, againErr := tm.Submit(ctx, owner, "lab", spec, "key")
		if err != nil || againErr != nil || *first.Array != (client.ArrayPlace{ID: first.ID, Index: 1, Size: 600}) || *again.Array != *first.Array {
			t.Fatalf("got %+v, %v and %+v, %v", first.Array, err, again.Array, againErr)
		}
		tm.submit("developer", jobspec.Spec{Name: "other"})
		if all, own := tm.names("developer", client.JobFilter{Limit: 1000}), tm.names("developer", client.JobFilter{Limit: 1000, Array: first.ID}); len(all) != 601 || len(own) != 600 {
			t.Errorf("there are %d jobs, and %d in the array", len(all), len(own))
		}
		ref := service.JobRef{Workspace: "lab", ID: first.ID}
		for who, want := range map[string]int{"visitor": 403, "labeler": 404, "outsider": 404} {
			if _, err := tm.StopArray(ctx, tm.callers[who], ref); status(err) != want {
				t.Errorf("%s got %v, want %d", who, err, want)
			}
		}
		if array, err := tm.StopArray(ctx, owner, ref); err != nil || !array.Ended || array.States[client.Stopped] != 600 {
			t.Errorf("got %+v, %v", array, err)
		}
		job, err := tm.Get(ctx, owner, ref)
		list, listErr := tm.Events(ctx, owner, ref, client.EventFilter{})
		if err != nil || listErr != nil || job.Waiting != nil || job.FinishedAt == nil || len(list.Events) != 2 {
			t.Errorf("got %+v, %v with the events %+v, %v", job, err, list.Events, listErr)
		}
	})
}

func TestDependenciesNeedTheRightToRead(t *testing.T) {
	eachTeam(t, func(t *testing.T, tm *team) {
		ctx := t.Context()
		hidden := tm.submit("admin", jobspec.Spec{Name: "hidden", Array: "0-1"})
		try := func(d jobspec.Dependency) string {
			_, err := tm.DryRun(ctx, tm.callers["developer"], "lab", jobspec.Spec{Name: "next", Command: "true", DependsOn: []jobspec.Dependency{d}})
			return strings.ReplaceAll(fmt.Sprint(err), d.Target(), "it")
		}
		missing := try(jobspec.Dependency{Job: 999})
		if job, array := try(jobspec.Dependency{Job: hidden.ID}), try(jobspec.Dependency{Array: hidden.ID}); job != missing || array != missing || missing == "<nil>" {
			t.Errorf("a hidden job gives %q, a hidden array %q, and a missing job %q", job, array, missing)
		}
		if _, err := tm.Change(ctx, tm.callers["admin"], hidden, client.JobChange{Visibility: new(jobspec.Shared)}); err != nil {
			t.Fatal(err)
		}
		if job, array := try(jobspec.Dependency{Job: hidden.ID}), try(jobspec.Dependency{Array: hidden.ID}); job != "<nil>" || array != missing {
			t.Errorf("a shared job gives %q, and a partly hidden array %q", job, array)
		}

		// Deleting an array's lost job does not make the array a success.
		if _, err := tm.Stop(ctx, tm.callers["admin"], hidden); err != nil {
			t.Fatal(err)
		}
		if err := tm.Delete(ctx, tm.callers["admin"], hidden); err != nil {
			t.Fatal(err)
		}
		_, err := tm.Submit(ctx, tm.callers["admin"], "lab", jobspec.Spec{Name: "next", Command: "true", DependsOn: []jobspec.Dependency{{Array: hidden.ID}}}, "")
		if !strings.Contains(fmt.Sprint(err), "1 of its jobs did not") {
			t.Errorf("got %v", err)
		}
	})
}

func TestWhoMayChangeAPriority(t *testing.T) {
	eachTeam(t, func(t *testing.T, tm *team) {
		ref := tm.submit("developer", jobspec.Spec{Name: "own", Visibility: jobspec.Shared})
		for _, step := range []struct {
			who            string
			priority, want int
		}{{"visitor", 2, 403}, {"outsider", 2, 404}, {"developer", 9, 422}, {"operator", 0, 422}, {"operator", 10, 422}, {"operator", 9, 200}, {"developer", 8, 200}, {"developer", 9, 422}} {
			if _, err := tm.Change(t.Context(), tm.callers[step.who], ref, client.JobChange{Priority: &step.priority}); status(err) != step.want {
				t.Errorf("%+v: got %v", step, err)
			}
		}
		list, err := tm.Events(t.Context(), tm.callers["developer"], ref, client.EventFilter{})
		if err != nil || len(list.Events) != 3 || list.Events[2].Message != "developer changed the priority from 9 to 8" {
			t.Errorf("got %+v, %v", list.Events, err)
		}
	})
}
