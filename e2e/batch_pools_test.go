package e2e

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/e2e/testbed"
	"github.com/trainyard/trainyard/internal/testenv"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/scheduler/engine/batch/batchtest"
	"github.com/trainyard/trainyard/scheduler/engine/lsf/lsftest"
)

// slurmSite is a real Slurm, and a server whose pool hpc has no settings.
type slurmSite struct {
	*testbed.Slurm
	server *server
	ann    *user
	// bin is first on the server's PATH.
	bin string
}

func startSlurmSite(t testing.TB, conf ...string) slurmSite {
	conf = append(conf, "SelectTypeParameters=CR_Core_Memory", "DefMemPerCPU=1000") // so that steps compete for memory too
	s := slurmSite{Slurm: testbed.StartSlurm(t, conf...), bin: t.TempDir()}
	s.server = startServer(t, withEnv(append(s.Env, "PATH="+s.bin+":"+os.Getenv("PATH"), "SERVERS_OWN=secret")...))
	s.ann = s.server.member("ann", "vision", "developer")
	s.addPool("hpc", "{}")
	return s
}

func (s slurmSite) addPool(name, settings string) {
	s.server.admin.call("POST", "/api/v1/pools", fmt.Sprintf(`{"name": %q, "engine": "slurm", "settings": %s}`, name, settings)).expect(201)
	s.server.admin.call("PUT", "/api/v1/workspaces/vision/quotas/"+name, `{"gpus": 64}`).expect(200)
}

func onPool(pool string, spec jobspec.Spec) jobspec.Spec {
	spec.Pool = pool
	return spec
}

// script reads a batch script as job submit does.
func (u *user) script(text string) jobspec.Spec {
	file := filepath.Join(u.t.TempDir(), "job.sbatch")
	check(u.t, os.WriteFile(file, []byte(text), 0o600))
	return onPool("hpc", decodeJSON[struct{ Spec jobspec.Spec }](u.t, u.cli("job", "convert", file, "--json")).Spec)
}

// slurmID returns the number of the job's allocation, which its command has printed first.
func (j job) slurmID() string {
	j.awaitLine("up")
	return j.texts("worker-0")[0]
}

const announces = `echo $SLURM_JOB_ID; echo up; `

// expectVerdict waits, since the cluster's word may come after the runners' and replace it.
func (j job) expectVerdict(cause, words string) {
	j.user.t.Helper()
	j.await(fmt.Sprintf("a verdict of %s with %q", cause, words), func(now client.Job) bool {
		return now.Verdict != nil && now.Verdict.Cause == cause && strings.Contains(now.Verdict.Message, words)
	})
}

// atOnce runs subtests at once, however few go test runs in parallel: these mostly wait.
func atOnce(t *testing.T, tests map[string]func(*testing.T)) {
	done := make(chan bool)
	for name, test := range tests {
		go func() { done <- t.Run(name, test) }()
	}
	for range tests {
		<-done
	}
}

func TestSlurm(t *testing.T) {
	t.Parallel()
	// The three clusters are apart, since each test disturbs its own.
	atOnce(t, map[string]func(*testing.T){"jobs": testSlurmJobs, "verdicts": testSlurmVerdicts, "outages": testSlurmOutages})
}

