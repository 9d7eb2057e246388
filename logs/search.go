package logs

import (
	"context"
	"errors"
	"iter"
	"runtime"
)

// Workers is how many goroutines may work on blocks for one purpose. More
// would wait for the database, and each holds buffers.
func Workers() int { return min(runtime.GOMAXPROCS(0), 4) }

// Source is one attempt of one instance, as far as it was stored when a search began.
type Source struct {
	ID int64
	// Next is the number of the line after the last.
	Next                int64
	FirstTime, LastTime int64
}

// Store holds blocks. Between calls, neighbouring blocks may be merged into
// one, and blocks may be dropped.
type Store interface {
	// Blocks lists blocks without their bodies.
	Blocks(ctx context.Context, want BlockRange) ([]Block, error)
	// Body appends the body of the last block that starts at or before a line, if there is one.
	Body(ctx context.Context, dst []byte, source, line int64) (_ []byte, found bool, err error)
}

// BlockRange asks for the blocks of a source that have lines from First up to
// End, and times from From up to To.
type BlockRange struct {
	Source     int64
	First, End int64
	From, To   int64
	Backward   bool
	Limit      int
	// IDs asks for the filters of blocks with a summary, and Words for those of the rest.
	IDs, Words bool
}

// Search selects lines from some sources.
type Search struct {
	Store   Store
	Sources []Source
	Query   *Query
	// Stream is nil for both.
	Stream *Stream
	// From is included and To is not.
	From, To int64
}

// Shortfall says what a result lacks.
type Shortfall struct {
	// TimedOut says that the context's deadline passed before the end.
	TimedOut bool
	Damaged  []Damage
}

// Damage is a run of lines that cannot be read.
type Damage struct{ Source, First, End int64 }

// absorb turns the passing of the deadline from an error into a shortfall.
func (s *Shortfall) absorb(ctx context.Context, err error) error {
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		s.TimedOut = true
		return nil
	}
	return err
}

// scanner reads blocks for one goroutine.
type scanner struct {
	*Matcher
	store   Store
	part    []byte
	body    body
	damaged []Damage
}

func (s *Search) scanner(ctx context.Context) *scanner {
	m := s.Query.Matcher(ctx)
	m.stream = s.Stream
	return &scanner{Matcher: m, store: s.Store}
}

// span is some of a block's lines.
type span struct{ source, first, end int64 }

// load fetches the body of the block with a line, unless it was dropped.
func (s *scanner) load(ctx context.Context, source, line int64) (found bool, err error) {
	s.part, found, err = s.store.Body(ctx, s.part[:0], source, line)
	return found, err
}

// scan reads the loaded block with a span's lines, and returns how many of all its
// lines match. Unless that is none or only the count is wanted, the body is
// left arranged.
func (s *scanner) scan(ctx context.Context, lines span, countOnly bool) (count int, err error) {
	if err = s.body.decode(s.part); err == nil {
		count = s.mark(&s.body)
		if count > 0 && (!countOnly || !s.holdsJust(lines)) {
			err = s.body.arrange()
		}
	}
	if err != nil {
		s.damaged = append(s.damaged, Damage{lines.source, lines.first, lines.end})
		return 0, nil
	}
	return count, ctx.Err()
}

func (s *scanner) holdsJust(lines span) bool {
	return s.body.first == lines.first && s.body.first+int64(s.body.lines) == lines.end
}

// matching yields the lines of a span that are in the scanned block and match.
func (s *scanner) matching(lines span, backward bool) iter.Seq2[int64, place] {
	return func(yield func(int64, place) bool) {
		places, hits, first := s.body.places, s.hits, s.body.first
		from, to := max(lines.first-first, 0), min(lines.end-first, int64(len(places)))
		at, stride := from, int64(1)
		if backward {
			at, stride = to-1, -1
		}
		for ; from <= at && at < to; at += stride {
			if hits[places[at].rank] && !yield(first+at, places[at]) {
				return
			}
		}
	}
}
