package batch

import (
	"context"
	"sync"
	"time"
)

// leastGap is the least time between two status calls, however many callers need a new one.
const leastGap = 500 * time.Millisecond

// poller shares one question to the cluster among all who need the answer.
type poller[T any] struct {
	ctx context.Context
	gap time.Duration
	ask func(context.Context) (T, error)

	mu             sync.Mutex
	latest, flying *poll[T]
}

// poll is one answer. It shows all that happened before begun.
type poll[T any] struct {
	done         chan struct{}
	begun, ended time.Time
	value        T
	err          error
}

func newPoller[T any](ctx context.Context, gap time.Duration, ask func(context.Context) (T, error)) *poller[T] {
	return &poller[T]{ctx: ctx, gap: gap, ask: ask}
}

func (p *poller[T]) last() *poll[T] {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.latest
}

// recent returns the latest answer at once, and has it renewed if it is older
// than every. It waits only if nobody has asked for a long while, as after a failover.
func (p *poller[T]) recent(ctx context.Context, every time.Duration) (poll[T], error) {
	latest := p.last()
	if latest == nil || time.Since(latest.ended) > every+commandTimeout {
		return p.since(ctx, time.Now().Add(-every-commandTimeout))
	}
	if time.Since(latest.ended) >= every {
		p.renew()
	}
	return *latest, latest.err
}

// since returns an answer that shows all that happened before a moment.
func (p *poller[T]) since(ctx context.Context, moment time.Time) (poll[T], error) {
	for {
		if latest := p.last(); latest != nil && latest.begun.After(moment) {
			return *latest, latest.err
		}
		select {
		case <-p.renew():
		case <-ctx.Done():
			return poll[T]{}, ctx.Err()
		}
	}
}

func (p *poller[T]) renew() <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.flying != nil {
		return p.flying.done
	}
	next := &poll[T]{done: make(chan struct{})}
	var rest time.Duration
	if p.latest != nil {
		rest = p.gap - time.Since(p.latest.ended)
	}
	p.flying = next
	go func() {
		time.Sleep(rest)
		next.begun = time.Now()
		next.value, next.err = p.ask(p.ctx)
		next.ended = time.Now()
		p.mu.Lock()
		p.latest, p.flying = next, nil
		p.mu.Unlock()
		close(next.done)
	}()
	return next.done
}
