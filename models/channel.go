package models

import (
	"encoding/json"
	"fmt"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/trainyard/trainyard/client"
)

// Channel is where news of jobs is sent.
type Channel struct {
	ID int64
	// WorkspaceID is nil for a channel about its user's own jobs.
	WorkspaceID *int64
	// UserID is the creator, with whose rights the channel reads jobs.
	UserID int64
	Name   string
	Kind   client.ChannelKind
	// Target is the e-mail addresses, or what may be shown of a URL.
	Target string
	// Sealed holds a webhook's Hook.
	Sealed     string
	Events     []string `gorm:"serializer:json"`
	LongWait   time.Duration
	SharedOnly bool
	Paused     bool
	CreatedAt  time.Time
}

// Hook is what is secret about a webhook.
type Hook struct{ URL, Secret string }

// binding keeps a sealed hook from opening in any other row.
func (c *Channel) binding() string { return fmt.Sprintf("channel/%d", c.ID) }

// Seal encrypts the hook of a channel that has its id.
func (c *Channel) Seal(keys Keys, hook Hook) {
	data, _ := json.Marshal(hook) // two strings
	c.Sealed = keys.Seal(data, c.binding())
}

// Open decrypts the channel's hook.
func (c *Channel) Open(keys Keys) (hook Hook, err error) {
	data, err := keys.Open(c.Sealed, c.binding())
	if err == nil {
		err = json.Unmarshal(data, &hook)
	}
	return hook, err
}

// Channels returns a workspace's channels by name, or with nil a user's own.
func (q Queries) Channels(workspaceID *int64, userID int64) ([]Channel, error) {
	if workspaceID == nil {
		return all[Channel](q.orm.Where("workspace_id IS NULL AND user_id = ?", userID).Order("name"))
	}
	return all[Channel](q.orm.Where("workspace_id = ?", *workspaceID).Order("name"))
}

// Channel returns a channel by id.
func (q Queries) Channel(id int64) (*Channel, error) { return one[Channel](q.orm.Where("id = ?", id)) }

// ActiveChannels returns every channel that is not paused.
func (q Queries) ActiveChannels() ([]Channel, error) {
	return all[Channel](q.orm.Where("NOT paused").Order("id"))
}

// CreateChannel stores a new channel, or returns ErrDuplicate.
func (tx *Tx) CreateChannel(channel *Channel) error { return tx.orm.Create(channel).Error }

// LockChannel returns a channel, which cannot change until the commit.
func (tx *Tx) LockChannel(id int64) (*Channel, error) {
	return one[Channel](tx.locked().Where("id = ?", id))
}

// SaveChannel stores what may change of a locked channel.
func (tx *Tx) SaveChannel(channel *Channel) error {
	return tx.orm.Model(channel).Select("sealed", "events", "long_wait", "shared_only", "paused").Updates(channel).Error
}

// DeleteChannel deletes a channel with its deliveries.
func (tx *Tx) DeleteChannel(id int64) error { return tx.orm.Delete(&Channel{ID: id}).Error }

// ResealChannels encrypts hooks again with the current key. It returns the
// names of the channels that no key opens, and leaves those as they are.
func (tx *Tx) ResealChannels(keys Keys, keyID string) (unopened []string, err error) {
	channels, err := all[Channel](tx.locked().Where("sealed <> '' AND sealed NOT LIKE ?", keyID+".%").Order("id"))
	if err != nil {
		return nil, err
	}
	for _, channel := range channels {
		hook, err := channel.Open(keys)
		if err != nil {
			unopened = append(unopened, channel.Name)
			continue
		}
		channel.Seal(keys, hook)
		if err := tx.SaveChannel(&channel); err != nil {
			return nil, err
		}
	}
	return unopened, nil
}

// keptChannels finds channels that cannot be deleted before the commit, which
// would fail a job's change on the outbox's foreign key.
func (tx *Tx) keptChannels() *gorm.DB {
	return tx.orm.Clauses(clause.Locking{Strength: "KEY SHARE"})
}

type webhookNetwork struct {
	Network string `gorm:"primaryKey"`
}

// WebhookNetworks returns the special ranges that webhooks may reach.
func (q Queries) WebhookNetworks() ([]string, error) {
	networks := []string{}
	err := q.orm.Model(&webhookNetwork{}).Order("network").Pluck("network", &networks).Error
	return networks, err
}

// SetWebhookNetworks replaces them.
func (tx *Tx) SetWebhookNetworks(networks []string) error {
	if tx.orm.Name() == "postgres" {
		// Two replacements at once would otherwise leave both lists.
		if err := tx.orm.Exec("LOCK TABLE webhook_networks IN EXCLUSIVE MODE").Error; err != nil {
			return err
		}
	}
	if err := tx.orm.Exec("DELETE FROM webhook_networks").Error; err != nil || len(networks) == 0 {
		return err
	}
	rows := make([]webhookNetwork, len(networks))
	for i, network := range networks {
		rows[i].Network = network
	}
	return tx.orm.Create(rows).Error
}
