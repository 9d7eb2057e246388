package plan

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/trainyard/trainyard/jobspec"
)

// Pool is a snapshot's nodes and running jobs, indexed. The simulator keeps one
// between passes instead of building it each time, and gets the same plans.
type Pool struct {
	Setup
	windows
	indexOf  map[string]int
	hardware []hardware
	// kindOf holds each node's index into hardware.
	kindOf []int
	// domains lists the nodes of each network domain, and is empty if there are none.
	domains [][]int
	// domainOf holds each node's index into domains plus 1, or 0.
	domainOf []int
	// empty is the pool with nothing on it, and all its nodes available.
	empty rooms
	// idle is the pool without jobs, less what outside processes use.
	idle rooms
	// unused is the ledger of the empty pool.
	unused ledger
	// everyNode lists the nodes' indexes.
	everyNode []int
	// available lists those that take work, and foreign counts the GPUs that outside processes use.
	available []int
	foreign   int
	// crowded says that they use CPUs or memory.
	crowded bool

	now     state
	packer  *packer
	running map[int64]*holder

	needs map[Shape][]need
	facts map[string]*facts
}

// state is what is free and who holds the rest, now or at some later time.
type state struct {
	rooms  rooms
	ledger ledger
}

// holder is a running job.
type holder struct {
	Running
	spots []spot
	total Resources
	// lost is the work that preempting it would lose. A pass sets it.
	lost float64
	// evicted is when a window's deadline will have ended it, or zero.
	evicted time.Time
}

// facts is what the pool has worked out about a demand.
type facts struct {
	*Demand
	// needs is by group, and then by hardware.
	needs [][]need
	// most bounds what the gang holds, wherever it is placed.
	most Resources
	// tooBig says why even the empty pool could not hold it.
	tooBig *Obstacle
	// outOfReach says why the pool could not hold it today even if all jobs ended.
	outOfReach string

	// barred has a bit for each coming window that the gang must keep off. Such facts
	// are variants of a base; they list their usable nodes, and are shutOut if those are too few.
	barred   uint64
	base     *facts
	variants map[uint64]*facts
	nodes    []int
	shutOut  bool
}

// NewPool returns a pool on which nothing runs.
func NewPool(setup Setup) *Pool {
	setup, index := withWindows(setup)
	p := &Pool{
		Setup: setup, windows: index, indexOf: make(map[string]int, len(setup.Nodes)), running: map[int64]*holder{},
		needs: map[Shape][]need{}, facts: map[string]*facts{},
		empty: make(rooms, 0, len(setup.Nodes)),
	}
	kinds, domains := map[hardware]int{}, map[string][]int{}
	for i, node := range setup.Nodes {
		p.indexOf[node.Name] = i
		h := hardware{node.CPUs, node.Memory, node.GPUs, node.GPUType}
		if _, known := kinds[h]; !known {
			kinds[h] = len(p.hardware)
			p.hardware = append(p.hardware, h)
		}
		p.kindOf = append(p.kindOf, kinds[h])
		if domain := node.Labels[setup.Policy.DomainLabel]; domain != "" {
			domains[domain] = append(domains[domain], i)
		}
		all := room{cpus: node.CPUs, memory: node.Memory, devices: slices.Repeat([]int32{wholeDevice}, node.GPUs)}
		all.recount()
		p.empty = append(p.empty, all)
	}
	p.domainOf = make([]int, len(setup.Nodes))
	for _, name := range slices.Sorted(maps.Keys(domains)) {
		p.domains = append(p.domains, domains[name])
		for _, node := range domains[name] {
			p.domainOf[node] = len(p.domains)
		}
	}

	p.idle, p.unused = p.empty.clone(), newLedger(setup.Quotas)
	var reachable Resources
	for i, node := range setup.Nodes {
		p.everyNode = append(p.everyNode, i)
		p.idle[i].adjust(spot{devices: node.Foreign, Resources: Resources{GPUs: jobspec.One, CPUs: node.ForeignCPUs, Memory: node.ForeignMemory}}, -1)
		p.crowded = p.crowded || node.ForeignCPUs > 0 || node.ForeignMemory > 0
		p.foreign += len(node.Foreign)
		p.unused.capacity = p.unused.capacity.Plus(wholeOf(&p.empty[i]))
		if !node.Unavailable {
			p.available, reachable = append(p.available, i), reachable.Plus(wholeOf(&p.idle[i]))
		}
	}
	for _, node := range p.reopened {
		p.regained = p.regained.Plus(wholeOf(&p.idle[node]))
	}
	p.now = state{rooms: p.idle.clone(), ledger: p.unused.clone()}
	// What the pool has lost comes out of the share that nobody is guaranteed.
	p.now.ledger.capacity = reachable
	p.packer = newPacker(p)
	return p
}

