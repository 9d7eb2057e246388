package e2e

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
)

// fixture makes what a placeholder in a row stands for, and returns its name or id.
type fixture struct {
	// see is set for a thing that has an owner, and says who may know of it.
	see  rule
	make func(w *walk, owner *user, visibility jobspec.Visibility) string
}

func constant(text string) fixture {
	return fixture{make: func(*walk, *user, jobspec.Visibility) string { return text }}
}

// posted is a thing that the account admin creates. The body takes a new name,
// and the reply's field, or else that name, stands for the thing.
func posted(path, body, field string) fixture {
	return fixture{make: func(w *walk, _ *user, _ jobspec.Visibility) string { return w.post(w.admin, path, body, field) }}
}

// owned is a thing that its owner posts to a list of the workspace, with a name, a visibility and these fields.
func owned(see rule, list, fields string) fixture {
	return fixture{see, func(w *walk, owner *user, visibility jobspec.Visibility) string {
		return w.post(owner, "/api/v1/workspaces/"+owner.workspace+"/"+list, `{"name": %q, "visibility": "`+string(visibility)+`", `+fields+`}`, "id")
	}}
}

const team = "/api/v1/workspaces/team"

// nextMonth is far enough for maintenance to hold no job back.
var nextMonth = time.Now().AddDate(0, 1, 0).Format(time.RFC3339)

