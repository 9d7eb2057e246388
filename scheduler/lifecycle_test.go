package scheduler

import (
	"errors"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/runner/wire"
)

func TestNoCommandStartsBeforeTheWholeGangIsReady(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.boot()
		id := r.submit("roles: [{name: worker, replicas: 2, gpus: 8}]")
		gang := r.started(id, 1).Instances
		first := r.ready(gang[0])
		if order := r.orders(first); order.Gang != nil || r.job(id).State != client.Starting {
			t.Fatalf("half a gang was let go: %+v", order)
		}
		r.ready(gang[1])
		if order := r.orders(first); len(order.Gang) != 2 || order.Gang[1].Host != "worker-1" || order.Gang[1].Rank != 1 {
			t.Fatalf("got %+v", order)
		}
	})
}

func TestAJobEndsOnlyAfterItsLastLineAndItsProcesses(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.boot()
		id := r.submit("roles: [{replicas: 2, gpus: 8}]")
		links := r.running(id, 1)
		next := r.submit("roles: [{gpus: 1}]")
		r.engine.fail("Stop", errors.New("a process will not die"))

		r.exit(links[0], wire.Exit{})
		r.must(links[1].Report(t.Context(), wire.Report{Status: &wire.Status{Exit: &wire.Exit{}}}))
		r.exit(links[1], wire.Exit{})
		r.awaitEvent(id, "engine_error", "a process will not die")
		if r.job(id).State.Final() || r.job(next).State != client.Queued {
			t.Fatal("the job ended, or its GPUs were handed out, before the engine confirmed that it was gone")
		}
		r.engine.fail("Stop", nil)
		r.await(id, client.Succeeded)
		r.started(next, 1)
	})
}

func TestTheVerdictBlamesTheCrashAndNotItsEchoes(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.boot()
		id := r.submit("roles: [{replicas: 3}]")
		links := r.running(id, 1)
		r.exit(links[0], wire.Exit{Code: 1})
		if r.orders(links[2]).Stop == nil {
			t.Fatal("the others were not told to stop")
		}
		r.exit(links[1], segfault)
		r.exit(links[2], terminated)
		if v := r.await(id, client.Failed).Verdict; v.Cause != "crash" || v.Instance != "worker-1" || v.Attempt != 1 {
			t.Fatalf("got %+v", v)
		}
	})
}

func TestSuccessPolicies(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.boot()
		withPS := r.submit("roles: [{name: ps}, {name: worker}]")
		links := r.running(withPS, 1)
		r.exit(links[0], wire.Exit{})
		r.exit(links[1], terminated)
		r.await(withPS, client.Succeeded)

		primary := r.submit("success: primary\nroles: [{replicas: 2}]")
		links = r.running(primary, 1)
		r.exit(links[1], wire.Exit{Code: 1}) // it lost the primary, whose exit is still on its way
		r.exit(links[0], wire.Exit{})
		if job := r.await(primary, client.Succeeded); job.Verdict != nil {
			t.Fatalf("got %+v", job.Verdict)
		}
	})
}

func TestRestartsAreForWhatARetryCanMend(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.boot()
		cases := []struct {
			spec     string
			exit     wire.Exit
			attempts int
		}{
			{"restarts: 1", segfault, 2},
			{"restarts: 1", wire.Exit{Code: 1}, 1},
			{"restarts: 1\nrestart_on: any", wire.Exit{Code: 1}, 2},
			{"", segfault, 1},
		}
		for _, c := range cases {
			id := r.submit(c.spec)
			for number := 1; number <= c.attempts; number++ {
				r.exit(r.running(id, number)[0], c.exit)
			}
			if job := r.await(id, client.Failed); job.Attempt != c.attempts {
				t.Errorf("%q with %+v made %d attempts, want %d", c.spec, c.exit, job.Attempt, c.attempts)
			}
		}
	})
}

func TestStopInEveryState(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		queued := r.submit("")
		r.stop(queued)
		r.boot()
		if job := r.await(queued, client.Stopped); job.Attempt != 0 || job.Waiting != nil || job.FinishedAt == nil {
			t.Fatalf("got %+v", job)
		}

		starting := r.submit("")
		token := r.started(starting, 1).Instances[0].Token
		r.stop(starting)
		if _, err := r.Connect(t.Context(), token, testKey); !errors.Is(err, ErrAttemptEnded) {
			t.Fatalf("a late runner got %v", err)
		}
		r.await(starting, client.Stopped)

		running := r.submit("")
		link := r.running(running, 1)[0]
		r.stop(running)
		r.exit(link, wire.Exit{Stopped: true})
		r.await(running, client.Stopped)

		retrying := r.submit("restarts: 3\nroles: [{replicas: 2}]")
		links := r.running(retrying, 1)
		r.exit(links[0], segfault)
		r.stop(retrying)
		r.exit(links[1], terminated)
		if job := r.await(retrying, client.Stopped); job.Attempt != 1 {
			t.Fatalf("a stopped job made %d attempts", job.Attempt)
		}
	})
}

func TestMaxDuration(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.boot()
		id := r.submit("max_duration: 50ms\nrestarts: 2")
		link := r.ready(r.started(id, 1).Instances[0])
		r.await(id, client.Stopping)
		r.exit(link, wire.Exit{Stopped: true})
		if job := r.await(id, client.Failed); job.Verdict.Cause != "time_limit" || job.Attempt != 1 {
			t.Fatalf("got %+v after %d attempts", job.Verdict, job.Attempt)
		}
	})
}

func TestATokenIsGoodForOneRunner(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.boot()
		token := r.started(r.submit("roles: [{replicas: 2}]"), 1).Instances[0].Token
		forged := "1.1.2" + token[len("1.1.1"):]
		for _, c := range []struct {
			token, key string
			want       error
		}{
			{"", testKey, ErrBadToken},
			{forged, testKey, ErrBadToken},
			{token, "", ErrBadToken},
			{token, testKey, nil},
			{token, testKey, nil},
			{token, "another runner's own key", ErrSecondRunner},
		} {
			if _, err := r.Connect(t.Context(), c.token, c.key); !errors.Is(err, c.want) {
				t.Errorf("token %q with key %q: got %v, want %v", c.token, c.key, err, c.want)
			}
		}
	})
}
