package runner

import (
	"context"
	"sync"
	"time"

	"github.com/trainyard/trainyard/runner/wire"
)

// orders is what the server has asked for so far. An order may arrive again
// after each reconnect, and counts once.
type orders struct {
	assignment chan *wire.Assignment
	gang       chan []wire.Peer
	// stacks holds the latest request that has not been taken up.
	stacks      chan int
	stacksRound int
	tunnels     chan wire.Tunnel
	// steps holds the latest step of a readiness check that has not been taken up.
	steps  chan wire.Step
	stepID int
	// stopping ends with the first stop, and graceOver closes when the shortest grace has passed.
	stopping  context.Context
	graceOver chan struct{}

	beginStop, endGrace func()
}

func newOrders() *orders {
	o := &orders{assignment: make(chan *wire.Assignment, 1), gang: make(chan []wire.Peer, 1), stacks: make(chan int, 1), graceOver: make(chan struct{})}
	o.tunnels = make(chan wire.Tunnel, maxTunnels)
	o.steps = make(chan wire.Step, 1)
	o.stopping, o.beginStop = context.WithCancel(context.Background())
	o.endGrace = sync.OnceFunc(func() { close(o.graceOver) })
	return o
}

func (o *orders) take(order wire.Order) {
	// First, so that a gang in the same order does not start the command.
	if order.Stop != nil {
		o.stop(order.Stop.Grace)
	}
	if order.Assignment != nil {
		offer(o.assignment, order.Assignment)
	}
	if order.StacksRound > o.stacksRound {
		select {
		case <-o.stacks:
		default:
		}
		o.stacksRound = order.StacksRound
		o.stacks <- order.StacksRound
	}
	if step := order.Step; step != nil && step.ID > o.stepID {
		select {
		case <-o.steps:
		default:
		}
		o.stepID = step.ID
		o.steps <- *step
	}
	for _, tunnel := range order.Tunnels {
		offer(o.tunnels, tunnel)
	}
	if len(order.Gang) > 0 {
		offer(o.gang, order.Gang)
	}
}

func (o *orders) stop(grace time.Duration) {
	o.beginStop()
	time.AfterFunc(grace, o.endGrace)
}
