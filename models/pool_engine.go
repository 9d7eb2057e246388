package models

import (
	"encoding/json"
	"fmt"
	"maps"
)

// PoolsTopic fires when a pool is added or removed, or its engine's settings change.
const PoolsTopic = "pools"

// EngineSettings are values by their json names. What is left out has the engine's default.
type EngineSettings map[string]json.RawMessage

// Connection is how an added pool's engine is set up.
type Connection struct {
	// Mark tells what this pool made from what any other did, of any installation.
	Mark string
	// Settings are those that may be shown, and Sealed the credentials.
	Settings EngineSettings `gorm:"serializer:json"`
	Sealed   string
	// Revision grows with each change, which makes every replica open the engine anew.
	Revision int64
}

// Added reports whether an admin added the pool, which is so of all but the local one.
func (p *Pool) Added() bool { return p.Mark != "" }

func (c *Connection) binding() string { return "pool/" + c.Mark }

// Seal encrypts the credentials in place of the earlier ones.
func (c *Connection) Seal(keys Keys, credentials EngineSettings) {
	if c.Sealed = ""; len(credentials) > 0 {
		text, _ := json.Marshal(credentials) // they were read from JSON
		c.Sealed = keys.Seal(text, c.binding())
	}
}

// Credentials decrypts the credentials. They are for the engine alone.
func (c *Connection) Credentials(keys Keys) (EngineSettings, error) {
	credentials := EngineSettings{}
	if c.Sealed == "" {
		return credentials, nil
	}
	text, err := keys.Open(c.Sealed, c.binding())
	if err != nil {
		return credentials, fmt.Errorf("decrypt the pool's credentials: %w", err)
	}
	return credentials, json.Unmarshal(text, &credentials)
}

// AllSettings returns the settings together with the credentials.
func (c *Connection) AllSettings(keys Keys) (EngineSettings, error) {
	settings, err := c.Credentials(keys)
	maps.Copy(settings, c.Settings)
	return settings, err
}

// SaveConnection stores a locked pool's changed engine settings.
func (tx *Tx) SaveConnection(pool *Pool) error {
	tx.Notify(PoolsTopic)
	pool.Revision++
	return tx.orm.Model(pool).Select("settings", "sealed", "revision").Updates(pool).Error
}

// ResealPools encrypts credentials again with the current key. It returns the
// names of the pools that no key opens, and leaves those as they are.
func (tx *Tx) ResealPools(keys Keys, keyID string) (unopened []string, err error) {
	pools, err := all[Pool](tx.locked().Where("sealed <> '' AND sealed NOT LIKE ?", keyID+".%").Order("id"))
	if err != nil {
		return nil, err
	}
	for _, pool := range pools {
		credentials, err := pool.Credentials(keys)
		if err != nil {
			unopened = append(unopened, pool.Name)
			continue
		}
		pool.Seal(keys, credentials)
		if err := tx.orm.Model(&pool).UpdateColumn("sealed", pool.Sealed).Error; err != nil {
			return nil, err
		}
	}
	return unopened, nil
}

// UnfinishedJobs returns the ids of a pool's jobs that have not ended.
func (q Queries) UnfinishedJobs(poolID int64) (ids []int64, err error) {
	err = q.orm.Model(&Job{}).Where("pool_id = ? AND finished_at IS NULL", poolID).Order("id").Pluck("id", &ids).Error
	return ids, err
}

// RemovePool forgets all of a locked pool but what its past jobs need, and frees its name.
func (tx *Tx) RemovePool(pool *Pool) error {
	tx.Notify(PoolsTopic)
	for _, table := range []any{&Quota{}, &Node{}, &Queue{}} {
		if err := tx.orm.Where("pool_id = ?", pool.ID).Delete(table).Error; err != nil {
			return err
		}
	}
	gone := map[string]any{"removed": true, "name": fmt.Sprintf("%s (removed, %d)", pool.Name, pool.ID), "settings": nil, "sealed": ""}
	return tx.orm.Model(&Pool{ID: pool.ID}).Updates(gone).Error
}
