package docker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/moby/moby/api/types/events"
	"github.com/moby/moby/api/types/system"
	"github.com/moby/moby/client"

	"github.com/trainyard/trainyard/internal/pace"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/scheduler/engine"
	"github.com/trainyard/trainyard/scheduler/engine/builds"
)

const (
	// A stream of events can die in silence, so after this long the daemon is asked.
	quietTime  = 15 * time.Second
	answerTime = 30 * time.Second
	retryPause = time.Second
	// callTime allows for creating or removing a container on a busy disk.
	callTime = 5 * time.Minute
	// startsAtOnce keeps a burst of jobs from swamping a daemon.
	startsAtOnce = 8
)

// host is one daemon, and what is known of it.
type host struct {
	*pool
	address
	docker *client.Client
	// looked closes once the host has been described, or found to be away.
	looked  chan struct{}
	endLook func()
	starts  chan struct{}
	// refreshing keeps an older list from replacing a newer one.
	refreshing sync.Mutex
	// sweeping is shared by those who rely on a network or a runner that no container uses yet.
	sweeping sync.RWMutex
	// installing is held for the runner and networks. verified names the runner's volume that is known to be whole.
	installing sync.Mutex
	verified   string

	mu   sync.Mutex
	away error
	info system.Info
	held map[string]held
	gpus gpuPicture
}

func newHost(ctx context.Context, p *pool, a address) (*host, error) {
	docker, err := a.connect(ctx, p.settings)
	h := &host{
		pool: p, address: a, docker: docker, looked: make(chan struct{}), starts: make(chan struct{}, startsAtOnce),
		away: errors.New("it has not answered yet"), gpus: firstGPUPicture(p.settings.SimulateGPUs),
	}
	h.endLook = sync.OnceFunc(func() { close(h.looked) })
	return h, err
}

// follow keeps the picture of the host current until ctx ends.
func (h *host) follow(ctx context.Context) {
	for said := ""; ; {
		err := h.listen(ctx, func() { said = "" })
		h.mu.Lock()
		h.away = plain(err)
		h.mu.Unlock()
		if said == "" && ctx.Err() == nil {
			said = words(err)
			slog.Warn("a Docker host does not answer; its jobs are left as they are", "host", h.name, "error", said)
			h.changed()
		}
		if h.endLook(); !pace.Sleep(ctx, retryPause) {
			return
		}
	}
}

// listen serves one connection, and returns what ended it.
func (h *host) listen(ctx context.Context, connected func()) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if _, err := h.describe(ctx); err != nil {
		return err
	}
	// Subscribed before the list is read, so that nothing falls between them.
	hung := time.AfterFunc(answerTime, cancel)
	stream := h.docker.Events(ctx, client.EventsListOptions{
		Filters: h.marked().Add("type", "container").Add("event", "create", "start", "die", "destroy").Add("label", labelAttempt),
	})
	hung.Stop()
	if err := h.refresh(ctx); err != nil {
		return err
	}
	h.mu.Lock()
	h.away = nil
	h.mu.Unlock()
	connected()
	h.changed()
	go h.watchGPUs(ctx)
	go h.keepTidy(ctx)

	stale := make(chan struct{}, 1)
	go func() {
		for {
			select {
			case event := <-stream.Messages:
				if event.Action == events.ActionDie {
					// Docker tells of a death before its list shows it. Inspecting waits for that.
					_, _ = h.docker.ContainerInspect(ctx, event.Actor.ID, client.ContainerInspectOptions{})
				}
				pace.Wake(stale)
			case <-ctx.Done():
				return
			}
		}
	}()
	for {
		select {
		case <-stale:
		case <-time.After(quietTime):
		case err := <-stream.Err:
			return fmt.Errorf("its stream of events ended: %w", plain(err))
		}
		if err := h.refresh(ctx); err != nil {
			return err
		}
	}
}

func (h *host) describe(ctx context.Context) (system.Info, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	if _, err := h.docker.Ping(ctx, client.PingOptions{NegotiateAPIVersion: true}); err != nil {
		return system.Info{}, err
	}
	reply, err := h.docker.Info(ctx, client.InfoOptions{})
	if err == nil && reply.Info.OSType != "linux" {
		err = fmt.Errorf("it runs containers for %q, and jobs need Linux", reply.Info.OSType)
	}
	if err == nil {
		h.mu.Lock()
		h.info = reply.Info
		h.mu.Unlock()
	}
	return reply.Info, err
}

// absence says why the host does not answer, or is nil.
func (h *host) absence() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.away == nil {
		return nil
	}
	return fmt.Errorf("cannot reach Docker on %s: %s", h.name, words(h.away))
}

// arch returns the host's GOARCH.
func (h *host) arch() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return builds.ArchOf(h.info.Architecture)
}

// node also returns what tells this daemon from others. The id alone is copied with a machine's disk.
func (h *host) node() (node engine.Node, daemon string) {
	absence := h.absence()
	h.mu.Lock()
	defer h.mu.Unlock()
	node = engine.Node{
		Name: h.name, CPUs: jobspec.Decimal(h.info.NCPU) * jobspec.One, Memory: jobspec.Size(h.info.MemTotal), Unavailable: h.gpus.trouble,
	}
	if h.info.OSType != "" {
		node.Labels = map[string]string{"arch": builds.ArchOf(h.info.Architecture)}
	}
	for _, label := range h.info.Labels {
		name, value, _ := strings.Cut(label, "=")
		node.Labels[name] = value
	}
	for _, g := range h.gpus.devices {
		node.GPUs = append(node.GPUs, g.GPU)
	}
	if absence != nil {
		node.Unavailable = absence.Error()
	}
	return node, h.info.ID + h.info.Name
}
