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
	// A state's key is the kind of the last character, then the instructions that wait.
	keys    []string
	numbers map[string]state
	ascii   []state // by state and character
	others  map[step]state
	// size is about the bytes in use. Past budget all is forgotten, and era changes.
	size, budget, era int

	visited []bool
	stack   []uint32
}

type state int32

const (
	unknown state = iota
	matched       // for good, whatever follows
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
	a := &automaton{ctx: ctx, program: program, budget: budget, visited: make([]bool, len(program.Inst))}
	a.forget()
	return a
}

func (a *automaton) forget() {
	a.keys, a.numbers, a.others = []string{"", ""}, map[string]state{}, map[step]state{}
	a.ascii = append(a.ascii[:0], make([]state, 2*utf8.RuneSelf)...)
	a.size = 0
	a.era++
	a.intern("\x00")
}

func (a *automaton) intern(key string) state {
	s, known := a.numbers[key]
	if !known {
		s = state(len(a.keys))
		a.keys, a.numbers[key] = append(a.keys, key), s
		a.ascii = append(a.ascii, make([]state, utf8.RuneSelf)...)
		a.size += len(key) + 4*utf8.RuneSelf
	}
	return s
}

// next returns the state after a character, or after endOfText.
func (a *automaton) next(from state, r rune) state {
	if from == matched {
		return matched
	}
	if 0 <= r && r < utf8.RuneSelf {
		cell := int(from)*utf8.RuneSelf + int(r)
		if a.ascii[cell] == unknown {
			to := a.compute(from, r)
			a.ascii[cell] = to
		}
		return a.ascii[cell]
	}
	to := a.others[step{from, r}]
	if to == unknown {
		to = a.compute(from, r)
		a.others[step{from, r}] = to
		a.size += 32
	}
	return to
}

func (a *automaton) compute(from state, r rune) state {
	key := a.keys[from]
	holds := syntax.EmptyOpContext(lookBack[key[0]], r)
	clear(a.visited)
	a.stack = append(a.stack[:0], uint32(a.program.Start))
	for at := 1; at < len(key); at += 2 {
		a.stack = append(a.stack, uint32(key[at])|uint32(key[at+1])<<8)
	}
	var waiting []uint32
	for len(a.stack) > 0 {
		pc := a.stack[len(a.stack)-1]
		if a.stack = a.stack[:len(a.stack)-1]; a.visited[pc] {
			continue
		}
		a.visited[pc] = true
		switch inst := &a.program.Inst[pc]; inst.Op {
		case syntax.InstMatch:
			return matched
		case syntax.InstAlt, syntax.InstAltMatch:
			a.stack = append(a.stack, inst.Out, inst.Arg)
		case syntax.InstCapture, syntax.InstNop:
			a.stack = append(a.stack, inst.Out)
		case syntax.InstEmptyWidth:
			if syntax.EmptyOp(inst.Arg)&^holds == 0 {
				a.stack = append(a.stack, inst.Out)
			}
		case syntax.InstRune, syntax.InstRune1, syntax.InstRuneAny, syntax.InstRuneAnyNotNL:
			if r != endOfText && inst.MatchRune(r) {
				waiting = append(waiting, inst.Out)
			}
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
		if c := text[at]; c < utf8.RuneSelf {
			// No step on an escape is ever stored.
			if to := a.ascii[int(s)*utf8.RuneSelf+int(c)]; to != unknown {
				s = to
				at++
				continue
			}
		}
		if length := EscapeLength(text[at:]); length > 0 {
			at += length
			continue
		}
		if a.full() {
			if a.ctx.Err() != nil {
				return matched
			}
			key := a.keys[s]
			a.forget()
			s = a.intern(key)
		}
		r, size := utf8.DecodeRune(text[at:])
		s = a.next(s, r)
		at += size
	}
	return s
}

func (a *automaton) full() bool { return a.size > a.budget }

func (a *automaton) accepts(s state) bool { return a.next(s, endOfText) == matched }

func (a *automaton) matches(line []byte) bool { return a.accepts(a.run(initial, line)) }
