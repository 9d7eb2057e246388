package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
)

// simulated starts a server whose pool has nodes with GPUs, such as 2x8.
func simulated(t *testing.T, shape string, options ...serverOption) *server {
	t.Helper()
	t.Parallel()
	return startServer(t, append(options, withFlags("--simulate", shape))...)
}

func limited(limit time.Duration, spec jobspec.Spec) jobspec.Spec {
	spec.MaxDuration = jobspec.Duration(limit)
	return spec
}

// holding submits a job that runs until it is stopped, and waits until it does.
func (u *user) holding(gpus int, change func(*jobspec.Spec)) job {
	u.t.Helper()
	spec := withGPUs(gpus, shell("sleep 600", 1))
	if change != nil {
		change(&spec)
	}
	held := u.submit(spec)
	held.awaitState(client.Running)
	return held
}

// awaitWaiting waits until the job waits for a reason, and in words that hold the texts.
func (j job) awaitWaiting(reason string, texts ...string) client.Waiting {
	j.user.t.Helper()
	return *j.await(fmt.Sprintf("the reason %s with %q", reason, texts), func(now client.Job) bool {
		return now.Waiting != nil && now.Waiting.Reason == reason &&
			!slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(now.Waiting.Message, text) })
	}).Waiting
}

func (s *server) localPool() client.Pool {
	s.t.Helper()
	list, err := s.admin.Pools(s.t.Context())
	check(s.t, err)
	return list.Pools[0]
}

func (s *server) preemptAtOnce() {
	s.t.Helper()
	_, err := s.admin.ChangePool(s.t.Context(), "local", client.PoolChange{MinRunTime: new(jobspec.Duration(0))})
	check(s.t, err)
}

func TestBigJobIsNotStarvedAndAShortOneFillsTheGap(t *testing.T) {
	s := simulated(t, "1x8")
	ahead, behind := newGate(t), newGate(t)
	for range 3 {
		s.admin.submit(limited(time.Hour, withGPUs(1, shell(ahead.wait, 1))))
	}
	ahead.awaitArrivals(3)
	big := s.admin.submit(withGPUs(8, shell("true", 1)))
	waiting := big.awaitWaiting("capacity", "needs 8 GPUs on one node; 5 are free")
	if waiting.Position == nil || *waiting.Position != 1 || waiting.EstimatedStart == nil || time.Until(*waiting.EstimatedStart).Round(10*time.Minute) != time.Hour {
		t.Errorf("the big job is not first and due in an hour: %+v", waiting)
	}

	// These never end, so the big job would never start if one of them did.
	var stream []job
	for range 3 {
		stream = append(stream, s.admin.submit(withGPUs(1, shell(behind.wait, 1))))
	}
	stream[2].awaitWaiting("priority", "reserved", "preemptible: true", "max_duration")
	s.admin.submit(limited(time.Minute, withGPUs(1, shell("true", 1)))).awaitState(client.Succeeded)

	ahead.open()
	big.awaitState(client.Succeeded)
	behind.awaitArrivals(3)
}

func TestFragmentationIsNamedWithItsNumbers(t *testing.T) {
	s := simulated(t, "2x8")
	s.admin.holding(6, nil)
	s.admin.holding(6, nil)
	s.admin.submit(withGPUs(4, shell("true", 1))).awaitWaiting("fragmentation", "needs 4 GPUs on one node", "4 are free", "the most on one node is 2")
}

func TestInstanceLargerThanANodeIsRefused(t *testing.T) {
	s := simulated(t, "2x8")
	for _, route := range []string{"/jobs", "/jobs/dry-run"} {
		body := s.admin.call("POST", "/api/v1/workspaces/default"+route, "name: big\ncommand: ls\nroles:\n- name: worker\n  gpus: 9").expect(422).body
		if !strings.Contains(body, `"field":"roles[0].gpus"`) || !strings.Contains(body, `"line":5`) ||
			!strings.Contains(body, "9 GPUs for one instance, and the largest node has 8") {
			t.Errorf("%s does not name the field, its line and the limit: %s", route, body)
		}
	}
}

func TestWaitingGangHoldsNothing(t *testing.T) {
	s := simulated(t, "3x8")
	gate := newGate(t)
	first, second := s.admin.submit(withGPUs(8, shell(gate.wait, 2))), s.admin.submit(withGPUs(8, shell("true", 2)))
	gate.awaitArrivals(2)
	second.awaitWaiting("capacity", "16 in all; 8 are free")
	if now, free := second.get(), s.localPool().FreeGPUs; free != 8*jobspec.One || now.Attempt != 0 || now.Instances[0].Node != "" {
		t.Errorf("%s GPUs are free, and the second job has %+v", free, now.Instances)
	}
	gate.open()
	first.awaitState(client.Succeeded)
	second.awaitState(client.Succeeded)
}

