package scheduler

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/runner/wire"
	"github.com/trainyard/trainyard/scheduler/engine"
	"github.com/trainyard/trainyard/scheduler/plan"
)

// What differs for the jobs of a readiness check, and for a job that asks for a quick one.

// inspecting makes a planned job one of a check. It counts against no quota, and
// asks for nothing but its GPUs, so that it fits beside whatever runs.
func inspecting(job *plan.Job, spec jobspec.Spec) {
	shape := plan.Shape{Resources: plan.Resources{GPUs: spec.Roles[0].GPUs}, Exact: true}
	job.Inspects, job.Workspace, job.Preferred = true, 0, nil
	job.Demand = plan.NewDemand([]plan.Group{{Shape: shape, Count: 1}}, nil, spec.ExcludeNodes)
}

// StorageLabel names a storage in a job's mounts.
func StorageLabel(storage *models.Storage) string { return "the storage " + storage.Name }

// addInspectedMounts shows a check's job the whole of each storage that it checks.
func addInspectedMounts(registered []models.Storage, inspection *models.Inspection, order *engine.Attempt) {
	for _, storage := range registered {
		if slices.Contains(inspection.Storage, storage.ID) {
			whole := models.Location{Storage: storage, Folder: ".", Path: ".", ReadOnly: storage.ReadOnly, Open: true}
			mount := mountOf(whole, StorageLabel(&storage), storage.MountPath)
			mount.Optional = true
			order.Mounts = append(order.Mounts, mount)
		}
	}
	slices.SortStableFunc(order.Mounts, func(a, b engine.Mount) int { return len(a.Target) - len(b.Target) })
}

// nextStep returns what the job's check asks for. A job whose check is over is told to end.
func (l *Link) nextStep(q models.Queries) (*wire.Step, error) {
	if l.Job.Inputs.Inspection == nil {
		return nil, nil
	}
	probe, err := q.Probe(l.Job.ID)
	if errors.Is(err, models.ErrNotFound) {
		return &wire.Step{ID: 1 << 30, End: true}, nil
	} else if err != nil {
		return nil, err
	}
	step := &wire.Step{}
	return step, json.Unmarshal([]byte(probe.Step), step)
}

func (l *Link) storeAnswer(ctx context.Context, status *wire.Status) error {
	inspection := l.Job.Inputs.Inspection
	if inspection == nil || status == nil || status.Answer == nil {
		return nil
	}
	text, err := json.Marshal(status.Answer)
	if err != nil {
		return err
	}
	return l.change(ctx, func(g *gang, _ *models.Instance) error {
		g.tx.Notify(models.ProbesTopic(inspection.Check))
		return g.tx.SetProbeAnswer(g.job.ID, status.Answer.Step, string(text))
	})
}

func (l *Link) quickCheck() *wire.QuickCheck {
	if !l.Job.Spec.CheckNodes {
		return nil
	}
	return &wire.QuickCheck{GPUs: int(askedGPUs(&l.Job.Spec, l.Instance) / jobspec.One)}
}

// confirmUnfit has a node that failed a quick check looked at in full, if the pool cordons by
// itself. A job's word alone closes no node: its image could make any check fail.
func (g *gang) confirmUnfit(node string) error {
	pool, err := g.tx.Pool(g.job.PoolID)
	if err != nil || !pool.CheckSettings.Cordon {
		return err
	}
	check := &models.Check{PoolID: pool.ID, Nodes: []string{node}, Settings: pool.CheckSettings, Author: models.SystemActor}
	return g.tx.AskForCheck(check, func(*models.Check) bool { return true })
}

// avoidSuspects keeps an attempt that its cluster places off the nodes that its job suspects, if enough others are left.
func avoidSuspects(q models.Queries, poolID int64, job *knownJob, order *engine.Attempt) error {
	if order.Instances[0].Node != "" || len(job.avoids) == 0 {
		return nil
	}
	nodes, err := q.Nodes(poolID)
	spec := *order.Job.Spec
	spec.ExcludeNodes = slices.Concat(spec.ExcludeNodes, job.avoids)
	others := slices.DeleteFunc(nodes, func(node models.Node) bool {
		fewGPUs := slices.ContainsFunc(order.Instances, func(i engine.Instance) bool { return i.GPUs.Ceil() > len(node.GPUs) })
		return fewGPUs || node.Unavailable != "" || slices.Contains(spec.ExcludeNodes, node.Name)
	})
	if len(others) >= len(order.Instances) {
		order.Job.Spec = &spec
	}
	return err
}
