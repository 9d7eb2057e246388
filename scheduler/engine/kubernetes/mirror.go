package kubernetes

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// mirror is a watched copy of one kind of object O, of each of which it keeps a T.
// Unlike an informer, it knows when it has lost touch with the cluster.
type mirror[O meta.Object, T any] struct {
	resource, labels, fields string
	// keep returns false for an object of no interest.
	keep    func(O) (T, bool)
	changed func()

	// settled is closed once the first try has ended, well or badly.
	settled chan struct{}
	mutex   sync.Mutex
	items   map[string]T
	err     error
}

// start watches until ctx ends.
func (m *mirror[O, T]) start(ctx context.Context, a *api) {
	m.settled, m.items = make(chan struct{}), map[string]T{}
	ask := func(ctx context.Context, options meta.ListOptions, watching bool) (runtime.Object, watch.Interface, error) {
		options.LabelSelector, options.FieldSelector, options.Watch = m.labels, m.fields, watching
		request := a.core.Get().Resource(m.resource).VersionedParams(&options, a.parameters).MaxRetries(0)
		if watching {
			events, err := request.Watch(ctx)
			return nil, events, err
		}
		list, err := request.Do(ctx).Get()
		return list, nil, err
	}
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options meta.ListOptions) (runtime.Object, error) {
			list, _, err := ask(ctx, options, false)
			if err != nil {
				m.report(err)
			}
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options meta.ListOptions) (watch.Interface, error) {
			_, events, err := ask(ctx, options, true)
			m.report(err)
			return events, err
		},
	}
	// The library's own pauses grow to a minute, for which the pool would stand still.
	pauses := &wait.Backoff{Duration: 250 * time.Millisecond, Factor: 2, Jitter: 0.5, Steps: math.MaxInt, Cap: 3 * time.Second}
	quiet := logr.Discard()
	reflector := cache.NewReflectorWithOptions(cache.ToListWatcherWithWatchListSemantics(source, m), nil, m,
		cache.ReflectorOptions{Name: m.resource, Logger: &quiet, Backoff: pauses})
	go reflector.RunWithContext(logr.NewContext(ctx, quiet))
}

// IsWatchListSemanticsUnSupported has the reflector list first, so that an open watch means a whole copy.
func (m *mirror[O, T]) IsWatchListSemanticsUnSupported() bool { return true }

func (m *mirror[O, T]) report(err error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	select {
	case <-m.settled:
		if (err == nil) != (m.err == nil) {
			m.changed()
		}
	default:
		close(m.settled)
	}
	m.err = err
}

// check fails unless the copy is current.
func (m *mirror[O, T]) check(ctx context.Context) (err error) {
	select {
	case <-m.settled:
		m.mutex.Lock()
		err = m.err
		m.mutex.Unlock()
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		return fmt.Errorf("watch the cluster's %s: %w", m.resource, err)
	}
	return nil
}

func (m *mirror[O, T]) all() []T {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return slices.Collect(maps.Values(m.items))
}

func (m *mirror[O, T]) find(namespace, name string) (T, bool) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	item, found := m.items[namespace+"/"+name]
	return item, found
}

func keyOf(object meta.Object) string { return object.GetNamespace() + "/" + object.GetName() }

// put needs the mutex.
func (m *mirror[O, T]) put(item any) {
	object, ok := item.(O)
	if !ok {
		return
	}
	object.SetManagedFields(nil)
	if kept, wanted := m.keep(object); wanted {
		m.items[keyOf(object)] = kept
	} else {
		delete(m.items, keyOf(object))
	}
}

func (m *mirror[O, T]) change(apply func()) error {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	apply()
	m.changed()
	return nil
}

// The rest implements cache.ReflectorStore.

func (m *mirror[O, T]) Add(item any) error    { return m.Update(item) }
func (m *mirror[O, T]) Update(item any) error { return m.change(func() { m.put(item) }) }
func (m *mirror[O, T]) Resync() error         { return nil }

func (m *mirror[O, T]) Delete(item any) error {
	return m.change(func() {
		if object, ok := item.(O); ok {
			delete(m.items, keyOf(object))
		}
	})
}

func (m *mirror[O, T]) Replace(items []any, _ string) error {
	return m.change(func() {
		clear(m.items)
		for _, item := range items {
			m.put(item)
		}
	})
}
