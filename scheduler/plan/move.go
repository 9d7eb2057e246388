package plan

import "github.com/trainyard/trainyard/jobspec"

// move is the best way to put one instance on a class's nodes.
type move struct {
	known, fits bool
	// share is what is free on the device that a fraction should go on.
	share int32
	// loss is how much the node's worth to the mix falls.
	loss int64
}

// moveOn returns a class's move for a shape, which is judged only once.
func (k *packer) moveOn(c *class, shape int, n *need) move {
	if shape < len(c.moves) && c.moves[shape].known {
		return c.moves[shape]
	}
	if c.gpus < n.least.GPUs {
		return move{}
	}
	m := move{known: true}
	if c.slots(n) > 0 {
		m = k.judge(c, n)
	}
	c.moves = append(c.moves, make([]move, max(shape+1-len(c.moves), 0))...)
	c.moves[shape] = m
	return m
}

// judge tries each distinct way to put an instance on a class that has room for it.
func (k *packer) judge(c *class, n *need) move {
	habits := k.habits[c.kind]
	if !c.judged {
		c.worth, c.judged = worth(&c.room, habits), true
	}
	lossOn := func(devices []int) int64 {
		after, s := k.copyOf(&c.room), spot{devices: devices, Resources: n.least}
		after.adjust(s, -1)
		after.grow(&s, n, k.pool.hardware[c.kind])
		return c.worth - worth(after, habits)
	}
	gpus := n.least.GPUs
	if gpus == 0 || gpus >= jobspec.One {
		return move{known: true, fits: true, loss: lossOn(c.tightest(gpus))}
	}
	best := move{known: true}
	for device, free := range c.devices { // sorted, so ties go to the fullest
		if free < int32(gpus) || device > 0 && free == c.devices[device-1] {
			continue
		}
		if loss := lossOn([]int{device}); !best.fits || loss < best.loss {
			best = move{known: true, fits: true, share: free, loss: loss}
		}
	}
	return best
}
