package compat

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/jobspec/reading"
)

const testToken = "the-users-own-token"

var testNow = time.Date(2026, 12, 25, 9, 40, 11, 0, time.Local)

// fake is a server whose jobs stay in the states that a test gives them. The e2e test has a real one.
type fake struct {
	t       *testing.T
	jobs    []client.Job
	stopped []int64
	// outputs counts the files that were fetched.
	outputs, watchers int
	sharing           client.FolderSharing
}

func newFake(t *testing.T) *fake {
	f := &fake{t: t, sharing: client.SharedByStorage}
	mux := http.NewServeMux()
	const in = "/api/v1/workspaces/lab"
	handle := func(pattern string, reply func(*http.Request) any) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			value := reply(r)
			if value == nil {
				w.Header().Set("Content-Type", "application/problem+json")
				w.WriteHeader(http.StatusNotFound)
				value = client.Problem{Status: http.StatusNotFound, Code: "not_found"}
			}
			_ = json.NewEncoder(w).Encode(value)
		})
	}
	byID := func(r *http.Request) any {
		if at := slices.IndexFunc(f.jobs, func(job client.Job) bool { return fmt.Sprint(job.ID) == r.PathValue("id") }); at >= 0 {
			return f.jobs[at]
		}
		return nil
	}
	handle("GET /api/v1/me", func(*http.Request) any { return client.User{Username: "ada.l"} })
	handle("GET "+in+"/mappings", func(*http.Request) any {
		return reading.Site{DefaultPool: "gpu", Pools: []reading.Pool{{Name: "gpu"}}, Queues: map[string]string{"normal": "gpu"}}
	})
	handle("GET "+in+"/pools", func(*http.Request) any { return client.PoolList{Pools: []client.Pool{{Name: "gpu"}}} })
	handle("POST "+in+"/jobs/dry-run", func(*http.Request) any { return client.Forecast{Pool: "gpu", SharedFolder: f.sharing} })
	handle("POST "+in+"/jobs", func(r *http.Request) any {
		var spec jobspec.Spec
		if err := json.NewDecoder(r.Body).Decode(&spec); err != nil {
			t.Error(err)
		}
		return f.add(client.Queued, spec)
	})
	handle("GET "+in+"/jobs", func(r *http.Request) any {
		var list client.JobList
		query := r.URL.Query()
		for _, job := range slices.Backward(f.jobs) {
			if (!query.Has("state") || slices.Contains(query["state"], string(job.State))) && (!query.Has("owner") || query.Get("owner") == job.Owner) &&
				(!query.Has("array") || job.Array != nil && query.Get("array") == fmt.Sprint(job.Array.ID)) {
				list.Jobs = append(list.Jobs, job)
			}
		}
		return list
	})
	handle("GET "+in+"/jobs/{id}", byID)
	handle("POST "+in+"/jobs/{id}/stop", func(r *http.Request) any {
		id, _ := strconv.ParseInt(r.PathValue("id"), 10, 64)
		f.stopped = append(f.stopped, id)
		return byID(r)
	})
	handle("GET "+in+"/jobs/{id}/outputs/file", func(r *http.Request) any { f.outputs++; return r.PathValue("id") })
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	home := t.TempDir()
	t.Chdir(home) // which is never uploaded
	// A failure prints specs, which must not hold the variables of whoever runs the tests.
	for _, pair := range os.Environ() {
		name, _, _ := strings.Cut(pair, "=")
		t.Setenv(name, "")
		must(t, os.Unsetenv(name))
	}
	for name, value := range map[string]string{
		"TRAINYARD_URL": server.URL, "TRAINYARD_TOKEN": testToken, "TRAINYARD_WORKSPACE": "lab", "USER": "root", "HOME": home,
	} {
		t.Setenv(name, value)
	}
	return f
}

func (f *fake) add(state client.JobState, spec jobspec.Spec, nodes ...string) *client.Job {
	job := client.Job{ID: int64(len(f.jobs) + 1), Name: spec.Name, Workspace: "lab", Owner: "ada.l", Pool: "gpu", State: state, Spec: spec, CreatedAt: testNow.Add(-13 * time.Second)}
	for _, node := range nodes {
		job.Instances, job.StartedAt = append(job.Instances, client.Instance{Node: node}), new(testNow.Add(-11*time.Second))
	}
	if state.Final() {
		job.FinishedAt = job.StartedAt
	}
	f.jobs = append(f.jobs, job)
	return &f.jobs[len(f.jobs)-1]
}

// busy has 1 running, 2 waiting for it, the array 3 to 7, 8 failed, and another user's 9.
func busy(t *testing.T) *fake {
	f := newFake(t)
	spec := func(name string, limit time.Duration) jobspec.Spec {
		return jobspec.Spec{Name: name, Command: "sleep 200", MaxDuration: jobspec.Duration(limit), Batch: &jobspec.Batch{SubmitHost: "login"}}
	}
	f.add(client.Running, spec("long.sh", 0), "n1")
	f.add(client.Queued, spec("averyverylongname", 90*time.Minute)).Waiting = &client.Waiting{Reason: "dependency", Message: "needs job 1 to succeed"}
	array := spec("long.sh", 26*time.Hour)
	array.Array, array.Roles = "1-5%1", []jobspec.Role{{Name: "worker", Replicas: 2, GPUs: 2 * jobspec.One, CPUs: jobspec.One, Memory: 2 << 30}}
	f.add(client.Running, array, "n1", "n2").Array = &client.ArrayPlace{ID: 3, Index: 1}
	for index := 2; index <= 5; index++ {
		job := f.add(client.Queued, array)
		job.Array, job.Waiting = &client.ArrayPlace{ID: 3, Index: index}, &client.Waiting{Reason: "array"}
	}
	f.add(client.Failed, spec("wrap", 0), "n1").Instances[0].ExitCode = new(3)
	f.add(client.Running, spec("long.sh", 0), "n3").Owner = "bob"
	return f
}

type reply struct {
	status         int
	stdout, stderr string
}

func (f *fake) call(stdin string, args ...string) reply {
	var stdout, stderr strings.Builder
	c := newCall(args[0], strings.NewReader(stdin), &stdout, &stderr)
	c.now, c.watch = testNow, func() error { f.watchers++; return nil }
	return reply{c.run(f.t.Context(), args[1:]), stdout.String(), stderr.String()}
}

// expect runs calls whose words have ~ for a space. Standard error need only hold what is wanted.
func (f *fake) expect(cases map[string]reply) {
	f.t.Helper()
	for call, want := range cases {
		args := strings.Split(call, " ")
		for i := range args {
			args[i] = strings.ReplaceAll(args[i], "~", " ")
		}
		got := f.call("", args...)
		if got.status != want.status || got.stdout != strings.TrimPrefix(want.stdout, "\n") || !strings.Contains(got.stderr, want.stderr) {
			f.t.Errorf("%s: got %d, %q and\n%s\nwant %d, %q and\n%s", call, got.status, got.stderr, got.stdout, want.status, want.stderr, want.stdout)
		}
	}
}

// submit runs a call that must queue a job, and returns its spec.
func (f *fake) submit(stdin string, args ...string) (jobspec.Spec, reply) {
	f.t.Helper()
	before := len(f.jobs)
	got := f.call(stdin, args...)
	if got.status != 0 || len(f.jobs) != before+1 {
		f.t.Fatalf("%q: got %+v", args, got)
	}
	return f.jobs[before].Spec, got
}
