package scheduler

import (
	"context"
	"slices"

	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/scheduler/engine"
)

// What differs for an engine of which some nodes may be away.

func (l *poolLoop) isAway(instance models.Instance) bool {
	return slices.Contains(l.awayNodes, instance.Node)
}

func stopOnItsNodes(ctx context.Context, reached engine.Engine, attempt *models.Attempt) error {
	spread, ok := reached.(engine.Spread)
	if !ok {
		return reached.Stop(ctx, attempt.ID)
	}
	var nodes []string
	for _, instance := range attempt.Instances {
		nodes = append(nodes, instance.Node)
	}
	return spread.StopOn(ctx, attempt.ID, nodes)
}

// recallHardware gives a node that a new engine has not seen yet what is stored
// of it. Jobs that only it can hold would otherwise be refused.
func (l *poolLoop) recallHardware(ctx context.Context, nodes []models.Node) error {
	unseen := func(node models.Node) bool { return node.Unavailable != "" && len(node.GPUs) == 0 }
	if _, ok := l.engine.(engine.Spread); !ok || !slices.ContainsFunc(nodes, unseen) {
		return nil
	}
	stored, err := l.DB.Read(ctx).Nodes(l.pool.ID)
	for i, node := range nodes {
		if at := slices.IndexFunc(stored, func(old models.Node) bool { return old.Name == node.Name }); at >= 0 && unseen(node) {
			nodes[i].CPUs, nodes[i].Memory, nodes[i].GPUs, nodes[i].Labels = stored[at].CPUs, stored[at].Memory, stored[at].GPUs, stored[at].Labels
		}
	}
	return err
}