func testSlurmJobs(t *testing.T) {
	s := startSlurmSite(t)
	environment := os.Getenv("TRAINYARD_TEST_PYTORCH")
	files := os.DirFS("../examples/pytorch-ddp")
	t.Run("DDP from a spec and from a script", func(t *testing.T) {
		testenv.Need(t, environment != "", "set TRAINYARD_TEST_PYTORCH to the folder of a conda environment with PyTorch")
		ann := s.ann.during(t)
		own := onPool("hpc", withGPUs(1, shell("torchrun train.py", 2)))
		own.PythonEnv = environment
		expectTraining(t, ann, own, files, "model.pt")

		// The script takes all of both nodes, and so leaves the runners nothing to hold.
		script := ann.script(`#!/bin/bash
#SBATCH --nodes=2 --ntasks-per-node=1 --cpus-per-task=16 --gres=gpu:8 --mem=0 --time=10
head=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
address=$(srun --nodes=1 --ntasks=1 -w "$head" hostname)
srun bash -c "exec torchrun --nnodes $SLURM_NNODES --node_rank \$SLURM_NODEID --master_addr $address --master_port $MASTER_PORT train.py"
`)
		script.PythonEnv = environment
		expectTraining(t, ann, script, files, "model.pt")
	})

	t.Run("readiness, with one node held by others", func(t *testing.T) {
		blocker := strings.TrimSpace(s.Run(t, "sbatch", "--parsable", "--exclusive", "-w", "n4", "-o", "/dev/null", "--wrap", "exec sleep 600"))
		defer s.Run(t, "scancel", blocker)
		admin := s.server.admin.during(t)
		eventually(t, "the other job", func() bool { return strings.Contains(s.Run(t, "squeue", "-j", blocker, "-o", "%T"), "RUNNING") })
		started, err := admin.CheckPool(t.Context(), "hpc", client.NewCheck{Settings: &client.CheckSettings{Skip: []string{"all-reduce"}}})
		check(t, err)
		// In place of waiting the busy node out, its job is stopped.
		eventually(t, "the job for n4", func() bool {
			listed := decodeJSON[client.JobList](t, admin.call("GET", "/api/v1/workspaces/vision/jobs?state=queued", "").body)
			at := slices.IndexFunc(listed.Jobs, func(j client.Job) bool { return j.Name == "readiness-1-n4" })
			if at >= 0 {
				admin.call("POST", fmt.Sprintf("/api/v1/workspaces/vision/jobs/%d/stop", listed.Jobs[at].ID), "").expect(200)
			}
			return at >= 0
		})
		eventually(t, "the check's end", func() bool {
			started, err = admin.PoolCheck(t.Context(), "hpc", started.ID)
			return err == nil && started.EndedAt != nil
		})
		c := poolCheck{t, started}
		c.expectFailures()
		c.expect("job", "n4", "not_checked", "")
		c.expect("peers", "n1", "pass", "2 nodes")
		if c.Result != "not_checked" {
			t.Errorf("the result is %s", c.Result)
		}
	})

	t.Run("a script sees what sbatch would show it", func(t *testing.T) {
		ann := s.ann.during(t)
		const text = `#!/bin/bash
#SBATCH -J same -N 2 --ntasks-per-node=2 -c 8 --gres=gpu:8 --mem=60G -o out.txt
env | grep -E '^(SLURM_(JOB_NAME|NNODES|NTASKS|TASKS_PER|CPUS_|JOB_CPUS|GPUS|MEM|STEP|PROCID|OVERLAP|CPU_BIND)|CUDA_VIS|SERVERS_OWN)' | sort
echo "captured $(srun -N1 -n1 -r1 printenv SLURM_NTASKS)"
srun --version
srun --exclusive -c 8 sh -c 'echo task $SLURM_PROCID on $SLURM_NODEID has $CUDA_VISIBLE_DEVICES'
srun -l -N1 -n1 -r1 --export=NONE /bin/echo labelled
srun -N1 -n1 sh -c 'exit 3' 2>/dev/null; echo status $?
`
		job := ann.submit(ann.script(text))
		ended := job.awaitState(client.Succeeded)
		direct := s.Command("env", "-i", s.Env[0], "PATH="+os.Getenv("PATH"), "sbatch")
		direct.Stdin = strings.NewReader(text)
		check(t, direct.Run())
		var want []byte
		eventually(t, "the same script under sbatch", func() bool {
			want, _ = os.ReadFile(filepath.Join(s.Dir, "out.txt")) // not yet, at first
			return strings.Contains(string(want), "status")
		})
		kept, _, err := ann.OpenOutput(t.Context(), ann.workspace, job.id, "out.txt")
		check(t, err)
		defer func() { _ = kept.Close() }()
		got, err := io.ReadAll(kept)
		check(t, err)
		sorted := func(text []byte) []string { return slices.Sorted(strings.Lines(string(text))) }
		if !slices.Equal(sorted(got), sorted(want)) || !strings.HasSuffix(string(got), "labelled\nstatus 3\n") {
			t.Errorf("its output is\n%s\nand under sbatch\n%s", got, want)
		}
		const all = " has 0,1,2,3,4,5,6,7"
		if second := slices.Sorted(slices.Values(job.texts("worker-1"))); !slices.Equal(second, []string{"0: labelled", "task 2 on 1" + all, "task 3 on 1" + all}) {
			t.Errorf("worker-1 has the lines %q", second)
		}
		if a, b := ended.Instances[0].Node, ended.Instances[1].Node; a == b || !strings.HasPrefix(a, "n") || !strings.HasPrefix(b, "n") {
			t.Errorf("it ran on %q and %q", a, b)
		}
	})

	t.Run("a script's tasks are blamed, and get their grace", func(t *testing.T) {
		ann := s.ann.during(t)
		crash := ann.submit(ann.script("#!/bin/bash\n#SBATCH -N 2\nsrun sh -c '[ $SLURM_PROCID = 0 ] || { echo RuntimeError: CUDA out of memory. >&2; exit 1; }'\n"))
		if v := crash.awaitState(client.Failed).Verdict; v.Cause != "gpu_memory" || v.Instance != "worker-1" {
			t.Errorf("%+v", v)
		}
		gate := newGate(t)
		saving := ann.submit(ann.script(fmt.Sprintf("#!/bin/bash\n#SBATCH -N 2\nsrun bash -c 'trap \"%s; echo saved; exit\" TERM; echo up; sleep 600 & wait'\n", gate.wait)))
		saving.await("both tasks", func(client.Job) bool { return len(saving.texts()) == 2 })
		saving.stop()
		gate.awaitArrivals(2)
		gate.open()
		saving.awaitState(client.Stopped)
		saving.expectTexts("worker-0", "up", "saved")
		saving.expectTexts("worker-1", "up", "saved")
	})

	t.Run("mpirun finds the allocation", func(t *testing.T) {
		testenv.Program(t, "mpirun")
		spec := onPool("hpc", shell(`mpirun --allow-run-as-root --bind-to none --mca oob_tcp_if_include lo printenv OMPI_COMM_WORLD_SIZE`, 2))
		spec.Framework, spec.Roles[0].Tasks = jobspec.MPI, 2
		job := s.ann.during(t).submit(spec)
		job.awaitState(client.Succeeded)
		job.expectTexts("worker-0", "4", "4", "4", "4")
	})

	t.Run("refusals", func(t *testing.T) {
		ann := s.ann.during(t)
		image := onPool("hpc", shell("true", 1))
		image.Image = "pytorch/pytorch"
		ann.expectRefused(image, "image")
		ann.submit(ann.script("#!/bin/bash\n#SBATCH --constraint=nope\ntrue\n")).expectVerdict("refused", "sbatch: error: Batch job submission failed: Invalid feature specification")
	})
}

