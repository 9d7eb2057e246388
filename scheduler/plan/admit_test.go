package plan

import (
	"testing"

	"github.com/trainyard/trainyard/jobspec"
)

func TestAnExclusiveJobIsChargedForTheGPUsThatItGets(t *testing.T) {
	const one = jobspec.One
	nodes := []Node{{Name: "gpu", CPUs: 64 * one, Memory: jobspec.TiB, GPUs: 8}, {Name: "cpu", CPUs: 32 * one, Memory: jobspec.TiB}}
	for name, c := range map[string]struct {
		asked           Resources
		exclusive, gets bool
		charged         jobspec.Decimal
	}{
		"it names some GPUs":              {Resources{GPUs: 2 * one, CPUs: 64 * one}, true, true, 8 * one},
		"only a GPU node holds it":        {Resources{CPUs: 64 * one}, true, true, 8 * one},
		"a node without GPUs holds it":    {Resources{CPUs: 32 * one}, true, true, 0},
		"it shares its node":              {Resources{GPUs: 2 * one, CPUs: 64 * one}, false, true, 2 * one},
		"the cluster gives what is named": {Resources{GPUs: 2 * one, CPUs: 64 * one}, true, false, 2 * one},
	} {
		demand := NewDemand([]Group{{Shape: Shape{Resources: c.asked, Exclusive: c.exclusive}, Count: 1}}, nil, nil)
		setup := Setup{Policy: Policy{AdmitOnly: true, ExclusiveGetsGPUs: c.gets}, Nodes: nodes, Quotas: map[int64]Quota{1: {MaxGPUs: new(8 * one)}}}
		got := Make(Snapshot{Setup: setup, Waiting: []Job{{ID: 1, Workspace: 1, Demand: demand}, {ID: 2, Workspace: 1, Demand: demand}}})
		if len(got.Starts) == 0 || got.Starts[0].Placements[0].GPUs != c.charged || (len(got.Waits) == 1) != (c.charged == 8*one) {
			t.Errorf("%s: %+v", name, got)
		}
		setup.Quotas = map[int64]Quota{1: {MaxJobGPUs: new(4 * one)}}
		if why := NewPool(setup).Impossible(Job{Workspace: 1, Demand: demand}); (why != nil) != (c.charged > 4*one) {
			t.Errorf("%s: under a limit of 4 for a job: %+v", name, why)
		}
	}
}
