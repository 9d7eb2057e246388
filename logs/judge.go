package logs

import (
	"math/bits"
	"slices"
)

// verdict is whether all of some lines match. AND is min, OR is max.
type verdict uint8

const (
	never verdict = iota
	maybe
	always
)

func verdictOf(matches bool) verdict {
	if matches {
		return always
	}
	return never
}

func (n *node) judge(terms []verdict) verdict {
	switch n.op {
	case opTerm:
		return terms[n.term]
	case opNot:
		return always - n.operands[0].judge(terms)
	case opOr:
		v := never
		for i := range n.operands {
			v = max(v, n.operands[i].judge(terms))
		}
		return v
	default:
		v := always
		for i := range n.operands {
			v = min(v, n.operands[i].judge(terms))
		}
		return v
	}
}

// maxBranches is how many states may be followed at once. Past it, matching
// line by line is cheaper.
const maxBranches = 128

// runAll takes each state through text. It fails if the era changes.
func (a *automaton) runAll(states []state, text []byte) bool {
	era := a.era
	for i := 0; i < len(states) && a.era == era; i++ {
		states[i] = a.run(states[i], text)
	}
	return a.era == era && !a.full() && len(states) <= maxBranches
}

func (a *automaton) judgeEnds(states []state) verdict {
	first := a.accepts(states[0])
	if slices.ContainsFunc(states[1:], func(s state) bool { return a.accepts(s) != first }) {
		return maybe
	}
	return verdictOf(first)
}

func indexOrAppend(states *[]state, s state) int {
	index := slices.Index(*states, s)
	if index < 0 {
		index, *states = len(*states), append(*states, s)
	}
	return index
}

// judgeOutline tries every number, of any length, in place of each mask.
func (a *automaton) judgeOutline(outline []byte) verdict {
	states, reached, start := []state{initial}, []state(nil), 0
	for at, c := range outline {
		if c != decimalMask && c != hexMask {
			continue
		}
		if !a.runAll(states, outline[start:at]) {
			return maybe
		}
		start = at + 1
		all := uint16(1<<16 - 1)
		if c == decimalMask {
			all = 1<<10 - 1
		}
		reached = reached[:0]
		follow := func(s state) {
			for digits := all; digits != 0; {
				first := bits.TrailingZeros16(digits)
				indexOrAppend(&reached, a.next(s, rune(hexDigits[first])))
				digits &^= a.alike[first]
			}
		}
		for _, s := range states {
			follow(s)
		}
		for i := 0; i < len(reached) && len(reached) <= maxBranches; i++ {
			follow(reached[i])
		}
		states, reached = reached, states
	}
	if !a.runAll(states, outline[start:]) {
		return maybe
	}
	return a.judgeEnds(states)
}

// route is an automaton cut down to one template. It decides a line from its
// row alone, and looks only at the slots that matter.
type route struct {
	// usable is false if the automaton branched too much.
	usable bool
	forks  []fork
	// turns holds, for each fork, branch and digit, the next branch.
	turns   []uint8
	accepts []bool

	states, reached []state
	branches        []uint8
}

type fork struct{ slot, turns int }

// linesPerBranch is how many lines a sweep moves for the cost of following one branch.
const linesPerBranch = 8

// ignores reports whether a slot's digit cannot matter, so that the first line's stands for all.
func (a *automaton) ignores(t *template, s slot) bool {
	return s.digits&^a.alike[nibble(t.text[s.offset])] == 0
}

// judgeTemplate tries every digit that each slot takes. With maybe, it fills in the route.
func (a *automaton) judgeTemplate(t *template, r *route) verdict {
	r.usable, r.forks, r.turns, r.accepts = false, r.forks[:0], r.turns[:0], r.accepts[:0]
	r.states = append(r.states[:0], initial)
	start := 0
	for k, s := range t.slots {
		if a.ignores(t, s) {
			continue
		}
		if len(r.states) > 1+t.lines/linesPerBranch || !a.runAll(r.states, t.text[start:s.offset]) {
			return maybe
		}
		start = int(s.offset) + 1
		base, straight := len(r.turns), true
		r.turns, r.reached = append(r.turns, make([]uint8, 16*len(r.states))...), r.reached[:0]
		for branch, from := range r.states {
			for digits := s.digits; digits != 0; {
				first := bits.TrailingZeros16(digits)
				to := indexOrAppend(&r.reached, a.next(from, rune(hexDigits[first])))
				for alike := digits & a.alike[first]; alike != 0; alike &= alike - 1 {
					r.turns[base+16*branch+bits.TrailingZeros16(alike)] = uint8(to)
				}
				digits, straight = digits&^a.alike[first], straight && to == branch
			}
		}
		r.states, r.reached = r.reached, r.states
		switch {
		case len(r.states) == 1 && r.states[0] == matched:
			return always
		case len(r.states) == 1:
			r.forks, r.turns = r.forks[:0], r.turns[:0]
		case straight:
			r.turns = r.turns[:base]
		default:
			r.forks = append(r.forks, fork{k, base})
		}
	}
	if !a.runAll(r.states, t.text[start:]) {
		return maybe
	}
	for _, s := range r.states {
		r.accepts = append(r.accepts, a.accepts(s))
	}
	r.usable = true
	return a.judgeEnds(r.states)
}

// decide sets, for each of the template's lines, whether it matches.
func (r *route) decide(t *template, found []bool) {
	r.branches = append(r.branches[:0], make([]uint8, t.lines)...)
	branches, size := r.branches, t.rowSize()
	for _, f := range r.forks {
		turns, rows, shift := r.turns[f.turns:], t.rows[f.slot>>1:], uint(f.slot&1*4)
		for i, branch := range branches {
			branches[i] = turns[16*int(branch)+int(rows[i*size]>>shift&15)]
		}
	}
	for i, branch := range branches {
		found[i] = r.accepts[branch]
	}
}
