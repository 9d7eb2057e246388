package slurm

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/trainyard/trainyard/e2e/testbed"
	"github.com/trainyard/trainyard/internal/testenv"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/scheduler/engine"
	"github.com/trainyard/trainyard/scheduler/engine/batch"
	"github.com/trainyard/trainyard/scheduler/engine/batch/batchtest"
	"github.com/trainyard/trainyard/scheduler/engine/enginetest"
	"github.com/trainyard/trainyard/scheduler/engine/sshlogin/sshtest"
)

func TestMain(m *testing.M) { batchtest.Main(m) }

var (
	shell = batchtest.Shell
	check = batchtest.Check
)

type cluster struct{ *testbed.Slurm }

func (c cluster) pool(t *testing.T, settings Settings, env ...string) *batchtest.Pool {
	return batchtest.New(t, Kind, &settings, &settings.Settings, slices.Concat(c.Env, env))
}

// jobs returns a format of squeue's for each of a pool's jobs.
func (c cluster) jobs(t *testing.T, p *batchtest.Pool, format string) (jobs []string) {
	for line := range strings.Lines(c.Run(t, "squeue", "-h", "-t", "all", "-S", "i", "-o", "%j "+format)) {
		if name, rest, _ := strings.Cut(strings.TrimSpace(line), " "); strings.Contains(name, p.Site.Mark) {
			jobs = append(jobs, rest)
		}
	}
	return jobs
}

