package lsf

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/runner/wire/wiretest"
	"github.com/trainyard/trainyard/scheduler/engine"
	"github.com/trainyard/trainyard/scheduler/engine/batch"
	"github.com/trainyard/trainyard/scheduler/engine/batch/batchtest"
	"github.com/trainyard/trainyard/scheduler/engine/enginetest"
	"github.com/trainyard/trainyard/scheduler/engine/lsf/lsftest"
)

func TestMain(m *testing.M) {
	lsftest.Serve()
	batchtest.Main(m)
}

var shell = batchtest.Shell

func newPool(t *testing.T, flavour lsftest.Flavour, settings Settings) (*batchtest.Pool, *lsftest.Cluster) {
	t.Parallel()
	cluster := lsftest.Start(t, flavour)
	if flavour == lsftest.Volclava {
		settings.GPUsPerNode = 4
	}
	return batchtest.New(t, Kind, &settings, &settings.Settings, cluster.Env), cluster
}

func eachFlavour(t *testing.T, settings Settings, test func(t *testing.T, p *batchtest.Pool, cluster *lsftest.Cluster, ibm bool)) {
	t.Parallel()
	for _, flavour := range []lsftest.Flavour{lsftest.IBM, lsftest.Volclava} {
		t.Run(string(flavour), func(t *testing.T) {
			p, cluster := newPool(t, flavour, settings)
			test(t, p.Open(), cluster, flavour == lsftest.IBM)
		})
	}
}

func TestConformance(t *testing.T) {
	t.Parallel()
	for _, flavour := range []lsftest.Flavour{lsftest.IBM, lsftest.Volclava} {
		t.Run(string(flavour), func(t *testing.T) {
			t.Parallel()
			enginetest.Run(t, func(t *testing.T) enginetest.Bed {
				p, _ := newPool(t, flavour, Settings{})
				return p.Bed()
			})
		})
	}
}

func TestTheSiteIsAskedWhatItHas(t *testing.T) {
	settings := Settings{Queue: "gpu"}
	settings.Account, settings.Setup = "lab", "cat <<'E' >/dev/null\n#BSUB -n 31\nE\n[ $# = 0 ] && export SITE=ready; set -- a b"
	eachFlavour(t, settings, func(t *testing.T, p *batchtest.Pool, cluster *lsftest.Cluster, ibm bool) {
		nodes, err := p.Nodes(t.Context())
		if err != nil || len(nodes) != 3 || len(nodes[1].GPUs) != 4 || nodes[1].GPUs[3].Foreign != ibm || nodes[1].Unavailable != "" ||
			nodes[0].Memory != 24102*jobspec.MiB || nodes[1].Memory != 24064*jobspec.MiB || nodes[0].ForeignCPUs != 7*jobspec.One || nodes[2].Unavailable != "LSF has it as unavail" {
			t.Fatalf("%+v, %v", nodes, err)
		}
		spec := jobspec.Spec{
			Name: "x'\n#BSUB -n 30", Env: map[string]string{"A": "\n#BSUB -q nope"}, MaxDuration: jobspec.Duration(61 * time.Second), ExcludeNodes: []string{"node3", "x' || 1"},
			Command: "cat <<E >/dev/null\n#BSUB -W 999\nE\necho $SITE [$CUDA_VISIBLE_DEVICES]",
			Roles:   []jobspec.Role{{Name: "worker", Replicas: 2, GPUs: 2 * jobspec.One, CPUs: 3 * jobspec.One, Memory: jobspec.GiB}, {Name: "ps", CPUs: jobspec.One, Memory: jobspec.GiB}},
		}
		a := p.Run(spec)
		want := map[string]string{"o": "/dev/null", "n": "8", "q": "gpu", "P": "lab", "W": "2", "x": "yes", "R": "select[hname!='node3'] rusage[mem=2048] span[ptile=4]"}
		devices := "ready [0,1]"
		if ibm {
			delete(want, "x")
			want["gpu"], want["rn"], want["R"], devices = "num=2/host:j_exclusive=yes", "yes", strings.Replace(want["R"], "2048", "2048MB/host", 1), "ready [3,2]"
		}
		p.ExpectLines(a, devices, devices, "ready []")
		got := cluster.Jobs()[0].Options
		if delete(got, "J"); !maps.Equal(got, want) || len(cluster.Jobs()) != 1 {
			t.Errorf("bsub got %q, want %q", got, want)
		}
		held := p.Await(a, "the end", func(held engine.Held) bool { return len(held.Ended) == 3 })
		if !maps.Equal(held.Nodes, map[string]string{"worker-0": "node1", "worker-1": "node2", "ps-0": "node1"}) || held.Fault != nil {
			t.Errorf("%+v", held)
		}
		spec.Roles[0].Replicas, spec.Roles[1].GPUs = 1, jobspec.One
		p.ExpectRefusal(p.Plan(spec), "same number")
	})
}