func TestNobodyIsPreemptedInVain(t *testing.T) {
	s := simulated(t, "1x8")
	s.preemptAtOnce()
	firm := s.admin.holding(4, nil)
	lenient := s.admin.holding(4, func(spec *jobspec.Spec) { spec.Preemptible = true })
	spec := withGPUs(8, shell("true", 1))
	spec.Priority = 9
	urgent := s.admin.submit(spec)
	urgent.awaitWaiting("capacity")
	// A job that has run since then proves that the pass is over.
	s.admin.submit(shell("true", 1)).awaitState(client.Succeeded)
	if now := lenient.get(); now.State != client.Running || now.Attempt != 1 {
		t.Fatalf("the preemptible job is %s in attempt %d", now.State, now.Attempt)
	}

	firm.stop()
	urgent.awaitState(client.Succeeded)
	lenient.await("a second attempt", func(now client.Job) bool { return now.Attempt == 2 })
}

func TestPreemptionUsesNoRetry(t *testing.T) {
	s := simulated(t, "1x8")
	s.preemptAtOnce()
	spec := withGPUs(8, shell(`[ $TRAINYARD_ATTEMPT = 4 ] && exit; trap 'echo saved; exit 1' TERM; echo attempt $TRAINYARD_ATTEMPT; sleep 600 & wait`, 1))
	spec.Preemptible = true
	victim, urgent := s.admin.submit(spec), withGPUs(1, shell("true", 1))
	urgent.Priority = 9
	for attempt := 1; attempt <= 3; attempt++ {
		victim.awaitLine(fmt.Sprint("attempt ", attempt))
		s.admin.submit(urgent).awaitState(client.Succeeded)
	}
	if ended := victim.awaitState(client.Succeeded); ended.Attempt != 4 || ended.Verdict != nil {
		t.Errorf("the job ended in attempt %d, with the verdict %+v", ended.Attempt, ended.Verdict)
	}
	victim.expectTexts("worker-0", "attempt 1", "saved", "attempt 2", "saved", "attempt 3", "saved")
}

func TestUseNeverPassesTheQuotaAndEndsAtZero(t *testing.T) {
	const jobs, quota = 200, 12
	s := simulated(t, "4x8")
	s.admin.call("PUT", "/api/v1/workspaces/default/quotas/local", fmt.Sprintf(`{"gpus": 4, "max_gpus": %d}`, quota)).expect(200)
	random := rand.New(rand.NewPCG(1, 2))
	var toStop []job
	for range jobs {
		command := []string{"true", "exit 1", "[ $TRAINYARD_ATTEMPT = 2 ]", "sleep 600"}[random.IntN(4)]
		spec := withGPUs(1+random.IntN(2), shell(command, 1+random.IntN(4)/3))
		spec.Restarts, spec.RestartOn = random.IntN(2), jobspec.RestartOnAny
		if submitted := s.admin.submit(spec); command == "sleep 600" {
			toStop = append(toStop, submitted)
		} else if random.IntN(10) == 0 {
			submitted.stop()
		}
	}

	var peak jobspec.Decimal
	sample := func() {
		pool := s.localPool()
		peak = max(peak, pool.GPUs-pool.FreeGPUs)
	}
	for _, stopped := range toStop {
		stopped.await("its start", func(now client.Job) bool {
			sample()
			return now.Attempt > 0
		})
		stopped.stop()
	}
	eventually(t, "every job to end", func() bool {
		sample()
		list, err := s.admin.Jobs(t.Context(), "default", client.JobFilter{Limit: 1, States: slices.DeleteFunc(slices.Clone(client.JobStates), client.JobState.Final)})
		check(t, err)
		return len(list.Jobs) == 0
	})
	if pool := s.localPool(); peak != quota*jobspec.One || pool.FreeGPUs != pool.GPUs {
		t.Errorf("use peaked at %s GPUs, want %d, and ended at %s", peak, quota, pool.GPUs-pool.FreeGPUs)
	}
	// The whole quota can be had again, and no more.
	s.admin.submit(withGPUs(quota/2, shell("sleep 600", 2))).awaitState(client.Running)
	s.admin.submit(withGPUs(1, shell("true", 1))).awaitWaiting("quota", "holds 12 GPUs and may hold 12")
}
