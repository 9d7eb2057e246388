package docker

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/image"
	"github.com/moby/moby/client"

	"github.com/trainyard/trainyard/internal/pace"
	"github.com/trainyard/trainyard/runner"
	"github.com/trainyard/trainyard/scheduler/engine"
)

// stallTime is how long work counts as going on after its last sign of life.
// Unpacking one layer of a CUDA image can be silent for minutes.
const stallTime = 10 * time.Minute

// launch brings up the part of an attempt that is on one host.
type launch struct {
	*host
	attempt   engine.Attempt
	instances []engine.Instance
	// network is empty for the workspace's own.
	network string
	cancel  context.CancelFunc
	done    chan struct{}

	statusMu sync.Mutex
	message  string
	// workedAt is zero while it only waits.
	workedAt time.Time
	fault    *engine.Fault
}

func (l *launch) status() (*engine.Pending, *engine.Fault) {
	l.statusMu.Lock()
	defer l.statusMu.Unlock()
	if l.message == "" {
		return nil, l.fault
	}
	return &engine.Pending{Message: l.message, Busy: time.Since(l.workedAt) < stallTime}, l.fault
}

func (l *launch) report(message string, workedAt time.Time, fault *engine.Fault) {
	l.statusMu.Lock()
	news := message != l.message || fault != nil
	l.message, l.workedAt, l.fault = message, workedAt, fault
	l.statusMu.Unlock()
	if news {
		l.changed()
	}
}

func (l *launch) working(message string) { l.report(message, time.Now(), nil) }

// run tries until the daemon has started the instances or refused one.
func (l *launch) run(ctx context.Context) {
	defer close(l.done)
	defer l.cancel()
	for {
		err := l.try(ctx)
		if err == nil || ctx.Err() != nil {
			l.report("", time.Time{}, nil)
			return
		}
		if !unanswered(err) {
			fault := engine.Fault{Kind: engine.NodeFailed, Message: fmt.Sprintf("Docker on %s: %s", l.name, words(err))}
			if refused, ok := errors.AsType[*engine.Refusal](err); ok {
				fault = refused.Fault
			}
			if fault.Instance == "" {
				fault.Instance = l.instances[0].Name
			}
			l.report("", time.Time{}, &fault)
			return
		}
		l.report(fmt.Sprintf("Waiting for Docker on %s: %s", l.name, words(err)), time.Time{}, nil)
		pace.Sleep(ctx, retryPause)
	}
}

func (l *launch) try(ctx context.Context) error {
	if l.arch() == "" {
		if _, err := l.describe(ctx); err != nil {
			return err
		}
	}
	missing, err := l.unstarted(ctx)
	if err != nil || len(missing) == 0 {
		return err
	}
	images := map[string]image.InspectResponse{}
	for _, instance := range missing {
		if _, known := images[instance.Image]; !known {
			if images[instance.Image], err = l.obtain(ctx, instance.Image, l.settings.AlwaysPull, l.working); err != nil {
				return blame(instance, err)
			}
		}
	}
	l.working("Starting containers on " + l.name)
	select {
	case l.starts <- struct{}{}:
		defer func() { <-l.starts }()
	case <-ctx.Done():
		return ctx.Err()
	}
	l.sweeping.RLock()
	defer l.sweeping.RUnlock()
	// A call that was cut off could still make a container after Stop has looked.
	calls, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTime)
	defer cancel()
	var given provisions
	if given.runner, err = l.install(calls); err != nil {
		return err
	}
	if given.network, err = l.join(calls, l.network, l.attempt.Job.WorkspaceID); err != nil {
		return err
	}
	pins, err := l.pinMounts(ctx, calls, given.runner)
	if err != nil {
		return err
	}
	defer pins.release()
	given.pins = pins
	for _, instance := range missing {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := l.start(calls, instance, images[instance.Image], given); err != nil {
			return blame(instance, err)
		}
	}
	return l.refresh(calls)
}

