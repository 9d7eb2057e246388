package e2e

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/trainyard/trainyard/client"
)

const (
	vision      = "/workspaces/vision"
	secretValue = "a throw-away secret"
)

// dataSet fills a server through its API, and lists the routes that show the result.
type dataSet struct {
	*server
	record
	ada    *user
	routes []string
}

// send takes a route below /api/v1, such as "POST /users".
func (u *user) send(route, body string, headers ...string) reply {
	u.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	got := u.call(method, "/api/v1"+path, body, headers...)
	if got.status >= 300 {
		u.t.Fatalf("%s: %d %s", route, got.status, got.body)
	}
	return got
}

func (d *dataSet) show(prefix, routes string) {
	for route := range strings.FieldsSeq(routes) {
		d.routes = append(d.routes, prefix+strings.TrimPrefix(route, "."))
	}
}

func (s *server) fillDataSet() (record, []string) {
	d := &dataSet{server: s}
	d.addPeople()
	d.addPools()
	d.addAssets()
	d.addJobs()
	d.addChannels()
	d.addWaitingJob()
	d.silenceChannels()
	d.show("", "/audit?limit=1000")
	return d.record, d.routes
}

func (d *dataSet) addPeople() {
	d.admin.send("POST /workspaces", `{"name": "vision", "description": "Bilder und Töne 🎨"}`)
	d.admin.send("POST /workspaces", `{"name": "live"}`)
	d.admin.send("POST "+vision+"/roles", `{"name": "reviewer", "description": "Reads jobs", "levels": {"jobs": "own"}, "max_priority": 3}`)
	d.ada = d.member("ada", "vision", "developer", "reviewer")
	d.member("grace", "vision", "visitor")
	d.admin.send("PATCH /users/grace", `{"disabled": true}`)
	d.admin.send("POST "+vision+"/service-accounts", `{"name": "ci", "roles": ["developer"]}`)
	d.admin.send("POST "+vision+"/service-accounts/ci/tokens", `{"name": "nightly", "scope": "read"}`)
	d.ada.call("GET", "/api/v1/users", "").expect(403) // a refusal for the audit log

	d.Password = password
	d.AdminToken = d.admin.send("POST /tokens", `{"name": "scripts"}`).text("token")
	d.MemberToken = d.ada.send("POST /tokens", `{"name": "laptop", "workspace": "vision"}`).text("token")
	d.RefreshToken = d.anonymous().send("POST /login", `{"username": "ada", "password": "`+password+`"}`).text("refresh_token")
	d.show("", "/me /users /tokens /workspaces")
	d.show(vision, ". /members /roles /service-accounts")
}

func (d *dataSet) addPools() {
	d.admin.send("PATCH /pools/local", `{"allow_unisolated": true, "min_run_time": "3m", "domain_label": "rack"}`)
	d.admin.send("PATCH /pools/local/labels", `{"nodes": ["n1", "n2"], "set": {"rack": "r1"}}`)
	d.admin.send("PUT /pools/local/check-settings", `{"skip": ["all-reduce"], "wait": "10m"}`)
	checked := "/pools/local/checks/" + d.admin.send("POST /pools/local/checks", `{}`).at("id")
	eventually(d.t, "the check's end", func() bool { return d.admin.send("GET "+checked, "").at("ended_at") != "null" })
	d.admin.send("PUT "+vision+"/quotas/local", `{"gpus": 8, "max_gpus": 16, "max_user_gpus": 16, "max_memory": "4Ti"}`)
	d.admin.send("POST /pools", `{"name": "lab", "engine": "docker", "settings": {"hosts": ["gpu1=unix:///nonexistent/docker.sock"],
		"default_image": "python:3", "env": {"NCCL_DEBUG": "WARN"}, "registry_logins": "registry.example.com ada throw-away"}}`)
	d.admin.send("PUT "+vision+"/quotas/lab", `{"max_gpus": 4, "max_run_time": "1d"}`)
	d.admin.send("PUT /mappings", `{"kind": "queue", "name": "gpu", "target": "local"}`)
	// It is called off, since a window would open some day.
	window := d.admin.send("POST /pools/local/maintenance", `{"kind": "drain", "nodes": ["n1"], "reason": "firmware", "starts_at": "`+nextMonth+`"}`)
	d.admin.send("POST /pools/local/maintenance/"+window.at("id")+"/resume", `{"skip_check": true}`)
	d.show("", "/pools/lab /mappings "+checked)
	d.show("/pools/local", ". /quotas /checks /maintenance")
	d.show(vision, "/quotas")
}

