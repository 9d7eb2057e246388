package models

import (
	"errors"
	"time"
)

// Tunnel is a user's open connection to an instance's runner.
type Tunnel struct {
	ID         string
	InstanceID int64
	// Request is the order for the runner, in JSON. It is dropped with the answer.
	Request  string
	Answered bool
	// Relayed says that the runner reached another replica than the user did.
	Relayed   bool
	CreatedAt time.Time
}

// TunnelChunk is bytes on their way from one replica to another.
type TunnelChunk struct {
	ID       int64
	TunnelID string
	ToRunner bool
	Data     []byte
}

// TunnelPatience is how long a runner has to answer a tunnel. It outlasts a reconnect.
const TunnelPatience = 20 * time.Second

// TunnelTopic fires when a tunnel has something for one of its ends, or has closed.
func TunnelTopic(id string, toRunner bool) string {
	if toRunner {
		return "tunnel-in:" + id
	}
	return "tunnel-out:" + id
}

// CreateTunnel stores a tunnel into an attempt of a locked job, and wakes its runners.
func (tx *Tx) CreateTunnel(attemptID int64, tunnel *Tunnel) error {
	tx.Notify(AttemptTopic(attemptID))
	if err := tx.orm.Model(&Attempt{}).Where("id = ?", attemptID).Update("has_tunnels", true).Error; err != nil {
		return err
	}
	tunnel.CreatedAt = Now()
	return tx.orm.Create(tunnel).Error
}

// Tunnel returns a tunnel by id.
func (q Queries) Tunnel(id string) (*Tunnel, error) { return one[Tunnel](q.orm.Where("id = ?", id)) }

// WaitingTunnels returns those that an instance's runner has yet to answer.
func (q Queries) WaitingTunnels(instanceID int64) ([]Tunnel, error) {
	return all[Tunnel](q.orm.Where("instance_id = ? AND NOT answered AND created_at > ?", instanceID, Now().Add(-TunnelPatience)))
}

// AnswerTunnel takes the first answer from a tunnel's own instance. Any other gets ErrNotFound.
func (tx *Tx) AnswerTunnel(id string, instanceID int64, relayed bool) error {
	result := tx.orm.Model(&Tunnel{}).Where("id = ? AND instance_id = ? AND NOT answered", id, instanceID).
		Updates(map[string]any{"answered": true, "relayed": relayed, "request": ""})
	if result.Error == nil && result.RowsAffected == 0 {
		return ErrNotFound
	}
	tx.Notify(TunnelTopic(id, false))
	return result.Error
}

// DeleteTunnel closes a tunnel, and drops what is still on its way.
func (tx *Tx) DeleteTunnel(id string) error {
	tx.Notify(TunnelTopic(id, true), TunnelTopic(id, false))
	return tx.orm.Where("id = ?", id).Delete(&Tunnel{}).Error
}

// ErrTunnelFull says that the other end must take some chunks first.
var ErrTunnelFull = errors.New("the tunnel is full")

// AddTunnelChunk stores a chunk, unless that many already wait in its direction.
func (tx *Tx) AddTunnelChunk(chunk TunnelChunk, most int64) error {
	var waiting int64
	err := tx.orm.Model(&TunnelChunk{}).Where("tunnel_id = ? AND to_runner = ?", chunk.TunnelID, chunk.ToRunner).Count(&waiting).Error
	if err != nil {
		return err
	}
	if waiting >= most {
		return ErrTunnelFull
	}
	tx.Notify(TunnelTopic(chunk.TunnelID, chunk.ToRunner))
	return tx.orm.Create(&chunk).Error
}

// TakeTunnelChunks removes and returns what waits in one direction, or ErrNotFound once the tunnel is closed.
func (tx *Tx) TakeTunnelChunks(id string, toRunner bool) (data []byte, err error) {
	const direction = "tunnel_id = ? AND to_runner = ?"
	chunks, err := all[TunnelChunk](tx.orm.Where(direction, id, toRunner).Order("id"))
	if err != nil {
		return nil, err
	}
	if len(chunks) == 0 {
		_, err := tx.Tunnel(id)
		return nil, err
	}
	for _, chunk := range chunks {
		data = append(data, chunk.Data...)
	}
	return data, tx.orm.Where(direction+" AND id <= ?", id, toRunner, chunks[len(chunks)-1].ID).Delete(&TunnelChunk{}).Error
}

// AdminsAmong returns those of the users who are account admins.
func (q Queries) AdminsAmong(userIDs []int64) (admins []int64, err error) {
	err = q.orm.Model(&User{}).Where("id IN ? AND admin", userIDs).Pluck("id", &admins).Error
	return admins, err
}
