package auth

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
)

// Prefixes tell a token's kind, to the server and to scanners of leaked secrets.
const (
	APITokenPrefix     = "tyt_"
	RefreshTokenPrefix = "tyr_"
)

// NewOpaqueToken returns a random token, and the hash that is stored for it.
func NewOpaqueToken(prefix string) (token, hash string) {
	token = prefix + NewSecret()
	return token, HashToken(token)
}

// HashToken needs no salt or key: the token is long and random. So stored
// tokens outlive any rotation of the secret key.
func HashToken(token string) string {
	sum := sha256.Sum256([]byte(token))
	return hex.EncodeToString(sum[:])
}

// Sign returns a signature of the text, for one purpose.
func (k *Keyring) Sign(purpose, text string) string {
	mac := hmac.New(sha256.New, k.Derive(purpose))
	mac.Write([]byte(text))
	return hex.EncodeToString(mac.Sum(nil))
}

// Signed reports whether the current key or a previous one made the signature.
func (k *Keyring) Signed(purpose, text, signature string) bool {
	return slices.ContainsFunc(k.All(), func(key *Keyring) bool {
		return hmac.Equal([]byte(signature), []byte(key.Sign(purpose, text)))
	})
}

const devicePurpose = "known device"

// NewDeviceToken marks a device on which the password with this hash was
// given. It signs nobody in, and a new password voids it.
func (k *Keyring) NewDeviceToken(passwordHash string) string {
	id := rand.Text()
	return id + "." + k.Sign(devicePurpose, id+"."+passwordHash)
}

// KnowsDevice reports whether NewDeviceToken made the token for this hash.
func (k *Keyring) KnowsDevice(token, passwordHash string) bool {
	id, signature, _ := strings.Cut(token, ".")
	return k.Signed(devicePurpose, id+"."+passwordHash, signature)
}
