package pools

import (
	"context"
	"slices"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service"
)

// flagSuspects tells account admins, and nobody else, which nodes have failed several users' jobs.
func flagSuspects(q models.Queries, caller rbac.Caller, pool *models.Pool, nodes []client.Node) error {
	if !caller.Admin {
		return nil
	}
	suspects, err := q.SuspectNodes(pool.ID)
	for _, suspect := range suspects {
		if at := slices.IndexFunc(nodes, func(node client.Node) bool { return node.Name == suspect.Node }); at >= 0 {
			nodes[at].Suspect = &client.Suspicion{Faults: suspect.Faults, Users: suspect.Users}
		}
	}
	return err
}

// ClearSuspicion forgets a node's faults so far. New ones can flag it again.
func (s *Service) ClearSuspicion(ctx context.Context, caller rbac.Caller, name, node string) (client.Pool, error) {
	return s.edit(ctx, caller, name, "pool.clear_node", map[string]string{"node": node}, func(tx *models.Tx, pool *models.Pool) error {
		nodes, err := tx.Nodes(pool.ID)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(nodes, func(other models.Node) bool { return other.Name == node }) {
			return service.NotFound("node")
		}
		return tx.ForgetNodeFaults(pool.ID, node)
	})
}
