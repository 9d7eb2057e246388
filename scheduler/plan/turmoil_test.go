package plan

import (
	"slices"
	"testing"
	"time"

	"github.com/trainyard/trainyard/jobspec"
)

// upset changes a node or a quota under the running jobs.
func (c *chaos) upset(original []Node) {
	at := c.IntN(len(c.Nodes))
	node, quota := &c.Nodes[at], c.Quotas[1]
	switch c.IntN(7) {
	case 0:
		node.Name += " renamed" // the old one is gone, with jobs still on it
	case 1:
		node.GPUs, node.CPUs, node.Foreign = node.GPUs/2, node.CPUs/4, nil
	case 2:
		node.Unavailable = true
	case 3:
		node.Foreign = upTo(min(node.GPUs, 2))
	case 4:
		quota.Guaranteed.GPUs, quota.MaxGPUs = pick(c, 0, 64*one), pick(c, new(0*one), new(2*one), nil)
		c.Quotas[1] = quota
	default:
		*node = original[at]
	}
}

// checkStarts allows old jobs to be over any limit, but no new one to add to that.
func (c *chaos) checkStarts() {
	for _, start := range c.last.Starts {
		job := c.running(start.JobID)
		if limit := c.Quotas[job.Workspace].MaxGPUs; limit != nil && job.Demand.gpus > 0 {
			var held jobspec.Decimal
			for _, r := range c.Running {
				if r.Workspace == job.Workspace {
					held += r.Demand.gpus
				}
			}
			if held > *limit {
				c.t.Fatalf("job %d brings its workspace to %s GPUs", job.ID, held)
			}
		}
		for _, placed := range start.Placements {
			c.checkPlacement(placed)
		}
	}
}

func (c *chaos) checkPlacement(placed Placement) {
	node := c.Nodes[slices.IndexFunc(c.Nodes, func(n Node) bool { return n.Name == placed.Node })]
	var cpus jobspec.Decimal
	onDevice := map[int]jobspec.Decimal{}
	for _, r := range c.Running {
		for _, p := range r.Placements {
			if p.Node == node.Name {
				cpus += p.CPUs
				for _, device := range p.Devices {
					onDevice[device] += min(p.GPUs, one)
				}
			}
		}
	}
	taken := func(device int) bool {
		return onDevice[device] > one || device >= node.GPUs || slices.Contains(node.Foreign, device)
	}
	if node.Unavailable || cpus > node.CPUs || len(placed.Devices) != placed.GPUs.Ceil() || slices.ContainsFunc(placed.Devices, taken) {
		c.t.Fatalf("%+v does not fit %+v", placed, node)
	}
}

func TestNothingNewIsOvercommittedWhileThePoolChanges(t *testing.T) {
	eachSeed(t, 150, func(c *chaos) {
		original := slices.Clone(c.Nodes)
		for range 50 {
			if c.IntN(3) == 0 {
				c.upset(original)
			}
			c.advance(c.IntN(4))
			c.pass()
			c.checkStarts()
		}
	})
}

func TestAJobStartsOnceItsVictimsHaveGone(t *testing.T) {
	preemptions := 0
	eachSeed(t, 150, func(c *chaos) {
		for range 50 {
			c.advance(c.IntN(4))
			c.pass()
			claimants := c.Carry.Preempting
			preemptions += len(c.last.Preemptions)
			c.after(time.Second)
			for _, r := range slices.Clone(c.Running) {
				if r.Ending {
					c.end(r.ID)
				}
			}
			c.pass()
			for _, id := range claimants {
				if c.running(id) == nil {
					c.t.Fatalf("jobs were preempted in vain for job %d: %+v", id, c.last.Waits)
				}
			}
		}
	})
	if preemptions < 300 {
		t.Errorf("only %d jobs were preempted, too few to show anything", preemptions)
	}
}
