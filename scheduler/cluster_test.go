package scheduler

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/runner/wire"
	"github.com/trainyard/trainyard/scheduler/engine"
	"github.com/trainyard/trainyard/scheduler/verdict"
)

// fakeCluster is an added pool's engine, which says what a test tells it to.
type fakeCluster struct {
	*fakeEngine
	places  bool
	says    map[int64]engine.Held
	lists   int
	removed []int64
	images  bool
	// lives has the context of each opening.
	lives []context.Context
}

type noSettings struct{}

func (*noSettings) Check() map[string]string { return nil }

func (c *fakeCluster) Traits() engine.Traits {
	return engine.Traits{Places: c.places, Images: c.images}
}

func (c *fakeCluster) OutputRoot() string { return "nfs:/runs" }

func (c *fakeCluster) RemoveOutput(_ context.Context, job engine.Job) (err error) {
	c.with(func() {
		if err = c.failing["RemoveOutput"]; err == nil {
			c.removed = append(c.removed, job.ID)
		}
	})
	return err
}

func (c *fakeCluster) List(ctx context.Context) ([]engine.Held, error) {
	list, err := c.fakeEngine.List(ctx)
	c.with(func() {
		c.lists++
		for i, held := range list {
			said := c.says[held.AttemptID]
			list[i].Pending, list[i].Fault, list[i].Nodes = said.Pending, said.Fault, maps.Clone(said.Nodes)
		}
	})
	return list, err
}

func (c *fakeCluster) say(attemptID int64, held engine.Held) {
	c.with(func() { c.says[attemptID] = held })
}

// passes waits until the loop has made three more.
func (r *rig) passes(c *fakeCluster) {
	count := func() (lists int) { c.with(func() { lists = c.lists }); return lists }
	goal := count() + 3
	r.until("the loop has looked again", func() bool { return count() > goal })
}

// addCluster adds a pool to a running scheduler, and makes it the rig's.
func (r *rig) addCluster(places bool, as ...func(*fakeCluster) engine.Engine) *fakeCluster {
	c := &fakeCluster{fakeEngine: r.engine, places: places, says: map[int64]engine.Held{}}
	r.Host, r.Site.Dir, r.limits.sweep, r.limits.staleFault = "elsewhere", r.t.TempDir(), 0, time.Hour
	r.Kinds = []engine.Kind{{
		Name: "fake", NewSettings: func() engine.Settings { return &noSettings{} },
		Open: func(life context.Context, _ engine.Site, _ engine.Settings) (engine.Engine, error) {
			c.with(func() { c.lives = append(c.lives, life) })
			if len(as) > 0 {
				return as[0](c), nil
			}
			return c, nil
		},
	}}
	r.boot()
	r.pool = models.Pool{Name: "cluster", Engine: "fake", Connection: models.Connection{Mark: "ty-test"}}
	r.write(func(tx *models.Tx) error {
		return errors.Join(tx.CreatePool(&r.pool), tx.SetQuota(models.Quota{WorkspaceID: r.workspace.ID, PoolID: r.pool.ID}))
	})
	return c
}

func (r *rig) setPolicy(policy models.PoolPolicy) {
	r.pool.PoolPolicy = policy
	r.write(func(tx *models.Tx) error { return tx.SavePoolSettings(&r.pool) })
}

const pair = "roles: [{replicas: 2, gpus: 8}]\n"

func TestAClustersFaultsBecomeVerdictsInItsOwnWords(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		c := r.addCluster(false)
		for kind, cause := range map[engine.FaultKind]string{
			engine.OutOfMemory: verdict.HostMemory, engine.TimedOut: verdict.TimeLimit, engine.Cancelled: verdict.Cancelled, engine.ImageFailed: verdict.Image,
		} {
			id := r.submit(pair)
			attempt, links := r.started(id, 1), r.running(id, 1)
			// The runners' word of the signal comes first.
			r.exit(links[1], wire.Exit{Code: 137, Signal: "SIGKILL"})
			r.exit(links[0], terminated)
			r.passes(c)
			c.say(attempt.ID, engine.Held{Fault: &engine.Fault{Kind: kind, Instance: "worker-1", Message: "its <own> words"}})
			v := r.await(id, client.Failed).Verdict
			if v.Cause != cause || v.Instance != "worker-1" || v.Node != attempt.Instances[1].Node || !strings.HasSuffix(v.Message, ": its <own> words") {
				t.Errorf("%s: got %+v", kind, v)
			}
		}
		r.engine.fail("Start", &engine.Refusal{Fault: engine.Fault{Message: "sbatch: error: Invalid account"}})
		if v := r.await(r.submit("restarts: 2"), client.Failed).Verdict; v.Cause != verdict.Refused || v.Attempt != 1 || !strings.HasSuffix(v.Message, "sbatch: error: Invalid account") {
			t.Errorf("got %+v", v)
		}
	})
}

