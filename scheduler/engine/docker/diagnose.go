package docker

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"

	"github.com/trainyard/trainyard/runner"
	"github.com/trainyard/trainyard/scheduler/engine"
	"github.com/trainyard/trainyard/scheduler/engine/builds"
	"github.com/trainyard/trainyard/scheduler/engine/sshlogin"
)

// examination gathers the findings about one host.
type examination struct {
	*host
	findings []engine.Finding
	// runner is set once it has run there.
	runner *installed
}

func (x *examination) note(check string, result string, detail, remedy string) {
	x.findings = append(x.findings, engine.Finding{Check: check, Node: x.name, Result: result, Detail: detail, Remedy: remedy})
}

// judge notes a pass with the detail, or else the error.
func (x *examination) judge(check string, err error, detail, remedy string) bool {
	if err != nil {
		x.note(check, engine.Fail, words(err), remedy)
	} else {
		x.note(check, engine.Pass, detail, "")
	}
	return err == nil
}

// Test goes through what a job's start needs, on every host.
func (e *Engine) Test(ctx context.Context) (findings []engine.Finding) {
	exams := make([]*examination, len(e.hosts))
	_ = eachHost(e.hosts, func(i int, h *host) error {
		exams[i] = &examination{host: h}
		exams[i].run(ctx, len(e.hosts))
		return nil
	})
	e.testOutputs(ctx, slices.DeleteFunc(slices.Clone(exams), func(x *examination) bool { return x.runner == nil }))
	for _, x := range exams {
		findings = append(findings, x.findings...)
	}
	if e.settings.OutputPath == "" {
		findings = append(findings, engine.Finding{
			Check: "outputs", Result: engine.Warn, Detail: "What jobs write to their output folder is lost when they end.",
			Remedy: "Set output_path to a folder that every host has mounted from shared storage.",
		})
	}
	return findings
}

func (x *examination) run(ctx context.Context, hosts int) {
	info, err := x.describe(ctx)
	detail := fmt.Sprintf("Docker %s on %s, with %d CPUs", info.ServerVersion, builds.ArchOf(info.Architecture), info.NCPU)
	if !x.judge("connection", err, detail, x.remedyFor(plain(err))) {
		return
	}
	if !info.MemoryLimit || !info.CPUCfsQuota {
		x.note("limits", engine.Warn, "Docker cannot limit memory or CPUs here.", "Enable the kernel's memory and cpu cgroups.")
	}
	if !info.LiveRestoreEnabled {
		x.note("restarts", engine.Warn, "A restart of Docker, as at an upgrade, ends the jobs on this host.", `Set "live-restore": true in its daemon.json, unless it is in a swarm.`)
	}
	x.sweeping.RLock()
	defer x.sweeping.RUnlock()
	r, err := x.install(ctx)
	if !x.judge("runner", err, "It runs in a container.", "The server needs a static build for this architecture (--runner-dir), and the host needs room for it.") {
		return
	}
	x.runner = &r
	for _, network := range slices.Compact([]string{x.networkFor(1), x.networkFor(hosts)}) {
		x.testNetwork(ctx, network)
	}
	if x.settings.LocksMemory() {
		options := r.helper("none")
		allowRDMA(options.HostConfig, x.settings.Settings)
		_, err := x.ask(ctx, options, runner.Errand{})
		x.judge("rdma", err, "A container starts with the devices, and may lock memory.", "Check that the host has each of rdma_devices, and that Docker may lift the limit on locked memory.")
	}
	if name := x.settings.DefaultImage; name != "" {
		if _, err := x.docker.ImageInspect(ctx, name); errdefs.IsNotFound(err) {
			x.note("image", engine.NotChecked, name+" is not on the host yet.", "The first job pulls it.")
		} else {
			_, err := x.obtain(ctx, name, false, func(string) {})
			x.judge("image", err, name+" is on the host.", "Choose another default_image.")
		}
	}
	x.testGPUs(ctx)
}