func (d *dataSet) addAssets() {
	d.admin.send("POST /storage", `{"name": "nas", "kind": "nfs", "source": "nas.example.com:/data", "mount_path": "/nonexistent/nas"}`)
	d.admin.send("PUT "+vision+"/storage/nas", `{"folder": "vision"}`)
	d.ada.send("POST "+vision+"/assets/datasets", `{"name": "faces", "storage": "nas", "path": "faces/1", "mount_path": "/data", "visibility": "workspace"}`)
	d.ada.send("POST "+vision+"/assets/datasets/faces/versions", `{"path": "faces/2", "note": "cleaned"}`)
	d.ada.send("POST "+vision+"/assets/images", `{"name": "torch", "image": "registry.example.com/torch:2"}`)
	d.ada.send("POST "+vision+"/assets/code", `{"name": "trainer", "url": "https://git.example.com/trainer.git", "ref": "main", "token": "throw-away"}`)
	d.ada.send("POST "+vision+"/assets/secrets", `{"name": "API_KEY", "value": "`+secretValue+`"}`)
	d.admin.send("PATCH "+vision+"/defaults", `{"pool": "local", "visibility": "workspace"}`)
	d.admin.send("PATCH "+vision+"/log-settings", `{"retention_days": 36500, "max_job_size": "1Gi"}`)
	template := d.ada.send("POST "+vision+"/templates", `{"name": "finetune", "visibility": "workspace", "spec": {"name": "finetune",
		"command": "python train.py", "datasets": [{"name": "faces", "version": 1}], "roles": [{"replicas": 2, "gpus": 0.5}]}}`)

	archive := tarOf(d.t, "notes", "from the runtime\n")
	d.admin.send(fmt.Sprintf("POST /runtimes/fabric/archives?version=1&sha256=%x", sha256.Sum256(archive)), string(archive))
	d.admin.send("POST /runtimes/fabric/versions", `{"version": "2", "kind": "folder", "path": "/nonexistent/fabric", "env": {"FABRIC_MODE": "fast"}}`)
	d.show("", "/storage /runtimes")
	d.show(vision, "/storage /defaults /log-settings /assets/datasets /assets/datasets/faces /assets/images /assets/code /assets/secrets")
	d.show(vision+"/templates", ". /"+template.at("id"))
}

func (u *user) submitFile(file string) job {
	u.t.Helper()
	created := u.send("POST /workspaces/"+u.workspace+"/jobs", file, "Content-Type", "text/plain", "Idempotency-Key", fmt.Sprintf("%x", sha256.Sum256([]byte(file))))
	return job{u, decodeJSON[client.Job](u.t, created.body).ID}
}

// showJob waits for the job's end, and returns its route.
func (d *dataSet) showJob(j job, end client.JobState) string {
	j.awaitState(end)
	route := vision + "/jobs/" + j.arg()
	d.show(route, ". /attempts /events /logs?limit=5&order=desc /logs/download")
	return route
}

func (d *dataSet) addJobs() {
	// The log has a full block, a loose one, both streams, bytes that are not UTF-8, and an unfinished line.
	trained := d.ada.submitFile(`
name: Résumé
tags: [baseline]
priority: 3
env: {EPOCHS: 1.10}
roles: [{replicas: 2, gpus: 2}]
command: |
  for step in 1 2 3; do echo "step $step loss=0.$((9 - step))"; done
  [ $RANK = 1 ] && exit
  echo a needle in the first block; yes "a line of filler" | head -n 70000
  printf 'Größe \377\n' >&2; printf unfinished
  mkdir $TRAINYARD_OUTPUT_DIR/checkpoints; echo weights >$TRAINYARD_OUTPUT_DIR/checkpoints/last.pt`)
	route := d.showJob(trained, client.Succeeded)
	eventually(d.t, "the job's metrics", func() bool { return strings.Contains(d.ada.send("GET "+route+"/metrics", "").body, `"loss"`) })
	d.show(route, "/logs?q=needle /logs?q=ne.dle&mode=regex /logs?stream=stderr /logs/count /logs/count?q=filler /metrics")
	d.show(route, "/outputs?path=checkpoints /outputs/file?path=checkpoints/last.pt")

	failed := d.ada.submitFile(`{name: broken, restarts: 1, roles: [{gpus: 1}],
  command: '[ $TRAINYARD_ATTEMPT = 1 ] && echo "CUDA error: uncorrectable ECC error encountered" || echo "ValueError: bad shape"; exit 1'}`)
	d.showJob(failed, client.Failed)
	d.showJob(job{d.ada, decodeJSON[client.Job](d.t, d.ada.send("POST "+route+"/resume", `{"name": "resumed", "command": "true"}`).body).ID}, client.Succeeded)

	stopped := d.ada.submitFile(`{name: stopped, command: "echo up; sleep 600", max_duration: 2h}`)
	stopped.awaitLine("up")
	d.ada.send("POST "+vision+"/jobs/"+stopped.arg()+"/stacks", "")
	stopped.stop()
	d.show(d.showJob(stopped, client.Stopped), "/stacks")

	d.showJob(d.ada.submitFile("#!/bin/bash\n#SBATCH --job-name=script --partition=gpu --nodes=1\necho $SLURM_JOB_NAME\n"), client.Succeeded)
	sweep := d.ada.submitFile(`{name: sweep, array: 0-1, command: echo $TRAINYARD_ARRAY_INDEX, depends_on: [{job: ` + trained.arg() + `, after: success}]}`)
	d.showJob(sweep, client.Succeeded)
	sibling := job{d.ada, sweep.id + 1}
	sibling.awaitState(client.Succeeded)
	d.ada.send("DELETE "+vision+"/jobs/"+sibling.arg(), "")

	d.show(vision, "/arrays/"+sweep.arg()+" /jobs?state=failed /jobs?tag=baseline /logs?q=needle /gpu-hours?from=2020-01-01&to=2020-01-01")
}

