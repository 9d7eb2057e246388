package cli

import (
	"fmt"
	"io"
	"time"
)

// redrawEvery also keeps what is quick from showing at all.
const redrawEvery = 100 * time.Millisecond

// progress is one line on a terminal that is drawn over, and nothing elsewhere.
type progress struct {
	terminal io.Writer
	last     time.Time
	drawn    bool
	// written counts what Write was given, out of total.
	written, total int64
}

func (a *app) newProgress() *progress {
	p := &progress{last: time.Now()}
	if isTerminal(a.stderr) {
		p.terminal = a.stderr
	}
	return p
}

// show draws bytes done, out of a total if it is above 0.
func (p *progress) show(label string, done, total int64) {
	if p.terminal == nil || time.Since(p.last) < redrawEvery {
		return
	}
	text := label + ": " + byteSize(done)
	if total > 0 {
		text += fmt.Sprintf(" of %s (%d%%)", byteSize(total), min(100, done*100/total))
	}
	_, _ = io.WriteString(p.terminal, "\r"+text+"\x1b[K")
	p.last, p.drawn = time.Now(), true
}

// Write counts the bytes of a download.
func (p *progress) Write(data []byte) (int, error) {
	p.written += int64(len(data))
	p.show("Downloading", p.written, p.total)
	return len(data), nil
}

func (p *progress) clear() {
	if p.drawn {
		_, _ = io.WriteString(p.terminal, "\r\x1b[K")
		p.drawn = false
	}
}
