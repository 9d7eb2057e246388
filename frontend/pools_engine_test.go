package frontend

import (
	"context"
	"encoding/json"
	"errors"
	"html"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/models/modelstest"
	"github.com/trainyard/trainyard/rbac/auth"
	"github.com/trainyard/trainyard/runner/wire/wiretest"
	"github.com/trainyard/trainyard/scheduler"
	"github.com/trainyard/trainyard/scheduler/engine"
	"github.com/trainyard/trainyard/service"
	"github.com/trainyard/trainyard/service/access"
	"github.com/trainyard/trainyard/service/files"
	"github.com/trainyard/trainyard/service/pools"
)

const rightKey = "the-right-key"

// lockedCluster answers only to rightKey, and never starts what it is given.
type lockedCluster struct {
	Key     string            `json:"key" secret:"true" lines:"true" help:"Opens the cluster."`
	Host    string            `json:"host" help:"Its name."`
	Verify  bool              `json:"verify" help:"Check it."`
	Wait    jobspec.Duration  `json:"wait" help:"Patience."`
	Env     map[string]string `json:"env" help:"Variables."`
	Storage string            `json:"storage" help:"For outputs."`
	Mounted string            `json:"mounted" help:"On the server."`
	site    engine.Site
}

func (c *lockedCluster) Check() map[string]string {
	if c.Host == "" {
		return map[string]string{"host": "is required"}
	}
	return nil
}

func (c *lockedCluster) List(context.Context) ([]engine.Held, error) {
	if c.Key != rightKey {
		return nil, errors.New("the key was <refused>")
	}
	return nil, nil
}

func (c *lockedCluster) Nodes(ctx context.Context) ([]engine.Node, error) {
	_, err := c.List(ctx)
	return []engine.Node{{Name: c.Host, CPUs: jobspec.One, Memory: jobspec.GiB}}, err
}

func (*lockedCluster) Start(context.Context, engine.Attempt) error    { return nil }
func (*lockedCluster) Stop(context.Context, int64) error              { return nil }
func (*lockedCluster) RemoveOutput(context.Context, engine.Job) error { return nil }
func (c *lockedCluster) OutputRoot() string                           { return c.Storage }

func (c *lockedCluster) OutputDir(job engine.Job) string {
	if c.Mounted == "" {
		return ""
	}
	return filepath.Join(c.Mounted, c.site.OutputPath(job))
}

func (c *lockedCluster) Traits() engine.Traits {
	return engine.Traits{Images: true, NeedsImage: true, LosesOutput: c.Storage == "", Isolation: engine.Namespaces}
}

// lockedScheduler knows lockedCluster, and counts in open the engines that are open.
func lockedScheduler(t *testing.T, db *models.DB, keys models.Keys, open *atomic.Int32) *scheduler.Scheduler {
	return scheduler.New(scheduler.Config{
		DB: db, Keys: keys, Replica: "one", Site: engine.Site{Dir: t.TempDir(), Runner: func(string) (engine.Program, error) { return engine.Program{}, os.ErrNotExist }},
		Kinds: []engine.Kind{{
			Name: "locked", Title: "Locked", NewSettings: func() engine.Settings { return &lockedCluster{Verify: true} },
			Open: func(ctx context.Context, site engine.Site, settings engine.Settings) (engine.Engine, error) {
				open.Add(1)
				context.AfterFunc(ctx, func() { open.Add(-1) })
				cluster := settings.(*lockedCluster)
				cluster.site = site
				return cluster, nil
			},
		}},
	})
}

// clusterSite is a site whose scheduler runs added pools.
func clusterSite(t *testing.T, db *models.DB) (s *site, open *atomic.Int32) {
	s, open = siteOn(t, db), new(atomic.Int32)
	dispatcher := lockedScheduler(t, db, s.Keys, open)
	s.Pools, s.Files = pools.NewWith(dispatcher), files.New(db, dispatcher)
	s.handler = New(s.Config)
	var running sync.WaitGroup
	running.Go(func() { _ = dispatcher.Run(t.Context()) })
	t.Cleanup(running.Wait)
	return s, open
}

func (s *site) awaitPool(what string, holds func(client.Pool) bool) {
	s.t.Helper()
	wiretest.Eventually(s.t, what, func() bool { return holds(must(s.Pools.Get(s.t.Context(), s.admin.caller, "lab"))) })
}

