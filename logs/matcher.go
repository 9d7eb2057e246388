package logs

import (
	"context"
	"slices"
)

const (
	// automataBytes is what the automata of one matcher may hold between them.
	automataBytes      = 4 << 20
	automatonAtLeast   = 64 << 10
	rememberedOutlines = 1 << 20 // bytes of keys
)

// Matcher applies a query. It serves one goroutine.
type Matcher struct {
	query    *Query
	stream   *Stream
	automata []*automaton
	routes   []route
	verdicts []verdict
	// bitsets stand in for the automata that have outgrown their budget.
	bitsets []*bitset

	// What the terms make of outlines that were seen before: of one, and of a summary's list.
	outlines   map[string][]verdict
	summaries  map[string][][]verdict
	remembered int

	counts, undecided []int
	absent, found     []bool
	sweep             sweep
	line              []byte
	// hits has an entry for each row of each template of the last body.
	hits []bool
}

// Matcher returns a matcher whose answers hold until ctx is done.
func (q *Query) Matcher(ctx context.Context) *Matcher {
	m := &Matcher{
		query: q, routes: make([]route, len(q.terms)), verdicts: make([]verdict, len(q.terms)), absent: make([]bool, len(q.terms)),
		bitsets: make([]*bitset, len(q.terms)), outlines: map[string][]verdict{}, summaries: map[string][][]verdict{},
	}
	for _, t := range q.terms {
		m.automata = append(m.automata, newAutomaton(ctx, t.program, max(automatonAtLeast, automataBytes/len(q.terms))))
	}
	return m
}

// Matches reports whether the query selects a line.
func (m *Matcher) Matches(line []byte) bool {
	for i, a := range m.automata {
		m.verdicts[i] = verdictOf(a.matches(line))
	}
	return m.query.root.judge(m.verdicts) == always
}

// countUnread counts a block's matching lines without its body, if it can. A
// damaged summary or filter is passed over: the body still has every line.
func (m *Matcher) countUnread(block *Block) (count int, sure bool) {
	filter, ok := unseal(block.Filter)
	for i, t := range m.query.terms {
		m.absent[i] = ok && len(filter) > 0 && lacks(filter, t)
	}
	switch v := m.judgeWithFilter(nil); {
	case v == never:
		return 0, true
	case v == always && m.stream == nil:
		return block.Lines, true
	}
	var packed []byte
	if m.counts, packed, ok = readSummary(block.Summary, m.counts); !ok {
		return 0, false
	}
	outlines := m.judgeSummary(packed)
	if len(outlines) != len(m.counts) {
		return 0, false
	}
	for i, verdicts := range outlines {
		if verdicts == nil {
			continue
		}
		switch m.judgeWithFilter(verdicts) {
		case maybe:
			return 0, false
		case always:
			count += m.counts[i]
		}
	}
	return count, true
}

func (m *Matcher) judgeWithFilter(verdicts []verdict) verdict {
	for i := range m.verdicts {
		switch {
		case m.absent[i]:
			m.verdicts[i] = never
		case verdicts == nil:
			m.verdicts[i] = maybe
		default:
			m.verdicts[i] = verdicts[i]
		}
	}
	return m.query.root.judge(m.verdicts)
}

// judgeSummary returns each term's verdict on each outline, or nil for an
// outline of the wrong stream.
func (m *Matcher) judgeSummary(packed []byte) [][]verdict {
	if judged, known := m.summaries[string(packed)]; known {
		return judged
	}
	outlines, ok := readOutlines(packed)
	if !ok {
		return nil
	}
	if m.remembered > rememberedOutlines {
		clear(m.outlines)
		clear(m.summaries)
		m.remembered = 0
	}
	judged := make([][]verdict, len(outlines))
	for i, outline := range outlines {
		if m.stream != nil && *m.stream != Stream(outline[0]) {
			continue
		}
		if judged[i] = m.outlines[string(outline)]; judged[i] != nil {
			continue
		}
		judged[i] = make([]verdict, len(m.automata))
		for k, a := range m.automata {
			judged[i][k] = a.judgeOutline(outline[1:])
		}
		m.outlines[string(outline)] = judged[i]
		m.remembered += len(outline) + len(m.automata)
	}
	m.summaries[string(packed)] = judged
	m.remembered += len(packed) + 24*len(judged)
	return judged
}

// mark fills hits for a body, and returns how many lines match.
func (m *Matcher) mark(b *body) (count int) {
	m.hits = slices.Grow(m.hits[:0], b.lines)[:b.lines]
	clear(m.hits)
	for i := range b.templates {
		if t := &b.templates[i]; m.stream == nil || *m.stream == t.stream {
			count += m.markTemplate(t, m.hits[t.base:][:t.lines])
		}
	}
	return count
}

func (m *Matcher) markTemplate(t *template, hits []bool) (count int) {
	m.undecided = m.undecided[:0]
	for i := range m.verdicts {
		m.verdicts[i] = maybe
	}
	whole := m.query.root.judge(m.verdicts)
	for i := 0; i < len(m.automata) && whole == maybe; i++ {
		if m.bitsets[i] == nil {
			m.verdicts[i] = m.automata[i].judgeTemplate(t, &m.routes[i])
		}
		if m.verdicts[i] == maybe {
			m.undecided = append(m.undecided, i)
		} else {
			whole = m.query.root.judge(m.verdicts)
		}
	}
	switch whole {
	case never:
		return 0
	case always:
		for index := range hits {
			hits[index] = true
		}
		return len(hits)
	}
	m.found = slices.Grow(m.found[:0], len(m.undecided)*t.lines)[:len(m.undecided)*t.lines]
	for k, i := range m.undecided {
		m.decideLines(i, t, m.found[k*t.lines:][:t.lines])
	}
	for index := range hits {
		for k, i := range m.undecided {
			m.verdicts[i] = verdictOf(m.found[k*t.lines+index])
		}
		if hits[index] = m.query.root.judge(m.verdicts) == always; hits[index] {
			count++
		}
	}
	return count
}

// decideLines sets which of a template's lines have a term, in the quickest way that works.
func (m *Matcher) decideLines(term int, t *template, found []bool) {
	a, r := m.automata[term], &m.routes[term]
	if m.bitsets[term] == nil {
		if r.usable {
			r.decide(t, found)
			return
		}
		if m.sweep.decide(a, t, found) {
			return
		}
		m.bitsets[term] = newBitset(a.program)
	}
	matches := a.matches
	if b := m.bitsets[term]; b != nil {
		matches = b.matches
	}
	for index := range found {
		m.line = t.appendLine(m.line[:0], index)
		found[index] = matches(m.line)
	}
}
