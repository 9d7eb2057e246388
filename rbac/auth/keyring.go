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

// Keyring derives every key of an installation from its one secret key.
type Keyring struct {
	secret []byte
}

// NewSecret returns a random secret key, as text.
func NewSecret() string { return rand.Text() + rand.Text() }

// NewKeyring returns the keys that come from a secret key.
func NewKeyring(secret string) (*Keyring, error) {
	if len(secret) < MinSecretLength {
		return nil, fmt.Errorf("the secret key must have at least %d characters; make one with: openssl rand -hex 32", MinSecretLength)
	}
	return &Keyring{secret: []byte(secret)}, nil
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
