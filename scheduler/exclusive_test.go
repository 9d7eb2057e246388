package scheduler

import (
	"context"
	"errors"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/runner/wire"
	"github.com/trainyard/trainyard/scheduler/engine"
	"github.com/trainyard/trainyard/scheduler/plan"
)

func TestAnExclusiveSlurmJobUsesTheQuotaOfItsWholeNode(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		c := &fakeCluster{fakeEngine: r.engine, places: true}
		r.Host, r.Site.Dir = "elsewhere", t.TempDir()
		r.Kinds = []engine.Kind{{
			Name: "slurm", NewSettings: func() engine.Settings { return &noSettings{} },
			Open: func(context.Context, engine.Site, engine.Settings) (engine.Engine, error) { return c, nil },
		}}
		r.pool = models.Pool{Name: "cluster", Engine: "slurm", Connection: models.Connection{Mark: "ty-test"}}
		r.write(func(tx *models.Tx) error {
			return errors.Join(tx.CreatePool(&r.pool), tx.SetQuota(models.Quota{WorkspaceID: r.workspace.ID, PoolID: r.pool.ID, MaxGPUs: new(8 * jobspec.One)}))
		})
		r.boot()

		const exclusive = "batch: {dialect: slurm, whole: [cpus]}\nroles: [{gpus: 2}]\n"
		first := r.submit(exclusive)
		if asked := r.started(first, 1).Instances[0].GPUs; asked != 2*jobspec.One {
			t.Errorf("Slurm is asked for %s GPUs", asked)
		}
		second := r.submit("roles: [{gpus: 1}]\n")
		r.awaitReason(second, plan.ReasonQuota)

		link := r.running(first, 1)[0]
		if order, err := link.Orders(t.Context(), false); err != nil || order.Gang[0].GPUs != 2*jobspec.One {
			t.Errorf("the runner is told %+v, %v", order, err)
		}
		r.exit(link, wire.Exit{})
		r.await(first, client.Succeeded)
		r.started(second, 1)
	})
}
