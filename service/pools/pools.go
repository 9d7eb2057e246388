// Package pools holds the use cases of pools.
package pools

import (
	"context"
	"fmt"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/scheduler"
	"github.com/trainyard/trainyard/service"
)

// Service holds the use cases.
type Service struct {
	db *models.DB
}

// New returns the service.
func New(db *models.DB) *Service { return &Service{db: db} }

// InWorkspace returns the pools that a workspace may use, with their load.
func (s *Service) InWorkspace(ctx context.Context, caller rbac.Caller, workspace string) (client.PoolList, error) {
	q := s.db.Read(ctx)
	grant, err := service.Enter(q, caller, workspace)
	if err != nil {
		return client.PoolList{}, err
	}
	pools, err := q.PoolsOf(grant.Workspace.ID)
	if err != nil {
		return client.PoolList{}, err
	}
	return viewAll(q, pools)
}

// List returns every pool, to account admins.
func (s *Service) List(ctx context.Context, caller rbac.Caller) (client.PoolList, error) {
	if err := service.RequireAdmin(caller); err != nil {
		return client.PoolList{}, err
	}
	q := s.db.Read(ctx)
	pools, err := q.Pools()
	if err != nil {
		return client.PoolList{}, err
	}
	return viewAll(q, pools)
}

// Change changes a pool's settings.
func (s *Service) Change(ctx context.Context, caller rbac.Caller, name string, change client.PoolChange) (client.Pool, error) {
	if err := service.RequireAdmin(caller); err != nil {
		return client.Pool{}, err
	}
	var pool *models.Pool
	err := s.db.Write(ctx, func(tx *models.Tx) (err error) {
		if pool, err = tx.PoolNamed(models.Storable(name)); err != nil || change.AllowUnisolated == nil {
			return service.NotFoundAs("pool", err)
		}
		pool.AllowUnisolated = *change.AllowUnisolated
		if err := tx.SavePoolSettings(pool); err != nil {
			return err
		}
		return service.Audit(tx, caller, "pool.change", "pool/"+pool.Name, fmt.Sprintf("allow_unisolated=%t", pool.AllowUnisolated))
	})
	if err != nil {
		return client.Pool{}, err
	}
	return view(s.db.Read(ctx), pool)
}

func viewAll(q models.Queries, pools []models.Pool) (list client.PoolList, err error) {
	list.Pools = make([]client.Pool, len(pools))
	for i := range pools {
		if list.Pools[i], err = view(q, &pools[i]); err != nil {
			return client.PoolList{}, err
		}
	}
	return list, nil
}

func view(q models.Queries, pool *models.Pool) (client.Pool, error) {
	nodes, err := q.Nodes(pool.ID)
	if err != nil {
		return client.Pool{}, err
	}
	live, err := q.LiveAttempts(pool.ID)
	if err != nil {
		return client.Pool{}, err
	}
	free := scheduler.FreeGPUs(pool, nodes, live)
	shown := client.Pool{
		Name: pool.Name, Engine: pool.Engine, Simulated: pool.Simulated, Isolation: pool.Isolation,
		AllowUnisolated: pool.AllowUnisolated, Error: pool.Error, Nodes: make([]client.Node, len(nodes)),
	}
	for i, node := range nodes {
		shown.Nodes[i] = client.Node{
			Name: node.Name, CPUs: node.CPUs, Memory: node.Memory, Unavailable: node.Unavailable, GPUType: node.GPUType(),
			GPUs: jobspec.Decimal(len(node.GPUs)) * jobspec.One, FreeGPUs: free[node.Name],
		}
		shown.GPUs += shown.Nodes[i].GPUs
		shown.FreeGPUs += shown.Nodes[i].FreeGPUs
	}
	return shown, nil
}
