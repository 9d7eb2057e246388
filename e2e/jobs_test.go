package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
)

func TestARepeatedSubmitMakesOneJob(t *testing.T) {
	t.Parallel()
	eachDatabase(t, func(t *testing.T, database serverOption) {
		admin := startServer(t, database).admin
		ids := make([]int64, 8)
		var submits sync.WaitGroup
		for i := range ids {
			submits.Go(func() {
				created, err := admin.SubmitOnce(t.Context(), "default", shell("true", 1), "key")
				if ids[i] = created.ID; err != nil {
					t.Error(err)
				}
			})
		}
		submits.Wait()
		if _, err := admin.SubmitOnce(t.Context(), "default", shell("false", 1), "key"); !client.HasStatus(err, 409) && !client.HasStatus(err, 422) {
			t.Errorf("another spec under the same key gave %v", err)
		}
		if listed := listAll(admin, client.JobFilter{}); !slices.Equal(slices.Compact(ids), listed) {
			t.Errorf("the submits gave %v, and the list is %v", ids, listed)
		}
	})
}

// listAll follows the cursors to the last page.
func listAll(u *user, filter client.JobFilter) (ids []int64) {
	u.t.Helper()
	for {
		page, err := u.Jobs(u.t.Context(), u.workspace, filter)
		check(u.t, err)
		if filter.Limit > 0 && len(page.Jobs) > filter.Limit {
			u.t.Fatalf("a page has %d jobs", len(page.Jobs))
		}
		for _, job := range page.Jobs {
			ids = append(ids, job.ID)
		}
		if filter.Cursor = page.NextCursor; filter.Cursor == "" {
			return ids
		}
	}
}

func TestListFiltersAndCursors(t *testing.T) {
	t.Parallel()
	eachDatabase(t, func(t *testing.T, database serverOption) {
		admin := startServer(t, database).admin
		submit := func(name, command string, state client.JobState) int64 {
			job := admin.submit(jobspec.Spec{Name: name, Command: command})
			job.awaitState(state)
			return job.id
		}
		a, b := submit("ResNet 100%", "true", client.Succeeded), submit("resnet_b", "false", client.Failed)
		c, d := submit("bert", "sleep 600", client.Running), submit("resnet-Übung-οδός", "true", client.Succeeded)
		for _, test := range []struct {
			filter client.JobFilter
			want   []int64
		}{
			{client.JobFilter{Limit: 1}, []int64{d, c, b, a}},
			{client.JobFilter{Limit: 2, Name: "RESNET"}, []int64{d, b, a}},
			{client.JobFilter{Name: "übung-ΟΔΌΣ"}, []int64{d}},
			{client.JobFilter{Name: "%"}, []int64{a}},
			{client.JobFilter{Name: "t_"}, []int64{b}},
			{client.JobFilter{Limit: 1, States: []client.JobState{client.Running, client.Failed}}, []int64{c, b}},
			{client.JobFilter{Owner: "admin", Pool: "local", Name: "bert"}, []int64{c}},
			{client.JobFilter{Owner: "nobody"}, nil},
		} {
			if got := listAll(admin, test.filter); !slices.Equal(got, test.want) {
				t.Errorf("%+v gave %v, want %v", test.filter, got, test.want)
			}
		}

		page, err := admin.Jobs(t.Context(), "default", client.JobFilter{Limit: 2})
		check(t, err)
		admin.submit(shell("true", 1))
		if got := listAll(admin, client.JobFilter{Cursor: page.NextCursor}); !slices.Equal(got, []int64{b, a}) {
			t.Errorf("a new job shifted the second page to %v", got)
		}
		for _, query := range []string{"state=done", "limit=1001", "limit=x", "cursor=%21"} {
			if reply := admin.call("GET", "/api/v1/workspaces/default/jobs?"+query, ""); reply.status/100 != 4 {
				t.Errorf("%s gave %d %.200s", query, reply.status, reply.body)
			}
		}
		for _, unstorable := range []string{"name=%00", "owner=%ff", "pool=%00"} {
			admin.call("GET", "/api/v1/workspaces/default/jobs?"+unstorable, "").expect(200).has("jobs=[]")
		}
	})
}