func testSlurmVerdicts(t *testing.T) {
	s := startSlurmSite(t, "SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,bf_interval=1",
		"JobAcctGatherType=jobacct_gather/linux", "JobAcctGatherFrequency=task=1", "JobAcctGatherParams=OverMemoryKill",
		"PreemptType=preempt/partition_prio", "PreemptMode=CANCEL",
		"PartitionName=one Nodes=n1", "PartitionName=two Nodes=n2", "PartitionName=urgent Nodes=n2 PriorityTier=9", "PartitionName=rest Nodes=n[3-4]")
	for _, partition := range []string{"one", "two", "rest"} {
		s.addPool(partition, fmt.Sprintf(`{"partition": %q, "poll_interval": "1s"}`, partition))
	}
	// Slurm signals each process in turn, so the sleep may end before the shell has had its own signal.
	const lasts = `trap 'echo last; exit 1' TERM; ` + announces + `while :; do sleep 600 & wait; done`
	atOnce(t, map[string]func(*testing.T){
		"node failure": func(t *testing.T) {
			ann := s.ann.during(t)
			job := ann.submit(onPool("one", shell(lasts, 1)))
			job.slurmID()
			s.Run(t, "scontrol", "update", "nodename=n1", "state=down", "reason=a fan broke")
			job.expectVerdict("node_lost", "NODE")
			// The bed takes a node that is down back as soon as it answers.
			s.Run(t, "scontrol", "update", "nodename=n1", "state=drain", "reason=a fan broke")
			eventually(t, "the node's state", func() bool {
				pool, err := s.server.admin.Pool(t.Context(), "one")
				return err == nil && len(pool.Nodes) == 1 && strings.Contains(pool.Nodes[0].Unavailable, "a fan broke")
			})
		},
		"preemption, and then a wait": func(t *testing.T) {
			ann := s.ann.during(t)
			job := ann.submit(onPool("two", shell(announces+`[ $TRAINYARD_ATTEMPT = 2 ] || exec sleep 600`, 1)))
			job.slurmID()
			urgent := s.Run(t, "sbatch", "--parsable", "-p", "urgent", "-c", "16", "-t", "60", "-o", "/dev/null", "--wrap", "exec sleep 600")
			job.expectVerdict("preempted", "PREEMPT")
			waiting := job.await("an estimate", func(now client.Job) bool { return now.Waiting != nil && now.Waiting.EstimatedStart != nil }).Waiting
			if waiting.Reason != "cluster" || !strings.Contains(waiting.Message, "Slurm has queued it as job") || time.Until(*waiting.EstimatedStart) < 50*time.Minute {
				t.Errorf("%+v", waiting)
			}
			s.Run(t, "scancel", urgent)
			job.awaitState(client.Succeeded)
		},
		"cancel": func(t *testing.T) {
			job := s.ann.during(t).submit(onPool("rest", shell(lasts, 2)))
			job.await("both", func(client.Job) bool { return len(job.texts()) == 4 })
			s.Run(t, "scancel", job.slurmID())
			job.expectVerdict("cancelled", "CANCELLED")
			job.awaitState(client.Failed)
			if lines := job.texts("worker-1"); lines[len(lines)-1] != "last" {
				t.Errorf("worker-1 had no time for its last words: %q", lines)
			}
		},
		"memory": func(t *testing.T) {
			spec := onPool("rest", shell(`text=$(head -c 100000000 /dev/zero | tr '\0' x); sleep 600 & wait`, 1))
			spec.Roles[0].Memory = 90 * jobspec.MiB
			s.ann.during(t).submit(spec).expectVerdict("host_memory", "memory limit")
		},
		"timeout": func(t *testing.T) {
			job := s.ann.during(t).submit(onPool("rest", shell(lasts, 1)))
			// Slurm looks at limits twice a minute.
			s.Run(t, "scontrol", "update", "jobid="+job.slurmID(), "endtime=now+2")
			job.expectVerdict("time_limit", "TIME")
		},
	})
}