func TestSlurm(t *testing.T) {
	t.Parallel()
	// Only the backfill scheduler starts heterogeneous jobs, and estimates starts.
	c := cluster{testbed.StartSlurm(t, "SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,bf_interval=1", "PrivateData=jobs",
		"PartitionName=short Nodes=n[1-2] MaxTime=5")}
	t.Run("conformance", func(t *testing.T) {
		t.Parallel()
		enginetest.Run(t, func(t *testing.T) enginetest.Bed {
			t.Parallel()
			return c.pool(t, Settings{}).Bed()
		})
	})
	for name, test := range map[string]func(*testing.T){
		"over SSH, as mapped users": c.overSSH, "roles and shared nodes": c.shapes, "refusals": c.refusals,
		"hostile text": c.hostileText, "lost answers": c.lostAnswers, "one status call": c.oneStatusCall, "Apptainer": c.apptainer,
		"a name like a row": c.nameLikeARow, "a full cluster": c.fullCluster, "a quick exit on scancel": c.quickExit,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}

func (c cluster) overSSH(t *testing.T) {
	testenv.Program(t, "sudo")
	host := sshtest.Start(t, sshtest.Options{})
	p := c.pool(t, Settings{Settings: batch.Settings{
		SSH: host.Target(), SSHKey: host.Key, SSHHostKeys: host.HostKeys, Users: map[string]string{"ann": "daemon", "@audio": "bin"},
	}}).Open()
	// Ann's second attempt waits, with its tokens on the disk.
	waiting := p.Plan(shell("true", 1, 0))
	waiting.Job.Spec.Batch = &jobspec.Batch{Dialect: jobspec.Slurm, Site: map[string]string{"nodelist": "n3"}, Whole: []jobspec.Resource{jobspec.ResourceCPUs}}
	blocker := c.Run(t, "sbatch", "--parsable", "-w", "n3", "-o", "/dev/null", "--wrap", "exec sleep 600")
	defer c.Run(t, "scancel", blocker)
	check(t, p.Start(t.Context(), waiting.Attempt))
	tokens, _ := filepath.Glob(p.Dir + "/*/attempts/*/boot/*")
	if len(tokens) != 1 {
		t.Fatalf("the waiting attempt has the tokens %q", tokens)
	}

	host.HangUp()
	peek := fmt.Sprintf("id -un; cat %s >/dev/null 2>&1 && echo read || echo denied; sudo -n true 2>/dev/null || echo no sudo", tokens[0])
	bobs := p.Plan(shell(peek, 2, 1))
	bobs.Job.Owner, bobs.Job.Workspace = "bob", "audio"
	check(t, p.Start(t.Context(), bobs.Attempt))
	p.ExpectLines(bobs, "bin|denied|no sudo", "bin|denied|no sudo")
	p.ExpectLines(p.Run(shell(peek, 1, 0)), "daemon|read|no sudo")

	stranger := p.Plan(shell("true", 1, 0))
	stranger.Job.Owner = "eve"
	p.ExpectRefusal(stranger, "eve has no Unix user")
	if copies, _ := filepath.Glob(p.Dir + "/*/trainyard-*"); len(copies) != 2 {
		t.Errorf("want a runner for each user, got %q", copies)
	}
	for _, finding := range p.Test(t.Context()) {
		if finding.Result != engine.Pass {
			t.Errorf("%+v", finding)
		}
	}
	outputs := filepath.Join(p.Dir, p.Site.Mark+"-bin/outputs", p.Site.OutputPath(bobs.Job))
	check(t, os.WriteFile(outputs+"/file", nil, 0o600))
	check(t, p.RemoveOutput(t.Context(), bobs.Job))
	if _, err := os.Stat(outputs); err == nil {
		t.Error("the output folder is still there")
	}
}

func (c cluster) shapes(t *testing.T) {
	p := c.pool(t, Settings{}).Open()
	const count = `IFS=, read -ra gpus <<<"$CUDA_VISIBLE_DEVICES"; echo ${#gpus[@]}`
	mixed := p.Run(jobspec.Spec{Name: "mixed", Command: count, Roles: []jobspec.Role{{Name: "ps"}, {Name: "master", GPUs: jobspec.One}, {Name: "worker", Replicas: 2, GPUs: 2 * jobspec.One}}})
	p.ExpectLines(mixed, "1", "2", "2", "0")
	if got := c.jobs(t, p, "%D %b"); !slices.Equal(got, []string{"1 gres:gpu:1", "2 gres:gpu:2"}) {
		t.Errorf("the components are %q", got)
	}
	// Four instances on the partition's two nodes.
	p = c.pool(t, Settings{Partition: "short"}).Open()
	shared := p.Run(shell(`echo $SLURMD_NODENAME $CUDA_VISIBLE_DEVICES`, 4, 1))
	devices := map[string]bool{}
	for _, r := range shared.Runners {
		if words := strings.Fields(strings.Join(r.AwaitEnd(t).Text(), " ")); len(words) == 2 && len(words[1]) == 1 {
			devices[fmt.Sprint(words)] = true
		}
	}
	held := p.Await(shared, "the end", func(held engine.Held) bool { return len(held.Ended) == 4 })
	if len(devices) != 4 || !maps.Equal(held.Nodes, map[string]string{"worker-0": "n1", "worker-1": "n1", "worker-2": "n2", "worker-3": "n2"}) {
		t.Errorf("devices %v on %v", devices, held.Nodes)
	}
	check(t, p.Stop(t.Context(), shared.ID))
	if got := c.jobs(t, p, "%T"); got[0] != "COMPLETED" {
		t.Errorf("the site's accounts show a success as %s", got[0])
	}
}

func (c cluster) refusals(t *testing.T) {
	p := c.pool(t, Settings{}).Open()
	p.ExpectRefusal(p.Plan(shell("true", 1, 9)), "sbatch: error: Batch job submission failed: Requested node configuration is not available")
	p.ExpectRefusal(p.Plan(shell("true", 5, 8)), "do not fit the 4 nodes")
	image := shell("true", 1, 0)
	image.Image = "pytorch/pytorch"
	p.ExpectRefusal(p.Plan(image), "no container images")
	dataset := p.Plan(shell("true", 1, 0))
	dataset.Mounts = []engine.Mount{{Label: "the dataset d", Storage: engine.Storage{NodePath: "/shared"}, Folder: "vision", Path: "d", Target: "/mnt/data/d"}}
	p.ExpectRefusal(dataset, "set its mount_path to /shared/vision/d")
	for site, words := range map[[2]string]string{
		{"constraint", "nope"}: "Invalid feature specification", {"gres", "gpu:8"}: "asks for GPUs", {"nodelist", "/etc/hosts"}: "not a file", {"nodelist", "n[1-3]"}: "sbatch: error",
	} {
		script := shell("true", 1, 0)
		script.Batch = &jobspec.Batch{Dialect: jobspec.Slurm, Site: map[string]string{site[0]: site[1]}}
		p.ExpectRefusal(p.Plan(script), words)
	}
	long := shell("true", 1, 0)
	long.MaxDuration, long.Batch = jobspec.Duration(time.Hour), &jobspec.Batch{Dialect: jobspec.Slurm, Queue: "short"}
	p.ExpectFault(p.Run(long), engine.Refused, "PartitionTimeLimit")
}

func (c cluster) hostileText(t *testing.T) {
	p := c.pool(t, Settings{}).Open()
	const lines = "'\"`id`\n#SBATCH --nodes=3\n#BSUB -n 9\n#PBS -l nodes=4\n: --gres=gpu:8 %j"
	spec := shell("#SBATCH --time=9\nprintf '%s' \"$A\" | wc -l; echo up; exec sleep 600", 1, 1)
	spec.Name, spec.Env = lines, map[string]string{"A": lines, "SBATCH_PARTITION": "short"}
	spec.Batch = &jobspec.Batch{Dialect: jobspec.Slurm, Queue: "short --nodes=2", Given: map[string]string{"gpus": "32", "nodes": "4", "mem-per-cpu": "9999"}, Site: map[string]string{"comment": "' --nodes=2 : "}}
	a := p.Run(spec)
	a.Runners[0].AwaitLine(t, "up")
	a.Runners[0].AwaitLine(t, "4")
	id := c.jobs(t, p, "%i")[0]
	if got := c.jobs(t, p, "%D %C %P"); !slices.Equal(got, []string{"1 1 gpu"}) || !strings.Contains(c.Run(t, "scontrol", "-d", "show", "job", id), "GRES=gpu:1(") {
		t.Errorf("the allocation is %q", got)
	}
	listed := c.Run(t, "scontrol", "show", "job", id) + c.Run(t, "scontrol", "write", "batch_script", id, "-") + strings.Join(batchtest.Processes(t), "\n")
	saved, _ := filepath.Glob(fmt.Sprintf("%s/state/hash.*/job.%s/*", c.Dir, id))
	for _, file := range saved {
		data, err := os.ReadFile(file)
		check(t, err)
		listed += string(data)
	}
	if len(saved) != 2 || strings.Contains(listed, a.Runners[0].Token) || strings.Contains(listed, "#PBS -l nodes=4") {
		t.Errorf("a token or a user's text is among what Slurm keeps in %q", saved)
	}
}

// lostAnswers has sbatch accept a job and fail, and then fail without having sent one.
func (c cluster) lostAnswers(t *testing.T) {
	bin := t.TempDir()
	p := c.pool(t, Settings{}, "PATH="+bin+":"+os.Getenv("PATH")).Open()
	const timedOut = `echo "sbatch: error: Batch job submission failed: Socket timed out on send/recv operation" >&2; exit 1`
	sbatch, squeue := testenv.Program(t, "sbatch"), testenv.Program(t, "squeue")
	expectUnknown := func(a batchtest.Attempt) {
		if err := p.Start(t.Context(), a.Attempt); err == nil || !strings.Contains(err.Error(), "timed out") {
			t.Fatalf("got %v", err)
		} else if _, final := err.(*engine.Refusal); final {
			t.Fatalf("a timeout passed for a refusal: %v", err)
		}
	}
	batchtest.Wrap(t, bin, sbatch, `"$real" "$@" >/dev/null; `+timedOut)
	batchtest.Wrap(t, bin, squeue, timedOut)
	accepted := p.Plan(shell("echo once", 1, 0))
	expectUnknown(accepted)
	check(t, os.Remove(bin+"/squeue"))
	p.Insist(accepted)

	batchtest.Wrap(t, bin, sbatch, timedOut)
	dropped := p.Plan(shell("echo once", 1, 0))
	expectUnknown(dropped)
	p.Await(dropped, "the failure as its reason", func(h engine.Held) bool { return h.Pending != nil && strings.Contains(h.Pending.Message, "timed out") })
	// A first submit that lands late makes two allocations.
	batchtest.Wrap(t, bin, sbatch, `"$real" "$@" <script; "$real" "$@"`)
	p.Insist(dropped)
	for _, a := range []batchtest.Attempt{accepted, dropped} {
		p.ExpectLines(a, "once")
		check(t, p.Stop(t.Context(), a.ID))
		if keys := a.Runners[0].State().Keys; keys != 1 {
			t.Errorf("%d runners came", keys)
		}
	}
	if jobs := c.jobs(t, p, "%i"); len(jobs) != 3 {
		t.Errorf("want one job and then two, got %q", jobs)
	}

	batchtest.Wrap(t, bin, sbatch, `echo "sbatch: error: QOSMaxSubmitJobPerUserLimit" >&2; exit 1`)
	putOff := p.Plan(shell("true", 1, 0))
	if err := p.Start(t.Context(), putOff.Attempt); err == nil {
		t.Error("a job that was put off counts as started")
	}
	p.Await(putOff, "the limit", func(h engine.Held) bool {
		return h.Pending != nil && h.Pending.Queued && strings.Contains(h.Pending.Message, "QOSMaxSubmit")
	})
	check(t, os.Remove(bin+"/sbatch"))
	p.Insist(putOff)
}

func (c cluster) fullCluster(t *testing.T) {
	bin := t.TempDir()
	batchtest.Wrap(t, bin, testenv.Program(t, "sbatch"), `echo >>"$here/calls"; echo "sbatch: error: QOSMaxSubmitJobPerUserLimit" >&2; exit 1`)
	settings := Settings{Settings: batch.Settings{PollInterval: jobspec.Duration(5 * time.Minute)}}
	p := c.pool(t, settings, "PATH="+bin+":"+os.Getenv("PATH")).Open()
	a := p.Plan(shell("true", 1, 0))
	for range 5 {
		if err := p.Start(t.Context(), a.Attempt); err == nil || !strings.Contains(err.Error(), "QOSMaxSubmit") {
			t.Fatalf("got %v", err)
		}
	}
	if calls, _ := os.ReadFile(bin + "/calls"); len(calls) != 1 {
		t.Errorf("sbatch ran %d times", len(calls))
	}
	check(t, p.Stop(t.Context(), a.ID))
	if list, err := p.List(t.Context()); err != nil || len(list) > 0 {
		t.Errorf("after its stop: %+v, %v", list, err)
	}
}

// quickExit has several commands, since each beats its runner's signal only about half the time.
func (c cluster) quickExit(t *testing.T) {
	p := c.pool(t, Settings{}).Open()
	for range 5 {
		r := p.Run(shell("trap 'exit 0' TERM; echo $SLURM_JOB_ID; echo up; sleep 600 & wait", 1, 0)).Runners[0]
		c.Run(t, "scancel", r.AwaitLine(t, "up").Text()[0])
		if exit := r.AwaitEnd(t).Exit; !exit.Stopped {
			t.Errorf("a cancelled command passes for a success: %+v", exit)
		}
	}
}

func (c cluster) nameLikeARow(t *testing.T) {
	const prefix = "ty-rows-"
	var ids []string
	for _, name := range []string{prefix + "1", prefix + "2|daemon|SUSPENDED|N/A|None", "x\n7|" + prefix + "3|daemon|SUSPENDED|N/A|None\n"} {
		ids = append(ids, c.Run(t, "sbatch", "--parsable", "--hold", "-o", "/dev/null", "-J", name, "--wrap", "true"))
	}
	defer c.Run(t, "scancel", ids...)
	run := func(_ context.Context, args ...string) (batch.Result, error) {
		return batch.Result{Stdout: c.Run(t, args[0], args[1:]...)}, nil
	}
	jobs, err := manager{}.Jobs(t.Context(), run, prefix, []string{"root"})
	if err != nil || len(jobs) != 2 || slices.ContainsFunc(jobs, func(job batch.Job) bool { return job.User != "root" || job.State != "PENDING" }) {
		t.Errorf("got %+v, %v", jobs, err)
	}
}

func (c cluster) oneStatusCall(t *testing.T) {
	bin := t.TempDir()
	batchtest.Wrap(t, bin, testenv.Program(t, "squeue"), `echo >>"$here/calls"; exec "$real" "$@"`)
	settings := Settings{Settings: batch.Settings{PollInterval: jobspec.Duration(5 * time.Minute), Options: []string{"--hold"}}}
	p := c.pool(t, settings, "PATH="+bin+":"+os.Getenv("PATH")).Open()
	for range 6 {
		p.Run(shell("true", 1, 0))
	}
	for range 100 {
		if list, err := p.List(t.Context()); err != nil || len(list) != 6 || list[5].Pending == nil || !strings.Contains(list[5].Pending.Message, "JobHeld") {
			t.Fatalf("%+v, %v", list, err)
		}
	}
	if calls, _ := os.ReadFile(bin + "/calls"); len(calls) != 1 {
		t.Errorf("squeue ran %d times", len(calls))
	}
}

// apptainer runs as an ordinary user, as on a cluster, an image that is a folder with this machine's shell.
func (c cluster) apptainer(t *testing.T) {
	prefix := os.Getenv("TRAINYARD_TEST_APPTAINER")
	testenv.Need(t, prefix != "", "TRAINYARD_TEST_APPTAINER does not name a folder that holds apptainer")
	testenv.Program(t, "sudo")
	p := c.pool(t, Settings{Settings: batch.Settings{User: "daemon", Containers: batch.Apptainer}}, "PATH=/usr/bin:/bin:"+prefix).Open()
	image, storage := p.Dir+"/image", p.Dir+"/storage"
	c.Run(t, "bash", "-ec", `mkdir -p "$1"/d "$0"/{etc,proc,sys,dev,tmp,var/tmp,mnt/d,usr/sbin,.singularity.d/env}; echo data >"$1"/d/file; chmod 777 "$1"/d; cd "$0"
		cp --parents -L /bin/sh $(ldd /bin/sh | grep -o '/[^ ]*') .; touch etc/passwd etc/group; echo image >name`, image, storage)
	spec := shell(`read -r name </name; read -r data </mnt/d/file; echo $name $data ${#CUDA_VISIBLE_DEVICES}; { echo >/mnt/d/new; } 2>/dev/null || echo read-only; echo kept >"$TRAINYARD_OUTPUT_DIR/$RANK"`, 2, 1)
	spec.Image = image
	a := p.Plan(spec)
	a.Mounts = []engine.Mount{{Label: "the dataset d", Storage: engine.Storage{NodePath: storage}, Folder: ".", Path: "d", Target: "/mnt/d", ReadOnly: true}}
	check(t, p.Start(t.Context(), a.Attempt))
	spec.Image = p.Dir + "/missing.sif"
	missing := p.Run(spec)
	p.ExpectFault(missing, engine.ImageFailed, "missing.sif")
	p.ExpectLines(a, "image data 1|read-only", "image data 1|read-only")
	if kept, _ := filepath.Glob(filepath.Join(p.Dir, "*/outputs", p.Site.OutputPath(a.Job), "[01]")); len(kept) != 2 {
		t.Errorf("the outputs are %q", kept)
	}
}
