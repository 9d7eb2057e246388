package docker

import (
	"archive/tar"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/jsonstream"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/client"

	"github.com/trainyard/trainyard/runner"
	"github.com/trainyard/trainyard/scheduler/engine"
)

const (
	runnerFolder = "/.trainyard"
	runnerPath   = runnerFolder + "/trainyard"
	// hashDigits of a build's SHA-256 go into its names.
	hashDigits = 16
)

// installed is a build of the runner on a host: an image that holds nothing
// else, for helpers, and a volume with the same file, for jobs' containers.
type installed struct {
	mark, hash string
}

func (r installed) image() string  { return "localhost/trainyard-runner:" + r.mark + "-" + r.hash }
func (r installed) volume() string { return r.mark + "-runner-" + r.hash }

func (r installed) labels() map[string]string {
	return map[string]string{labelPool: r.mark, labelRunner: r.hash}
}

func (r installed) mount() mount.Mount {
	return mount.Mount{
		Type: mount.TypeVolume, Source: r.volume(), Target: runnerFolder, ReadOnly: true,
		// A volume that is empty would otherwise be filled from the job's image, for every later job.
		VolumeOptions: &mount.VolumeOptions{NoCopy: true, Labels: r.labels()},
	}
}

// helper describes a container in which the runner is all there is.
func (r installed) helper(network string) client.ContainerCreateOptions {
	return client.ContainerCreateOptions{
		Config:     &container.Config{Image: r.image(), Entrypoint: []string{runnerPath}, Labels: map[string]string{labelPool: r.mark}},
		HostConfig: confined(network),
	}
}

func (h *host) build() (engine.Program, installed, error) {
	program, err := h.site.Runner(h.arch())
	if err != nil {
		return program, installed{}, engine.Refuse(engine.Refused, "", "the server has no runner for %s, which is %s: %v", h.name, h.arch(), err)
	}
	return program, installed{h.site.Mark, program.SHA256[:hashDigits]}, nil
}

// install sends the runner unless the host has it. It looks each time, since admins prune.
func (h *host) install(ctx context.Context) (installed, error) {
	program, r, err := h.build()
	if err != nil {
		return r, err
	}
	h.installing.Lock()
	defer h.installing.Unlock()
	if _, err = h.docker.ImageInspect(ctx, r.image()); errdefs.IsNotFound(err) {
		err = h.send(ctx, program, r)
	}
	if err != nil {
		return r, err
	}
	found, err := h.docker.VolumeInspect(ctx, r.volume(), client.VolumeInspectOptions{})
	if unlessMissing(err) != nil || err == nil && h.verified == r.volume()+found.Volume.CreatedAt {
		return r, err
	}
	if err = h.fill(ctx, program, r); err != nil && !unanswered(err) {
		// A copy that was cut short is not made again while the volume exists.
		_, _ = h.docker.VolumeRemove(ctx, r.volume(), client.VolumeRemoveOptions{})
		err = h.fill(ctx, program, r)
	}
	if err != nil {
		return r, fmt.Errorf("the runner does not run: %w", err)
	}
	found, err = h.docker.VolumeInspect(ctx, r.volume(), client.VolumeInspectOptions{})
	h.verified = r.volume() + found.Volume.CreatedAt
	return r, err
}

// fill has Docker copy the runner from its image into its volume, if that is empty, and runs it from there.
func (h *host) fill(ctx context.Context, program engine.Program, r installed) error {
	file, err := os.Stat(program.Path)
	if err != nil {
		return err
	}
	options, volume := r.helper("none"), r.mount()
	volume.VolumeOptions.NoCopy = false
	options.HostConfig.Mounts = []mount.Mount{volume}
	answer, err := h.ask(ctx, options, runner.Errand{})
	if err == nil && answer.Size != file.Size() {
		err = errors.New("its copy is cut short")
	}
	return err
}

func (h *host) send(ctx context.Context, program engine.Program, r installed) error {
	file, err := os.Open(program.Path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	archive, pipe := io.Pipe()
	defer func() { _ = archive.Close() }()
	go func() { pipe.CloseWithError(pack(pipe, file)) }()
	reply, err := h.docker.ImageImport(ctx, client.ImageImportSource{Source: archive, SourceName: "-"}, r.image(), client.ImageImportOptions{
		Changes: []string{fmt.Sprintf("LABEL %s=%s %s=%s", labelPool, r.mark, labelRunner, r.hash)},
	})
	if err != nil {
		return err
	}
	defer func() { _ = reply.Close() }()
	for messages := json.NewDecoder(reply); ; {
		var message jsonstream.Message
		if err := messages.Decode(&message); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		} else if message.Error != nil {
			return errors.New(message.Error.Message)
		}
	}
}

func pack(w io.Writer, program *os.File) error {
	info, err := program.Stat()
	if err != nil {
		return err
	}
	files := tar.NewWriter(w)
	_ = files.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: path.Base(runnerFolder) + "/", Mode: 0o755}) // Close tells
	_ = files.WriteHeader(&tar.Header{Name: runnerPath[1:], Mode: 0o755, Size: info.Size()})
	_, err = io.Copy(files, program)
	return cmp.Or(err, files.Close())
}

// withRunner keeps the sweep away while use runs.
func (h *host) withRunner(ctx context.Context, use func(installed) error) error {
	h.sweeping.RLock()
	defer h.sweeping.RUnlock()
	r, err := h.install(ctx)
	if err != nil {
		return err
	}
	return use(r)
}