// Add puts a running job on the pool. What it holds on a node that is gone
// still counts against its quota.
func (p *Pool) Add(running Running) {
	h := &holder{Running: running}
	for _, placed := range running.Placements {
		h.total = h.total.Plus(placed.Resources)
		if node, ok := p.indexOf[placed.Node]; ok {
			h.spots = append(h.spots, spot{node, placed.Devices, placed.Resources})
		}
	}
	h.evicted = p.evictionOf(&h.Job, h.spots)
	p.running[h.ID] = h
	p.now.adjust(h, -1)
	p.packer.moved(h.spots)
}

// Remove takes a job that has ended off the pool.
func (p *Pool) Remove(jobID int64) {
	if h, ok := p.running[jobID]; ok {
		delete(p.running, jobID)
		p.now.adjust(h, +1)
		p.packer.moved(h.spots)
	}
}

// Offer starts a job now if it fits, with no queue, and returns its placements.
func (p *Pool) Offer(now time.Time, job Job) []Placement {
	f := p.factsOf(job.Demand)
	if p.impossible(&job, f) != nil || p.shortage(&p.now.ledger, &job, f.most, nil) != nil {
		return nil
	}
	spots := p.packer.place(f)
	if spots == nil {
		return nil
	}
	return p.admit(now, &job, spots).Placements
}

// admit records a job whose spots are already taken.
func (p *Pool) admit(now time.Time, job *Job, spots []spot) *holder {
	h := p.holderOf(now, job, spots)
	p.running[h.ID] = h
	p.now.ledger.adjust(h, -1)
	return h
}

func (p *Pool) holderOf(started time.Time, job *Job, spots []spot) *holder {
	h := &holder{Running: Running{Job: *job, Started: started, Placements: make([]Placement, len(spots))}, spots: spots}
	for i, s := range spots {
		h.Placements[i] = Placement{Node: p.Nodes[s.node].Name, Devices: s.devices, Resources: s.Resources}
		h.total = h.total.Plus(s.Resources)
	}
	return h
}

// FreeGPUs returns what a node could still give out.
func (p *Pool) FreeGPUs(node string) jobspec.Decimal {
	if i, ok := p.indexOf[node]; ok && !p.Nodes[i].Unavailable {
		return p.now.rooms[i].gpus
	}
	return 0
}

// adjust takes what a job holds with sign -1, and gives it back with +1.
func (s *state) adjust(h *holder, sign int) {
	for _, held := range h.spots {
		s.rooms[held.node].adjust(held, sign)
	}
	s.ledger.adjust(h, sign)
}

func (s *state) clone() *state { return &state{rooms: s.rooms.clone(), ledger: s.ledger.clone()} }

// end returns when the job's limit or a drain frees its devices, or zero if neither will.
func (h *holder) end() time.Time {
	if h.Limit == 0 {
		return h.evicted
	}
	return earliest(h.Started.Add(h.Limit), h.evicted)
}

func (p *Pool) holders() []*holder {
	return slices.SortedFunc(maps.Values(p.running), func(a, b *holder) int { return cmp.Compare(a.ID, b.ID) })
}

func (p *Pool) needsOf(shape Shape) []need {
	needs, known := p.needs[shape]
	if !known {
		for _, h := range p.hardware {
			needs = append(needs, h.needOf(shape))
		}
		p.needs[shape] = needs
	}
	return needs
}

func (p *Pool) factsOf(demand *Demand) *facts {
	if f, known := p.facts[demand.key]; known {
		return f
	}
	f := &facts{Demand: demand}
	for _, group := range demand.groups {
		needs := p.needsOf(group.Shape)
		f.needs, f.most = append(f.needs, needs), f.most.Plus(p.mostOf(group, needs).times(group.Count))
	}
	if f.tooBig = p.whyTooBig(f); f.tooBig == nil {
		f.outOfReach = p.whyOutOfReach(f)
	}
	p.facts[demand.key] = f
	return f
}
