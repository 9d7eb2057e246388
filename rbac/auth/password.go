package auth

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/argon2"
)

const (
	saltBytes = 16
	hashBytes = 32
	// parallelHashes bounds the memory and CPU that a flood of sign-ins can take.
	parallelHashes = 2
	// maxHashWait is about as long as a person waits for a sign-in.
	maxHashWait = 15 * time.Second
	// releaseDelay lets a burst of sign-ins share one return of memory.
	releaseDelay = time.Second

	costFormat = "m=%d,t=%d,p=%d"
	hashPrefix = "$argon2id$v=19$"
)

// ErrBusy means that too many passwords are waiting to be hashed.
var ErrBusy = errors.New("too many sign-ins at once")

// cost is Argon2id's effort. Each hash records its own, so it can be raised.
type cost struct {
	memoryKiB, passes uint32
	threads           uint8
}

// currentCost takes 19 MiB and some tens of milliseconds.
var currentCost = cost{memoryKiB: 19 * 1024, passes: 2, threads: 1}

var hashSlots = make(chan struct{}, parallelHashes)

// releaseTimer hands the hashes' memory back, which Go would keep for minutes.
var releaseTimer = sync.OnceValue(func() *time.Timer { return time.AfterFunc(releaseDelay, debug.FreeOSMemory) })

func takeSlot(ctx context.Context, slots chan<- struct{}) error {
	select {
	case slots <- struct{}{}:
		return nil
	case <-time.After(maxHashWait):
		return ErrBusy
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c cost) hash(ctx context.Context, password string, salt []byte) ([]byte, error) {
	if err := takeSlot(ctx, hashSlots); err != nil {
		return nil, err
	}
	defer func() {
		<-hashSlots
		releaseTimer().Reset(releaseDelay)
	}()
	return argon2.IDKey([]byte(password), salt, c.passes, c.memoryKiB, c.threads, hashBytes), nil
}

// NewPassword returns a random password of 100 bits that is easy to type.
func NewPassword() string { return strings.ToLower(rand.Text()[:20]) }

// HashPassword returns a salted Argon2id hash in the PHC string format.
func HashPassword(ctx context.Context, password string) (string, error) {
	salt := make([]byte, saltBytes)
	_, _ = rand.Read(salt) // never fails
	sum, err := currentCost.hash(ctx, password, salt)
	if err != nil {
		return "", err
	}
	encode := base64.RawStdEncoding.EncodeToString
	return fmt.Sprintf(hashPrefix+costFormat+"$%s$%s",
		currentCost.memoryKiB, currentCost.passes, currentCost.threads, encode(salt), encode(sum)), nil
}

// CheckPassword reports whether hash was made from password. An empty hash
// matches nothing and takes as long, so that timing does not tell who exists.
func CheckPassword(ctx context.Context, hash, password string) (bool, error) {
	if hash == "" {
		_, err := HashPassword(ctx, password)
		return false, err
	}
	stored, salt, want, err := parseHash(hash)
	if err != nil {
		return false, fmt.Errorf("read a stored password hash: %w", err)
	}
	got, err := stored.hash(ctx, password, salt)
	return err == nil && subtle.ConstantTimeCompare(got, want) == 1, err
}

func parseHash(hash string) (c cost, salt, sum []byte, err error) {
	rest, known := strings.CutPrefix(hash, hashPrefix)
	parts := strings.Split(rest, "$")
	if !known || len(parts) != 3 {
		return c, nil, nil, errors.New("unknown format")
	}
	_, costErr := fmt.Sscanf(parts[0], costFormat, &c.memoryKiB, &c.passes, &c.threads)
	if costErr != nil || c.passes == 0 || c.threads == 0 {
		return c, nil, nil, errors.New("bad cost")
	}
	salt, saltErr := base64.RawStdEncoding.DecodeString(parts[1])
	sum, sumErr := base64.RawStdEncoding.DecodeString(parts[2])
	return c, salt, sum, errors.Join(saltErr, sumErr)
}
