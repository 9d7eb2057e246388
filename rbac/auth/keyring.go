// Package auth proves who a caller is: the installation's keys, passwords and tokens.
package auth

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
)

// MinSecretLength keeps a secret key out of reach of guessing, which anyone
// who holds one token can try offline.
const MinSecretLength = 32

// Keyring derives every key of an installation from its current secret key. It
// also holds the previous ones, which only verify and decrypt.
type Keyring struct {
	secret   []byte
	previous []*Keyring
}

// NewSecret returns a random secret key, as text.
func NewSecret() string { return rand.Text() + rand.Text() }

// NewKeyring returns the keys that come from a secret key, and from those before it.
func NewKeyring(secret string, previous ...string) (*Keyring, error) {
	if len(secret) < MinSecretLength {
		return nil, fmt.Errorf("the secret key must have at least %d characters; make one with: openssl rand -hex 32", MinSecretLength)
	}
	keys := &Keyring{secret: []byte(secret)}
	for _, older := range previous {
		key, err := NewKeyring(older)
		if err != nil {
			return nil, fmt.Errorf("a previous key: %w", err)
		}
		keys.previous = append(keys.previous, key)
	}
	return keys, nil
}

// Previous returns the keys that this one has replaced.
func (k *Keyring) Previous() []*Keyring { return k.previous }

// All returns the current key, and then the previous ones.
func (k *Keyring) All() []*Keyring { return append([]*Keyring{k}, k.previous...) }

// WithID returns the current or previous key that has the id.
func (k *Keyring) WithID(id string) (*Keyring, bool) {
	for _, key := range k.All() {
		if key.ID() == id {
			return key, true
		}
	}
	return nil, false
}

// RandomKeyring returns keys that last as long as the process.
func RandomKeyring() *Keyring { return &Keyring{secret: []byte(NewSecret())} }

// Derive returns 32 bytes for one purpose. They tell nothing of the secret
// key, nor of another purpose's bytes.
func (k *Keyring) Derive(purpose string) []byte {
	mac := hmac.New(sha256.New, k.secret)
	mac.Write([]byte("trainyard " + purpose))
	return mac.Sum(nil)
}

// ID names the secret key without revealing it.
func (k *Keyring) ID() string { return hex.EncodeToString(k.Derive("key id")[:8]) }