func TestALostRaceAndAnEvictionCostNoRetry(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		c := r.addCluster(false)
		id := r.submit("")
		c.say(r.started(id, 1).ID, engine.Held{Fault: &engine.Fault{Kind: engine.LostRace}})
		evicted := engine.Held{Fault: &engine.Fault{Kind: engine.Preempted, Message: "Evicted"}}
		attempt := r.started(id, 2)
		r.exit(r.running(id, 2)[0], terminated)
		c.say(attempt.ID, evicted)
		attempt = r.started(id, 3)
		if job := r.job(id); job.RestartsUsed+job.Losses != 0 || job.Verdict.Cause != verdict.Preempted || len(job.AvoidNodes) > 0 {
			t.Errorf("got %+v", job)
		}
		// A job that its user stopped meanwhile stays down.
		r.exit(r.running(id, 3)[0], wire.Exit{Code: 137, Signal: "SIGKILL"})
		r.stop(id)
		c.say(attempt.ID, evicted)
		r.until("it has ended", func() bool { return r.job(id).State.Final() })
	})
}

type examinedCluster struct{ *fakeCluster }

func (examinedCluster) Examine(context.Context, int64) (*engine.Fault, error) {
	return &engine.Fault{Kind: engine.TimedOut, Message: "TIMEOUT"}, nil
}

func TestAFailureIsExaminedBeforeItIsClearedAway(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.addCluster(true, func(c *fakeCluster) engine.Engine { return examinedCluster{c} })
		id := r.submit("")
		r.exit(r.running(id, 1)[0], terminated)
		if v := r.await(id, client.Failed).Verdict; v.Cause != verdict.TimeLimit || v.Attempt != 1 {
			t.Errorf("got %+v", v)
		}
	})
}

func TestOnlyIdleWaitingCountsAgainstTheStart(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		c := r.addCluster(false)
		id := r.submit(pair)
		attempt := r.started(id, 1)
		early := r.ready(attempt.Instances[0])
		c.say(attempt.ID, engine.Held{Pending: &engine.Pending{Message: "pulling", Busy: true}})
		r.awaitEvent(id, "pending", "pulling")
		r.setPolicy(models.PoolPolicy{StartTimeout: jobspec.Duration(time.Nanosecond)})
		r.passes(c)
		r.engine.fail("List", errors.New("the API server is away"))
		c.say(attempt.ID, engine.Held{Pending: &engine.Pending{Message: "volume not bound"}})
		r.passes(c)
		if state := r.job(id).State; state != client.Starting {
			t.Fatalf("during a pull and an outage the job became %s", state)
		}
		r.engine.fail("List", nil)
		r.await(id, client.Stopping)
		r.exit(early, terminated)
		if v := r.await(id, client.Failed).Verdict; v.Cause != verdict.StartTimeout || !strings.HasSuffix(v.Message, "volume not bound") || len(r.engine.holding(id)) > 0 {
			t.Errorf("got %+v", v)
		}
	})
}

func TestAClusterThatPlacesIsGivenAllThatQuotaAllows(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.engine.nodes[0].Unavailable = "drained"
		c := r.addCluster(true)
		r.setPolicy(models.PoolPolicy{StartTimeout: jobspec.Duration(time.Nanosecond)})
		r.write(func(tx *models.Tx) error {
			return tx.SetQuota(models.Quota{WorkspaceID: r.workspace.ID, PoolID: r.pool.ID, MaxGPUs: new(32 * jobspec.One)})
		})
		first, second := r.submit(pair), r.submit(pair+"preemptible: true")
		attempt := r.started(first, 1)
		r.started(second, 1)
		if got, job := attempt.Instances[0], attempt.Job; got.Node != "" || len(got.Devices) > 0 || got.GPUs != 8*jobspec.One || got.CPUs == 0 ||
			job.Owner != "ada" || job.Workspace != "default" || job.Name != "test" || job.Spec == nil {
			t.Errorf("got %+v", attempt)
		}
		low, high := r.submit(pair), r.submit(pair+"priority: 9")
		r.awaitReason(high, "quota")

		estimate := time.Now().Add(time.Hour).Round(time.Second)
		c.say(attempt.ID, engine.Held{Pending: &engine.Pending{Message: "Resources", Queued: true, EstimatedStart: estimate}})
		r.awaitEvent(first, "pending", "Resources")
		r.passes(c)
		if job := r.job(first); job.State != client.Queued || job.Waiting.Reason != ReasonCluster ||
			!strings.Contains(job.Waiting.Message, "Resources") || !job.Waiting.EstimatedStart.Equal(estimate) {
			t.Fatalf("got %s, %+v", job.State, job.Waiting)
		}

		r.write(func(tx *models.Tx) error { _, err := StopAll(tx, []int64{second}, "Stopped"); return err })
		r.await(second, client.Stopped)
		r.started(high, 1)
		use, err := r.DB.Read(t.Context()).PastUse(r.pool.ID, r.workspace.ID)
		if r.must(err); len(r.engine.holding(second))+len(r.engine.holding(low)) > 0 || use.GPUs != 0 {
			t.Errorf("the stopped job was not taken back for free, or the low one went first: %+v", use)
		}

		r.setPolicy(models.PoolPolicy{})
		c.say(attempt.ID, engine.Held{Nodes: map[string]string{"worker-0": "n2", "worker-1": "n1"}})
		r.awaitEvent(first, "placed", "n2")
		r.await(first, client.Starting)
		// The cluster forgets the job before its runners' last lines are in.
		for _, link := range r.running(first, 1) {
			r.must(link.Report(t.Context(), wire.Report{Status: &wire.Status{Started: true, Exit: &wire.Exit{}}}))
		}
		r.engine.with(func() { delete(r.engine.attempts, attempt.ID) })
		r.await(first, client.Succeeded)
	})
}

