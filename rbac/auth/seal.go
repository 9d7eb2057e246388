package auth

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
)

var errDamaged = errors.New("the stored value is damaged, or belongs to something else; set it again")

// Seal encrypts a value with the current key, as KEYID.TEXT. It opens only with
// the same binding, which should name the row that holds it.
func (k *Keyring) Seal(value []byte, binding string) string {
	return k.ID() + "." + base64.RawURLEncoding.EncodeToString(k.sealer().Seal(nil, nil, value, []byte(binding)))
}

// Open decrypts what Seal returned, under the current key or a previous one.
func (k *Keyring) Open(sealed, binding string) ([]byte, error) {
	id, text, found := strings.Cut(sealed, ".")
	data, err := base64.RawURLEncoding.DecodeString(text)
	if !found || err != nil {
		return nil, errDamaged
	}
	key, found := k.WithID(id)
	if !found {
		return nil, fmt.Errorf("it was encrypted with the secret key %s, which this server lacks; set it again, or have an admin add that key as a previous one", id)
	}
	value, err := key.sealer().Open(nil, nil, data, []byte(binding))
	if err != nil {
		return nil, errDamaged
	}
	return value, nil
}

// sealer is AES-256-GCM, whose random nonces are safe for 2^32 values a key.
func (k *Keyring) sealer() cipher.AEAD {
	block, _ := aes.NewCipher(k.Derive("sealed values")) // fails only for a key of another length
	sealer, _ := cipher.NewGCMWithRandomNonce(block)     // fails only for another cipher
	return sealer
}
