package scheduler

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
)

// runnerID names the one instance that a runner's token is good for.
type runnerID struct {
	job, attempt, instance int64
}

// token is derived and not stored, so that a start which was recorded before a
// crash can be sent after it.
func (s *Scheduler) token(id runnerID) string { return id.signed(s.TokenKey) }

func (id runnerID) signed(key []byte) string {
	claim := fmt.Sprintf("%d.%d.%d", id.job, id.attempt, id.instance)
	signature := hmac.New(sha256.New, key)
	signature.Write([]byte(claim))
	return claim + "." + hex.EncodeToString(signature.Sum(nil))
}

func (s *Scheduler) parseToken(token string) (id runnerID, ok bool) {
	_, err := fmt.Fscanf(strings.NewReader(token), "%d.%d.%d.", &id.job, &id.attempt, &id.instance)
	signedWith := func(key []byte) bool { return hmac.Equal([]byte(token), []byte(id.signed(key))) }
	return id, err == nil && (signedWith(s.TokenKey) || slices.ContainsFunc(s.PreviousTokenKeys, signedWith))
}

// A key is long and random, so a plain hash keeps it safe.
func hashKey(key string) string {
	sum := sha256.Sum256([]byte(key))
	return hex.EncodeToString(sum[:])
}