func (d *dataSet) addChannels() {
	target := newReceiver(d.server).url
	d.admin.send("POST "+vision+"/channels", `{"name": "alerts", "kind": "webhook", "target": "`+target+`", "events": ["failure", "long_wait"], "long_wait": "1s"}`)
	d.admin.send("POST /me/channels", `{"name": "mine", "kind": "slack", "target": "`+target+`", "events": ["hang"]}`)
	d.showJob(d.ada.submitFile(`{name: reported, command: exit 3}`), client.Failed)
}

// silenceChannels pauses them and bars loopback, so that a later server sends nothing.
func (d *dataSet) silenceChannels() {
	eventually(d.t, "the news of the long wait", func() bool {
		list := d.admin.send("GET "+vision+"/channels/alerts/deliveries", "").body
		return strings.Contains(list, fmt.Sprintf(`"job_id":%d,`, d.Waiting)) && strings.Count(list, `"state"`) == strings.Count(list, `"sent"`)
	})
	d.admin.send("PATCH "+vision+"/channels/alerts", `{"paused": true}`)
	d.admin.send("PATCH /me/channels/mine", `{"paused": true}`)
	d.admin.send("PUT /webhook-networks", `{"networks": ["192.0.2.0/24"]}`)
	d.show("", "/me/channels /webhook-networks")
	d.show(vision+"/channels", ". /alerts/deliveries")
}

// addWaitingJob adds a job that needs uploaded code, a secret, a runtime and a cordoned node.
func (d *dataSet) addWaitingJob() {
	d.Cordon = decodeJSON[int64](d.t, d.admin.send("POST /pools/local/maintenance", `{"kind": "cordon", "nodes": ["n2"], "reason": "a new fan"}`).at("id"))
	script := `echo from the upload; [ "$API_KEY" = "` + secretValue + `" ] && echo with the secret; cat "$TRAINYARD_RUNTIME_FABRIC/notes"`
	code := d.ada.send("POST "+vision+"/uploads/archive", string(tarOf(d.t, "train.sh", script))).text("id")
	waiting := d.ada.submitFile(`{name: waiting, command: bash train.sh, code: "` + code + `", secrets: [API_KEY], runtimes: [fabric/1],
  preemptible: true, roles: [{replicas: 2, gpus: 8, cpus: 1, memory: 1Gi}]}`)
	waiting.await("its reason", func(now client.Job) bool { return now.Waiting.Reason == "maintenance" })
	d.Waiting, d.WaitingLines = waiting.id, []string{"from the upload", "with the secret", "from the runtime"}
	d.show(vision+"/jobs/"+waiting.arg(), "/events")
}

// catchJobs leaves a job running, one stopping and one starting, as a machine's loss would find them.
func (s *server) catchJobs() map[int64]client.JobState {
	admin := s.bearer(s.admin.token, "live")
	running := admin.submitFile(`{name: running, preemptible: true, command: 'echo up; [ $TRAINYARD_ATTEMPT != 1 ] || sleep 600'}`)
	stopping := admin.submitFile(`{name: stopping, preemptible: true, stop_grace: 1h, command: 'trap "" TERM; echo up; sleep 600'}`)
	running.awaitLine("up")
	stopping.awaitLine("up")
	stopping.stop()
	s.holdRunners("held-0", newGate(s.t))
	starting := admin.submitFile(`{name: starting, preemptible: true, command: "true", roles: [{name: held}]}`)
	starting.awaitState(client.Starting)
	return map[int64]client.JobState{running.id: client.Succeeded, stopping.id: client.Stopped, starting.id: client.Succeeded}
}
