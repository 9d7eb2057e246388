package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/jobspec/jobfile"
	"github.com/trainyard/trainyard/jobspec/reading"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service"
)

// Site returns what the names in a job file stand for in a workspace.
func (s *Service) Site(ctx context.Context, caller rbac.Caller, workspace string) (reading.Site, error) {
	q := s.db.Read(ctx)
	grant, err := service.EnterWith(q, caller, workspace, rbac.CreateJobs)
	if err != nil {
		return reading.Site{}, err
	}
	return siteOf(q, grant)
}

// ReadSpec is ReadFile for Trainyard's own format.
func (s *Service) ReadSpec(ctx context.Context, caller rbac.Caller, workspace string, text []byte) (jobspec.Spec, error) {
	result, err := s.ReadFile(ctx, caller, workspace, text, client.FileOptions{Format: reading.Trainyard})
	return result.Spec, err
}

// ReadFile reads a job file of any format for Submit. If it has problems, those that
// the workspace and the pool have with it are reported along with them, and the
// result holds what could be read.
func (s *Service) ReadFile(ctx context.Context, caller rbac.Caller, workspace string, text []byte, how client.FileOptions) (reading.Result, error) {
	q := s.db.Read(ctx)
	grant, err := service.EnterWith(q, caller, workspace, rbac.CreateJobs)
	if err != nil {
		return reading.Result{}, err
	}
	options := reading.Options{Format: how.Format, FileName: how.FileName, Pool: how.Pool, IgnoreImage: how.IgnoreImage}
	options.Adjust = func(spec *jobspec.Spec) error {
		if spec.Code = cmp.Or(how.Code, spec.Code); how.Command != "" {
			spec.Command, spec.Args = how.Command, nil
		}
		return nil
	}
	if options.Format == "" {
		options.Format = jobfile.Detect(text)
	}
	if options.Format != reading.Trainyard {
		site, err := siteOf(q, grant)
		if err != nil {
			return reading.Result{}, err
		}
		options.Site = &site
	}
	result, err := jobfile.Read(text, options)
	problems, invalid := errors.AsType[jobspec.Problems](err)
	correction, mendable := errors.AsType[*reading.Correction](err)
	switch {
	case err == nil:
	case mendable:
		refusal := service.Invalid(problems)
		refusal.Corrected, err = correction.File, refusal
	case !invalid:
		err = service.BadRequest("the spec cannot be read: %v", err)
	case result.Format == reading.Trainyard:
		_, err = submission{spec: result.Spec}.admit(q, grant, problems)
	}
	return result, err
}

func siteOf(q models.Queries, grant *rbac.Grant) (reading.Site, error) {
	site := reading.Site{Pools: []reading.Pool{}, Queues: map[string]string{}, Accelerators: map[string]string{}}
	pools, err := q.PoolsOf(grant.Workspace.ID)
	if err != nil {
		return site, err
	}
	for _, pool := range pools {
		nodes, err := q.Nodes(pool.ID)
		if err != nil {
			return site, err
		}
		site.Pools = append(site.Pools, describePool(pool, nodes))
	}
	usual, err := choosePool(q, grant, grant.Workspace.Defaults.Pool, new(jobspec.Problems))
	if err != nil {
		return site, err
	} else if usual != nil {
		site.DefaultPool = usual.Name
	}
	mappings, err := q.Mappings()
	if err != nil {
		return site, err
	}
	for _, mapping := range mappings {
		switch {
		case mapping.Kind == client.AcceleratorMapping:
			site.Accelerators[mapping.Name] = mapping.Target
		case mapping.Kind == client.QueueMapping && slices.ContainsFunc(pools, func(pool models.Pool) bool { return pool.Name == mapping.Target }):
			site.Queues[mapping.Name] = mapping.Target
		}
	}
	granted, err := q.GrantedTo(grant.Workspace.ID)
	site.Buckets = append([]string{}, slices.Sorted(maps.Keys(granted.Buckets(mappings)))...)
	return site, err
}

func describePool(pool models.Pool, nodes []models.Node) reading.Pool {
	described := reading.Pool{Name: pool.Name, Engine: pool.Engine, GPUTypes: []string{}}
	for _, node := range nodes {
		described.NodeCPUs, described.NodeGPUs = max(described.NodeCPUs, int(node.CPUs/jobspec.One)), max(described.NodeGPUs, len(node.GPUs))
		if kind := node.GPUType(); len(node.GPUs) > 0 && !slices.Contains(described.GPUTypes, kind) {
			described.GPUTypes = append(described.GPUTypes, kind)
		}
	}
	return described
}

// checkBuckets refuses a bucket that stands for nothing that the workspace's jobs may see.
func checkBuckets(q models.Queries, job *models.Job, problems *jobspec.Problems) error {
	if job.Spec.Vertex == nil || len(job.Spec.Vertex.Buckets) == 0 {
		return nil
	}
	mappings, err := q.Mappings()
	if err != nil {
		return err
	}
	granted, err := q.GrantedTo(job.WorkspaceID)
	mapped := granted.Buckets(mappings)
	for i, bucket := range job.Spec.Vertex.Buckets {
		if _, ok := mapped[bucket]; !ok {
			problems.Add(fmt.Sprintf("vertex.buckets[%d]", i), "is not mapped to storage that is open to this workspace; ask an account admin")
		}
	}
	return err
}

// sizeWholeNodes gives each role that takes all of a node the amounts of the
// pool's commonest size of node among those that hold what it asks for.
func sizeWholeNodes(q models.Queries, job *models.Job) error {
	spec := &job.Spec
	if spec.Batch == nil || len(spec.Batch.Whole) == 0 {
		return nil
	}
	nodes, err := q.Nodes(job.PoolID)
	type size struct {
		cpus, gpus jobspec.Decimal
		memory     jobspec.Size
	}
	for i := range spec.Roles {
		role := &spec.Roles[i]
		counts, commonest := map[size]int{}, size{}
		for _, node := range nodes {
			has := size{node.CPUs, jobspec.Decimal(len(node.GPUs)) * jobspec.One, node.Memory}
			typed := len(role.GPUTypes) == 0 || slices.ContainsFunc(role.GPUTypes, func(kind string) bool { return jobspec.HasGPUType(node.GPUType(), kind) })
			if typed && has.cpus >= role.CPUs && has.gpus >= role.GPUs && has.memory >= role.Memory {
				if counts[has]++; counts[has] > counts[commonest] {
					commonest = has
				}
			}
		}
		if spec.Takes(jobspec.ResourceCPUs) {
			role.CPUs = max(role.CPUs, commonest.cpus)
		}
		if spec.Takes(jobspec.ResourceGPUs) {
			role.GPUs = max(role.GPUs, commonest.gpus)
		}
		if spec.Takes(jobspec.ResourceMemory) {
			role.Memory = max(role.Memory, commonest.memory)
		}
	}
	return err
}
