// Package docker runs a pool's jobs as containers on plain Docker servers.
//
// The daemons are the only record: what the engine holds is what carries the
// pool's mark. Each host has a connection and a picture of its own, so that one
// that is away holds up only its own jobs.
package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/moby/moby/api/types/registry"

	"github.com/trainyard/trainyard/internal/pace"
	"github.com/trainyard/trainyard/scheduler/engine"
)

// firstLookTime is how long a new engine's answers wait for hosts that have not said anything yet.
const firstLookTime = 8 * time.Second

// Kind is the Docker engine, as an admin adds it.
var Kind = engine.Kind{
	Name: "docker", Title: "Docker",
	NewSettings: func() engine.Settings { return &Settings{GangNetwork: hostNetwork} },
	Open: func(ctx context.Context, site engine.Site, settings engine.Settings) (engine.Engine, error) {
		return Open(ctx, site, settings.(*Settings))
	},
}

// Engine is one pool of Docker servers.
type Engine struct {
	*pool
	hosts []*host
	// life ends when the engine is let go.
	life   context.Context
	opened time.Time

	mu       sync.Mutex
	launches map[int64][]*launch
}

// pool is what an engine's hosts share.
type pool struct {
	site     engine.Site
	settings *Settings
	logins   map[string]registry.AuthConfig
	changes  chan struct{}
}

func (p *pool) changed() { pace.Wake(p.changes) }

// Open returns an engine that follows its hosts until ctx ends.
func Open(ctx context.Context, site engine.Site, settings *Settings) (*Engine, error) {
	addresses, err := parseHosts(settings.Hosts)
	if len(settings.Hosts) == 0 {
		addresses, err = ownDocker(os.Getenv("DOCKER_HOST"))
	}
	if err != nil {
		return nil, err
	}
	logins, err := settings.logins()
	if err != nil {
		return nil, fmt.Errorf("registry_logins %w", err)
	}
	e := &Engine{
		pool: &pool{site: site, settings: settings, logins: logins, changes: make(chan struct{}, 1)},
		life: ctx, opened: time.Now(), launches: map[int64][]*launch{},
	}
	for _, address := range addresses {
		h, err := newHost(ctx, e.pool, address)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", address.name, err)
		}
		e.hosts = append(e.hosts, h)
	}
	for _, h := range e.hosts {
		go h.follow(ctx)
	}
	return e, nil
}

// Changes signals what the daemons' events tell.
func (e *Engine) Changes() <-chan struct{} { return e.changes }

// Traits follow from the settings.
func (e *Engine) Traits() engine.Traits {
	traits := e.settings.Traits()
	traits.SharesGPUs, traits.Simulated = true, e.settings.SimulateGPUs > 0
	return traits
}

func (e *Engine) awaitFirstLook(ctx context.Context) {
	ctx, cancel := context.WithDeadline(ctx, e.opened.Add(firstLookTime))
	defer cancel()
	for _, h := range e.hosts {
		select {
		case <-h.looked:
		case <-ctx.Done():
		}
	}
}

// Nodes reports every host, also one that is away.
func (e *Engine) Nodes(ctx context.Context) ([]engine.Node, error) {
	e.awaitFirstLook(ctx)
	nodes := make([]engine.Node, len(e.hosts))
	daemons := map[string]string{}
	for i, h := range e.hosts {
		var daemon string
		nodes[i], daemon = h.node()
		if twin, ok := daemons[daemon]; ok && daemon != "" {
			nodes[i].Unavailable = "it is the same Docker as " + twin
		}
		daemons[daemon] = h.name
	}
	return nodes, nil
}

// Away names the hosts that do not answer.
func (e *Engine) Away(ctx context.Context) (nodes []string) {
	e.awaitFirstLook(ctx)
	for _, h := range e.hosts {
		if h.absence() != nil {
			nodes = append(nodes, h.name)
		}
	}
	return nodes
}

// List has, for a host that is away, what was last seen there. It fails only if all are.
func (e *Engine) List(ctx context.Context) ([]engine.Held, error) {
	e.awaitFirstLook(ctx)
	attempts := map[int64]*engine.Held{}
	of := func(id int64) *engine.Held {
		if attempts[id] == nil {
			attempts[id] = &engine.Held{AttemptID: id, Ended: map[string]string{}}
		}
		return attempts[id]
	}
	var absences []error
	for _, h := range e.hosts {
		if err := h.absence(); err != nil {
			absences = append(absences, err)
		}
		for _, c := range h.containers() {
			held := of(c.attempt)
			if c.ended {
				held.Ended[c.instance] = c.cause
			}
			if c.outOfMemory {
				held.Fault = cmp.Or(held.Fault, &engine.Fault{Kind: engine.OutOfMemory, Instance: c.instance, Message: c.cause})
			}
		}
	}
	if len(absences) == len(e.hosts) {
		return nil, errors.Join(absences...)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	for id, launches := range e.launches {
		held := of(id)
		for _, l := range launches {
			pending, fault := l.status()
			if held.Fault = cmp.Or(held.Fault, fault); pending != nil && (held.Pending == nil || pending.Busy && !held.Pending.Busy) {
				held.Pending = pending
			}
		}
	}
	var list []engine.Held
	for _, id := range slices.Sorted(maps.Keys(attempts)) {
		list = append(list, *attempts[id])
	}
	return list, nil
}

// eachHost calls do for all at once.
func eachHost(hosts []*host, do func(i int, h *host) error) error {
	failures := make([]error, len(hosts))
	var calls sync.WaitGroup
	for i, h := range hosts {
		calls.Go(func() {
			if err := do(i, h); err != nil {
				failures[i] = fmt.Errorf("%s: %s", h.name, words(err))
			}
		})
	}
	calls.Wait()
	return errors.Join(failures...)
}
