package logs

import (
	"context"
	"math"
	"slices"
	"sync/atomic"
	"testing"
)

// memory is a Store in memory, with the lines that it was given.
type memory struct {
	blocks map[int64][]Block
	lines  map[int64][]Line
	// bodies counts the bodies that were read.
	bodies atomic.Int64
}

func newMemory() *memory { return &memory{blocks: map[int64][]Block{}, lines: map[int64][]Line{}} }

func (m *memory) add(source int64, lines ...Line) {
	m.blocks[source] = append(m.blocks[source], Encode(int64(len(m.lines[source])+1), lines))
	m.lines[source] = append(m.lines[source], lines...)
}

// mergeLast merges a source's last two blocks, as an intake does.
func (m *memory) mergeLast(source int64) {
	if blocks := m.blocks[source]; len(blocks) > 1 {
		first := blocks[len(blocks)-2].First
		m.blocks[source] = append(slices.Clone(blocks[:len(blocks)-2]), Encode(first, m.lines[source][first-1:]))
	}
}

func (m *memory) Blocks(_ context.Context, want BlockRange) (found []Block, _ error) {
	for _, b := range m.blocks[want.Source] {
		if b.End() > want.First && b.First < want.End && b.LastTime >= want.From && b.FirstTime < want.To {
			if b.Body = nil; len(b.Summary) > 0 && !want.IDs || len(b.Summary) == 0 && !want.Words {
				b.Filter = nil
			}
			found = append(found, b)
		}
	}
	if want.Backward {
		slices.Reverse(found)
	}
	return found[:min(len(found), want.Limit)], nil
}

func (m *memory) Body(_ context.Context, dst []byte, source, line int64) ([]byte, bool, error) {
	m.bodies.Add(1)
	for _, b := range slices.Backward(m.blocks[source]) {
		if b.First <= line {
			return append(dst, b.Body...), true, nil
		}
	}
	return dst, false, nil
}

func (m *memory) search(query *Query) *Search {
	s := &Search{Store: m, Query: query, To: math.MaxInt64}
	for id, lines := range m.lines {
		s.Sources = append(s.Sources, Source{ID: id, Next: int64(len(lines) + 1), FirstTime: lines[0].Time, LastTime: lines[len(lines)-1].Time})
	}
	slices.SortFunc(s.Sources, func(a, b Source) int { return int(a.ID - b.ID) })
	return s
}

func linesOf(texts ...string) (lines []Line) {
	for i, text := range texts {
		lines = append(lines, Line{Time: int64(i), Text: []byte(text)})
	}
	return lines
}

func parse(t testing.TB, text string, mode Mode) *Query {
	t.Helper()
	q, err := Parse(text, mode)
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return q
}

// found is a Hit that owns its text.
type found struct {
	Key
	Stream Stream
	Text   string
}

// page walks up to limit lines, and passes the cursor through its text as a client does.
func page(t testing.TB, s *Search, from Cursor, limit int) (hits []found, walked Walked) {
	t.Helper()
	walked, err := s.Walk(t.Context(), from, limit, func(hit *Hit) bool {
		hits = append(hits, found{hit.Key, hit.Stream, string(hit.Text)})
		return len(hits) < limit
	})
	if err == nil {
		walked.End, err = ParseCursor(walked.End.String())
	}
	if err != nil {
		t.Fatal(err)
	}
	return hits, walked
}
