package e2e

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
)

func fixtureFile(t *testing.T, name string) (path, text string) {
	path, err := filepath.Abs(filepath.Join("../jobspec/jobfile/testdata", name))
	check(t, err)
	data, err := os.ReadFile(path)
	check(t, err)
	return path, string(data)
}

// post submits the text of a job file.
func (u *user) post(query, text string) job {
	u.t.Helper()
	return job{u, decodeJSON[client.Job](u.t, u.call("POST", "/api/v1/workspaces/"+u.workspace+"/jobs?"+query, text).expect(201).body).ID}
}

func (u *user) sbatch(directives, command string) job {
	u.t.Helper()
	return u.post("", "#!/bin/bash\n#SBATCH "+directives+"\n"+command+"\n")
}

const vertexOnBucket = `workerPoolSpecs:
  - replicaCount: 1
    machineSpec: {machineType: n1-standard-4, acceleratorType: NVIDIA_TESLA_P100, acceleratorCount: 1}
    containerSpec:
      imageUri: example/trainer:3
      args: [gs://team-data/in.txt, "", "a  'b' $HOME *", 1.10]
`

func TestJobFilesOfOtherSystems(t *testing.T) {
	t.Parallel()
	s := startServer(t, withFlags("--simulate", "4x8"), withStorage)
	s.putOnStorage("default/data/in.txt", "from the bucket")
	s.registerStorage("default")
	run := func(name string, test func(t *testing.T, u *user)) {
		t.Run(name, func(t *testing.T) { test(t, s.admin.during(t)) })
	}

	run("an image needs a pool with containers", func(t *testing.T, u *user) {
		d := u.desk()
		d.write("job.yaml=" + vertexOnBucket)
		d.exits(1, "job", "submit", "job.yaml").says("Read as a Vertex AI job: 1 instance, 1 GPU, 4 CPUs.", "line 5: image cannot be used", "--ignore-image",
			"line 3: the pool local has no NVIDIA_TESLA_P100", "line 6: gs://team-data stays as written")
		d.exits(1, "job", "submit", "job.yaml", "--ignore-image").says("--command")
	})

	run("a bucket is mapped only under an open grant", func(t *testing.T, u *user) {
		d := u.desk()
		d.write("job.yaml=" + vertexOnBucket)
		d.exits(1, "mapping", "set", "bucket", "gs://team-data", "disk/../etc").says("must not have ..")
		d.exits(0, "mapping", "set", "bucket", "gs://team-data/", "disk/default/data")
		d.exits(1, "mapping", "set", "bucket", "gs://team-data/x", "disk").says("overlaps gs://team-data")
		d.exits(0, "mapping", "set", "accelerator", "NVIDIA_TESLA_P100", "any")
		d.exits(0, "mapping", "list").hasRow("bucket gs://team-data disk/default/data")
		u.expectRefused(jobspec.Spec{Name: "a", Command: "true", Vertex: &jobspec.Vertex{Buckets: []string{"gs://team-data"}}}, "vertex.buckets[0]")

		d.exits(0, "storage", "grant", "disk", "--folder", "default", "--open")
		file := u.post("ignore_image=true&command="+url.QueryEscape(`sh -c 'cat "$1"; printf "[%s]\n" "$@"' sh`), vertexOnBucket)
		file.awaitState(client.Succeeded)
		file.expectTexts("chief-0", "from the bucket", "[/gcs/team-data/in.txt]", "[]", "[a  'b' $HOME *]", "[1.10]")
		d.exits(0, "mapping", "remove", "bucket", "gs://team-data")
		d.exits(1, "mapping", "remove", "bucket", "gs://team-data")
	})

	run("a queue stands for a pool, and whole nodes get its size", func(t *testing.T, u *user) {
		const script = "#BSUB -q batch -nnodes 2 -B\ntrue\n"
		read, err := u.Convert(t.Context(), u.workspace, []byte(script), client.FileOptions{})
		if check(t, err); read.Spec.Pool != "" || len(read.Warnings) != 2 {
			t.Errorf("got %+v", read)
		}
		u.desk().exits(1, "mapping", "set", "queue", "batch", "nowhere").says("must be a pool's name")
		u.desk().exits(0, "mapping", "set", "queue", "batch", "local")
		reply := decodeJSON[client.Job](t, u.call("POST", "/api/v1/workspaces/default/jobs", script).expect(201).body)
		if role := reply.Spec.Roles[0]; role.GPUs != 8*jobspec.One || role.CPUs != 128*jobspec.One || role.Memory != jobspec.TiB || len(reply.Read.Warnings) != 1 {
			t.Errorf("got %+v, read as %+v", role, reply.Read)
		}
		job{u, reply.ID}.awaitState(client.Succeeded)
		u.desk().typing("#BSUB -J a", "#BSUB -gpu num=9").exits(1, "job", "submit", "-").says("line 2: roles[0].gpus cannot be met")
	})

	run("the classic mistake", func(t *testing.T, u *user) {
		const file = "workerPoolSpecs:\n  workerPoolSpec:\n    replicaCount: 1\n  workerPoolSpec:\n    replicaCount: 2\n"
		const corrected = "workerPoolSpecs:\n  - replicaCount: 1\n  - replicaCount: 2\n"
		u.desk().typing(file).exits(1, "job", "convert", "-", "--json").prints("").says("line 4: workerPoolSpec is given twice", corrected)
		refusal := decodeJSON[client.Problem](t, u.call("POST", "/api/v1/workspaces/default/jobs", file).expect(422).body)
		if refusal.Corrected != corrected || refusal.Errors[0].Line != 4 {
			t.Errorf("got %+v", refusal)
		}
	})

	run("the box on Create Task", func(t *testing.T, u *user) {
		b := openBrowser(t, s)
		b.signInAt("/workspaces/default/jobs/new")
		b.excuse("422")
		b.click("Start from a job file")
		b.fill("Paste it", "#BSUB -W 1:00:00")
		b.follow("Read the file")
		b.awaitText("#job-file", "line 1: -W is 1:00:00")
		path, text := fixtureFile(t, "lsf/per-task.lsf")
		b.do(chromedp.SetUploadFiles(chromedp.CSS("[name=file]"), []string{path}))
		b.follow("Read the file")
		b.awaitText("#file-read", "2 instances, 8 GPUs, 12 CPUs")
		b.awaitText("#file-read", "line 5: -gpu num=1 is replaced")
		b.follow("OK")
		list, err := u.Jobs(t.Context(), u.workspace, client.JobFilter{Name: "sweep"})
		if check(t, err); len(list.Jobs) != 3 {
			t.Fatalf("got %d jobs", len(list.Jobs))
		}
		want, err := u.Convert(t.Context(), u.workspace, []byte(text), client.FileOptions{Pool: "local"})
		check(t, err)
		got := job{u, list.Jobs[0].ID}.get().Spec
		if want.Spec.Command = strings.TrimSpace(want.Spec.Command); got.YAML() != want.Spec.YAML() {
			t.Errorf("the form made\n%s\nof\n%s", got.YAML(), want.Spec.YAML())
		}
	})
}

