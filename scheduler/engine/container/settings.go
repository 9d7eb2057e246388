// Package container has what the Docker and Kubernetes engines share: a pool's
// settings for its containers, and what follows from them.
package container

import (
	"cmp"
	"maps"
	"path"
	"strconv"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/scheduler/engine"
)

const (
	// OutputTarget is where a job sees its output folder, as on a local pool.
	OutputTarget = "/trainyard/output"
	// leastSharedMemory is for an instance without a memory limit. The 64 MB that
	// containers get by default are too few for one PyTorch data loader.
	leastSharedMemory = jobspec.GiB
)

// Settings are embedded in an engine's own.
type Settings struct {
	DefaultImage string            `json:"default_image,omitempty" help:"The image of jobs that name none."`
	Env          map[string]string `json:"env,omitempty" help:"Variables for every job, such as NCCL_SOCKET_IFNAME. They win over an image's, and a job's own win over them."`
	HostNetwork  bool              `json:"host_network,omitempty" help:"Run jobs on the node's own network, as RDMA usually needs. They can then reach all that the node can."`
	RDMADevices  []string          `json:"rdma_devices,omitempty" help:"RDMA devices for every instance. On Docker, device files such as /dev/infiniband; on Kubernetes, resources such as rdma/hca=1."`
	LockedMemory bool              `json:"locked_memory,omitempty" help:"Let jobs lock any amount of memory. It is on whenever there are RDMA devices."`
	SharedMemory jobspec.Size      `json:"shared_memory,omitempty" help:"The size of /dev/shm for jobs that name none. By default it may take all of an instance's memory."`
	OutputPath   string            `json:"output_path,omitempty" help:"A folder on shared storage, at the same path on every node, for jobs' output folders. Without one, outputs end with their attempt."`
	// ServerOutputPath is never guessed from OutputPath: the server's folder of that name may be another.
	ServerOutputPath string `json:"server_output_path,omitempty" help:"Where the server has that storage mounted, so that it can list and download outputs."`
}

// Check returns what is wrong, by json name. The map is never nil, so that an engine can add to it.
func (s Settings) Check() map[string]string {
	var problems jobspec.Problems
	problems.CheckImage("default_image", s.DefaultImage)
	for field, folder := range map[string]string{"output_path": s.OutputPath, "server_output_path": s.ServerOutputPath} {
		if clean, ok := problems.CheckPath(field, folder); ok && folder != "" && (!path.IsAbs(clean) || clean == "/") {
			problems.Add(field, "must be a folder's absolute path, such as /mnt/shared/outputs")
		}
	}
	for _, problem := range (jobspec.Spec{Name: "job", Command: "true", Env: s.Env}).Validate() {
		problems.Add("env", "is refused: %s", problem)
	}
	if s.SharedMemory < 0 {
		problems.Add("shared_memory", "must be a size such as 8Gi")
	}
	wrong := map[string]string{}
	for _, problem := range problems {
		wrong[problem.Field] = cmp.Or(wrong[problem.Field], problem.Message)
	}
	return wrong
}

// Traits are those of any container pool with these settings.
func (s Settings) Traits() engine.Traits {
	return engine.Traits{Images: true, NeedsImage: s.DefaultImage == "", LosesOutput: s.OutputPath == "", Isolation: engine.Namespaces}
}

// Image returns the image that an instance runs, or "" if it has none.
func (s Settings) Image(instance engine.Instance) string {
	return cmp.Or(instance.Image, s.DefaultImage)
}

// LocksMemory says whether to lift the limit on locked memory. Under the usual
// limit, NCCL cannot register its buffers with an RDMA device.
func (s Settings) LocksMemory() bool { return s.LockedMemory || len(s.RDMADevices) > 0 }

// LimitsMemory says whether an instance's memory is a hard limit. The default of
// one without GPUs is only a token amount, which importing PyTorch would pass.
func LimitsMemory(instance engine.Instance, role jobspec.Role) bool {
	return role.Memory > 0 || len(instance.Devices) > 0
}

// SharedMemoryFor returns the size of an instance's /dev/shm. Only what is
// written there takes memory, and that counts against the instance's limit.
func (s Settings) SharedMemoryFor(instance engine.Instance) jobspec.Size {
	return cmp.Or(instance.SharedMemory, s.SharedMemory, max(instance.Memory, leastSharedMemory))
}

// Variables returns what the pool adds to an image's variables.
func (s Settings) Variables() map[string]string {
	// Makes CUDA count devices as nvidia-smi does.
	env := map[string]string{"CUDA_DEVICE_ORDER": "PCI_BUS_ID"}
	maps.Copy(env, s.Env)
	return env
}

// ServerOutputDir returns a job's output folder on the server, or "" if the server cannot reach it.
func (s Settings) ServerOutputDir(site engine.Site, job engine.Job) string {
	if s.ServerOutputPath == "" {
		return ""
	}
	return path.Join(s.ServerOutputPath, site.OutputPath(job))
}

// VisibleDevices returns CUDA_VISIBLE_DEVICES for a container that was given
// this many GPUs. It sees no others, so they count from 0.
func VisibleDevices(gpus int) string {
	var list []byte
	for i := range gpus {
		if i > 0 {
			list = append(list, ',')
		}
		list = strconv.AppendInt(list, int64(i), 10)
	}
	return string(list)
}
