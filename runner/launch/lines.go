package launch

import (
	"bytes"
	"io"

	"github.com/trainyard/trainyard/logs"
)

// atomicBytes is the most that a pipe takes without mixing in another writer's.
const atomicBytes = 4096

// CopyLines copies whole lines, each after a label, so that those of several
// tasks do not mix. A carriage return counts as a line's end.
func CopyLines(w io.Writer, r io.Reader, label string) error {
	var held, out []byte
	flush := func() (err error) {
		if len(out) > 0 {
			_, err = w.Write(out)
		}
		out = out[:0]
		return err
	}
	buffer, prefix := make([]byte, 32<<10), label
	for {
		n, readErr := r.Read(buffer)
		held = append(held, buffer[:n]...)
		rest := held
		for len(rest) > 0 {
			end := bytes.IndexAny(rest, "\r\n") + 1
			if end == 0 && readErr == nil && len(rest) < logs.MaxLineBytes {
				break
			}
			if end == 0 {
				end = len(rest)
			}
			if len(out)+len(prefix)+end > atomicBytes {
				if err := flush(); err != nil {
					return err
				}
			}
			out = append(append(out, prefix...), rest[:end]...)
			if prefix = ""; rest[end-1] == '\n' {
				prefix = label
			}
			rest = rest[end:]
		}
		held = append(held[:0], rest...)
		if err := flush(); err != nil || readErr == io.EOF {
			return err
		}
		if readErr != nil {
			return readErr
		}
	}
}