func TestWhatOthersUseOfANodeIsNotPlanned(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.engine.nodes[0].ForeignCPUs, r.engine.nodes[1].ForeignMemory = 100*jobspec.One, 1000*jobspec.GiB
		r.addCluster(false)
		if node := r.started(r.submit("roles: [{cpus: 64}]"), 1).Instances[0].Node; node != "n2" {
			t.Errorf("got %s", node)
		}
		if waiting := r.awaitReason(r.submit("roles: [{cpus: 64, memory: 64Gi}]"), "capacity"); !strings.Contains(waiting.Message, "outside Trainyard") {
			t.Errorf("got %+v", waiting)
		}
	})
}

func TestOutputsGoWithTheirJobOrAfterTheRetention(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		c := r.addCluster(false)
		removed := func() (ids []int64) { c.with(func() { ids = slices.Clone(c.removed) }); return ids }
		deleted, expired, running := r.submit(""), r.submit(""), r.submit("")
		r.running(running, 1)
		for _, id := range []int64{deleted, expired} {
			link := r.running(id, 1)[0]
			r.must(link.Report(t.Context(), wire.Report{Output: &wire.OutputSize{Bytes: 7, Files: 1}}))
			r.exit(link, wire.Exit{})
			r.await(id, client.Succeeded)
		}
		stored := func(id int64) []models.StoredOutput {
			folders, err := r.DB.Read(t.Context()).StoredOutputs([]int64{id})
			r.must(err)
			return folders
		}
		r.write(func(tx *models.Tx) error { return tx.DeleteJob(deleted) })
		r.until("the deleted job's folder is forgotten", func() bool { return len(stored(deleted)) == 0 })
		if folder := stored(expired)[0]; !slices.Equal(removed(), []int64{deleted}) || folder.Bytes != 7 || folder.Location != "nfs:/runs/ty-test/1/2" {
			t.Fatalf("removed %v, and kept %+v", removed(), folder)
		}
		r.engine.fail("RemoveOutput", errors.New("stale file handle"))
		r.setPolicy(models.PoolPolicy{OutputRetention: jobspec.Duration(time.Millisecond)})
		r.until("the folder is due", func() bool { return stored(expired)[0].ExpiredAt != nil })
		r.engine.fail("RemoveOutput", nil)
		r.until("the folder is cleared", func() bool { return stored(expired)[0].Cleared })
		if !slices.Equal(removed(), []int64{deleted, expired}) || stored(running)[0].ExpiredAt != nil {
			t.Errorf("removed %v", removed())
		}
	})
}

func TestAnAdminsContainerGetsOpenStorageMounted(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.addCluster(false, func(c *fakeCluster) engine.Engine { c.images = true; return c })
		r.user = models.User{Username: "root", Admin: true}
		r.write(func(tx *models.Tx) error {
			storage := models.Storage{Name: "disk", Kind: client.HostPath, MountPath: "/mnt/disk"}
			return errors.Join(tx.CreateUser(&r.user), tx.CreateStorage(&storage),
				tx.SetStorageGrant(models.StorageGrant{WorkspaceID: r.workspace.ID, StorageID: storage.ID, Folder: "team", Open: true}))
		})
		if mounts := r.started(r.submit(""), 1).Mounts; len(mounts) != 1 || mounts[0].Target != "/mnt/disk/team" {
			t.Errorf("got %+v", mounts)
		}
	})
}
