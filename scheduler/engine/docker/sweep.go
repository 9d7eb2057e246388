package docker

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/trainyard/trainyard/internal/pace"
)

const (
	sweepInterval = 5 * time.Minute
	// graceTime spares what another replica has just made, and has not used yet.
	graceTime = 15 * time.Minute
)

func (h *host) keepTidy(ctx context.Context) {
	for pace.Sleep(ctx, sweepInterval) {
		if err := h.sweep(ctx, graceTime); err != nil && ctx.Err() == nil {
			slog.Warn("cannot clear leftovers from a Docker host", "host", h.name, "error", words(err))
		}
	}
}

// sweep removes what no attempt accounts for: helpers that a crash left behind,
// and the volumes, networks and former runners that nothing uses. Attempts'
// containers are in List, so the scheduler stops those that it does not know.
func (h *host) sweep(ctx context.Context, grace time.Duration) error {
	if !h.sweeping.TryLock() {
		return nil
	}
	defer h.sweeping.Unlock()
	ctx, cancel := context.WithTimeout(ctx, callTime)
	defer cancel()
	old := func(made time.Time) bool { return time.Since(made) >= grace }
	containers, failures := h.docker.ContainerList(ctx, client.ContainerListOptions{All: true, Filters: h.marked()})
	if failures != nil {
		return failures
	}
	note := func(err error) { failures = errors.Join(failures, unlessMissing(err)) }
	inUse := func(label string, labels map[string]string) bool {
		return slices.ContainsFunc(containers.Items, func(c container.Summary) bool { return c.Labels[label] == labels[label] })
	}
	for _, c := range containers.Items {
		if c.Labels[labelAttempt] == "" && c.State != container.StateRunning && old(time.Unix(c.Created, 0)) {
			note(h.remove(ctx, c.ID))
		}
	}
	networks, err := h.docker.NetworkList(ctx, client.NetworkListOptions{Filters: h.marked()})
	note(err)
	for _, n := range networks.Items {
		if !inUse(labelWorkspace, n.Labels) && old(n.Created) {
			_, err := h.docker.NetworkRemove(ctx, n.ID, client.NetworkRemoveOptions{})
			note(err)
		}
	}
	_, current, _ := h.build() // without one, all are former
	volumes, err := h.docker.VolumeList(ctx, client.VolumeListOptions{Filters: h.marked().Add("dangling", "true")})
	note(err)
	for _, v := range volumes.Items {
		if made, _ := time.Parse(time.RFC3339, v.CreatedAt); v.Name != current.volume() && old(made) {
			_, err := h.docker.VolumeRemove(ctx, v.Name, client.VolumeRemoveOptions{})
			note(err)
		}
	}
	images, err := h.docker.ImageList(ctx, client.ImageListOptions{Filters: h.marked().Add("label", labelRunner)})
	note(err)
	for _, i := range images.Items {
		if !slices.Contains(i.RepoTags, current.image()) && old(time.Unix(i.Created, 0)) {
			_, err := h.docker.ImageRemove(ctx, i.ID, client.ImageRemoveOptions{PruneChildren: true})
			note(err)
		}
	}
	return failures
}
