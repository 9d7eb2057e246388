package e2e

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/trainyard/trainyard/client"
)

// These tests spell out the API's names, so that renaming a field in the client
// package, which both sides share, cannot go unseen.

// at returns the JSON at a path such as instances.0.name, or "absent".
func (r reply) at(path string) string {
	r.t.Helper()
	var value any = r.object()
	for key := range strings.SplitSeq(path, ".") {
		found := false
		switch parent := value.(type) {
		case map[string]any:
			value, found = parent[key]
		case []any:
			if index, err := strconv.Atoi(key); err == nil && index < len(parent) {
				value, found = parent[index], true
			}
		}
		if !found {
			return "absent"
		}
	}
	text, err := json.Marshal(value)
	check(r.t, err)
	return string(text)
}

func (r reply) text(path string) string {
	r.t.Helper()
	return decodeJSON[string](r.t, r.at(path))
}

// has takes facts such as `state="queued"`, or a bare path that must be present.
func (r reply) has(facts ...string) reply {
	r.t.Helper()
	for _, fact := range facts {
		path, want, exact := strings.Cut(fact, "=")
		if got := r.at(path); got == "absent" && !exact || exact && got != want {
			r.t.Errorf("want %s, but it is %s in %.2000s", fact, got, r.body)
		}
	}
	return r
}

func (r reply) isProblem(status int) reply {
	r.t.Helper()
	if kind := r.expect(status).header.Get("Content-Type"); !strings.HasPrefix(kind, "application/problem+json") {
		r.t.Errorf("the problem has the type %s", kind)
	}
	return r.has(fmt.Sprint("status=", status), "title", "code", "detail")
}

func TestAccessRoutes(t *testing.T) {
	t.Parallel()
	server := startServer(t)
	admin, ada := server.admin, server.anonymous()
	if version := ada.call("GET", "/openapi.json", "").expect(200).text("openapi"); !strings.HasPrefix(version, "3.") {
		t.Errorf("OpenAPI %s", version)
	}
	const credentials = `{"username": "ada", "password": "` + password + `"}`
	const jobs, membership = "/api/v1/workspaces/vision/jobs", "/api/v1/workspaces/vision/members/ada"
	ada.call("POST", "/api/v1/login", credentials).isProblem(401)
	admin.call("POST", "/api/v1/users", credentials).expect(201)
	admin.call("POST", "/api/v1/workspaces", `{"name": "vision"}`).expect(201)
	ada.call("GET", jobs, "").isProblem(401)

	ada.token = ada.call("POST", "/api/v1/login", credentials).expect(200).text("token")
	ada.call("GET", jobs, "").isProblem(404)
	admin.call("PUT", membership, `{"roles": ["visitor", "labeler"]}`).expect(200)
	ada.call("GET", jobs, "").expect(200).has("jobs=[]", "next_cursor")
	ada.call("POST", jobs, `{"name": "a", "command": "true"}`).isProblem(403)
	admin.call("DELETE", membership, "").expect(204)
	ada.call("GET", jobs, "").isProblem(404)
	admin.call("GET", "/api/v1/jobs", "").expect(404)
}

