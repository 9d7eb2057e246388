package logs

import "context"

const (
	// A reader fetches ahead once it has read this many blocks for one page:
	// most pages need fewer, and would only wait for bodies that they never use.
	readsBeforeAhead = 2
	// maxAhead bounds the bodies, and the connections, that a walk holds ahead.
	maxAhead = 8
)

// fetch is a body that the database sends while the walk decodes another.
type fetch struct {
	// line is the one whose block was asked for.
	line  int64
	done  chan struct{}
	part  []byte
	found bool
	err   error
}

// fetchAhead starts to fetch the next block that the reader will have to read.
func (r *reader) fetchAhead(ctx context.Context) {
	w := r.walk
	if r.reads++; r.reads < readsBeforeAhead || r.ahead != nil || w.ahead == maxAhead {
		return
	}
	for i := 1; i < len(r.blocks); i++ {
		block := &r.blocks[i]
		if count, sure := w.scanner.countUnread(block); sure && count == 0 {
			continue
		}
		f := &fetch{line: max(block.First, r.first), done: make(chan struct{})}
		if last := len(w.spare) - 1; last >= 0 {
			f.part, w.spare = w.spare[last], w.spare[:last]
		}
		go func() {
			defer close(f.done)
			f.part, f.found, f.err = w.Store.Body(ctx, f.part[:0], r.source.ID, f.line)
		}()
		r.ahead, w.ahead = f, w.ahead+1
		return
	}
}

// load gives the scanner the body with a line, from the fetch ahead if that is it.
func (r *reader) load(ctx context.Context, line int64) (found bool, err error) {
	w, f := r.walk, r.ahead
	if f == nil || f.line != line {
		return w.scanner.load(ctx, r.source.ID, line)
	}
	<-f.done
	w.spare, w.scanner.part = append(w.spare, w.scanner.part), f.part
	r.ahead, w.ahead = nil, w.ahead-1
	return f.found, f.err
}

// settle waits for a fetch that was not used. Canceling it would cost a Postgres connection.
func (r *reader) settle() {
	if r.ahead != nil {
		<-r.ahead.done
	}
}