func TestCloneAndDelete(t *testing.T) {
	t.Parallel()
	admin, gate := startServer(t).admin, newGate(t)
	spec := shell(`echo "$WORD" $(ls $TRAINYARD_OUTPUT_DIR); touch $TRAINYARD_OUTPUT_DIR/mine; `+gate.wait, 1)
	spec.Env = map[string]string{"WORD": "$(not run) 'x'"}
	original := admin.submit(spec)
	gate.awaitArrivals(1)
	admin.call("DELETE", original.path(), "").isProblem(409)
	created, err := admin.Clone(t.Context(), "default", original.id)
	check(t, err)
	gate.open()

	original.awaitState(client.Succeeded)
	check(t, admin.DeleteJob(t.Context(), "default", original.id))
	for _, route := range []string{"", "/logs", "/events", "/outputs"} {
		admin.call("GET", original.path()+route, "").isProblem(404)
	}
	clone := job{admin, created.ID}
	clone.awaitState(client.Succeeded)
	clone.expectTexts("worker-0", spec.Env["WORD"])

	admin.cli("job", "delete", clone.arg())
	admin.call("GET", clone.path(), "").isProblem(404)
	if next := admin.submit(shell("true", 1)); next.id <= clone.id {
		t.Errorf("the id %d was used again", next.id)
	}
}

func TestMaxDurationEndsAJob(t *testing.T) {
	t.Parallel()
	spec := shell("sleep 600", 2)
	spec.MaxDuration, spec.Restarts = jobspec.Duration(time.Second), 1
	job := startServer(t).admin.submit(spec).awaitState(client.Failed)
	if job.Verdict.Cause != "time_limit" || job.Attempt != 1 || job.FinishedAt.Sub(*job.StartedAt) < time.Second {
		t.Errorf("got %+v with %+v", job, job.Verdict)
	}
}

func TestRestarts(t *testing.T) {
	t.Parallel()
	admin := startServer(t).admin
	const resume = `echo $TRAINYARD_ATTEMPT >>$TRAINYARD_OUTPUT_DIR/attempts; echo $(cat $TRAINYARD_OUTPUT_DIR/attempts); `
	for name, c := range map[string]struct {
		command string
		on      jobspec.RestartOn
		state   client.JobState
		printed []string
	}{
		"a crash is retried":          {`[ $TRAINYARD_ATTEMPT = 2 ] || kill -KILL $$`, "", client.Succeeded, []string{"1", "1 2"}},
		"until none is left":          {`kill -KILL $$`, "", client.Failed, []string{"1", "1 2"}},
		"a user's error is not":       {`exit 1`, "", client.Failed, []string{"1"}},
		"unless the spec asks for it": {`exit 1`, jobspec.RestartOnAny, client.Failed, []string{"1", "1 2"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			job := admin.during(t).submit(jobspec.Spec{Name: name, Command: resume + c.command, Restarts: 1, RestartOn: c.on})
			if ended := job.awaitState(c.state); ended.Attempt != len(c.printed) || (ended.Verdict == nil) != (c.state == client.Succeeded) {
				t.Errorf("it took %d attempts, with the verdict %+v", ended.Attempt, ended.Verdict)
			}
			job.expectTexts("worker-0", c.printed...)
		})
	}
}

func TestAGangStartsWholeAndByPriority(t *testing.T) {
	t.Parallel()
	admin, gate := startServer(t, withFlags("--simulate", "3x8")).admin, newGate(t)
	submit := func(priority int) job {
		spec := withGPUs(8, shell(gate.wait, 2))
		spec.Name, spec.Priority = fmt.Sprint("priority ", priority), priority
		return admin.submit(spec)
	}
	submit(1)
	gate.awaitArrivals(2)
	low, high := submit(1), submit(9)
	high.await("a reason", func(now client.Job) bool { return now.Waiting != nil && now.Waiting.Reason == "capacity" })
	pools, err := admin.Pools(t.Context())
	check(t, err)
	if free := pools.Pools[0].FreeGPUs; free != 8*jobspec.One {
		t.Errorf("%v GPUs are free while two gangs wait", free)
	}
	gate.open()
	if first, last := high.awaitState(client.Succeeded), low.awaitState(client.Succeeded); last.StartedAt.Before(*first.FinishedAt) {
		t.Error("the job of low priority did not wait for the other")
	}
}

func TestACommandThatCannotStartGetsAdvice(t *testing.T) {
	t.Parallel()
	d := startServer(t).admin.desk()
	d.write("windows.sh=#!/bin/sh\r\ntrue\r\n", "bare.sh=true\n")
	check(t, os.WriteFile(filepath.Join(d.dir, "plain.sh"), []byte("#!/bin/sh\n"), 0o644))
	for command, advice := range map[string]string{
		"pythn":                     "Check the command's spelling",
		"./absent.sh":               "Check the command's spelling",
		"./plain.sh":                "Make the file executable",
		"./windows.sh":              "Windows line ends",
		"./bare.sh":                 "Start a script with a #! line",
		"bare.sh":                   "Write ./bare.sh",
		"-e PATH=/nowhere python":   "Try python3",
		"--python-env /no/env true": "the one that holds bin",
	} {
		d.exits(1, append([]string{"run"}, strings.Fields(command)...)...).says("(environment)", advice)
	}
}