func TestDependenciesOfBatchScripts(t *testing.T) {
	eachDatabase(t, func(t *testing.T, database serverOption) {
		u, first, last := startServer(t, database, withFlags("--simulate", "1x1")).admin, newGate(t), newGate(t)
		u.sbatch("-J train", "exit 1").awaitState(client.Failed) // an earlier run of the name
		before := u.sbatch("-J before", first.wait)
		train := u.sbatch(fmt.Sprintf("-J train -d afterok:%d", before.id), last.wait)
		sweep := u.sbatch("-J sweep -a 1-3", fmt.Sprintf("case $TRAINYARD_ARRAY_INDEX in 1) %s;; 2) %[1]s; exit 1;; 3) %s;; esac", first.wait, last.wait))

		started := u.sbatch(fmt.Sprintf("-d after:%d", train.id), "true")
		later := u.submitAfter("true", jobspec.Dependency{Job: train.id, After: jobspec.AfterStart, Delay: jobspec.Duration(time.Second)})
		muchLater := u.sbatch(fmt.Sprintf("-d after:%d+60", train.id), "true")
		either := u.sbatch(fmt.Sprintf("-d afterok:%d?afterok:%d_1", train.id, sweep.id), "true")
		neither := u.sbatch(fmt.Sprintf("-d afternotok:%d?afterok:%d_2", before.id, sweep.id), "true")
		paired := u.sbatch(fmt.Sprintf("-a 1-3 -d aftercorr:%d", sweep.id), "true").elements()
		whole := u.sbatch(fmt.Sprintf("-d afterany:%d", sweep.id), "true")
		named := u.post("", "#BSUB -w 'done(train) && ended(swe*)'\ntrue\n")
		single := u.sbatch("-J train -d singleton", "true")
		u.call("POST", "/api/v1/workspaces/default/jobs", "#BSUB -w done(nobody)\ntrue\n").expect(422)
		if want := []jobspec.Dependency{train.ends(jobspec.AfterSuccess), {Array: sweep.id, After: jobspec.AfterEnd}}; !slices.Equal(named.get().Spec.DependsOn, want) {
			t.Errorf("the names stand for %v", named.get().Spec.DependsOn)
		}
		started.awaitWaiting("dependency", fmt.Sprintf("needs job %d to start", train.id))
		either.awaitWaiting("dependency", fmt.Sprintf("needs job %d to succeed, or needs job %d to succeed", train.id, sweep.id))

		first.open()
		for _, released := range []job{started, later, either, paired[0]} {
			released.awaitState(client.Succeeded)
		}
		neither.expectNeverRan("no alternative can be met")
		paired[1].expectNeverRan(fmt.Sprintf("needs the job with its index in array %d to succeed, but it failed", sweep.id))
		paired[2].awaitWaiting("dependency", "the job with its index")
		whole.awaitWaiting("dependency", "2 of 3")
		single.awaitWaiting("dependency", "needs earlier jobs of its name to end")

		last.open()
		for _, released := range []job{paired[2], whole, named, single} {
			released.awaitState(client.Succeeded)
		}
		muchLater.awaitWaiting("dependency", "to have started 1h ago")
	})
}