func (x *examination) remedyFor(err error) string {
	_, unknownHost := errors.AsType[*sshlogin.HostKeyError](err)
	_, badKey := errors.AsType[*sshlogin.KeyError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case unknownHost:
		return "Compare the fingerprint with the host's own, and add it to ssh_host_keys."
	case badKey:
		return fmt.Sprintf("Add the public half of ssh_key to the authorized_keys of %s.", x.user)
	case x.scheme == "ssh":
		return fmt.Sprintf("Check that sshd runs and allows forwarding to sockets, that Docker listens on %s, and that %s is in the group docker.", x.socket, x.user)
	case untrusted:
		return "Give the CA that signed the host's certificate as tls_ca, and use a name or address that the certificate has."
	case x.scheme == "tcp":
		return "Check that Docker listens there with --tlsverify, and that its CA has signed tls_cert."
	case errors.Is(err, fs.ErrPermission):
		return "Add the server's user to the group docker."
	}
	return "Check that Docker runs on the server's machine, and listens on this socket."
}

func (x *examination) testNetwork(ctx context.Context, network string) {
	where := "the network " + network
	if network == "" {
		where = "a workspace's network"
	}
	name, err := x.join(ctx, network, 0)
	if err == nil {
		err = x.checkRunnerURL(network)
	}
	if err == nil {
		options := x.runner.helper(name)
		options.Config.Cmd = runner.FileArgs(bootFile, "probe")
		boot := runner.Boot{Probe: true, URL: x.site.RunnerURL, CA: x.site.RunnerCA, Folders: runner.Folders{Dir: ownFolder}}
		_, err = x.runHelper(ctx, options, func(id string) error { return x.giveBoot(ctx, id, boot) })
	}
	if network == "" {
		_, _ = x.docker.NetworkRemove(ctx, name, client.NetworkRemoveOptions{}) // or else the sweep does
	}
	x.judge("network", err, fmt.Sprintf("A container on %s reaches %s.", where, x.site.RunnerURL),
		fmt.Sprintf("Containers on %s must reach the server. Check --listen, --runner-url and the firewalls between.", where))
	if network == hostNetwork && x.settings.Interface != "" {
		answer, err := x.ask(ctx, x.runner.helper(network), runner.Errand{URL: x.site.RunnerURL, Interface: x.settings.Interface})
		x.judge("interface", err, "Peers reach it at "+answer.Address+".", "Set interface to one that every host has, or to their network.")
	}
}

func (x *examination) testGPUs(ctx context.Context) {
	if count := x.settings.SimulateGPUs; count > 0 {
		x.note("gpus", engine.Warn, fmt.Sprintf("%d GPUs are declared, and jobs get no real ones.", count), "Clear simulate_gpus to use the host's own.")
		return
	}
	found, err := x.scanGPUs(ctx)
	if err == nil && len(found) == 0 {
		x.note("gpus", engine.Warn, "Docker has no GPUs to hand out.", "If the host has some, install NVIDIA's Container Toolkit and restart Docker.")
		return
	}
	var types []string
	for _, g := range found {
		types = append(types, g.Type)
	}
	x.judge("gpus", err, fmt.Sprintf("%d GPUs: %s", len(found), strings.Join(slices.Compact(types), ", ")),
		fmt.Sprintf("On the host, `docker run --rm --gpus all %s nvidia-smi` must work. probe_image chooses that image.", x.settings.probeImage()))
}

// testOutputs makes a folder through one host, and looks for it from the others and from the server.
func (e *Engine) testOutputs(ctx context.Context, exams []*examination) {
	if e.settings.OutputPath == "" {
		return
	}
	folder := path.Join(e.site.Mark, "test-"+strings.ToLower(rand.Text()))
	var maker *examination
	for _, x := range exams {
		wanted := e.outputMount(folder)
		wanted.Create = maker == nil
		located, err := x.locate(ctx, *x.runner, nil, []engine.Mount{wanted})
		switch {
		case err != nil || located[0].Error == "":
		case maker != nil:
			err = fmt.Errorf("a folder that %s made in %s is not here", maker.name, e.settings.OutputPath)
		default:
			err = fmt.Errorf("no folder can be made in %s: %s", e.settings.OutputPath, located[0].Error)
		}
		if x.judge("outputs", err, e.settings.OutputPath+" is there.", "Mount the same storage at output_path on every host, and let the jobs' user write to it.") && maker == nil {
			maker = x
		}
	}
	if maker == nil {
		return
	}
	if root := e.settings.ServerOutputPath; root != "" {
		_, err := os.Stat(path.Join(root, folder))
		maker.judge("outputs on the server", err, "The server sees them in "+root+".", "Mount the storage of output_path at server_output_path on every replica.")
	}
	_ = maker.removeFolder(ctx, folder) // it is empty
}
