package tunnel

import (
	"net"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/crypto/ssh"
)

// fadingEnd answers one ping just in time, and no other.
type fadingEnd struct {
	ssh.Conn
	answered bool
	closed   chan struct{}
}

func (e *fadingEnd) SendRequest(string, bool, []byte) (bool, []byte, error) {
	var answer <-chan time.Time
	if !e.answered {
		e.answered, answer = true, time.After(59*time.Second)
	}
	select {
	case <-answer:
		return true, nil, nil
	case <-e.closed:
		return false, nil, net.ErrClosed
	}
}

func (e *fadingEnd) Close() error { close(e.closed); return nil }

func TestLimitsOfSilence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lastWord := time.Now().Add(59 * time.Second)
		KeepAlive(&fadingEnd{closed: make(chan struct{})})
		if silence := time.Since(lastWord); silence != 75*time.Second {
			t.Errorf("it was closed after a silence of %s", silence)
		}
	})
}