// blame names the instance in a refusal.
func blame(instance engine.Instance, err error) error {
	if refused, ok := errors.AsType[*engine.Refusal](err); ok {
		refused.Instance = instance.Name
	}
	return err
}

// unstarted returns the instances whose containers have never run, and clears away what an earlier try left of them.
func (l *launch) unstarted(ctx context.Context) ([]engine.Instance, error) {
	list, err := l.docker.ContainerList(ctx, client.ContainerListOptions{All: true, Filters: l.ofAttempt(l.attempt.ID)})
	if err != nil {
		return nil, err
	}
	missing := slices.Clone(l.instances)
	for _, item := range list.Items {
		switch name := item.Labels[labelInstance]; {
		case name == "":
			err = l.remove(ctx, item.ID)
		case item.State == container.StateCreated:
			// Without force, which would kill one that has started since.
			if _, err = l.docker.ContainerRemove(ctx, item.ID, client.ContainerRemoveOptions{RemoveVolumes: true}); err != nil {
				err = &unreached{err}
			}
		default:
			missing = slices.DeleteFunc(missing, func(instance engine.Instance) bool { return instance.Name == name })
		}
		if err != nil {
			return nil, err
		}
	}
	return missing, nil
}

func (l *launch) labels() map[string]string {
	return map[string]string{
		labelPool: l.site.Mark, labelAttempt: strconv.FormatInt(l.attempt.ID, 10),
		labelJob: strconv.FormatInt(l.attempt.Job.ID, 10), labelWorkspace: strconv.FormatInt(l.attempt.Job.WorkspaceID, 10),
	}
}

func (l *launch) start(ctx context.Context, instance engine.Instance, from image.InspectResponse, given provisions) error {
	options, boot, err := l.describeContainer(instance, from, given)
	if err != nil {
		return err
	}
	// Only root's runner can write the container's own name into /etc/hosts, and Gloo goes by that name.
	if user, _, _ := strings.Cut(options.Config.User, ":"); given.network == hostNetwork && !slices.Contains([]string{"", "0", "root"}, user) {
		answer, err := l.ask(ctx, given.runner.helper(hostNetwork), runner.Errand{URL: boot.URL, Interface: boot.Interface})
		if err != nil {
			return err
		}
		boot.Address, options.HostConfig.ExtraHosts = answer.Address, []string{options.Config.Hostname + ":" + answer.Address}
	}
	created, err := l.docker.ContainerCreate(ctx, options)
	if err != nil {
		return refusedIfInvalid(l.name, err)
	}
	if err := l.giveBoot(ctx, created.ID, boot); err != nil {
		return err
	}
	if _, err := l.docker.ContainerStart(ctx, created.ID, client.ContainerStartOptions{}); err != nil {
		return refusedIfInvalid(l.name, err)
	}
	if err := given.pins.check(ctx); err != nil {
		return errors.Join(err, l.remove(ctx, created.ID))
	}
	return nil
}

// giveBoot puts the runner's settings in the container's own files, where only
// root on the host can look. Any user may read and remove them, since an image's
// is not known by number; the runner does both before another process exists.
func (h *host) giveBoot(ctx context.Context, id string, boot runner.Boot) error {
	text, err := json.Marshal(boot)
	if err != nil {
		return err
	}
	var archive bytes.Buffer
	files := tar.NewWriter(&archive)
	_ = files.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: ownFolder[1:] + "/", Mode: 0o777}) // Close tells
	_ = files.WriteHeader(&tar.Header{Name: bootFile[1:], Mode: 0o444, Size: int64(len(text))})
	_, _ = files.Write(text)
	if err := files.Close(); err != nil {
		return err
	}
	_, err = h.docker.CopyToContainer(ctx, id, client.CopyToContainerOptions{DestinationPath: "/", Content: &archive, AllowOverwriteDirWithFile: true})
	return err
}
