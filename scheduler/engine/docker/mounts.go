package docker

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/client"

	"github.com/trainyard/trainyard/runner"
	"github.com/trainyard/trainyard/runner/sandbox"
	"github.com/trainyard/trainyard/scheduler/engine"
	shared "github.com/trainyard/trainyard/scheduler/engine/container"
)

// Docker follows links in a bind mount's source, on the host and as root, and
// another job can put one there at any moment. So no job gets a bind mount.
// Each folder becomes a volume, which Docker mounts for its first user and then
// shares. That first user is a helper: it checks that it got the very folder
// that it finds by the rules, and stays until the job's containers have started.

// pins are an attempt's checked volumes on one host.
type pins struct {
	host   *host
	mounts []mount.Mount
	// skipped tells of the optional mounts that the host cannot provide.
	skipped []string
	helper  string
	remove  func()
}

func (p *pins) release() {
	if p.remove != nil {
		p.remove()
	}
}

// check fails if the helper has gone, since Docker may then have mounted the volumes anew.
func (p *pins) check(ctx context.Context) error {
	if p.helper == "" {
		return nil
	}
	reply, err := p.host.docker.ContainerInspect(ctx, p.helper, client.ContainerInspectOptions{})
	if unanswered(err) {
		return nil // no reason to end a job: a daemon that has restarted has ended it already
	}
	if err != nil || !reply.Container.State.Running {
		return errors.New("the helper that held the job's mounts ended too soon")
	}
	return nil
}

// outputMount returns a folder below output_path as a mount, which it is like in every way.
func (p *pool) outputMount(folder string) engine.Mount {
	return engine.Mount{
		Label: "the output folder", Storage: engine.Storage{NodePath: p.settings.OutputPath},
		Folder: ".", Path: folder, Target: shared.OutputTarget, NoLinks: true, Create: true,
	}
}

// pinMounts gives up when ctx ends, since storage can hang. Calls that make something go by calls.
func (l *launch) pinMounts(ctx, calls context.Context, r installed) (*pins, error) {
	wanted := slices.Clone(l.attempt.Mounts)
	if l.settings.OutputPath != "" {
		wanted = append(wanted, l.outputMount(l.site.OutputPath(l.attempt.Job)))
	}
	p := &pins{host: l.host}
	if len(wanted) == 0 {
		return p, nil
	}
	located, err := l.locate(ctx, r, l.labels(), wanted)
	if err != nil {
		return nil, err
	}
	var found []engine.Mount
	options := l.storageHelper(r, l.labels())
	errand := runner.Errand{Stay: callTime}
	for i, m := range wanted {
		if m.Target == ownFolder || strings.HasPrefix(m.Target+"/", runnerFolder+"/") {
			located[i].Error = m.Target + " is Trainyard's own; choose another mount_path"
		}
		if why := located[i].Error; why != "" && m.Optional {
			p.skipped = append(p.skipped, m.NoticeOfLack(why)...)
			continue
		} else if why != "" {
			return nil, engine.Refuse(engine.Refused, "", "%s cannot be mounted on %s: %s", m.Label, l.name, why)
		}
		volume := fmt.Sprintf("%s-attempt%d-%s", l.site.Mark, l.attempt.ID, strings.ToLower(rand.Text()))
		_, err := l.docker.VolumeCreate(calls, client.VolumeCreateOptions{
			Name: volume, Driver: "local", Labels: l.labels(),
			// Not rbind: what is mounted below would stay writable in a read-only mount.
			DriverOpts: map[string]string{"type": "none", "o": "bind", "device": path.Join(m.Storage.NodePath, located[i].Path)},
		})
		if err != nil {
			return nil, err
		}
		pinned := mount.Mount{Type: mount.TypeVolume, Source: volume, Target: m.Target, ReadOnly: m.ReadOnly, VolumeOptions: &mount.VolumeOptions{NoCopy: true}}
		// A dataset at the storage's own path takes the place of the storage.
		p.mounts = append(slices.DeleteFunc(p.mounts, func(other mount.Mount) bool { return other.Target == m.Target }), pinned)
		pinned.Target, pinned.ReadOnly = fmt.Sprint("/pinned/", i), true
		options.HostConfig.Mounts = append(options.HostConfig.Mounts, pinned)
		check := showStorage(&options, m)
		check.Target, check.Create = pinned.Target, false
		errand.Locate, found = append(errand.Locate, check), append(found, m)
	}
	if len(found) == 0 {
		return p, nil
	}
	options.Config.Cmd = errand.Args()
	if p.helper, p.remove, err = l.startHelper(ctx, options, nil); err != nil {
		return nil, err
	}
	answer, err := l.awaitAnswer(ctx, p.helper)
	if err == nil {
		if at := slices.IndexFunc(answer.Located, func(each runner.Located) bool { return each.Error != "" }); at >= 0 {
			err = engine.Refuse(engine.Refused, "", "%s cannot be mounted on %s: %s", found[at].Label, l.name, answer.Located[at].Error)
		}
	}
	if err != nil {
		p.release()
		return nil, err
	}
	return p, nil
}

// storageHelper runs as the jobs do, since a file server may treat root as nobody.
func (h *host) storageHelper(r installed, labels map[string]string) client.ContainerCreateOptions {
	options := r.helper("none")
	options.Config.User = h.settings.User
	if labels != nil {
		options.Config.Labels = labels
	}
	return options
}

// showStorage gives a helper the whole of a mount's storage, whose path is an admin's, and returns the mount as the helper names it.
func showStorage(options *client.ContainerCreateOptions, m engine.Mount) sandbox.Volume {
	mounts, source := &options.HostConfig.Mounts, path.Clean(m.Storage.NodePath)
	at := slices.IndexFunc(*mounts, func(shown mount.Mount) bool { return shown.Source == source })
	if at < 0 {
		at = len(*mounts)
		*mounts = append(*mounts, mount.Mount{Type: mount.TypeBind, Source: source, Target: fmt.Sprint("/storage/", at)})
	}
	return sandbox.Volume{Root: (*mounts)[at].Target, Folder: m.Folder, Path: m.Path, NoLinks: m.NoLinks, Create: m.Create}
}

// locate finds each mount on the host, and makes those that ask for it.
func (h *host) locate(ctx context.Context, r installed, labels map[string]string, mounts []engine.Mount) ([]runner.Located, error) {
	located := make([]runner.Located, len(mounts))
	for {
		options := h.storageHelper(r, labels)
		// Without a user of the pool's, each image may have its own.
		errand := runner.Errand{ForAll: h.settings.User == ""}
		var asked []int
		for i, m := range mounts {
			if located[i].Error == "" {
				errand.Locate, asked = append(errand.Locate, showStorage(&options, m)), append(asked, i)
			}
		}
		if len(asked) == 0 {
			return located, nil
		}
		answer, err := h.ask(ctx, options, errand)
		if err == nil {
			for at, i := range asked {
				located[i] = answer.Located[at]
			}
			return located, nil
		}
		// Docker names one missing source at a time.
		explained := false
		for _, i := range asked {
			if root := path.Clean(mounts[i].Storage.NodePath); strings.HasSuffix(err.Error(), "does not exist: "+root) {
				located[i].Error, explained = fmt.Sprintf("its storage, %s, is not on this node", root), true
			}
		}
		if !explained {
			return nil, err
		}
	}
}
