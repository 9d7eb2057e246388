package slurm

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/runner/keeper"
	"github.com/trainyard/trainyard/scheduler/engine"
	"github.com/trainyard/trainyard/scheduler/engine/batch"
)

// These cover what the test bed cannot show.

func TestNodesOfOtherClusters(t *testing.T) {
	node := nodeOf(fieldsOf("NodeName=p9 Arch=ppc64le CPUAlloc=8 CPUTot=160 AvailableFeatures=ib,nvme Gres=gpu:v100:4(S:0,8),gpu:a100:1,mps:400 " +
		"GresUsed=gpu:v100:2(IDX:0,3),gpu:a100:0(IDX:N/A) OS=Linux 4.18 #1 SMP RealMemory=1000 MemSpecLimit=100 State=MIXED+DRAIN Partitions=a,b Reason=fan 2 State=bad [root@2026]"))
	if got := fmt.Sprint(node.Arch, node.CPUs, node.Memory, node.GPUs, node.Labels, node.Queues); got != "ppc64le160 900Mi [{v100 0B true} {v100 0B true} {v100 0B false} {v100 0B false} {a100 0B false}] map[ib:true nvme:true] [a b]" ||
		node.Unavailable != "Slurm has it as MIXED+DRAIN: fan 2 State=bad [root@2026]" {
		t.Errorf("got %s, %q", got, node.Unavailable)
	}
	for state, usable := range map[string]bool{"IDLE+CLOUD+POWERED_DOWN": true, "ALLOCATED": true, "DOWN": false, "IDLE*": false, "IDLE+MAINTENANCE+RESERVED": false} {
		if node := nodeOf(fieldsOf("NodeName=n Gres=(null) State=" + state)); (node.Unavailable == "") != usable || len(node.GPUs) > 0 {
			t.Errorf("%s gave %+v", state, node)
		}
	}
}

func TestFaultsThatNeedCgroupsOrAccounts(t *testing.T) {
	for line, want := range map[string]engine.FaultKind{
		"OUT_OF_MEMORY|N/A|OutOfMemory": engine.OutOfMemory, "PENDING|N/A|QOSMaxWallDurationPerJobLimit": engine.Refused, "PENDING|N/A|QOSMaxJobsPerUserLimit": "",
		"PENDING|N/A|ReqNodeNotAvail, Reserved for maintenance": "", "FAILED|1|NonZeroExitCode": "", "SUSPENDED|1|None": engine.Preempted,
	} {
		if fault := jobOf(strings.Split("1|n|u|"+line, "|")).Fault; (fault == nil) != (want == "") || fault != nil && fault.Kind != want {
			t.Errorf("%s gave %+v", line, fault)
		}
	}
	log := "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2026-01-01T00:00:00 ***\nslurmstepd: error: Detected 1 oom_kill event in StepId=7.0.\n"
	if fault := (manager{}).Aftermath(log, ""); fault == nil || fault.Kind != engine.OutOfMemory {
		t.Errorf("got %+v", fault)
	}
}

func TestASitesProseDoesNotMakeARefusalUnclear(t *testing.T) {
	const failed = "sbatch: error: Batch job submission failed: "
	for words, want := range map[string]batch.Answer{
		"sbatch: error: Give a --time, and try again\n" + failed + "Time limit specification required, but not provided": batch.Never,
		"sbatch: error: AssocMaxSubmitJobLimit\n" + failed + "Job violates accounting/QOS policy":                        batch.Later,
		failed + "Unable to contact slurm controller (connect failure)":                                                  batch.Unknown,
		"sbatch: fatal: Could not establish a configuration source":                                                      batch.Unknown,
	} {
		if got := (manager{}).Answer(words); got != want {
			t.Errorf("%q gave %d, want %d", words, got, want)
		}
	}
}

func TestAScriptKeepsTheFormOfItsOptions(t *testing.T) {
	node := func(tasks, gpus, cpus int) []batch.Member {
		return []batch.Member{{Tasks: tasks, Seat: keeper.Seat{GPUs: gpus, CPUs: jobspec.Decimal(cpus) * jobspec.One}}}
	}
	for want, group := range map[string]batch.Group{
		"--nodes=2-2 --gres=gpu:a100:2":                                                  {Nodes: slices.Repeat([][]batch.Member{node(1, 2, 1)}, 2), GPUType: "a100"},
		"--nodes=2-2 --ntasks=3 --ntasks-per-node=2 --gpus=3":                            {Nodes: [][]batch.Member{node(2, 2, 2), node(1, 1, 1)}},
		"--nodes=1-1 --ntasks-per-node=2 --cpus-per-task=4 --ntasks=2 --gpus-per-task=1": {Nodes: [][]batch.Member{node(2, 2, 8)}, CPUsPerTask: 4, Given: map[string]string{"gpus-per-task": "1"}},
		"--nodes=1-1 --cpus-per-gpu=3 --gpus-per-node=2":                                 {Nodes: [][]batch.Member{node(1, 2, 6)}, Given: map[string]string{"gpus-per-node": "2", "cpus-per-gpu": "3"}},
	} {
		script := &jobspec.Batch{Dialect: jobspec.Slurm}
		request := batch.Request{Spec: &jobspec.Spec{Batch: script}, Script: script, Launches: true, Groups: []batch.Group{group}}
		s, err := manager{}.Submission(context.Background(), nil, request)
		if got := strings.Join(s.Args, " "); err != nil || !strings.Contains(got, "--export=ALL "+want+" --job-name") {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
}
