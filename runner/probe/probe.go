// Package probe has the measurements of a readiness check. It needs nothing of
// the image that it runs in, and judges little: the server compares the nodes.
package probe

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/trainyard/trainyard/runner/wire"
)

const (
	// LeastRoom is less than any job can work in.
	LeastRoom = 256 << 20
	// The server's clock is read in whole seconds, so it is asked until one has turned.
	clockTries = 15
	clockPause = 100 * time.Millisecond
	// filePatience bounds the wait for a file server, since a hard mount waits for ever.
	filePatience = 30 * time.Second
)

// Text returns an error's words, or "" for none.
func Text(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// patiently leaves behind a call that hangs in the kernel.
func patiently[T any](call func() (T, error)) (value T, err error) {
	type result struct {
		value T
		err   error
	}
	done := make(chan result, 1)
	go func() {
		value, err := call()
		done <- result{value, err}
	}()
	select {
	case r := <-done:
		return r.value, r.err
	case <-time.After(filePatience):
		return value, fmt.Errorf("it gave no answer within %s", filePatience)
	}
}

// Disk writes a file in a folder, and says how much room is left.
func Disk(name, dir string) wire.Disk {
	free, err := patiently(func() (int64, error) {
		file, err := os.CreateTemp(dir, ".trainyard-check-")
		if err != nil {
			return 0, err
		}
		_, err = file.WriteString(name)
		var stat unix.Statfs_t
		err = errors.Join(err, file.Close(), os.Remove(file.Name()), unix.Statfs(dir, &stat))
		return int64(stat.Bavail * uint64(stat.Bsize)), err
	})
	return wire.Disk{Name: name, Free: free, Error: Text(err)}
}

// Clock compares now with the Date of a server's replies.
func Clock(ctx context.Context, client *http.Client, url string, now func() time.Time) (clock wire.Clock) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for try := range clockTries {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return wire.Clock{Error: err.Error()}
		}
		sent := now()
		response, err := client.Do(request)
		if err != nil {
			return wire.Clock{Error: err.Error()}
		}
		received := now()
		_ = response.Body.Close()
		date, err := http.ParseTime(response.Header.Get("Date"))
		if err != nil {
			return wire.Clock{Error: "the server's replies carry no date"}
		}
		least, most := sent.Sub(date.Add(time.Second)), received.Sub(date)
		if try > 0 {
			least, most = max(least, clock.Least), min(most, clock.Most)
		}
		if clock.Least, clock.Most = least, most; most-least < 5*clockPause {
			break
		}
		time.Sleep(clockPause)
	}
	return clock
}
