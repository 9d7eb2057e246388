package docker

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"github.com/moby/moby/client"
	"golang.org/x/sync/errgroup"

	"github.com/trainyard/trainyard/scheduler/engine"
)

// Start returns at once, since a pull can take an hour. List tells how it goes.
func (e *Engine) Start(_ context.Context, attempt engine.Attempt) error {
	var launches []*launch
	for _, instance := range attempt.Instances {
		at := slices.IndexFunc(e.hosts, func(h *host) bool { return h.name == instance.Node })
		if at < 0 {
			return engine.Refuse(engine.LostRace, "", "%s is no longer among the pool's hosts", instance.Node)
		}
		if instance.Image = e.settings.Image(instance); instance.Image == "" {
			return engine.Refuse(engine.Refused, "", "%s names no image, and the pool has no default one", instance.Name)
		}
		mine := slices.IndexFunc(launches, func(l *launch) bool { return l.host == e.hosts[at] })
		if mine < 0 {
			mine, launches = len(launches), append(launches, &launch{host: e.hosts[at], attempt: attempt, done: make(chan struct{})})
		}
		launches[mine].instances = append(launches[mine].instances, instance)
	}
	network := e.networkFor(len(launches))
	if attempt.Inspects {
		network = e.networkFor(len(e.hosts))
	}
	if err := e.checkRunnerURL(network); err != nil {
		return engine.Refuse(engine.Refused, "", "%v", err)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if _, started := e.launches[attempt.ID]; started {
		return nil
	}
	e.launches[attempt.ID] = launches
	for _, l := range launches {
		var ctx context.Context
		ctx, l.cancel = context.WithCancel(e.life)
		l.network = network
		go l.run(ctx)
	}
	return nil
}

// checkRunnerURL spares a job the wait for a runner that could never connect.
func (p *pool) checkRunnerURL(network string) error {
	server, err := url.Parse(p.site.RunnerURL)
	if err != nil || server.Host == "" {
		return errors.New("containers have no address for the server: an admin must start it with --runner-url")
	}
	if network != hostNetwork && p.site.RunnerOnLoopback() {
		return fmt.Errorf("containers cannot reach the server at %s: an admin must give it a --listen and a --runner-url "+
			"that the hosts can reach, or set host_network if Docker runs on the same machine", p.site.RunnerURL)
	}
	return nil
}

// Stop asks the hosts that are known to hold the attempt, or all if none is.
func (e *Engine) Stop(ctx context.Context, attemptID int64) error {
	return e.StopOn(ctx, attemptID, nil)
}

// StopOn is Stop for an attempt whose nodes are known.
func (e *Engine) StopOn(ctx context.Context, attemptID int64, nodes []string) error {
	e.awaitFirstLook(ctx)
	e.mu.Lock()
	launches := e.launches[attemptID]
	e.mu.Unlock()
	for _, l := range launches {
		l.cancel()
	}
	launchOn := func(h *host) int { return slices.IndexFunc(launches, func(l *launch) bool { return l.host == h }) }
	hosts := slices.DeleteFunc(slices.Clone(e.hosts), func(h *host) bool {
		holds := slices.ContainsFunc(h.containers(), func(c held) bool { return c.attempt == attemptID })
		return !holds && launchOn(h) < 0 && !slices.Contains(nodes, h.name)
	})
	if len(hosts)+len(nodes) == 0 {
		hosts = e.hosts
	}
	err := eachHost(hosts, func(_ int, h *host) error {
		if err := h.absence(); err != nil {
			return err // at once, since calls that hang would take other hosts' turns
		}
		if at := launchOn(h); at >= 0 {
			select {
			case <-launches[at].done:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return h.clear(ctx, attemptID)
	})
	if err == nil {
		e.mu.Lock()
		delete(e.launches, attemptID)
		e.mu.Unlock()
	}
	return err
}

// clear removes an attempt's containers and volumes.
func (h *host) clear(ctx context.Context, attemptID int64) error {
	if err := h.removeContainers(ctx, h.ofAttempt(attemptID)); err != nil {
		return err
	}
	if err := h.removeVolumes(ctx, h.ofAttempt(attemptID)); unanswered(err) {
		return err // any other failure holds no device, and is left to the sweep
	}
	h.forget(attemptID)
	return nil
}

func (h *host) removeContainers(ctx context.Context, filters client.Filters) error {
	list, err := h.docker.ContainerList(ctx, client.ContainerListOptions{All: true, Filters: filters})
	if err != nil {
		return err
	}
	var removals errgroup.Group
	for _, item := range list.Items {
		removals.Go(func() error { return h.remove(ctx, item.ID) })
	}
	return removals.Wait()
}

// removeVolumes removes what it can; Docker keeps a volume that a container uses.
func (h *host) removeVolumes(ctx context.Context, filters client.Filters) error {
	list, err := h.docker.VolumeList(ctx, client.VolumeListOptions{Filters: filters})
	for _, item := range list.Items {
		_, failure := h.docker.VolumeRemove(ctx, item.Name, client.VolumeRemoveOptions{})
		err = errors.Join(err, unlessMissing(failure))
	}
	return err
}
