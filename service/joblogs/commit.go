package joblogs

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/trainyard/trainyard/logs"
	"github.com/trainyard/trainyard/models"
)

const (
	// A commit stops growing at either of these, so that other writers never wait long.
	commitBytes   = 1 << 20
	commitChanges = 64
	// commitTimeout frees the queue from a database that has stopped answering.
	commitTimeout = time.Minute
)

// change is one step of one source.
type change struct {
	// source is as it will be, but for its revision.
	source models.LogSource
	// blocks replace any stored ones from their first line on.
	blocks   []logs.Block
	replaces bool

	saved models.LogSource
	err   error
	done  chan struct{}
}

func (c *change) apply(tx *models.Tx) error {
	c.saved = c.source
	if c.err = tx.SaveLogSource(&c.saved); errors.Is(c.err, models.ErrStale) {
		return nil // the others in the commit go on
	} else if c.err != nil {
		return c.err
	}
	if c.replaces {
		if err := tx.DeleteLogBlocks(c.saved.ID, c.blocks[0].First, c.saved.NextLine); err != nil {
			return err
		}
	}
	for _, block := range c.blocks {
		if err := tx.AddLogBlock(c.saved.ID, block); err != nil {
			return err
		}
	}
	return nil
}

// committer groups the changes of all runners, so that they share a sync of
// the disk and take one place in the queue for SQLite's writer.
type committer struct {
	db *models.DB
	// turn is held by the caller who commits for everyone.
	turn    chan struct{}
	mutex   sync.Mutex
	waiting []*change
}

// commit returns once the change is durable or has failed. One caller's
// leaving must not undo the others' changes, so it takes no context.
func (m *committer) commit(c *change) error {
	c.done = make(chan struct{})
	m.mutex.Lock()
	m.waiting = append(m.waiting, c)
	m.mutex.Unlock()
	for {
		select {
		case <-c.done:
			return c.err
		case m.turn <- struct{}{}:
			group := m.takeGroup()
			m.write(group)
			for _, finished := range group {
				close(finished.done)
			}
			<-m.turn
		}
	}
}

func (m *committer) takeGroup() []*change {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	count, size := 0, 0
	for ; count < min(len(m.waiting), commitChanges) && size < commitBytes; count++ {
		for _, block := range m.waiting[count].blocks {
			size += len(block.Body)
		}
	}
	group := slices.Clone(m.waiting[:count])
	m.waiting = slices.Delete(m.waiting, 0, count)
	// Replicas lock sources in one order.
	slices.SortStableFunc(group, func(a, b *change) int { return cmp.Compare(a.source.ID, b.source.ID) })
	return group
}

func (m *committer) write(group []*change) {
	if len(group) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), commitTimeout)
	defer cancel()
	err := m.db.Write(ctx, func(tx *models.Tx) error {
		for _, c := range group {
			if err := c.apply(tx); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		return
	}
	for _, c := range group {
		// One change, say for a job that was just deleted, must not fail the rest.
		if c.err = err; len(group) > 1 && ctx.Err() == nil {
			m.write([]*change{c})
		}
	}
}
