package pools

import (
	"context"
	"slices"
	"strings"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/scheduler"
	"github.com/trainyard/trainyard/scheduler/plan"
)

// Map says who holds what on a page of a pool's nodes.
func (s *Service) Map(ctx context.Context, caller rbac.Caller, name string, filter client.MapFilter) (client.PoolMap, error) {
	return inPool(ctx, s.db, caller, name, func(q models.Queries, pool *models.Pool) (shown client.PoolMap, err error) {
		problems := checkPage(filter.PoolPage)
		if filter.State != "" && !slices.Contains(client.NodeStates, filter.State) {
			problems.Add("state", "must be one of %v", client.NodeStates)
		}
		if err := badQuery(problems); err != nil {
			return shown, err
		}
		load, err := readLoad(q, pool)
		if err == nil {
			err = flagSuspects(q, caller, pool, load.nodes)
		}
		if err != nil {
			return shown, err
		}
		var matching []int
		matching, shown.Counts = load.find(filter)
		shown.Total, shown.Nodes = len(matching), []client.MapNode{}

		var jobs jobIndex
		for _, at := range pageOf(matching, filter.PoolPage) {
			shown.Nodes = append(shown.Nodes, load.mapNode(at, &jobs))
		}
		if kept := load.reservation; kept != nil {
			shown.Reservation = &client.Reservation{Job: jobs.of(kept.JobID), Nodes: len(kept.Nodes)}
			if !kept.Start.IsZero() {
				shown.Reservation.EstimatedStart = new(kept.Start.UTC())
			}
		}
		_, shown.Jobs, err = showJobs(q, caller, jobs.ids)
		return shown, err
	})
}

// jobIndex numbers jobs as they are met, so that a hidden one needs no id.
type jobIndex struct {
	ids   []int64
	index map[int64]int
}

func (j *jobIndex) of(id int64) int {
	if _, known := j.index[id]; !known {
		if j.index == nil {
			j.index = map[int64]int{}
		}
		j.index[id], j.ids = len(j.ids), append(j.ids, id)
	}
	return j.index[id]
}

// load is a pool's nodes and what is on them.
type load struct {
	stored      []models.Node
	nodes       []client.Node
	tenants     map[string][]tenant
	reservation *plan.Reservation
	reserved    map[string]bool
}

type tenant struct {
	jobID int64
	*models.Instance
}

func readLoad(q models.Queries, pool *models.Pool) (*load, error) {
	nodes, _, err := nodesOf(q, pool)
	if err != nil {
		return nil, err
	}
	live, err := q.LiveHoldings(pool.ID)
	if err != nil {
		return nil, err
	}
	l := &load{stored: nodes, nodes: describe(pool, nodes, live).Nodes, tenants: map[string][]tenant{}, reserved: map[string]bool{}}
	for _, attempt := range live {
		for i, instance := range attempt.Instances {
			l.tenants[instance.Node] = append(l.tenants[instance.Node], tenant{attempt.JobID, &attempt.Instances[i]})
		}
	}
	queue, err := q.Queue(pool.ID)
	if err != nil {
		return nil, err
	}
	kept := scheduler.CarryOf(queue).Reservation
	if kept == nil || len(kept.Nodes) == 0 {
		return l, nil
	}
	// The job may have been stopped or deleted since the last pass.
	heads, err := q.JobsByID([]int64{kept.JobID})
	if len(heads) == 1 && heads[0].State == client.Queued {
		l.reservation = kept
		for _, name := range kept.Nodes {
			l.reserved[name] = true
		}
	}
	return l, err
}

// find returns the indexes of the nodes that match, and counts by state those that match the text.
func (l *load) find(filter client.MapFilter) (matching []int, counts map[client.NodeState]int) {
	counts = map[client.NodeState]int{}
	for _, state := range client.NodeStates {
		counts[state] = 0
	}
	text := strings.ToLower(strings.TrimSpace(filter.Query))
	for at, node := range l.nodes {
		if text != "" && !mentions(node, text) {
			continue
		}
		state := l.stateOf(node)
		if counts[state]++; filter.State == "" || filter.State == state {
			matching = append(matching, at)
		}
	}
	return matching, counts
}

func mentions(node client.Node, text string) bool {
	words := []string{node.Name, node.GPUType}
	for key, value := range node.Labels {
		words = append(words, key+"="+value)
	}
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(strings.ToLower(word), text) })
}

func (l *load) stateOf(node client.Node) client.NodeState {
	cpus := node.CPUs
	for _, tenant := range l.tenants[node.Name] {
		cpus -= tenant.CPUs
	}
	switch {
	case node.Unavailable != "":
		return client.NodeUnavailable
	case l.reserved[node.Name]:
		return client.NodeReserved
	case len(l.tenants[node.Name]) == 0 && node.FreeGPUs == node.GPUs:
		return client.NodeIdle
	case cpus <= 0 || node.GPUs > 0 && node.FreeGPUs == 0:
		return client.NodeFull
	}
	return client.NodePartlyUsed
}

func (l *load) mapNode(at int, jobs *jobIndex) client.MapNode {
	gpus := l.stored[at].GPUs
	node := client.MapNode{Node: l.nodes[at], State: l.stateOf(l.nodes[at]), Devices: make([]client.Device, len(gpus)), Holds: []client.Hold{}}
	for i, gpu := range gpus {
		node.Devices[i].Outside = gpu.Foreign
	}
	for _, tenant := range l.tenants[node.Name] {
		hold := client.Hold{Job: jobs.of(tenant.jobID), Devices: []int{}, Resources: client.Resources{GPUs: tenant.GPUs, CPUs: tenant.CPUs, Memory: tenant.Memory}}
		for _, device := range tenant.Devices {
			// A GPU can vanish from under its job.
			if device < len(gpus) {
				hold.Devices = append(hold.Devices, device)
				node.Devices[device].Used += hold.Share()
			}
		}
		node.Holds = append(node.Holds, hold)
	}
	return node
}