func TestWithoutALauncherInstancesShareAHost(t *testing.T) {
	p, cluster := newPool(t, lsftest.Volclava, Settings{})
	batchtest.Check(t, os.Remove(filepath.Join(cluster.Dir, "lsrun")))
	p.Open().ExpectLines(p.Run(shell("echo $CUDA_VISIBLE_DEVICES", 2, 2)), "0,1", "2,3")
	p.ExpectRefusal(p.Plan(shell("true", 2, 4)), "only one host")
}

func TestRefusals(t *testing.T) {
	eachFlavour(t, Settings{Queue: "nope"}, func(t *testing.T, p *batchtest.Pool, _ *lsftest.Cluster, ibm bool) {
		p.ExpectRefusal(p.Plan(shell("true", 1, 0)), "nope: No such queue. Job not submitted.")
		script := shell("true", 1, 0)
		script.Batch = &jobspec.Batch{Dialect: jobspec.LSF, Site: map[string]string{"select": "a] rusage[ngpus_physical=8"}}
		p.ExpectRefusal(p.Plan(script), "not a plain selection")
		script.Batch.Site["select"] = "a) || (b"
		p.ExpectRefusal(p.Plan(script), "not a plain selection")
		if script.Batch.Site = map[string]string{"app": "x"}; !ibm {
			p.ExpectRefusal(p.Plan(script), "has no -app")
		}
	})
}

func TestAJobWaitsThroughAnOutage(t *testing.T) {
	eachFlavour(t, Settings{}, func(t *testing.T, p *batchtest.Pool, cluster *lsftest.Cluster, ibm bool) {
		cluster.Set("full", true)
		a := p.Run(shell("echo ran; exit 3", 1, 0))
		pending := p.Await(a, "a reason", func(held engine.Held) bool { return held.Pending != nil }).Pending
		if wait := time.Until(pending.EstimatedStart); !pending.Queued || !strings.HasSuffix(pending.Message, "job 1: Not enough job slot(s): 2 hosts;") ||
			(wait > 50*time.Minute && wait <= time.Hour) != ibm {
			t.Errorf("%+v", pending)
		}
		cluster.Set("down", true)
		if err := p.Stop(t.Context(), a.ID+100); err == nil || !strings.Contains(err.Error(), "LSF is down") {
			t.Errorf("a stop without the cluster gave %v", err)
		}
		if _, err := p.List(t.Context()); err == nil {
			t.Error("an outage passed for an answer")
		}
		cluster.Set("down", false)
		cluster.Set("forgetful", true)
		cluster.Set("full", false)
		p.ExpectLines(a, "ran")
		if held := p.Await(a, "the end", func(held engine.Held) bool { return len(held.Ended) == 1 }); held.Fault != nil || a.Runners[0].State().Exit.Code != 3 {
			t.Errorf("fault %+v, exit %+v", held.Fault, a.Runners[0].State().Exit)
		}
	})
}