func TestAPoolIsTestedAddedChangedAndRemovedWithoutShowingItsKey(t *testing.T) {
	t.Parallel()
	modelstest.Each(t, func(t *testing.T, db *models.DB) {
		s, open := clusterSite(t, db)
		admin, ctx := s.admin, t.Context()
		const form, tab = "/engines/locked", "/pools/lab/connection"
		admin.get("/engines").has("Locked")
		admin.post(form, "name", "Lab!", "settings.wait", "soon").expect(http.StatusUnprocessableEntity).has("must be a time", "lower-case")
		admin.post(form, "action", "test", "settings.host", "n1", "settings.key", "wrong").has("The test failed", html.EscapeString("<refused>"))
		tested := admin.post(form, "action", "test", "settings.host", "n1", "settings.key", rightKey).has("The test passed").lacks(rightKey)
		admin.post(form, "name", "lab", "settings.host", "n1", "settings.env", "A=1=2\r\nB=", "kept", tested.input("kept")).expect(http.StatusSeeOther)
		admin.post(form, "name", "lab", "settings.host", "n1").expect(http.StatusConflict)
		s.awaitPool("its nodes", func(p client.Pool) bool { return len(p.Nodes) == 1 })
		pool := must(s.Pools.Get(ctx, admin.caller, "lab"))
		if got := string(must(json.Marshal([]any{pool.Settings, pool.Credentials}))); got != `[{"env":{"A":"1=2","B":""},"host":"n1","verify":false},["key"]]` {
			t.Errorf("got %s", got)
		}

		admin.get(tab).has("Given already").lacks(rightKey)
		admin.post(tab, "settings.host", "n2").expect(http.StatusSeeOther)
		s.awaitPool("the new host, by the old key", func(p client.Pool) bool { return p.Nodes[0].Name == "n2" })
		must(s.Pools.SetQuota(ctx, admin.caller, "default", "lab", client.QuotaLimits{}))
		if seen := must(s.Pools.Get(ctx, s.member("dev", "developer").caller, "lab")); len(seen.Settings)+len(seen.Credentials) > 0 {
			t.Errorf("a member sees %+v", seen)
		}
		stored := []any{must(db.Read(ctx).Pools()), must(s.Access.Audit(ctx, admin.caller, "", client.AuditFilter{}))}
		if text := string(must(json.Marshal(stored))); strings.Contains(text, rightKey) || !strings.Contains(text, "pool.add") || !strings.Contains(text, "pool.test") {
			t.Errorf("stored: %s", text)
		}

		spec := jobspec.Spec{Name: "job", Command: "true", Pool: "lab"}
		if _, err := s.Jobs.Submit(ctx, admin.caller, "default", spec, ""); err == nil || !strings.Contains(err.Error(), "no default image") {
			t.Errorf("without an image: %v", err)
		}
		spec.Image = "busybox"
		job := admin.submit(spec)
		admin.get(jobPathByID("default", job.ID)).has("has no shared storage")
		admin.post(tab, "settings.host", "n2", "remove.key", "on").expect(http.StatusSeeOther)
		s.awaitPool("the refusal", func(p client.Pool) bool { return p.Error != "" })
		admin.post("/pools/lab/delete").expect(http.StatusConflict).has("Remove by force")
		admin.post("/pools/lab/delete", "force", "on").expect(http.StatusSeeOther)
		admin.get(jobPathByID("default", job.ID)).has("Stopped")
		admin.get("/pools/lab").expect(http.StatusNotFound)
		wiretest.Eventually(t, "every engine to be closed", func() bool { return open.Load() == 0 })
		admin.post(form, "name", "lab", "settings.host", "n1").expect(http.StatusSeeOther)
	})
}

func TestOutputsOnAPoolsStorageAreShownOnlyThroughTheServersMount(t *testing.T) {
	t.Parallel()
	s, _ := clusterSite(t, modelstest.SQLite(t))
	admin, ctx, mount := s.admin, t.Context(), t.TempDir()
	settings := []string{"name", "lab", "settings.host", "n1", "settings.key", rightKey, "settings.storage", "nfs:/runs"}
	admin.post("/engines/locked", settings...).expect(http.StatusSeeOther)
	must(s.Pools.SetQuota(ctx, admin.caller, "default", "lab", client.QuotaLimits{}))
	must(s.Pools.Change(ctx, admin.caller, "lab", client.PoolChange{OutputRetention: new(jobspec.Duration(48 * time.Hour))}))
	ref := service.JobRef{Workspace: "default", ID: admin.submit(jobspec.Spec{Name: "job", Image: "busybox", Pool: "lab"}).ID}
	var location string
	wiretest.Eventually(t, "the folder's location", func() bool {
		location = must(s.Jobs.Get(ctx, admin.caller, ref)).Output.Location
		return location != ""
	})
	outputs := jobPathByID("default", ref.ID) + "/outputs"
	admin.get(outputs).expect(http.StatusOK).has(location, "does not have mounted", "kept for 48h after")

	folder := filepath.Join(mount, strings.TrimPrefix(location, "nfs:/runs"))
	must(0, errors.Join(os.MkdirAll(folder, 0o700), os.WriteFile(filepath.Join(folder, "model.pt"), nil, 0o600)))
	admin.post("/pools/lab/connection", append(settings, "settings.mounted", mount)...).expect(http.StatusSeeOther)
	admin.get(outputs).has("model.pt")
	must(0, errors.Join(os.Rename(folder, folder+"-other"), os.Symlink(filepath.Base(folder)+"-other", folder)))
	admin.get(outputs).has("a link has taken its place").lacks("model.pt")
}

func TestPoolsCredentialsMoveToANewKey(t *testing.T) {
	t.Parallel()
	modelstest.Each(t, func(t *testing.T, db *models.DB) {
		old, next := auth.NewSecret(), auth.NewSecret()
		pool := models.Pool{Name: "lab", Engine: "locked", Connection: models.Connection{Mark: "ty-1"}}
		pool.Seal(must(auth.NewKeyring(old)), models.EngineSettings{"key": json.RawMessage(`"k"`)})
		must(0, db.Write(t.Context(), func(tx *models.Tx) error { return tx.CreatePool(&pool) }))
		must(0, access.New(db, must(auth.NewKeyring(next, old))).Reencrypt(t.Context()))
		if got := must(must(db.Read(t.Context()).Pool(pool.ID)).Credentials(must(auth.NewKeyring(next)))); string(got["key"]) != `"k"` {
			t.Errorf("got %s", got)
		}
	})
}