func testSlurmOutages(t *testing.T) {
	s := startSlurmSite(t, "MinJobAge=2")
	sbatch, squeue := testenv.Program(t, "sbatch"), testenv.Program(t, "squeue")
	gate := newGate(t)
	spec := onPool("hpc", withGPUs(1, shell(announces+gate.wait+"; echo done", 2)))
	running := s.ann.submit(spec)
	gate.awaitArrivals(2)

	const timedOut = `echo "$(basename "$0"): error: Socket timed out on send/recv operation" >&2; exit 1`
	batchtest.Wrap(t, s.bin, squeue, timedOut)
	batchtest.Wrap(t, s.bin, sbatch, `"$real" "$@" >>"$here/submitted"; `+timedOut)
	unanswered := s.ann.submit(spec)
	gate.awaitArrivals(4)
	// The outage's length is the case, and so is waited out.
	for began := time.Now(); time.Since(began) < 30*time.Second; time.Sleep(time.Second) {
		if state := running.get().State; state != client.Running {
			t.Fatalf("without squeue, the job is %s", state)
		}
	}
	if pool, err := s.server.admin.Pool(t.Context(), "hpc"); err != nil || !strings.Contains(pool.Error, "Socket timed out") {
		t.Errorf("the pool's error is %q, %v", pool.Error, err)
	}
	check(t, os.Remove(filepath.Join(s.bin, "squeue")))

	s.server.kill()
	s.StopController(t)
	s.server.start()
	s.StartController(t)
	eventually(t, "the pool to answer", func() bool {
		pool, err := s.server.admin.Pool(t.Context(), "hpc")
		return err == nil && pool.Error == ""
	})
	// From here on, Slurm seems to forget a job the moment that it ends.
	batchtest.Wrap(t, s.bin, squeue, `exec "$real" "${@/--states=all/--states=PD,R}"`)
	gate.open()
	for _, job := range []job{running, unanswered} {
		if ended := job.awaitState(client.Succeeded); ended.Attempt != 1 {
			t.Errorf("job %d took %d attempts", job.id, ended.Attempt)
		}
		for _, instance := range []string{"worker-0", "worker-1"} {
			job.expectTexts(instance, job.slurmID(), "up", "done")
		}
	}
	if submitted, _ := os.ReadFile(filepath.Join(s.bin, "submitted")); string(submitted) != unanswered.slurmID()+"\n" {
		t.Errorf("sbatch made the jobs %q", submitted)
	}
}

