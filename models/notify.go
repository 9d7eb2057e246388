package models

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
)

// Notifications give speed, not correctness: one can be lost, so whoever
// subscribes also polls.

// PoolTopic fires when a pool's scheduler has something to look at.
func PoolTopic(id int64) string { return "pool:" + strconv.FormatInt(id, 10) }

// PoolStatusTopic fires when a pool's engine has reported a change.
func PoolStatusTopic(id int64) string { return PoolTopic(id) + ":status" }

// JobTopic fires when a job's state, instances or events change.
func JobTopic(id int64) string { return "job:" + strconv.FormatInt(id, 10) }

// AttemptTopic fires when an attempt's runners have new orders.
func AttemptTopic(id int64) string { return "attempt:" + strconv.FormatInt(id, 10) }

// Notify wakes the topics' subscribers, on every replica, after the commit.
func (tx *Tx) Notify(topics ...string) {
	for _, topic := range topics {
		if !slices.Contains(tx.topics, topic) {
			tx.topics = append(tx.topics, topic)
		}
	}
}

// Subscribe returns a channel that holds a value whenever one of the topics
// has fired since the last receive.
func (db *DB) Subscribe(topics ...string) (fired <-chan struct{}, cancel func()) {
	h, channel := db.hub, make(chan struct{}, 1)
	h.mutex.Lock()
	defer h.mutex.Unlock()
	for _, topic := range topics {
		h.subscribers[topic] = append(h.subscribers[topic], channel)
	}
	return channel, func() {
		h.mutex.Lock()
		defer h.mutex.Unlock()
		for _, topic := range topics {
			h.subscribers[topic] = slices.DeleteFunc(h.subscribers[topic], func(c chan struct{}) bool { return c == channel })
			if len(h.subscribers[topic]) == 0 {
				delete(h.subscribers, topic)
			}
		}
	}
}

type hub struct {
	mutex       sync.Mutex
	subscribers map[string][]chan struct{}
	mark        uint32 // of the installation
	channel     string // of LISTEN and NOTIFY
	sender      string // tells this process's notifications from other replicas'
}

func newHub() *hub { return &hub{subscribers: map[string][]chan struct{}{}, sender: rand.Text()} }

func (h *hub) publish(topics ...string) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	for _, topic := range topics {
		for _, channel := range h.subscribers[topic] {
			select {
			case channel <- struct{}{}:
			default:
			}
		}
	}
}

func (db *DB) notifyReplicas(tx *Tx) error {
	const topicsPerPayload = 200 // a payload holds 8,000 bytes
	for topics := range slices.Chunk(tx.topics, topicsPerPayload) {
		payload := db.hub.sender + " " + strings.Join(topics, " ")
		if err := tx.orm.Exec("SELECT pg_notify(?, ?)", db.hub.channel, payload).Error; err != nil {
			return err
		}
	}
	return nil
}

// listen passes on other replicas' notifications, and watches for a replica
// that has stalled, until stop is called. Its connection is outside the pool,
// all of which may be waiting for that replica's locks. It returns after the first
// try to connect, or when opening ends.
func (h *hub) listen(opening context.Context, config *pgx.ConnConfig) (stop func() error) {
	ctx, cancel := context.WithCancel(context.Background())
	opening, tried := context.WithCancel(opening)
	defer tried()
	var running sync.WaitGroup
	running.Go(func() {
		for {
			err := h.relay(ctx, config, tried)
			tried()
			select {
			case <-ctx.Done():
				return
			case <-time.After(time.Second):
				slog.Warn("reconnecting to Postgres for notifications", "error", err)
			}
		}
	})
	<-opening.Done()
	return func() error {
		cancel()
		running.Wait()
		return nil
	}
}

func (h *hub) relay(ctx context.Context, config *pgx.ConnConfig, listening func()) error {
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close(ctx) }() // it only listened
	if _, err := conn.Exec(ctx, fmt.Sprintf("SELECT pg_advisory_lock_shared(%d); LISTEN %s", presenceLock(h.mark), h.channel)); err != nil {
		return err
	}
	listening()
	for {
		if err := h.relayFor(ctx, conn, peerInterval); err != nil {
			return err
		}
		if err := h.evictStalled(ctx, conn); err != nil {
			return err
		}
	}
}

func (h *hub) relayFor(ctx context.Context, conn *pgx.Conn, length time.Duration) error {
	waiting, cancel := context.WithTimeout(ctx, length)
	defer cancel()
	for waiting.Err() == nil {
		notification, err := conn.WaitForNotification(waiting)
		if err != nil && waiting.Err() == nil {
			return err
		}
		if notification == nil {
			continue
		}
		if sender, topics, _ := strings.Cut(notification.Payload, " "); sender != h.sender {
			h.publish(strings.Fields(topics)...)
		}
	}
	return ctx.Err()
}
