package docker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/trainyard/trainyard/internal/pace"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/runner"
	"github.com/trainyard/trainyard/runner/nvidia"
	"github.com/trainyard/trainyard/scheduler/engine"
)

const (
	// nvidiaSMI is where NVIDIA's Container Toolkit puts it.
	nvidiaSMI = "/usr/bin/nvidia-smi"
	// scanInterval is how soon outside use of a GPU is noticed. Each scan is a container.
	scanInterval = 30 * time.Second
	// scanTime allows for eight GPUs that have to be woken first.
	scanTime = 2 * time.Minute
)

type gpu struct {
	engine.GPU
	// uuid is empty for a declared one.
	uuid string
}

type gpuPicture struct {
	devices []gpu
	// known says that a scan has succeeded, and trouble why the host takes no work.
	known   bool
	trouble string
}

func firstGPUPicture(simulated int) gpuPicture {
	if simulated > 0 {
		return gpuPicture{known: true, devices: slices.Repeat([]gpu{{GPU: engine.GPU{Type: "Simulated GPU"}}}, simulated)}
	}
	return gpuPicture{trouble: "its GPUs have not been looked at yet"}
}

// update takes in a scan. Devices keep their places, by which running jobs hold them.
func (p *gpuPicture) update(found []gpu, err error) {
	if err != nil {
		// One failure of a host that was well is more likely Docker's than a GPU's.
		if !p.known {
			p.trouble = "its GPUs cannot be listed: " + words(err)
		}
		return
	}
	p.known, p.trouble, p.devices = true, "", slices.Clone(p.devices)
	for i, g := range p.devices {
		if at := slices.IndexFunc(found, func(now gpu) bool { return now.uuid == g.uuid }); at >= 0 {
			p.devices[i] = found[at]
			found = slices.Delete(found, at, at+1)
		} else {
			p.trouble = fmt.Sprintf("nvidia-smi no longer lists GPU %d (%s)", i, g.uuid)
		}
	}
	p.devices = append(p.devices, found...)
}

func (h *host) watchGPUs(ctx context.Context) {
	if h.settings.SimulateGPUs > 0 {
		h.endLook()
		return
	}
	for again := true; again; again = pace.Sleep(ctx, scanInterval) {
		found, err := h.scanGPUs(ctx)
		if ctx.Err() != nil {
			return
		}
		h.mu.Lock()
		h.gpus.update(found, err)
		none := err == nil && len(h.gpus.devices) == 0
		h.mu.Unlock()
		h.endLook()
		if h.changed(); none {
			return // adding NVIDIA's toolkit takes a restart of Docker, and so a new connection
		}
	}
}

// scanGPUs runs nvidia-smi on the host. It finds none where Docker cannot hand them out.
func (h *host) scanGPUs(ctx context.Context) ([]gpu, error) {
	all := []container.DeviceRequest{{Count: -1, Capabilities: [][]string{{"gpu"}}}}
	image := h.settings.probeImage()
	if _, err := h.docker.ImageInspect(ctx, image); err != nil {
		// Asked first with the runner's image, so that a host without GPUs pulls nothing.
		err := h.withRunner(ctx, func(r installed) error {
			options := r.helper("none")
			options.HostConfig.DeviceRequests = all
			_, err := h.ask(ctx, options, runner.Errand{})
			return err
		})
		if lacksToolkit(err) {
			return nil, nil
		}
		if _, err := h.obtain(ctx, image, false, func(string) {}); err != nil {
			return nil, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, scanTime)
	defer cancel()
	options := client.ContainerCreateOptions{HostConfig: confined("none"), Config: &container.Config{
		Image: image, Labels: map[string]string{labelPool: h.site.Mark}, Healthcheck: noHealthCheck(),
		Env:        []string{"NVIDIA_DRIVER_CAPABILITIES=utility", "NVIDIA_DISABLE_REQUIRE=1"},
		Entrypoint: []string{nvidiaSMI, "--query-gpu=uuid,name,memory.total,memory.used", nvidia.Format},
	}}
	options.HostConfig.DeviceRequests = all
	before := h.containers()
	table, err := h.runHelper(ctx, options, nil)
	if lacksToolkit(err) {
		return nil, nil
	}
	return parseGPUs(table, append(before, h.containers()...)), err
}

func lacksToolkit(err error) bool {
	return err != nil && (strings.Contains(err.Error(), "could not select device driver") || strings.Contains(err.Error(), "no known GPU vendor"))
}

// parseGPUs goes by memory in use, since a container sees no other's processes.
func parseGPUs(table string, ours []held) (gpus []gpu) {
	for _, row := range nvidia.Rows(table, 4) {
		total, _ := strconv.ParseInt(row[2], 10, 64) // "[N/A]" where memory is shared with the CPU
		used, _ := strconv.ParseInt(row[3], 10, 64)
		isOurs := slices.ContainsFunc(ours, func(c held) bool { return slices.Contains(c.gpus, row[0]) })
		gpus = append(gpus, gpu{uuid: row[0], GPU: engine.GPU{
			Type: row[1], Memory: jobspec.Size(total) * jobspec.MiB, Foreign: !isOurs && used > nvidia.IdleMiB,
		}})
	}
	return gpus
}

// uuidsOf returns nothing for declared devices.
func (h *host) uuidsOf(devices []int) (uuids []string, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, index := range devices {
		switch {
		case !h.gpus.known:
			return nil, &unreached{errors.New(h.gpus.trouble)}
		case index >= len(h.gpus.devices):
			return nil, engine.Refuse(engine.LostRace, "", "%s no longer has a GPU %d", h.name, index)
		case h.gpus.devices[index].uuid != "":
			uuids = append(uuids, h.gpus.devices[index].uuid)
		}
	}
	return uuids, nil
}
