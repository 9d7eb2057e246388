// Package pools holds the use cases of pools.
package pools

import (
	"context"
	"encoding/json"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/scheduler"
	"github.com/trainyard/trainyard/service"
)

// Service holds the use cases.
type Service struct {
	db         *models.DB
	dispatcher *scheduler.Scheduler
}

// New returns the service, with no engines to add pools of.
func New(db *models.DB) *Service { return NewWith(scheduler.New(scheduler.Config{DB: db})) }

// NewWith returns the service for a scheduler's pools and engines.
func NewWith(dispatcher *scheduler.Scheduler) *Service {
	return &Service{db: dispatcher.DB, dispatcher: dispatcher}
}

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
	return viewAll(q, caller, pools)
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
	return viewAll(q, caller, pools)
}

func viewAll(q models.Queries, caller rbac.Caller, pools []models.Pool) (list client.PoolList, err error) {
	list.Pools = make([]client.Pool, len(pools))
	for i := range pools {
		if list.Pools[i], err = view(q, caller, &pools[i]); err != nil {
			return client.PoolList{}, err
		}
	}
	return list, nil
}

func view(q models.Queries, caller rbac.Caller, pool *models.Pool) (client.Pool, error) {
	nodes, maintenance, err := nodesOf(q, pool)
	if err != nil {
		return client.Pool{}, err
	}
	live, err := q.LiveHoldings(pool.ID)
	if err != nil {
		return client.Pool{}, err
	}
	shown := describe(pool, nodes, live)
	shown.Maintenance = maintenance
	return shown, flagSuspects(q, caller, pool, shown.Nodes)
}

func describe(pool *models.Pool, nodes []models.Node, live []models.Attempt) client.Pool {
	free, settings := scheduler.FreeGPUs(pool, nodes, live), scheduler.SettingsOf(pool)
	shown := client.Pool{
		Name: pool.Name, Engine: pool.Engine, Simulated: pool.Simulated, Images: pool.Images, Isolation: pool.Isolation,
		AllowUnisolated: pool.AllowUnisolated, Error: pool.Error, SharesGPUs: pool.SharesGPUs, Order: client.FairShare,
		MinRunTime: *settings.MinRunTime, MaxPreemptGrace: *settings.MaxPreemptGrace, DomainLabel: settings.DomainLabel,
		StartTimeout: settings.StartTimeout, Places: pool.Places, NeedsImage: pool.NeedsImage,
		LosesOutput: pool.LosesOutput, OutputRoot: pool.OutputRoot, OutputRetention: pool.OutputRetention,
		Nodes: make([]client.Node, len(nodes)),
	}
	if settings.FIFO {
		shown.Order = client.FIFO
	}
	for i, node := range nodes {
		shown.Nodes[i] = client.Node{
			Name: node.Name, CPUs: node.CPUs, Memory: node.Memory, Unavailable: node.Unavailable, GPUType: node.GPUType(),
			GPUs: jobspec.Decimal(len(node.GPUs)) * jobspec.One, FreeGPUs: free[node.Name],
			Labels: pool.LabelsOf(&node), AdminLabels: pool.NodeLabels[node.Name],
		}
		shown.GPUs += shown.Nodes[i].GPUs
		shown.FreeGPUs += shown.Nodes[i].FreeGPUs
	}
	return shown
}

// auditDetail writes a change as it was asked for.
func auditDetail(change any) string {
	detail, _ := json.Marshal(change) // the types of changes always encode
	return string(detail)
}
