package pools

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service"
)

// These are beyond any cluster, and keep the sum of many quotas from overflowing.
const (
	mostDevices = 100_000_000 * jobspec.One
	mostMemory  = 16384 * jobspec.TiB
	// longestRunTime is the longest max_duration that a job may have.
	longestRunTime = jobspec.Duration(3650 * 24 * time.Hour)
)

// Quotas returns a workspace's quotas with its present use, to its members.
func (s *Service) Quotas(ctx context.Context, caller rbac.Caller, workspace string) (client.QuotaList, error) {
	q := s.db.Read(ctx)
	grant, err := service.Enter(q, caller, workspace)
	if err != nil {
		return client.QuotaList{}, err
	}
	pools, err := q.PoolsOf(grant.Workspace.ID)
	if err != nil {
		return client.QuotaList{}, err
	}
	list := client.QuotaList{Quotas: []client.Quota{}}
	for i := range pools {
		quotas, err := viewQuotas(q, &pools[i], *grant.Workspace)
		if err != nil {
			return client.QuotaList{}, err
		}
		list.Quotas = append(list.Quotas, quotas...)
	}
	return list, nil
}

// PoolQuotas returns every workspace's quota on a pool, to account admins.
func (s *Service) PoolQuotas(ctx context.Context, caller rbac.Caller, name string) (list client.QuotaList, err error) {
	if err := service.RequireAdmin(caller); err != nil {
		return list, err
	}
	q := s.db.Read(ctx)
	pool, err := q.PoolNamed(models.Storable(name))
	if err != nil {
		return list, service.NotFoundAs("pool", err)
	}
	workspaces, err := q.Workspaces()
	if err != nil {
		return list, err
	}
	list.Quotas, err = viewQuotas(q, pool, workspaces...)
	return list, err
}

// SetQuota opens a pool to a workspace, or replaces all its limits there.
func (s *Service) SetQuota(ctx context.Context, caller rbac.Caller, workspace, poolName string, limits client.QuotaLimits) (shown client.Quota, err error) {
	err = s.editQuota(ctx, caller, workspace, poolName, func(tx *models.Tx, grant *rbac.Grant, pool *models.Pool) error {
		if err := checkLimits(limits); err != nil {
			return err
		}
		err := tx.SetQuota(models.Quota{
			WorkspaceID: grant.Workspace.ID, PoolID: pool.ID, GPUs: limits.GPUs, CPUs: limits.CPUs, Memory: limits.Memory,
			MaxGPUs: limits.MaxGPUs, MaxCPUs: limits.MaxCPUs, MaxMemory: limits.MaxMemory,
			MaxUserGPUs: limits.MaxUserGPUs, MaxJobGPUs: limits.MaxJobGPUs, MaxRunTime: limits.MaxRunTime,
		})
		if err != nil {
			return err
		}
		quotas, err := viewQuotas(tx.Queries, pool, *grant.Workspace)
		if err != nil {
			return err
		}
		shown = quotas[0]
		return service.AuditIn(tx, grant, "quota.set", "pool/"+pool.Name, auditDetail(limits))
	})
	return shown, err
}

// DeleteQuota closes a pool to a workspace. Its running jobs go on, and its
// queued ones say that they cannot start.
func (s *Service) DeleteQuota(ctx context.Context, caller rbac.Caller, workspace, poolName string) error {
	return s.editQuota(ctx, caller, workspace, poolName, func(tx *models.Tx, grant *rbac.Grant, pool *models.Pool) error {
		if err := tx.DeleteQuota(grant.Workspace.ID, pool.ID); err != nil {
			return service.NotFoundAs("quota", err)
		}
		if grant.Workspace.Defaults.Pool == pool.Name {
			grant.Workspace.Defaults.Pool = ""
			if err := tx.SaveDefaults(grant.Workspace); err != nil {
				return err
			}
		}
		return service.AuditIn(tx, grant, "quota.delete", "pool/"+pool.Name, "")
	})
}

func (s *Service) editQuota(ctx context.Context, caller rbac.Caller, workspace, poolName string, edit func(*models.Tx, *rbac.Grant, *models.Pool) error) error {
	return s.db.Write(ctx, func(tx *models.Tx) error {
		if err := tx.LockWorkspace(workspace); err != nil {
			return err
		}
		grant, err := service.Enter(tx.Queries, caller, workspace)
		if err != nil {
			return err
		}
		if err := service.RequireAdmin(caller); err != nil {
			return err
		}
		pool, err := tx.PoolNamed(models.Storable(poolName))
		if err != nil {
			return service.NotFoundAs("pool", err)
		}
		return edit(tx, grant, pool)
	})
}

