// Package kubernetes runs each instance as a pod, on the node that the planner chose.
//
// An attempt is a headless Service in its workspace's namespace. The Service
// gives the pods their DNS names, records which of them there should be, and
// owns them and their Secrets, so that the cluster clears away what the engine misses.
package kubernetes

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"

	core "k8s.io/api/core/v1"

	"github.com/trainyard/trainyard/internal/pace"
	"github.com/trainyard/trainyard/scheduler/engine"
	"github.com/trainyard/trainyard/scheduler/engine/container"
)

// Kind is the engine "kubernetes".
var Kind = engine.Kind{
	Name: "kubernetes", Title: "Kubernetes",
	NewSettings: func() engine.Settings { return defaultSettings() },
	Open: func(ctx context.Context, site engine.Site, given engine.Settings) (engine.Engine, error) {
		settings, ok := given.(*Settings)
		if !ok {
			return nil, fmt.Errorf("%T are not the settings of a Kubernetes pool", given)
		}
		pool, err := open(ctx, site, settings)
		if err != nil {
			return nil, err
		}
		return pool, nil
	},
}

// pool implements engine.Engine and its optional interfaces.
type pool struct {
	site        engine.Site
	settings    *Settings
	api         *api
	tolerations []core.Toleration
	rdma        core.ResourceList
	overlay     overlay
	logins      logins
	images      *imageReader

	// watch starts the mirrors on first use, which spares the replicas that do not schedule.
	watch    func()
	nodes    mirror[*core.Node, *core.Node]
	tenants  mirror[*core.Pod, tenant]
	pods     mirror[*core.Pod, *core.Pod]
	services mirror[*core.Service, *core.Service]
	events   mirror[*core.Event, *core.Event]
	changes  chan struct{}
	memory   memory
}

func open(ctx context.Context, site engine.Site, settings *Settings) (*pool, error) {
	p := &pool{site: site, settings: settings, changes: make(chan struct{}, 1), images: newImageReader(settings.PlainRegistries)}
	config, err := settings.restConfig()
	if err == nil {
		p.api, err = newAPI(config)
	}
	if err == nil {
		p.tolerations, err = settings.tolerations()
	}
	if err == nil {
		p.rdma, err = settings.rdmaResources()
	}
	if err == nil {
		p.logins, err = container.ParseLogins(settings.RegistryLogins)
	}
	if err == nil {
		p.overlay, err = parseOverlay(settings.PodOverlay)
	}
	if err != nil {
		return nil, err
	}
	p.watch = sync.OnceFunc(func() { p.startMirrors(ctx) })
	context.AfterFunc(ctx, p.api.http.CloseIdleConnections)
	return p, nil
}

func (p *pool) startMirrors(ctx context.Context) {
	ours := poolLabel + "=" + p.site.Mark + "," + attemptLabel
	unheard := func() {}
	p.nodes = mirror[*core.Node, *core.Node]{resource: "nodes", labels: p.settings.NodeSelector, changed: unheard,
		keep: func(node *core.Node) (*core.Node, bool) {
			node.Status.Images = nil
			return node, true
		}}
	p.tenants = mirror[*core.Pod, tenant]{resource: "pods", fields: "status.phase!=Succeeded,status.phase!=Failed", changed: unheard, keep: p.tenantOf}
	p.pods = mirror[*core.Pod, *core.Pod]{resource: "pods", labels: ours, changed: p.signal, keep: whole[*core.Pod]}
	p.services = mirror[*core.Service, *core.Service]{resource: "services", labels: ours, changed: p.signal, keep: whole[*core.Service]}
	p.events = mirror[*core.Event, *core.Event]{resource: "events", fields: "involvedObject.kind=Pod,source=kubelet", changed: unheard,
		keep: func(event *core.Event) (*core.Event, bool) {
			return event, tellsOfAStart(event) && strings.Contains(event.InvolvedObject.Name, p.shortMark())
		}}
	p.nodes.start(ctx, p.api)
	p.tenants.start(ctx, p.api)
	p.pods.start(ctx, p.api)
	p.services.start(ctx, p.api)
	p.events.start(ctx, p.api)
}

func whole[T any](object T) (T, bool) { return object, true }

// inTouch fails unless the mirrors are current. Events only explain, so the pool does without them.
func (p *pool) inTouch(ctx context.Context) error {
	p.watch()
	return cmp.Or(p.nodes.check(ctx), p.tenants.check(ctx), p.pods.check(ctx), p.services.check(ctx))
}

func (p *pool) signal() { pace.Wake(p.changes) }

// Changes implements engine.Watcher.
func (p *pool) Changes() <-chan struct{} { return p.changes }

// Traits implements engine.Describer.
func (p *pool) Traits() engine.Traits {
	traits := p.settings.Traits()
	traits.LosesOutput = p.settings.outputVolume() == nil
	return traits
}
