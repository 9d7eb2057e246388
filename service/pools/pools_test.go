package pools

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/models/modelstest"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service"
)

var noon = time.Date(2026, 3, 10, 12, 0, 0, 0, time.UTC)

// yard is a pool of one node of 8 GPUs. The last is used outside, and since noon
// a private job of the workspace's owner has held half of the first.
type yard struct {
	*Service
	admin, owner, developer, outsider rbac.Caller
	pool                              models.Pool
	job                               models.Job
	nodes                             []models.Node
}

func eachYard(t *testing.T, test func(*testing.T, *yard)) {
	t.Parallel()
	modelstest.Each(t, func(t *testing.T, db *models.DB) {
		y := &yard{Service: New(db), pool: models.Pool{Name: "local"}}
		must(t, db.Write(t.Context(), func(tx *models.Tx) error {
			for name, caller := range map[string]*rbac.Caller{"admin": &y.admin, "007": &y.owner, "developer": &y.developer, "outsider": &y.outsider} {
				user := models.User{Username: name}
				must(t, tx.CreateUser(&user))
				*caller = rbac.Caller{UserID: user.ID, Username: name, Admin: name == "admin"}
			}
			lab := models.Workspace{Name: "lab", OwnerID: y.owner.UserID}
			must(t, errors.Join(tx.CreateWorkspace(&lab), tx.CreatePool(&y.pool)))
			y.nodes = []models.Node{{PoolID: y.pool.ID, Name: "n1", CPUs: 64 * jobspec.One, Memory: jobspec.TiB, GPUs: make([]models.GPU, 8)}}
			y.nodes[0].GPUs[7].Foreign = true
			y.job = models.Job{WorkspaceID: lab.ID, OwnerID: y.owner.UserID, PoolID: y.pool.ID, Name: "secret", State: client.Running, Spec: jobspec.Spec{Pool: "local"}}
			must(t, tx.CreateJob(&y.job))
			return errors.Join(tx.SetRoles(lab.ID, y.developer.UserID, []string{rbac.RoleDeveloper}), tx.SetNodes(y.pool.ID, y.nodes),
				tx.SetQuota(models.Quota{WorkspaceID: lab.ID, PoolID: y.pool.ID}),
				tx.CreateAttempt(&models.Attempt{JobID: y.job.ID, WorkspaceID: lab.ID, PoolID: y.pool.ID, Number: 1, CreatedAt: noon,
					Instances: []models.Instance{{Name: "worker-0", Node: "n1", Devices: []int{0}, GPUs: jobspec.One / 2}}}))
		}))
		test(t, y)
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect(t *testing.T, want string, got ...any) {
	t.Helper()
	if text := strings.TrimSpace(fmt.Sprintln(got...)); text != want {
		t.Errorf("got %s, want %s", text, want)
	}
}

func status[T any](_ T, err error) int { return service.Explain(err).Status }

func TestQuotas(t *testing.T) {
	eachYard(t, func(t *testing.T, y *yard) {
		ctx := t.Context()
		quota, err := y.SetQuota(ctx, y.admin, "lab", "local", client.QuotaLimits{GPUs: 9 * jobspec.One, MaxUserGPUs: new(jobspec.Decimal(0))})
		must(t, err)
		expect(t, "9 true 0 0.5 1", quota.GPUs, quota.MaxGPUs == nil, quota.MaxUserGPUs, quota.Used.GPUs, len(quota.Warnings))
		_, err = y.SetQuota(ctx, y.admin, "lab", "local", client.QuotaLimits{})
		must(t, err)
		list, err := y.Quotas(ctx, y.developer, "lab")
		must(t, err)
		expect(t, "0 true []", list.Quotas[0].GPUs, list.Quotas[0].MaxUserGPUs == nil, list.Quotas[0].Warnings)
		expect(t, "422 403 404 404",
			status(y.SetQuota(ctx, y.admin, "lab", "local", client.QuotaLimits{GPUs: 2, MaxGPUs: new(jobspec.Decimal(1))})),
			status(y.SetQuota(ctx, y.owner, "lab", "local", client.QuotaLimits{})),
			status(y.SetQuota(ctx, y.admin, "lab", "\x00", client.QuotaLimits{})), status(y.Quotas(ctx, y.outsider, "lab")))
		must(t, y.DeleteQuota(ctx, y.admin, "lab", "local"))
		expect(t, "404", status(y.Get(ctx, y.developer, "local")))
	})
}

func TestLabelsSurviveTheEnginesReports(t *testing.T) {
	eachYard(t, func(t *testing.T, y *yard) {
		ctx := t.Context()
		_, err := y.Label(ctx, y.admin, "local", client.LabelChange{Nodes: []string{"n1"}, Set: map[string]string{"rack": "a"}})
		must(t, err)
		y.nodes[0].Labels = map[string]string{"rack": "engine", "os": "linux"}
		must(t, y.db.Write(ctx, func(tx *models.Tx) error { return tx.SetNodes(y.pool.ID, y.nodes) }))
		pool, err := y.Change(ctx, y.admin, "local", client.PoolChange{Order: new(client.FIFO), MinRunTime: new(jobspec.Duration(0))})
		must(t, err)
		expect(t, "map[os:linux rack:a] fifo 0s", pool.Nodes[0].Labels, pool.Order, pool.MinRunTime)
		expect(t, "422 422", status(y.Change(ctx, y.admin, "local", client.PoolChange{DomainLabel: new("\x00")})),
			status(y.Label(ctx, y.admin, "local", client.LabelChange{Nodes: []string{"n9"}, Remove: []string{"rack"}})))
	})
}

func TestMapHidesWhatTheCallerMayNotRead(t *testing.T) {
	eachYard(t, func(t *testing.T, y *yard) {
		for want, caller := range map[string]rbac.Caller{"false true secret007lab": y.owner, "true false": y.developer} {
			shown, err := y.Map(t.Context(), caller, "local", client.MapFilter{})
			must(t, err)
			job, node := shown.Jobs[0], shown.Nodes[0]
			expect(t, want, job.Hidden, job.ID != 0, job.Name+job.Owner+job.Workspace)
			expect(t, "partly_used 0.5 true 6.5", node.State, node.Devices[0].Used, node.Devices[7].Outside, node.FreeGPUs)
		}
		expect(t, "404", status(y.Map(t.Context(), y.outsider, "local", client.MapFilter{})))
	})
}

func TestGPUHoursFollowTheCallersDays(t *testing.T) {
	eachYard(t, func(t *testing.T, y *yard) {
		// Midnight in India is 18:30 UTC, which halves these 4 hours.
		must(t, y.db.Write(t.Context(), func(tx *models.Tx) error {
			return tx.AddGPUHours(&y.job, 4*jobspec.One, noon.Add(6*time.Hour), noon.Add(7*time.Hour))
		}))
		report, err := y.report(t.Context(), y.job.WorkspaceID, client.GPUHoursFilter{TimeZone: "Asia/Kolkata", From: "2026-03-10", Pool: "local"}, noon.Add(10*time.Hour))
		must(t, err)
		var csv strings.Builder
		must(t, report.WriteCSV(&csv))
		expect(t, `9 from,to,workspace,user,pool,gpu_hours
2026-03-10T00:00:00+05:30,2026-03-11T00:00:00+05:30,lab,'007,local,5.250000
2026-03-11T00:00:00+05:30,2026-03-12T00:00:00+05:30,lab,'007,local,3.750000`, report.Total, csv.String())
		expect(t, "403 404", status(y.GPUHours(t.Context(), y.owner, client.GPUHoursFilter{})), status(y.GPUHoursIn(t.Context(), y.outsider, "lab", client.GPUHoursFilter{})))
	})
}

func TestPeriods(t *testing.T) {
	report, err := emptyReport(client.GPUHoursFilter{TimeZone: "America/Santiago", From: "2025-09-06", To: "2025-09-07"}, noon)
	must(t, err)
	skipped := report.Periods[1] // Its midnight never came.
	expect(t, "2 2025-09-07 23h0m0s", len(report.Periods), skipped.Label, skipped.To.Sub(skipped.From))
	for _, filter := range []client.GPUHoursFilter{{By: "week"}, {TimeZone: "Local"}, {From: "soon"}, {From: "2027-01-01"}, {By: "hour", From: "2020-01-01"}} {
		expect(t, "400", status(emptyReport(filter, noon)))
	}
}
