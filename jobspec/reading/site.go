package reading

import (
	"cmp"
	"slices"
	"strings"

	"github.com/trainyard/trainyard/internal/lazy"
	"github.com/trainyard/trainyard/jobspec"
)

// AnyGPU is the target of an accelerator for which every GPU will do.
const AnyGPU = "any"

// Site is what a workspace has for the names in job files to stand for.
type Site struct {
	Pools []Pool `json:"pools"`
	// DefaultPool takes the jobs that name none. It is "" if one must be named.
	DefaultPool string `json:"default_pool"`
	// Queues leads from a queue or partition to one of Pools.
	Queues map[string]string `json:"queues"`
	// Accelerators leads from a name, in lower case, to GPU types between commas, or to "any".
	Accelerators map[string]string `json:"accelerators"`
	// Buckets are the gs:// prefixes that stand for storage that the workspace's jobs may see.
	Buckets []string `json:"buckets"`
} // @name JobFileSite

// Pool is what reading a file needs to know of a pool.
type Pool struct {
	Name   string `json:"name"`
	Engine string `json:"engine"`
	// GPUTypes are those of its nodes.
	GPUTypes []string `json:"gpu_types"`
	// NodeCPUs and NodeGPUs are the most that a node has, or 0 if its nodes are not known.
	NodeCPUs int `json:"node_cpus"`
	NodeGPUs int `json:"node_gpus"`
} // @name JobFilePool

func (s *Site) pool(name string) Pool {
	if at := slices.IndexFunc(s.Pools, func(pool Pool) bool { return pool.Name == name }); at >= 0 {
		return s.Pools[at]
	}
	return Pool{}
}

// Target returns the pool that the job goes to, which is zero if that is not known.
func (r *Reader) Target() Pool {
	if r.Site == nil {
		return Pool{}
	}
	return r.Site.pool(cmp.Or(r.Pool, r.Spec.Pool, r.Site.DefaultPool))
}

// SetQueues sends the job to the pool of the first queue that has one.
func (r *Reader) SetQueues(line int, queues []string) {
	r.Spec.Batch.Queue = strings.Join(queues, ",")
	if r.Site == nil || r.Pool != "" || len(queues) == 0 {
		return
	}
	r.At("pool", line)
	for _, queue := range queues {
		if r.Spec.Pool = cmp.Or(r.Site.Queues[queue], r.Site.pool(queue).Name); r.Spec.Pool != "" {
			return
		}
	}
	r.Warn(line, "the queue %s stands for no pool of this workspace, so the job goes to the default pool; --pool chooses another, and an admin can map the queue",
		jobspec.Excerpt(r.Spec.Batch.Queue))
}

// WantGPUs records the models of GPU that a role asks for, as the file names them.
func (r *Reader) WantGPUs(role, line int, models ...string) {
	r.gpuTypes[role] = models
	r.At(RoleField(role, "gpu_types"), line)
}

// fitGPUTypes keeps a model that an admin has mapped or that the pool has. A file
// that was written for other hardware runs on what there is.
func (r *Reader) fitGPUTypes() {
	pool := r.Target()
	for i := range r.Spec.Roles {
		role, line := &r.Spec.Roles[i], r.lines[RoleField(i, "gpu_types")]
		if role.GPUs == 0 {
			continue
		}
		for _, model := range r.gpuTypes[i] {
			var mapped string
			if r.Site != nil {
				mapped = r.Site.Accelerators[strings.ToLower(model)]
			}
			// A cluster of the script's own kind names GPUs as the script does.
			candidates := []string{model, modelWords(model)}
			at := slices.IndexFunc(candidates, func(wanted string) bool {
				return slices.ContainsFunc(pool.GPUTypes, func(have string) bool { return jobspec.HasGPUType(have, wanted) })
			})
			switch {
			case mapped == AnyGPU:
			case mapped != "":
				role.GPUTypes = append(role.GPUTypes, jobspec.SplitList(mapped)...)
			case at >= 0:
				role.GPUTypes = append(role.GPUTypes, candidates[at])
			case len(pool.GPUTypes) == 0:
				role.GPUTypes = append(role.GPUTypes, modelWords(model))
			default:
				r.Warn(line, "the pool %s has no %s, so any of its GPUs is used; --gpu-types chooses, and an admin can map the name", pool.Name, jobspec.Excerpt(model))
			}
		}
	}
}

var (
	modelPattern  = lazy.Pattern(`(?i)^(?:nvidia|tesla|[_ -])*((?:g[bh]|[abhklptv]|mi)\d+[a-z]?)(?:[_ -]|$)`)
	memoryPattern = lazy.Pattern(`(?i)[_ -]80G?B?$`)
)

// modelWords returns the words by which a driver's name for the model is known:
// A100 for NVIDIA_TESLA_A100. Drivers name few models' memory, so only the
// A100's, which comes in two sizes, is kept.
func modelWords(model string) string {
	match := modelPattern().FindStringSubmatch(model)
	if match == nil {
		return strings.TrimPrefix(model, "NVIDIA_")
	}
	words := strings.ToUpper(match[1])
	if words == "A100" && memoryPattern().MatchString(model) {
		words += " 80GB"
	}
	return words
}

// BucketFolder returns where a job sees what a gs:// URI names.
func BucketFolder(uri string) string { return "/gcs/" + strings.TrimPrefix(uri, "gs://") }
