// Package pace holds the two moves of a loop that runs in the background.
package pace

import (
	"context"
	"time"
)

// Sleep reports whether the time has passed before ctx ended.
func Sleep(ctx context.Context, length time.Duration) bool {
	select {
	case <-time.After(length):
		return true
	case <-ctx.Done():
		return false
	}
}

// Wake signals without waiting. The channel has one place, so signals that pile up become one.
func Wake(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}