var fixtures = map[string]fixture{
	"{workspace}": constant("team"),
	"{pool}":      constant("local"),
	"{member}":    constant("spare"),
	"{password}":  constant(password),
	"{new}":       {make: func(w *walk, _ *user, _ jobspec.Visibility) string { return w.newName() }},
	"{role}":      posted(team+"/roles", `{"name": %q}`, ""),
	"{mapping}": {make: func(w *walk, _ *user, _ jobspec.Visibility) string {
		name := w.newName()
		w.admin.call("PUT", "/api/v1/mappings", `{"kind": "queue", "name": "`+name+`", "target": "local"}`).expect(200)
		return name
	}},
	"{robot}": posted(team+"/service-accounts", `{"name": %q, "roles": ["visitor"]}`, ""),
	"{token}": {make: func(w *walk, owner *user, _ jobspec.Visibility) string {
		return w.post(owner, "/api/v1/tokens", `{"name": %q}`, "id")
	}},
	"{next-month}":  constant(nextMonth),
	"{maintenance}": posted("/api/v1/pools/local/maintenance", `{"kind": "cordon", "reason": %q, "starts_at": "`+nextMonth+`"}`, "id"),
	"{check}":       posted("/api/v1/pools/local/checks", `{"settings": {"accelerator": %q}}`, "id"),
	"{ci}":          constant("ci"),
	"{ci-token}":    posted(team+"/service-accounts/ci/tokens", `{"name": %q}`, "id"),
	"{hook}":        {make: func(w *walk, _ *user, _ jobspec.Visibility) string { return w.hook() }},
	"{channel}":     {make: func(w *walk, _ *user, _ jobspec.Visibility) string { return w.channel(w.admin, "team") }},
	"{own-channel}": {make: func(w *walk, owner *user, _ jobspec.Visibility) string { return w.channel(owner, "") }},
	"{refresh}": {make: func(w *walk, _ *user, _ jobspec.Visibility) string {
		session, err := w.admin.Login(w.t.Context(), client.Credentials{Username: "spare", Password: password})
		check(w.t, err)
		return session.RefreshToken
	}},
	"{node}": {make: func(w *walk, _ *user, _ jobspec.Visibility) string {
		return decodeJSON[client.Pool](w.t, w.admin.call("GET", "/api/v1/pools/local", "").body).Nodes[0].Name
	}},
	// A workspace without jobs, of which the person is an admin.
	"{empty}": {make: func(w *walk, owner *user, _ jobspec.Visibility) string {
		name := w.post(w.admin, "/api/v1/workspaces", `{"name": %q}`, "")
		me, err := owner.Me(w.t.Context())
		check(w.t, err)
		_, err = w.admin.SetMember(w.t.Context(), name, me.Username, []string{"admin"})
		check(w.t, err)
		return name
	}},
	// An archive that is also a batch of chunks: its one file is named by its hash.
	"{tar}": {make: func(w *walk, _ *user, _ jobspec.Visibility) string {
		return string(tarOf(w.t, fmt.Sprintf("%x", sha256.Sum256([]byte("text"))), "text"))
	}},
	"{tar-sum}": {make: func(w *walk, _ *user, _ jobspec.Visibility) string {
		return fmt.Sprintf("%x", sha256.Sum256(tarOf(w.t, fmt.Sprintf("%x", sha256.Sum256([]byte("text"))), "text")))
	}},
	// A runtime whose default has moved from version 1 to 2.
	"{runtime}": {make: func(w *walk, _ *user, _ jobspec.Visibility) string {
		name := w.newName()
		for _, version := range []string{"1", "2"} {
			_, err := w.admin.AddRuntimeVersion(w.t.Context(), name, client.NewRuntimeVersion{Version: version, Kind: client.RuntimeFolder, Path: "/usr/share"})
			check(w.t, err)
		}
		_, err := w.admin.SetRuntimeDefault(w.t.Context(), name, client.RuntimeDefault{Version: "2"})
		check(w.t, err)
		return name
	}},
	// A pool whose Docker is not there.
	"{added}": {make: func(w *walk, _ *user, _ jobspec.Visibility) string {
		return w.post(w.admin, "/api/v1/pools", `{"name": %q, "engine": "docker", "settings": {"hosts": ["unix://`+w.dataDir+`/none"]}}`, "")
	}},
	"{folder}":  {make: func(w *walk, _ *user, _ jobspec.Visibility) string { return w.t.TempDir() }},
	"{storage}": {make: func(w *walk, _ *user, _ jobspec.Visibility) string { return w.storage(w.newName()) }},
	"{granted}": {make: func(w *walk, _ *user, _ jobspec.Visibility) string { return w.storage(w.newName(), "team") }},
	"{dataset}": {readDatasets, func(w *walk, owner *user, visibility jobspec.Visibility) string {
		// Members' datasets may not overlap, so each has a storage of its own.
		fields := fmt.Sprintf(`"storage": %q, "path": "."`, w.storage(w.newName(), owner.workspace))
		return owned(readDatasets, "assets/datasets", fields).make(w, owner, visibility)
	}},
	"{image}":  owned(readAssets, "assets/images", `"image": "python:3"`),
	"{source}": owned(readAssets, "assets/code", `"url": "https://git.invalid/r.git"`),
	"{secret}": owned(readAssets, "assets/secrets", `"value": "a secret value"`),
	"{job}": {readJobs, func(_ *walk, owner *user, visibility jobspec.Visibility) string {
		spec := shell(`echo line; echo text > "$TRAINYARD_OUTPUT_DIR/file"`, 1)
		spec.Visibility = visibility
		job := owner.submit(spec)
		job.awaitState(client.Succeeded)
		return job.arg()
	}},
	"{running}": {readJobs, func(_ *walk, owner *user, visibility jobspec.Visibility) string {
		spec := shell("sleep 600", 1)
		spec.Visibility, spec.Preemptible = visibility, true // so that no reservation holds it back
		job := owner.submit(spec)
		job.awaitState(client.Running)
		owner.call("POST", job.path()+"/stacks", "").expect(http.StatusOK)
		return job.arg()
	}},
	"{queued}": {readJobs, func(_ *walk, owner *user, visibility jobspec.Visibility) string { return queued(owner, visibility, "") }},
	"{template}": {readJobs, func(w *walk, owner *user, visibility jobspec.Visibility) string {
		saved, err := owner.SaveTemplate(w.t.Context(), owner.workspace, client.NewTemplate{Name: w.newName(), Visibility: visibility, Spec: shell("true", 1)})
		check(w.t, err)
		return strconv.FormatInt(saved.ID, 10)
	}},
	"{array}": {readJobs, func(_ *walk, owner *user, visibility jobspec.Visibility) string {
		return queued(owner, visibility, "0-1")
	}},
}

// onTheGPU leaves room for others. By default, a job would take or reserve the GPU's whole node.
func onTheGPU(command string) jobspec.Spec {
	spec := withGPUs(1, shell(command, 1))
	spec.Roles[0].CPUs, spec.Roles[0].Memory = jobspec.One, 512*jobspec.MiB
	return spec
}

// queued submits a job that waits for the pool's one GPU.
func queued(owner *user, visibility jobspec.Visibility, array string) string {
	spec := onTheGPU("true")
	spec.Visibility, spec.Array = visibility, array
	return owner.submit(spec).arg()
}