func TestWhatTheClusterDidBecomesAFault(t *testing.T) {
	eachFlavour(t, Settings{}, func(t *testing.T, p *batchtest.Pool, cluster *lsftest.Cluster, ibm bool) {
		cases := []struct {
			reason string
			// A relative shows only its signal.
			kind, bySignal engine.FaultKind
		}{
			{"TERM_RUNLIMIT: job killed after reaching LSF run time limit", engine.TimedOut, ""},
			{"TERM_OWNER: job killed by owner", engine.Cancelled, ""},
			{"TERM_MEMLIMIT: job killed after reaching LSF memory usage limit", engine.OutOfMemory, engine.Cancelled},
			{"TERM_PREEMPT: job killed after preemption", engine.Preempted, engine.Cancelled},
		}
		var attempts []batchtest.Attempt
		for i, c := range cases {
			attempts = append(attempts, p.Run(shell("echo up; exec sleep 600", 1, 0)))
			attempts[i].Runners[0].AwaitLine(t, "up")
			cluster.End(i+1, c.reason)
		}
		for i, c := range cases {
			if ibm {
				p.ExpectFault(attempts[i], c.kind, c.reason)
			} else {
				p.ExpectFault(attempts[i], cmp.Or(c.bySignal, c.kind), "LSF sent")
			}
		}
	})
}

func TestACommandThatObeysLSFsSignalHasNotSucceeded(t *testing.T) {
	t.Parallel()
	for signal, reason := range map[string]string{"SIGINT": "TERM_OWNER: job killed by owner", "SIGUSR2": "TERM_RUNLIMIT: job killed after reaching LSF run time limit"} {
		t.Run(signal, func(t *testing.T) {
			p, cluster := newPool(t, lsftest.Volclava, Settings{})
			// It saves for as long as its runner takes to notice.
			saved := filepath.Join(t.TempDir(), "saved")
			r := p.Open().Run(shell("trap 'until [ -e "+saved+" ]; do sleep .05; done; exit 0' INT TERM USR2; echo up; while :; do sleep .05; done", 1, 0)).Runners[0]
			r.AwaitLine(t, "up")
			cluster.End(1, reason)
			r.Await(t, "a notice of "+signal, func(s wiretest.State) bool { return strings.Contains(strings.Join(s.Notices, " "), signal) })
			batchtest.Check(t, os.WriteFile(saved, nil, 0o600))
			if exit := r.AwaitEnd(t).Exit; exit.Code != 0 || !exit.Stopped {
				t.Errorf("%+v", exit)
			}
		})
	}
}

func TestASitesProseDoesNotMakeARefusalUnclear(t *testing.T) {
	for words, want := range map[string]batch.Answer{
		"Give a project, and try again.\nRequest aborted by esub. Job not submitted.": batch.Never,
		"Failed in an LSF library call: LIM is down; try later. Job not submitted.":   batch.Unknown,
	} {
		if got := new(manager).Answer(words); got != want {
			t.Errorf("%q gave %d, want %d", words, got, want)
		}
	}
}

func TestBjobsWithoutFields(t *testing.T) {
	p, cluster := newPool(t, lsftest.Volclava, Settings{})
	real := filepath.Join(t.TempDir(), "bjobs")
	batchtest.Check(t, os.Rename(filepath.Join(cluster.Dir, "bjobs"), real))
	batchtest.Wrap(t, cluster.Dir, real, `exec "$real" "${@/#-json/-unknown}"`)
	cluster.Set("full", true)
	a := p.Open().Run(shell("true", 1, 0))
	p.Await(a, "a reason", func(held engine.Held) bool {
		return held.Pending != nil && strings.Contains(held.Pending.Message, "job slot")
	})
	batchtest.Check(t, p.Stop(t.Context(), a.ID))
	if job := cluster.Jobs()[0]; job.Stat != "EXIT" {
		t.Errorf("%+v", job)
	}
}

func TestTimeOf(t *testing.T) {
	now := time.Date(2026, 12, 31, 23, 0, 0, 0, time.UTC)
	for text, want := range map[string]time.Time{
		"Dec 31 23:30": now.Add(30 * time.Minute), "Jan  1 01:00:20 2027 E": now.Add(2 * time.Hour), "": {}, "not a time": {},
	} {
		if got := timeOf(text, now); !got.Equal(want) {
			t.Errorf("%q gave %s", text, got)
		}
	}
}
