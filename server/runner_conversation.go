package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/coder/websocket"
	"golang.org/x/sync/errgroup"

	"github.com/trainyard/trainyard/logs"
	"github.com/trainyard/trainyard/runner/wire"
	"github.com/trainyard/trainyard/scheduler"
	"github.com/trainyard/trainyard/service/joblogs"
	"github.com/trainyard/trainyard/service/jobmetrics"
	"github.com/trainyard/trainyard/service/monitor"
)

// runnerPatience drops a connection that has died without a word.
const runnerPatience = 6 * wire.Heartbeat

// errHungUp is the ordinary end of a connection, whoever ended it.
var errHungUp = errors.New("the connection to the runner ended")

// runnerConversation is one connection of one runner.
type runnerConversation struct {
	socket *websocket.Conn
	link   *scheduler.Link
	intake *joblogs.Intake

	recorder *jobmetrics.Recorder
	monitor  *monitor.Service
}

func (c *runnerConversation) hold(ctx context.Context, assignment *wire.Assignment) error {
	c.socket.SetReadLimit(logs.MaxBatchBytes)
	changed, cancel := c.link.Watch()
	defer cancel()
	first, err := c.link.Orders(ctx, false)
	if err != nil {
		return err
	}
	first.Assignment, first.NextLine = assignment, c.intake.Next()
	if err := c.send(ctx, first); err != nil {
		return err
	}
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() error { return c.speak(ctx, changed, first.Gang != nil) })
	both.Go(func() error { return c.listen(ctx) })
	return both.Wait()
}

// speak sends the attempt's orders when they change, and with each heartbeat.
func (c *runnerConversation) speak(ctx context.Context, changed <-chan struct{}, hasGang bool) error {
	for {
		orders := c.link.Orders
		select {
		case <-ctx.Done():
			return errHungUp
		case <-changed:
		case <-time.After(wire.Heartbeat):
			orders = c.link.Heartbeat
		}
		order, err := orders(ctx, hasGang)
		if err != nil {
			return err
		}
		hasGang = hasGang || order.Gang != nil
		if err := c.send(ctx, order); err != nil {
			return err
		}
	}
}

// listen stores what the runner sends, in order, and answers once it is durable.
func (c *runnerConversation) listen(ctx context.Context) error {
	for {
		waiting, cancel := context.WithTimeout(ctx, runnerPatience)
		kind, frame, err := c.socket.Read(waiting)
		cancel()
		if err != nil {
			return fmt.Errorf("%w: %w", errHungUp, err)
		}
		c.link.Heard()
		if kind == websocket.MessageBinary {
			err = c.storeLines(ctx, frame)
		} else {
			err = c.storeReport(ctx, frame)
		}
		if err != nil {
			return err
		}
	}
}

func (c *runnerConversation) storeLines(ctx context.Context, frame []byte) error {
	before := c.intake.Next()
	next, err := c.intake.Append(ctx, frame)
	if err != nil {
		return err
	}
	c.monitor.TookLines(next - before)
	batch, err := logs.DecodeBatch(frame)
	if err != nil {
		return err
	}
	c.recorder.Lines(batch)
	return c.send(ctx, wire.Order{NextLine: next})
}

func (c *runnerConversation) storeReport(ctx context.Context, frame []byte) error {
	var report wire.Report
	if err := json.Unmarshal(frame, &report); err != nil {
		return fmt.Errorf("read a runner's report: %w", err)
	}
	if report.Sample != nil {
		c.recorder.Sample(*report.Sample)
	}
	if err := c.link.Report(ctx, report); err != nil {
		return err
	}
	if status := report.Status; status != nil && status.Exit != nil && status.Drained {
		return c.send(ctx, wire.Order{Release: true})
	}
	return nil
}

func (c *runnerConversation) send(ctx context.Context, order wire.Order) error {
	frame, err := json.Marshal(order)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, runnerPatience)
	defer cancel()
	if err := c.socket.Write(ctx, websocket.MessageText, frame); err != nil {
		return fmt.Errorf("%w: %w", errHungUp, err)
	}
	return nil
}
