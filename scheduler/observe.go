package scheduler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/scheduler/engine"
)

const observeTimeout = 30 * time.Second

// observe asks the engine what it holds, by attempt, and stores what has
// changed about the pool. It returns nil if the engine cannot be reached.
func (l *poolLoop) observe(ctx context.Context) (map[int64]engine.Held, error) {
	asking, cancel := context.WithTimeout(ctx, observeTimeout)
	defer cancel()
	list, listErr := l.list(asking)
	nodes, nodesErr := l.nodes, error(nil)
	first := l.nodesAt.IsZero()
	if listErr == nil && (l.pool.Error != "" || time.Since(l.nodesAt) >= l.limits.poll) {
		nodes, nodesErr = l.readNodes(asking)
	}

	status := l.pool.PoolStatus
	if l.engine != nil {
		status = StatusOf(l.engine)
	}
	if err := errors.Join(listErr, nodesErr); err != nil {
		status.Error, nodes = bounded(err.Error()), l.nodes
	}
	nodesChanged := status.Error == "" && (first || !reflect.DeepEqual(nodes, l.nodes))
	if nodesChanged || status != l.pool.PoolStatus {
		err := l.write(ctx, func(tx *models.Tx) error {
			if err := tx.SetPoolStatus(l.pool.ID, status); err != nil || !nodesChanged {
				return err
			}
			return tx.SetNodes(l.pool.ID, nodes)
		})
		if err != nil {
			l.nodesAt = time.Time{}
			return nil, err
		}
		l.pool.PoolStatus, l.nodes = status, nodes
	}
	if listErr != nil {
		l.awayAt = time.Now()
		return nil, nil
	}
	held := make(map[int64]engine.Held, len(list))
	for _, attempt := range list {
		held[attempt.AttemptID] = attempt
	}
	return held, nil
}

// list opens the engine if that is yet to be done, and asks what it holds.
func (l *poolLoop) list(ctx context.Context) ([]engine.Held, error) {
	if l.engine == nil {
		opened, err := l.engineOf(&l.pool)
		if err != nil {
			return nil, err
		}
		l.engine = opened
	}
	if spread, ok := l.engine.(engine.Spread); ok {
		l.awayNodes = spread.Away(ctx)
	}
	return l.engine.List(ctx)
}

// StatusOf returns what an engine says of itself, as it is stored.
func StatusOf(reached engine.Engine) (status models.PoolStatus) {
	if describer, ok := reached.(engine.Describer); ok {
		traits := describer.Traits()
		status = models.PoolStatus{
			Images: traits.Images, SharesGPUs: traits.SharesGPUs, Simulated: traits.Simulated, Isolation: string(traits.Isolation),
			NeedsImage: traits.NeedsImage, Places: traits.Places, LosesOutput: traits.LosesOutput,
		}
	}
	if store, ok := reached.(engine.OutputStore); ok {
		status.OutputRoot = store.OutputRoot()
	}
	return status
}

func (l *poolLoop) readNodes(ctx context.Context) ([]models.Node, error) {
	reported, err := l.engine.Nodes(ctx)
	if err != nil {
		return nil, fmt.Errorf("list the nodes: %w", err)
	}
	l.nodesAt = time.Now()
	nodes := make([]models.Node, len(reported))
	for i, node := range reported {
		nodes[i] = models.Node{
			PoolID: l.pool.ID, Name: node.Name, CPUs: node.CPUs, Memory: node.Memory, Labels: node.Labels, Unavailable: bounded(node.Unavailable),
			ForeignCPUs: node.ForeignCPUs, ForeignMemory: node.ForeignMemory,
		}
		for _, gpu := range node.GPUs {
			nodes[i].GPUs = append(nodes[i].GPUs, models.GPU{Type: gpu.Type, Memory: gpu.Memory, Foreign: gpu.Foreign})
		}
	}
	slices.SortFunc(nodes, func(a, b models.Node) int { return cmp.Compare(a.Name, b.Name) })
	return nodes, l.recallHardware(ctx, nodes)
}

// Prepare stores the nodes of the local pool, if this replica runs it. Call it before
// taking requests, so that the first job is checked against today's nodes.
func (s *Scheduler) Prepare(ctx context.Context) error {
	pools, err := s.DB.Read(ctx).Pools()
	if err != nil {
		return err
	}
	for _, pool := range pools {
		if pool.Added() || pool.Host != s.Host {
			continue
		}
		loop := newPoolLoop(s, pool, s.Local)
		if err = loop.lead(ctx); err == nil {
			_, err = loop.observe(ctx)
		}
		if err != nil && !errors.Is(err, models.ErrLeaseHeld) {
			return fmt.Errorf("look at the pool %s: %w", pool.Name, err)
		}
	}
	return nil
}
