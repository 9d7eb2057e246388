package docker

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/image"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/client"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/runner"
	"github.com/trainyard/trainyard/scheduler/engine"
	shared "github.com/trainyard/trainyard/scheduler/engine/container"
)

const (
	// ownFolder holds the instance's working folder and the like, as on a local pool.
	ownFolder = "/trainyard"
	bootFile  = ownFolder + "/boot.json"
	// maxProcesses counts threads too. It stops a fork bomb, and no data loader.
	maxProcesses = 1 << 17
	// The kernel's weight of one CPU, and its bounds.
	sharesPerCPU, minShares, maxShares = 1024, 2, 262144
	// minCPUs is the least quota that Docker accepts.
	minCPUs = jobspec.One / 100
	// stopSeconds gives the runner time to pass on a `docker stop`.
	stopSeconds = 20
)

// provisions are what a host has ready for an attempt's containers.
type provisions struct {
	runner  installed
	network string
	pins    *pins
}

// confined returns the settings that every container of ours starts from.
func confined(network string) *container.HostConfig {
	return &container.HostConfig{
		NetworkMode: container.NetworkMode(network), IpcMode: container.IPCModePrivate, Init: new(false),
		CapDrop: []string{"MKNOD", "NET_RAW"}, SecurityOpt: []string{"no-new-privileges"},
		// Whatever the host's default is, the runner's last words must be readable.
		LogConfig: container.LogConfig{Type: "json-file", Config: map[string]string{"max-size": "1m"}},
		Resources: container.Resources{PidsLimit: new(int64(maxProcesses))},
	}
}

func noHealthCheck() *container.HealthConfig { return &container.HealthConfig{Test: []string{"NONE"}} }

func (l *launch) describeContainer(instance engine.Instance, from image.InspectResponse, given provisions) (client.ContainerCreateOptions, runner.Boot, error) {
	job, settings := l.attempt.Job, l.settings
	uuids, err := l.uuidsOf(instance.Devices)
	if err != nil {
		return client.ContainerCreateOptions{}, runner.Boot{}, err
	}
	config := &container.Config{
		// By id, so that a pull in between cannot change what was inspected.
		Image: from.ID, Hostname: engine.Hostname(instance.Name), User: settings.User, Labels: l.labels(),
		Entrypoint: []string{runnerPath}, Cmd: runner.FileArgs(bootFile, fmt.Sprintf("job-%d/%s", job.ID, instance.Name)),
		Healthcheck: noHealthCheck(), StopSignal: "SIGTERM", StopTimeout: new(stopSeconds),
		// CUDA's images say "all", which a host whose default runtime is NVIDIA's would obey.
		Env: []string{"NVIDIA_VISIBLE_DEVICES=" + cmp.Or(strings.Join(uuids, ","), "void")},
	}
	config.Labels[labelInstance], config.Labels[labelGPUs] = instance.Name, strings.Join(uuids, ",")
	boot := runner.Boot{
		URL: l.site.RunnerURL, CA: l.site.RunnerCA, Token: instance.Token, Env: settings.Variables(),
		Folders:        runner.Folders{Dir: ownFolder, Output: shared.OutputTarget},
		VisibleDevices: shared.VisibleDevices(len(uuids)), Interface: l.interfaceOn(l.network), WriteHosts: true, Notices: given.pins.skipped,
	}
	if from.Config != nil {
		boot.Entrypoint, boot.Cmd, config.User = from.Config.Entrypoint, from.Config.Cmd, cmp.Or(config.User, from.Config.User)
		if from.Config.WorkingDir != "" {
			boot.WorkingDir = "."
		}
	}
	if slices.ContainsFunc(given.pins.mounts, func(m mount.Mount) bool { return m.Target == engine.CacheTarget }) {
		boot.Folders.Cache = engine.CacheTarget
	}

	host := confined(given.network)
	host.Mounts = append([]mount.Mount{given.runner.mount()}, given.pins.mounts...)
	host.ShmSize = int64(settings.SharedMemoryFor(instance))
	limit(&host.Resources, instance, roleOf(job, instance))
	if len(uuids) > 0 {
		host.DeviceRequests = []container.DeviceRequest{{DeviceIDs: uuids, Capabilities: [][]string{{"gpu"}}}}
		boot.GPUs, boot.NvidiaSMI = uuids, nvidiaSMI
	} else if settings.SimulateGPUs > 0 {
		var indexes []string
		for _, device := range instance.Devices {
			indexes = append(indexes, strconv.Itoa(device))
		}
		boot.VisibleDevices = strings.Join(indexes, ",")
	}
	allowRDMA(host, settings.Settings)
	name := fmt.Sprintf("%s-job%d-attempt%d-%s", l.site.Mark, job.ID, l.attempt.ID, instance.Name)
	return client.ContainerCreateOptions{Name: name, Config: config, HostConfig: host}, boot, nil
}

func allowRDMA(host *container.HostConfig, settings shared.Settings) {
	for _, device := range settings.RDMADevices {
		host.Devices = append(host.Devices, container.DeviceMapping{PathOnHost: device, PathInContainer: device, CgroupPermissions: "rw"})
	}
	if settings.LocksMemory() {
		host.CapAdd, host.Ulimits = []string{"IPC_LOCK"}, []*container.Ulimit{{Name: "memlock", Soft: -1, Hard: -1}}
	}
}

func roleOf(job engine.Job, instance engine.Instance) jobspec.Role {
	if job.Spec != nil {
		for _, role := range job.Spec.Roles {
			if instance.Name[:max(0, strings.LastIndexByte(instance.Name, '-'))] == role.Name {
				return role
			}
		}
	}
	return jobspec.Role{}
}

// limit caps what a job has named, and the memory that comes with its GPUs. The
// rest is only weighed: the defaults of a job without GPUs are too small to import PyTorch.
func limit(resources *container.Resources, instance engine.Instance, role jobspec.Role) {
	resources.CPUShares = min(max(int64(instance.CPUs)*sharesPerCPU/int64(jobspec.One), minShares), maxShares)
	if role.CPUs > 0 {
		resources.NanoCPUs = int64(max(instance.CPUs, minCPUs)) * (1e9 / int64(jobspec.One))
	}
	if memory := int64(instance.Memory); shared.LimitsMemory(instance, role) {
		resources.Memory, resources.MemorySwap = memory, memory
	} else {
		resources.MemoryReservation = memory
	}
}

// refusedIfInvalid makes final what no other host or later try would accept.
func refusedIfInvalid(host string, err error) error {
	if errdefs.IsInvalidArgument(err) || strings.Contains(err.Error(), "in passwd file") {
		return engine.Refuse(engine.Refused, "", "Docker on %s refused the container: %s", host, words(err))
	}
	return err
}
