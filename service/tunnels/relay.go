package tunnels

import (
	"context"
	"errors"
	"time"

	"github.com/trainyard/trainyard/models"
)

const (
	// relayPoll makes up for a lost notification.
	relayPoll = 500 * time.Millisecond
	// maxChunks bounds what waits in the database, per direction, to 4 MB.
	maxChunks = 128
	// fullPause is the wait for the other end to take some.
	fullPause = 10 * time.Millisecond
)

// relay is one end of a tunnel whose other end is on another replica. Replicas
// know only the database, so the bytes go through it, encrypted by the two ends.
type relay struct {
	ctx      context.Context
	db       *models.DB
	id       string
	atRunner bool
	fired    <-chan struct{}
	unread   []byte
}

func (r *relay) Read(into []byte) (int, error) {
	for len(r.unread) == 0 {
		err := r.db.Write(r.ctx, func(tx *models.Tx) (err error) {
			r.unread, err = tx.TakeTunnelChunks(r.id, r.atRunner)
			return err
		})
		if err != nil {
			return 0, err
		}
		if len(r.unread) == 0 {
			select {
			case <-r.fired:
			case <-time.After(relayPoll):
			case <-r.ctx.Done():
			}
		}
	}
	n := copy(into, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

func (r *relay) Write(data []byte) (int, error) {
	for pause := fullPause; ; pause = min(2*pause, relayPoll) {
		err := r.db.Write(r.ctx, func(tx *models.Tx) error {
			return tx.AddTunnelChunk(models.TunnelChunk{TunnelID: r.id, ToRunner: !r.atRunner, Data: data}, maxChunks)
		})
		if err == nil {
			return len(data), nil
		}
		if !errors.Is(err, models.ErrTunnelFull) {
			return 0, err
		}
		time.Sleep(pause)
	}
}
