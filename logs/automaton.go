package logs

import (
	"context"
	"encoding/binary"
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// automaton runs a regular expression as a DFA that it builds on the way.
// Package regexp cannot stand in: a search needs to stop inside a template,
// and go on from there with each digit.
type automaton struct {
	ctx     context.Context
	program *syntax.Prog
	// columns gives each ASCII character a column of table. Those that the
	// expression does not tell apart share one, which keeps the table in cache.
	// Escapes and other bytes get column 0, which stays unknown.
	columns [256]uint8
	width   int
	// alike has, for each digit, the set of those in its column.
	alike [16]uint16
	// table has a row for each state, and the state is the row's offset.
	table []state
	// A state's key is the kind of the last character, then the instructions that wait.
	keys    []string
	numbers map[string]state
	others  map[step]state
	// size is about the bytes in use. Past budget all is forgotten, and era changes.
	size, budget, era int

	paths paths
	stack []uint32
}

type state int32

const (
	matched state = iota - 1 // for good, whatever follows
	unknown
	initial
)

type step struct {
	from state
	on   rune
}

const endOfText = -1

// lookBack has a character of each kind that ^, $ and \b tell apart.
var lookBack = [...]rune{endOfText, '\n', 'a', ' '}

func kindOf(r rune) byte {
	switch {
	case r == '\n':
		return 1
	case syntax.IsWordChar(r):
		return 2
	default:
		return 3
	}
}

func newAutomaton(ctx context.Context, program *syntax.Prog, budget int) *automaton {
	a := &automaton{ctx: ctx, program: program, budget: budget, paths: newPaths(program)}
	a.assignColumns()
	a.forget()
	return a
}

func consumes(inst *syntax.Inst) bool {
	return inst.Op == syntax.InstRune || inst.Op == syntax.InstRune1 || inst.Op == syntax.InstRuneAny || inst.Op == syntax.InstRuneAnyNotNL
}

func (a *automaton) assignColumns() {
	columns := map[string]uint8{}
	var taking []byte // the character's kind, and the instructions that take it
	for r := range rune(utf8.RuneSelf) {
		taking = append(taking[:0], kindOf(r))
		for pc := range a.program.Inst {
			if inst := &a.program.Inst[pc]; consumes(inst) && inst.MatchRune(r) {
				taking = appendNumber(taking, pc)
			}
		}
		if columns[string(taking)] == 0 {
			columns[string(taking)] = uint8(len(columns) + 1)
		}
		a.columns[r] = columns[string(taking)]
	}
	a.columns[escape], a.width = 0, len(columns)+1
	for digit := range a.alike {
		for other := range a.alike {
			if a.columns[hexDigits[digit]] == a.columns[hexDigits[other]] {
				a.alike[digit] |= 1 << other
			}
		}
	}
}

func (a *automaton) forget() {
	a.keys, a.numbers, a.others = nil, map[string]state{}, map[step]state{}
	a.table, a.size = append(a.table[:0], unknown), 0
	a.era++
	a.intern("\x00")
}

// stateOverhead is about what the maps spend on an entry.
const stateOverhead = 48

func (a *automaton) intern(key string) state {
	s, known := a.numbers[key]
	if !known {
		s = state(len(a.table))
		a.keys, a.numbers[key] = append(a.keys, key), s
		a.table = append(a.table, make([]state, a.width)...)
		a.size += len(key) + 4*a.width + stateOverhead
	}
	return s
}

func (a *automaton) keyOf(s state) string { return a.keys[int(s-initial)/a.width] }

// next returns the state after a character other than an escape, or after endOfText.
func (a *automaton) next(from state, r rune) state {
	if from == matched {
		return matched
	}
	if 0 <= r && r < utf8.RuneSelf {
		cell := from + state(a.columns[r])
		if a.table[cell] == unknown {
			to := a.compute(from, r)
			a.table[cell] = to
		}
		return a.table[cell]
	}
	to := a.others[step{from, r}]
	if to == unknown {
		to = a.compute(from, r)
		a.others[step{from, r}] = to
		a.size += stateOverhead
	}
	return to
}

func (a *automaton) compute(from state, r rune) state {
	key := a.keyOf(from)
	holds := syntax.EmptyOpContext(lookBack[key[0]], r)
	a.stack = append(a.stack[:0], uint32(a.program.Start))
	for at := 1; at < len(key); at += 2 {
		a.stack = append(a.stack, uint32(key[at])|uint32(key[at+1])<<8)
	}
	var waiting []uint32
	for pc := range a.paths.ends(holds, a.stack) {
		if inst := &a.program.Inst[pc]; inst.Op == syntax.InstMatch {
			return matched
		} else if r != endOfText && inst.MatchRune(r) {
			waiting = append(waiting, inst.Out)
		}
	}
	slices.Sort(waiting)
	next := []byte{kindOf(r)}
	for _, pc := range slices.Compact(waiting) {
		next = binary.LittleEndian.AppendUint16(next, uint16(pc))
	}
	return a.intern(string(next))
}

// run returns the state after text, passing over escapes. It may change the
// era, which voids every other state. Once the search is canceled, its result
// means nothing.
func (a *automaton) run(s state, text []byte) state {
	for at := 0; at < len(text) && s != matched; {
		if s, at = a.runKnown(s, text, at); at == len(text) {
			break
		}
		if length := EscapeLength(text[at:]); length > 0 {
			at += length
			continue
		}
		if a.full() {
			if a.ctx.Err() != nil {
				return matched
			}
			key := a.keyOf(s)
			a.forget()
			s = a.intern(key)
		}
		r, size := utf8.DecodeRune(text[at:])
		s = a.next(s, r)
		at += size
	}
	return s
}

// runKnown goes on from an offset for as long as the table tells of a state that has not matched.
func (a *automaton) runKnown(s state, text []byte, at int) (state, int) {
	for table := a.table; at < len(text); at++ {
		to := table[int(s)+int(a.columns[text[at]])]
		if to <= unknown {
			break
		}
		s = to
	}
	return s, at
}

func (a *automaton) full() bool { return a.size > a.budget }

func (a *automaton) accepts(s state) bool { return a.next(s, endOfText) == matched }

func (a *automaton) matches(line []byte) bool { return a.accepts(a.run(initial, line)) }
