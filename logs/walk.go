package logs

import (
	"container/heap"
	"context"
	"math"
)

const (
	// walkBytes is the text that a walk holds for all its sources, unless each
	// would get less than readerAtLeast.
	walkBytes     = 16 << 20
	readerAtLeast = 8 << 10
	// A reader lists a few blocks at first, and more each time, up to its share of walkBlocks.
	firstListing = 4
	walkBlocks   = 2048
	// hitOverhead is about the size of a Hit without its text.
	hitOverhead = 80
)

// Hit is a line that a search selected.
type Hit struct {
	Key
	Stream Stream
	// Text is valid only during the visit.
	Text          []byte
	MissingBefore int64
}

// Walked says where a walk stopped.
type Walked struct {
	Shortfall
	// End is the cut past the last line that was visited.
	End Cursor
	// More says that lines may lie past End.
	More bool
}

// Walk visits the selected lines in order, from a cut and the way that it
// leads, until visit returns false. About wanted lines are expected to do.
func (s *Search) Walk(ctx context.Context, from Cursor, wanted int, visit func(*Hit) bool) (Walked, error) {
	w := &walk{Search: s, scanner: s.scanner(ctx), from: from, wanted: max(wanted, 1), mark: from.mark}
	readers := make([]*reader, len(s.Sources))
	for i, source := range s.Sources {
		if readers[i] = w.newReader(source); !readers[i].done() {
			w.queue = append(w.queue, readers[i])
		}
	}
	defer func() {
		for _, r := range readers {
			r.settle()
		}
	}()
	heap.Init(w)

	var walked Walked
	for more := true; more && len(w.queue) > 0; {
		r := w.queue[0]
		if len(r.hits) > 0 {
			more = visit(r.pop())
		} else if err := r.advance(ctx); err != nil {
			if err = walked.absorb(ctx, err); err != nil {
				return Walked{}, err
			}
			break
		}
		if r.done() {
			w.pass(r.bound)
			heap.Pop(w)
		} else {
			heap.Fix(w, 0)
		}
	}

	walked.Damaged, walked.More = w.scanner.damaged, len(w.queue) > 0
	walked.End = Cursor{Backward: from.Backward, Descending: from.Descending, next: make(map[int64]int64, len(readers))}
	if walked.More {
		w.pass(w.queue[0].bound)
		walked.End.floor = from.floor
	}
	walked.End.mark = w.mark
	for _, r := range readers {
		if r.source.ID >= walked.End.floor {
			walked.End.next[r.source.ID] = r.position()
		}
	}
	return walked, nil
}

// walk merges readers. It is a heap of them, by the earliest line that each
// could still give, so that nothing is read before it is needed.
type walk struct {
	*Search
	scanner *scanner
	from    Cursor
	wanted  int
	queue   []*reader
	// mark is past every line that was visited, and not past any other.
	mark Key
	// ahead counts the readers' fetches, and spare is memory for more.
	ahead int
	spare [][]byte
}

// precedes compares keys in the order of the walk.
func (w *walk) precedes(a, b Key) bool {
	if w.from.Backward {
		a, b = b, a
	}
	return a.Compare(b) < 0
}

func (w *walk) pass(key Key) {
	if w.precedes(w.mark, key) {
		w.mark = key
	}
}

func (w *walk) Len() int           { return len(w.queue) }
func (w *walk) Less(i, j int) bool { return w.precedes(w.queue[i].bound, w.queue[j].bound) }
func (w *walk) Swap(i, j int)      { w.queue[i], w.queue[j] = w.queue[j], w.queue[i] }
func (w *walk) Push(r any)         { w.queue = append(w.queue, r.(*reader)) }
func (w *walk) Pop() any {
	w.queue = w.queue[:len(w.queue)-1]
	return nil
}

// Find returns the key of a line of a source, or false if it is not stored.
func Find(ctx context.Context, store Store, source Source, line int64) (found Key, ok bool, err error) {
	s := Search{Store: store, Sources: []Source{source}, Query: &Query{}, To: math.MaxInt64}
	_, err = s.Walk(ctx, Cursor{next: map[int64]int64{source.ID: line}}, 1, func(hit *Hit) bool {
		found, ok = hit.Key, hit.Line == line
		return false
	})
	return found, ok, err
}
