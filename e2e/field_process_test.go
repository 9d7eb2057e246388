package e2e

import (
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/internal/testenv"
	"github.com/trainyard/trainyard/jobspec"
)

// These are faults in handling processes that users met on similar platforms.

func TestAnEscapedChildIsGoneBeforeItsGPUIsReused(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "setsid")
	server := startServer(t, withFlags("--simulate", "1x1"))
	spec := withGPUs(1, shell(`setsid sh -c 'trap "" TERM; exec sleep 601' & sleep 600`, 1))
	spec.StopGrace = jobspec.Duration(time.Second)
	first := server.admin.submit(spec)
	child := server.awaitProcess("sleep 601")
	second := server.admin.submit(withGPUs(1, shell("sleep 600", 1)))

	first.stop()
	second.await("its GPU", func(now client.Job) bool { return now.Attempt > 0 })
	if !gone(child) {
		t.Error("the GPU was handed out while the child lived")
	}
	first.awaitState(client.Stopped)
}

func TestABackgroundChildDoesNotHoldUpTheJob(t *testing.T) {
	t.Parallel()
	server, gate := startServer(t), newGate(t)
	job := server.admin.submit(shell("sleep 600 & "+gate.wait+"; echo done", 1))
	child := server.awaitProcess("sleep 600")
	gate.open()
	job.awaitState(client.Succeeded)
	if !gone(child) {
		t.Error("the child outlived the job")
	}
	job.expectTexts("worker-0", "done")
}

func TestTheInstanceThatFailedIsBlamed(t *testing.T) {
	t.Parallel()
	job := startServer(t).admin.submit(shell(`[ $RANK = 2 ] && exit 7; sleep 600`, 4)).awaitState(client.Failed)
	if v := job.Verdict; v == nil || v.Instance != "worker-2" || v.Cause != "user_error" || !strings.Contains(v.Message, "code 7") {
		t.Errorf("the verdict is %+v", v)
	}
	for _, instance := range job.Instances {
		failed := instance.State == client.InstanceFailed && instance.ExitCode != nil && *instance.ExitCode == 7
		if instance.Name == "worker-2" && !failed || instance.Name != "worker-2" && instance.State != client.InstanceStopped {
			t.Errorf("got %+v", instance)
		}
	}
}

func TestACheckpointAtShutdownIsNoSuccess(t *testing.T) {
	t.Parallel()
	server := startServer(t)
	job := server.admin.submit(shell(`[ $TRAINYARD_ATTEMPT = 2 ] && exec echo finished; trap 'echo saved; exit 0' TERM; sleep 600 & wait`, 1))
	server.awaitProcess("sleep 600")
	check(t, server.awaitProcess("trainyard runner --boot=fd job-"+job.arg()+"/worker-0").Terminate())
	job.awaitState(client.Succeeded)
	job.expectTexts("worker-0", "saved", "finished")
}

func TestAParameterServerEndsWithItsWorkers(t *testing.T) {
	t.Parallel()
	server, gate := startServer(t), newGate(t)
	job := server.admin.submit(jobspec.Spec{Name: "ps", Roles: []jobspec.Role{
		{Name: "ps", Command: "sleep 600; echo never"}, {Name: "worker", Command: gate.wait},
	}})
	ps := server.awaitProcess("sleep 600")
	gate.open()
	if ended := job.awaitState(client.Succeeded); ended.Verdict != nil || !gone(ps) {
		t.Errorf("the verdict is %+v, and ps is gone: %t", ended.Verdict, gone(ps))
	}
}

func TestNoCommandStartsBeforeALateRankZero(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("getent is Linux's")
	}
	server, runnerGate, commandGate := startServer(t, withFlags("--simulate", "3x1")), newGate(t), newGate(t)
	server.holdRunners("worker-0", runnerGate)
	job := server.admin.submit(withGPUs(1, shell(`set -e; [ $RANK = 0 ] || getent hosts $MASTER_ADDR; `+commandGate.wait+
		`; [ $RANK != 0 ] || getent hosts $MASTER_ADDR`, 3)))
	held := job.await("the other ranks to be ready", func(now client.Job) bool {
		return now.Instances[1].State == client.InstanceReady && now.Instances[2].State == client.InstanceReady
	})
	if held.State != client.Starting || held.Instances[0].State != client.InstancePending || commandGate.arrivals.Load() > 0 {
		t.Fatalf("without rank 0, %d commands have started and the job is %+v", commandGate.arrivals.Load(), held)
	}
	runnerGate.open()
	commandGate.awaitArrivals(3)
	commandGate.open()
	job.awaitState(client.Succeeded)
	if texts := job.texts(); len(texts) != 3 || len(slices.Compact(texts)) != 1 {
		t.Errorf("the ranks resolved the master as %q", job.texts())
	}
}

func TestTwentyJobsBindTheirMasterPortsAtOnce(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "python3")
	server, gate := startServer(t, withFlags("--simulate", "1x1")), newGate(t)
	spec := shell(`python3 -Sc "
import os, socket
master = socket.socket()
master.bind(('127.0.0.1', int(os.environ['MASTER_PORT'])))
master.listen()
os.system('''bash -c '`+gate.wait+`' ''')"`, 1)
	jobs := make([]job, 20)
	for i := range jobs {
		jobs[i] = server.admin.submit(spec)
	}
	gate.awaitArrivals(int64(len(jobs)))
	gate.open()
	for _, job := range jobs {
		job.awaitState(client.Succeeded)
	}
}

func TestSharedMemoryHoldsADataLoadersBatches(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("/dev/shm is Linux's")
	}
	job := startServer(t).admin.submit(shell(`f=$(mktemp -p /dev/shm); head -c 256M /dev/zero >$f && wc -c <$f; rm $f`, 1))
	job.awaitState(client.Succeeded)
	job.expectTexts("worker-0", "268435456")
}

func TestEachJobSeesOnlyItsOwnGPUs(t *testing.T) {
	t.Parallel()
	server, gate := startServer(t, withFlags("--simulate", "1x3")), newGate(t)
	var jobs []job
	for gpus := range 3 {
		jobs = append(jobs, server.admin.submit(withGPUs(gpus, shell(`echo "[${CUDA_VISIBLE_DEVICES-unset}]"; `+gate.wait, 1))))
	}
	gate.awaitArrivals(3)
	gate.open()
	var devices []string
	for gpus, job := range jobs {
		job.awaitState(client.Succeeded)
		own := strings.FieldsFunc(strings.Join(job.texts(), ""), func(r rune) bool { return strings.ContainsRune("[,]", r) })
		if devices = append(devices, own...); len(own) != gpus {
			t.Errorf("a job with %d GPUs saw %q", gpus, job.texts())
		}
	}
	if slices.Sort(devices); !slices.Equal(devices, []string{"0", "1", "2"}) {
		t.Errorf("together they saw %q", devices)
	}
}
