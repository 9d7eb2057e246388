package docker

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/trainyard/trainyard/internal/pace"
	"github.com/trainyard/trainyard/internal/prose"
	"github.com/trainyard/trainyard/jobspec"
)

// The labels. Everything has the first; a container that serves an attempt has the second.
const (
	labelPool      = "trainyard.pool"
	labelAttempt   = "trainyard.attempt"
	labelInstance  = "trainyard.instance"
	labelJob       = "trainyard.job"
	labelWorkspace = "trainyard.workspace"
	labelGPUs      = "trainyard.gpus"
	labelRunner    = "trainyard.runner"
)

const (
	// maxWordsBytes keeps a container's last words fit for an event.
	maxWordsBytes = 500
	// removalPause paces the wait for a removal that someone else has begun.
	removalPause = 100 * time.Millisecond
)

// held is a container of an attempt.
type held struct {
	id      string
	attempt int64
	// instance is empty for a helper.
	instance string
	gpus     []string

	started, ended, outOfMemory bool
	cause                       string
}

func (p *pool) marked() client.Filters {
	return client.Filters{}.Add("label", labelPool+"="+p.site.Mark)
}

func (p *pool) ofAttempt(id int64) client.Filters {
	return p.marked().Add("label", fmt.Sprint(labelAttempt, "=", id))
}

// containers returns the last picture, in order.
func (h *host) containers() []held {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.SortedFunc(maps.Values(h.held), func(a, b held) int { return cmp.Compare(a.id, b.id) })
}

// refresh reads the host's containers. An instance that has vanished stays in the picture, as ended, until forget.
func (h *host) refresh(ctx context.Context) error {
	h.refreshing.Lock()
	defer h.refreshing.Unlock()
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	list, err := h.docker.ContainerList(ctx, client.ContainerListOptions{All: true, Filters: h.marked().Add("label", labelAttempt)})
	if err != nil {
		return err
	}
	now := map[string]held{}
	for _, c := range h.containers() {
		if c.started && !c.ended {
			c.ended, c.cause = true, "its container was removed from "+h.name
		}
		if c.ended {
			now[c.id] = c
		}
	}
	h.mu.Lock()
	before := h.held
	h.mu.Unlock()
	for _, item := range list.Items {
		if before[item.ID].ended {
			continue
		}
		c := held{id: item.ID, instance: item.Labels[labelInstance], gpus: strings.Split(item.Labels[labelGPUs], ",")}
		c.attempt, _ = strconv.ParseInt(item.Labels[labelAttempt], 10, 64) // no attempt has the id 0, so it is stopped
		c.started = c.instance != "" && item.State != container.StateCreated && (item.State != container.StateRemoving || before[item.ID].started)
		if c.ended = c.started && (item.State == container.StateExited || item.State == container.StateDead); c.ended {
			if err := h.explainEnd(ctx, &c); unanswered(err) {
				return err
			}
		}
		now[c.id] = c
	}
	h.mu.Lock()
	h.held = now
	h.mu.Unlock()
	h.changed()
	return nil
}

// forget drops an attempt that has been removed.
func (h *host) forget(attempt int64) {
	h.refreshing.Lock()
	defer h.refreshing.Unlock()
	h.mu.Lock()
	defer h.mu.Unlock()
	maps.DeleteFunc(h.held, func(_ string, c held) bool { return c.attempt == attempt })
}

func (h *host) explainEnd(ctx context.Context, c *held) error {
	reply, err := h.docker.ContainerInspect(ctx, c.id, client.ContainerInspectOptions{})
	if err != nil {
		c.cause = "its container was removed from " + h.name
		return err
	}
	switch state := reply.Container.State; {
	case state.ExitCode == 0:
		// The runner has lived to report, even if the kernel killed one of the job's processes.
	case state.OOMKilled:
		c.outOfMemory, c.cause = true, "its container was killed because "+h.name+" ran out of memory"
		if limit := reply.Container.HostConfig.Memory; limit > 0 {
			c.cause = fmt.Sprintf("its container was killed at its memory limit of %s", jobspec.Size(limit).Rounded())
		}
	default:
		_, complaint, _ := h.output(ctx, c.id) // the exit code is left to tell
		c.cause = cmp.Or(firstLine(complaint), state.Error, fmt.Sprintf("its container on %s exited with code %d", h.name, state.ExitCode))
	}
	return nil
}

// output returns what a container has printed.
func (h *host) output(ctx context.Context, id string) (stdout, stderr string, err error) {
	stream, err := h.docker.ContainerLogs(ctx, id, client.ContainerLogsOptions{ShowStdout: true, ShowStderr: true, Tail: "200"})
	if err != nil {
		return "", "", err
	}
	defer func() { _ = stream.Close() }()
	var out, complaints bytes.Buffer
	_, err = stdcopy.StdCopy(&out, &complaints, stream)
	return out.String(), complaints.String(), err
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return prose.Cut(line, maxWordsBytes)
}

// remove kills a container, and returns once it is gone.
func (h *host) remove(ctx context.Context, id string) error {
	for {
		_, err := h.docker.ContainerRemove(ctx, id, client.ContainerRemoveOptions{Force: true, RemoveVolumes: true})
		if !errdefs.IsConflict(err) || !pace.Sleep(ctx, removalPause) {
			return unlessMissing(err)
		}
	}
}

func unlessMissing(err error) error {
	if errdefs.IsNotFound(err) {
		return nil
	}
	return err
}