func newWalk(t *testing.T) *walk {
	w := &walk{server: startServer(t, withFlags("--simulate", "1x1")), people: map[string]*person{}, things: map[string]string{}}
	w.admin.call("PATCH", "/api/v1/pools/local", `{"allow_unisolated": true}`).expect(http.StatusOK)
	w.admin.submit(onTheGPU("sleep 600")).awaitState(client.Running)
	w.member("spare", "team", "visitor")
	w.people["colleague"] = &person{name: "colleague", standing: "colleague", user: w.member("colleague", "team", "developer")}
	for _, standing := range standings {
		p := &person{name: "the-" + standing, standing: standing}
		switch standing {
		case "anonymous":
		case "account-admin":
			_, err := w.admin.CreateUser(t.Context(), client.NewUser{Username: p.name, Password: password, Admin: true})
			check(t, err)
		case "owner":
			w.member(p.name, "team", "admin")
		case "outsider":
			w.member(p.name, "other", "admin")
		default:
			w.member(p.name, "team", standing)
		}
		w.people[standing] = p
		w.enter(p)
	}
	w.admin.call("POST", team+"/service-accounts", `{"name": "ci", "roles": ["visitor"]}`).expect(http.StatusCreated)
	w.restoreTeam()
	return w
}

func (w *walk) newName() string {
	w.serial++
	return "n" + strconv.Itoa(w.serial)
}

func (w *walk) post(as *user, path, body, field string) string {
	name := w.newName()
	created := as.call("POST", path, fmt.Sprintf(body, name)).object()
	if created["status"] != nil {
		w.t.Fatalf("POST %s: %v", path, created)
	}
	if field == "" {
		return name
	}
	return fmt.Sprint(created[field])
}

// thing returns what a placeholder stands for: a new one for a request that will change it.
func (w *walk) thing(name string, p *person, kind string, fresh bool) string {
	f, known := fixtures[name]
	if !known {
		w.t.Fatalf("%s is not in fixtures", name)
	}
	owner, visibility := p, jobspec.Visibility("private")
	switch {
	case kind == "elsewhere":
		owner, visibility = w.people["outsider"], "workspace"
	case kind == "shared":
		owner, visibility = w.people["colleague"], "workspace"
	case kind == "private", p.standing == "anonymous", p.standing == "outsider" && f.see != "":
		owner = w.people["colleague"]
	}
	key := name + owner.name + string(visibility)
	if !fresh && w.things[key] != "" {
		return w.things[key]
	}
	as := owner.during(w.t)
	if owner.standing == "outsider" {
		as.workspace = "other"
	}
	// These own only what they made while they had another role.
	if f.see != "" && (owner.standing == "labeler" || owner.standing == "visitor") {
		w.setRole(owner.name, "developer")
		defer w.setRole(owner.name, owner.standing)
	}
	thing := f.make(w, as, visibility)
	if !fresh {
		w.things[key] = thing
	}
	return thing
}

// storage registers a new folder, and opens it to the workspaces, so that all datasets may have one path.
func (w *walk) storage(name string, workspaces ...string) string {
	w.admin.call("POST", "/api/v1/storage", fmt.Sprintf(`{"name": %q, "kind": "host", "mount_path": %q}`, name, w.t.TempDir())).expect(http.StatusCreated)
	for _, workspace := range workspaces {
		w.admin.call("PUT", "/api/v1/workspaces/"+workspace+"/storage/"+name, `{"open": true}`).expect(http.StatusOK)
	}
	return name
}

// hook returns the URL of the walk's one receiver.
func (w *walk) hook() string {
	if w.things["hook"] == "" {
		w.things["hook"] = newReceiver(w.server).url
	}
	return w.things["hook"]
}

// channel makes the same channel anew, since there may be only a few.
func (w *walk) channel(as *user, workspace string) string {
	if err := as.DeleteChannel(w.t.Context(), workspace, "alerts"); !client.HasStatus(err, http.StatusNotFound) {
		check(w.t, err)
	}
	_, err := as.CreateChannel(w.t.Context(), workspace, client.NewChannel{Name: "alerts", Kind: client.ChannelWebhook, Target: w.hook()})
	check(w.t, err)
	return "alerts"
}

func (w *walk) setRole(username, role string) {
	_, err := w.admin.SetMember(w.t.Context(), "team", username, []string{role})
	check(w.t, err)
}

// restore undoes what a request did to things that later rows need.
func (w *walk) restore(row accessRow, p *person) {
	switch {
	case slices.Contains(endsSession, row.route):
		w.enter(p)
	case strings.Contains(row.route+row.body, "{member}"):
		w.restoreTeam()
	}
}

func (w *walk) restoreTeam() {
	_, err := w.admin.HandOver(w.t.Context(), "team", "the-owner")
	check(w.t, err)
	w.setRole("spare", "visitor")
}