func checkLimits(limits client.QuotaLimits) error {
	var problems jobspec.Problems
	checkShare(&problems, "gpus", limits.GPUs, limits.MaxGPUs, mostDevices)
	checkShare(&problems, "cpus", limits.CPUs, limits.MaxCPUs, mostDevices)
	checkShare(&problems, "memory", limits.Memory, limits.MaxMemory, mostMemory)
	checkAtMost(&problems, "max_user_gpus", limits.MaxUserGPUs, mostDevices)
	checkAtMost(&problems, "max_job_gpus", limits.MaxJobGPUs, mostDevices)
	// To a job, a max_duration of 0 is no limit: the opposite of what it would say here.
	if longest := limits.MaxRunTime; longest != nil && (*longest < jobspec.Duration(time.Second) || *longest > longestRunTime) {
		problems.Add("max_run_time", "must be from 1s to 3650d; leave it out for no limit")
	}
	return problems.Err()
}

func checkShare[T ~int64](problems *jobspec.Problems, field string, guaranteed T, maximum *T, most T) {
	checkAtMost(problems, field, &guaranteed, most)
	checkAtMost(problems, "max_"+field, maximum, most)
	if maximum != nil && *maximum < guaranteed {
		problems.Add("max_"+field, "must be at least the guaranteed %v; leave it out for no limit", guaranteed)
	}
}

// viewQuotas returns the quotas that these workspaces have on a pool, in their order.
func viewQuotas(q models.Queries, pool *models.Pool, workspaces ...models.Workspace) ([]client.Quota, error) {
	quotas, err := q.QuotasIn(pool.ID)
	if err != nil {
		return nil, err
	}
	nodes, err := q.Nodes(pool.ID)
	if err != nil {
		return nil, err
	}
	live, err := q.LiveHoldings(pool.ID)
	if err != nil {
		return nil, err
	}
	used := map[int64]client.Resources{}
	for _, attempt := range live {
		for _, instance := range attempt.Instances {
			used[attempt.WorkspaceID] = plus(used[attempt.WorkspaceID], instance.GPUs, instance.CPUs, instance.Memory)
		}
	}
	shown, warnings := []client.Quota{}, overpromises(pool, nodes, quotas)
	for _, workspace := range workspaces {
		at, found := slices.BinarySearchFunc(quotas, workspace.ID, func(quota models.Quota, id int64) int { return cmp.Compare(quota.WorkspaceID, id) })
		if !found {
			continue
		}
		quota := quotas[at]
		shown = append(shown, client.Quota{
			Workspace: workspace.Name, Pool: pool.Name, Used: used[workspace.ID], Warnings: warnings,
			QuotaLimits: client.QuotaLimits{
				GPUs: quota.GPUs, CPUs: quota.CPUs, Memory: quota.Memory, MaxGPUs: quota.MaxGPUs, MaxCPUs: quota.MaxCPUs, MaxMemory: quota.MaxMemory,
				MaxUserGPUs: quota.MaxUserGPUs, MaxJobGPUs: quota.MaxJobGPUs, MaxRunTime: quota.MaxRunTime,
			},
		})
	}
	return shown, nil
}

// overpromises says where a pool's guarantees add up to more than it has. That is
// allowed, since nodes come and go, and quotas are moved one at a time.
func overpromises(pool *models.Pool, nodes []models.Node, quotas []models.Quota) []string {
	var has, promised client.Resources
	for _, node := range nodes {
		has = plus(has, jobspec.Decimal(len(node.GPUs))*jobspec.One, node.CPUs, node.Memory)
	}
	for _, quota := range quotas {
		promised = plus(promised, quota.GPUs, quota.CPUs, quota.Memory)
	}
	warnings := []string{}
	warn := func(over bool, promised, has string) {
		if over {
			warnings = append(warnings, fmt.Sprintf("The guarantees on %s add up to %s and the pool has %s, so they cannot all be kept at once.", pool.Name, promised, has))
		}
	}
	warn(promised.GPUs > has.GPUs, promised.GPUs.String()+" GPUs", has.GPUs.String())
	warn(promised.CPUs > has.CPUs, promised.CPUs.String()+" CPUs", has.CPUs.String())
	warn(promised.Memory > has.Memory, promised.Memory.Rounded()+" of memory", has.Memory.Rounded())
	return warnings
}

func plus(sum client.Resources, gpus, cpus jobspec.Decimal, memory jobspec.Size) client.Resources {
	return client.Resources{GPUs: sum.GPUs + gpus, CPUs: sum.CPUs + cpus, Memory: sum.Memory + memory}
}