func TestJobAndLogRoutes(t *testing.T) {
	t.Parallel()
	eachDatabase(t, func(t *testing.T, database serverOption) {
		server, gate := startServer(t, database, withFlags("--simulate", "2x8")), newGate(t)
		admin := server.admin
		const jobs = "/api/v1/workspaces/default/jobs"
		spec := `{"name": "resnet", "framework": "pytorch", "pool": "local", "priority": 5, "preemptible": false,
			"visibility": "private", "env": {"EPOCHS": 1.10}, "success": "all", "max_duration": "2h", "restarts": 0, "hang_timeout": "10m",
			"command": "echo epochs $EPOCHS; echo warning $RANK >&2; ` + gate.wait + `; [ $RANK = 1 ] && exit 7; sleep 600",
			"roles": [{"name": "worker", "replicas": 2, "gpus": 8, "cpus": 16, "memory": "64Gi"}]}`
		created := admin.call("POST", jobs, spec).expect(201).has(`name="resnet"`, "attempt", "state", "instances", "waiting", "verdict=null")
		first := job{admin, decodeJSON[int64](t, created.at("id"))}
		gate.awaitArrivals(2)
		running := admin.call("GET", first.path(), "").expect(200).has(`state="running"`, "attempt=1", "waiting=null",
			`instances.1.name="worker-1"`, "instances.1.exit_code=null", "instances.2=absent")
		if running.text("instances.0.node") == running.text("instances.1.node") {
			t.Errorf("one node holds 16 GPUs: %s", running.body)
		}

		second := job{admin, decodeJSON[int64](t, admin.call("POST", jobs, spec).expect(201).at("id"))}
		second.await("a reason", func(now client.Job) bool { return now.Waiting.Reason == "capacity" })
		admin.call("GET", jobs+"?state=queued&limit=1000", "").expect(200).
			has("jobs.0.id="+second.arg(), "jobs.0.waiting.message", "jobs.0.waiting.estimated_start", `jobs.0.waiting.reason="capacity"`, "jobs.1=absent")
		admin.call("POST", second.path()+"/stop", "").expect(200).has(`state="stopped"`, "waiting=null")

		gate.open()
		first.awaitState(client.Failed)
		admin.call("GET", first.path(), "").has(`verdict.cause="user_error"`, `verdict.instance="worker-1"`, "verdict.message", "instances.1.exit_code=7")

		logs := func(route string) reply { return admin.call("GET", first.path()+"/logs"+route, "").expect(200) }
		page := logs("?q=warning&mode=words&instance=worker-0&instance=worker-1&attempt=1&stream=stderr&order=desc&limit=1").
			has("lines.0.attempt=1", "lines.0.line", `lines.0.stream="stderr"`, "lines.1=absent", "prev_cursor", "partial=false", "notice")
		next := logs("?q=warning&mode=words&instance=worker-0&instance=worker-1&attempt=1&stream=stderr&order=desc&limit=1&cursor=" + page.text("next_cursor"))
		if page.text("lines.0.instance") == next.text("lines.0.instance") || !strings.HasPrefix(next.text("lines.0.text"), "warning ") {
			t.Errorf("%s\nis followed by %s", page.body, next.body)
		}
		printedAt, err := time.Parse(time.RFC3339, page.text("lines.0.time"))
		check(t, err)
		later := printedAt.Add(time.Hour).UTC().Format(time.RFC3339)
		for query, count := range map[string]int{"": 4, "?q=epochs": 2, "?stream=stdout&instance=worker-0": 1, "?to=" + later: 4, "?from=" + later: 0} {
			logs("/count" + query).has(fmt.Sprint("count=", count))
		}
		download := logs("/download?instance=worker-0&stream=stdout")
		if download.body != "epochs 1.10\n" || !strings.HasPrefix(download.header.Get("Content-Type"), "text/plain") {
			t.Errorf("downloaded %q as %v", download.body, download.header)
		}
	})
}

func TestABadSpecIsExplainedAndNotStored(t *testing.T) {
	t.Parallel()
	admin := startServer(t, withFlags("--simulate", "2x8")).admin
	const jobs = "/api/v1/workspaces/default/jobs"
	admin.call("POST", jobs, `{"name": "a", `).isProblem(400)
	admin.call("POST", jobs, strings.Repeat(" ", 16<<20)).isProblem(413)
	admin.call("POST", jobs, "name: a\ncommand: b\npriorty: 2\nroles: [{replicas: 2.7}]", "Content-Type", "application/yaml").isProblem(422).
		has(`errors.0.field="priorty"`, "errors.0.line=3", `errors.0.message="is not a known key: did you mean priority?"`, `errors.1.field="roles[0].replicas"`)
	for _, rest := range []string{`"roles": [{"gpus": 9}]`, `"roles": [{"replicas": 3, "gpus": 8}]`, `"pool": "none"`, `"env": {"A": "\u0000"}`} {
		admin.call("POST", jobs, `{"name": "a", "command": "true", `+rest+`}`).isProblem(422).has("errors.0.field")
	}
	admin.call("GET", jobs, "").has("jobs=[]")
}