// BenchmarkSlurmOverhead times a job of two nodes from its submit until both commands
// have reached a socket, through Trainyard and through sbatch and srun alone, by turns.
func BenchmarkSlurmOverhead(b *testing.B) {
	const samples = 21
	s := startSlurmSite(b)
	ways := []func(*gate) (ended func()){
		func(g *gate) func() {
			s.Run(b, "sbatch", "-N2", "--gres=gpu:8", "-o", "/dev/null", "--wrap", fmt.Sprintf("srun bash -c '%s'", g.wait))
			return func() { eventually(b, "the job's end", func() bool { return s.Run(b, "squeue", "-h") == "" }) }
		},
		func(g *gate) func() {
			job := s.ann.submit(onPool("hpc", withGPUs(8, shell(g.wait, 2))))
			return func() { job.awaitState(client.Succeeded) }
		},
	}
	var times [2][]time.Duration
	for b.Loop() {
		for i := range 2 * samples {
			// Slurm schedules on a tick of a second, which neither way must fall in step with.
			time.Sleep(time.Duration(i/2) * time.Second / samples)
			gate, submitted := newGate(b), time.Now()
			ended := ways[i%2](gate)
			gate.awaitArrivals(2)
			times[i%2] = append(times[i%2], gate.lastArrival.Load().Sub(submitted))
			gate.open()
			ended()
		}
	}
	var medians [2]float64
	for way, list := range times {
		slices.Sort(list)
		medians[way] = list[len(list)/2].Seconds() * 1000
	}
	report(b, medians[0], "slurm-ms")
	report(b, medians[1], "trainyard-ms")
	report(b, medians[1]-medians[0], "added-ms")
}

// TestAnLSFScript runs on the stand-in for LSF.
func TestAnLSFScript(t *testing.T) {
	t.Parallel()
	cluster := lsftest.Start(t, lsftest.IBM)
	admin := startServer(t, withEnv(cluster.Env...)).admin
	admin.call("POST", "/api/v1/pools", `{"name": "hpc", "engine": "lsf"}`).expect(201)
	admin.call("PUT", "/api/v1/workspaces/default/quotas/hpc", `{"gpus": 8}`).expect(200)
	job := admin.submit(admin.script(`#BSUB -J train -n 4 -R "span[ptile=2]" -gpu "num=2" -W 1:30
echo $LSB_JOBNAME $LSB_MCPU_HOSTS $CUDA_VISIBLE_DEVICES
dirname $(command -v blaunch)
blaunch -z node2 printenv HOSTNAME
exit 3
`))
	ended := job.awaitState(client.Failed)
	job.expectTexts("worker-0", "train node1 2 node2 2 3,2", cluster.Dir, "node2")
	if code := ended.Instances[0].ExitCode; code == nil || *code != 3 || ended.Instances[1].Node != "node2" {
		t.Errorf("%+v", ended.Instances)
	}
	if got := cluster.Jobs()[0]; got.Stat != "DONE" || got.Options["W"] != "90" || got.Options["n"] != "4" {
		t.Errorf("the cluster has %+v", got)
	}
}
