package logs

import (
	"math/bits"
	"regexp/syntax"
	"unicode/utf8"
)

// bitset runs an expression with a bit for each instruction that takes a
// character. It is for those, such as 1.{40}2, whose DFA has too many states to keep.
type bitset struct {
	program *syntax.Prog
	// places are the instructions that take a character, by their bit.
	places []uint32
	// takers has, for each ASCII character, the places that take it.
	takers [utf8.RuneSelf]uint64
	kinds  [utf8.RuneSelf]byte
	// moves is by the kinds of the characters before and after.
	moves [len(lookBack)][len(lookBack)]moves
}

// moves says which places come next, between two characters.
type moves struct {
	start uint64
	// straight is the places that lead to the next bit alone, so that a shift moves them all.
	straight uint64
	after    [maxPlaces]uint64
}

const (
	maxPlaces = 63
	matchBit  = 1 << maxPlaces
)

// newBitset returns nil if the expression is too long.
func newBitset(program *syntax.Prog) *bitset {
	b := &bitset{program: program}
	bitOf := make([]uint64, len(program.Inst))
	for pc := range program.Inst {
		if inst := &program.Inst[pc]; inst.Op == syntax.InstMatch {
			bitOf[pc] = matchBit
		} else if consumes(inst) {
			if len(b.places) == maxPlaces {
				return nil
			}
			bitOf[pc] = 1 << len(b.places)
			b.places = append(b.places, uint32(pc))
		}
	}
	for r := range rune(utf8.RuneSelf) {
		b.takers[r], b.kinds[r] = b.takersOf(r), kindOf(r)
	}
	paths := newPaths(program)
	for before := range lookBack {
		for after := range lookBack {
			reach := func(from uint32) (set uint64) {
				for pc := range paths.ends(syntax.EmptyOpContext(lookBack[before], lookBack[after]), []uint32{from}) {
					set |= bitOf[pc]
				}
				return set
			}
			m := &b.moves[before][after]
			m.start = reach(uint32(program.Start))
			for i, pc := range b.places {
				if m.after[i] = reach(program.Inst[pc].Out); m.after[i] == 2<<i {
					m.straight |= 1 << i
				}
			}
		}
	}
	return b
}

func (b *bitset) takersOf(r rune) (set uint64) {
	for i, pc := range b.places {
		if b.program.Inst[pc].MatchRune(r) {
			set |= 1 << i
		}
	}
	return set
}

func (m *moves) next(live uint64) uint64 {
	next := m.start | live&m.straight<<1
	for rest := live &^ m.straight; rest != 0; rest &= rest - 1 {
		next |= m.after[bits.TrailingZeros64(rest)]
	}
	return next
}

func (b *bitset) matches(line []byte) bool {
	var live uint64
	var last byte // the kind of the text's edge is 0
	for at := 0; at < len(line); {
		var takers uint64
		var kind byte
		switch c := line[at]; {
		case c == escape:
			at += EscapeLength(line[at:])
			continue
		case c < utf8.RuneSelf:
			takers, kind, at = b.takers[c], b.kinds[c], at+1
		default:
			r, size := utf8.DecodeRune(line[at:])
			takers, kind, at = b.takersOf(r), kindOf(r), at+size
		}
		next := b.moves[last&3][kind&3].next(live)
		if next&matchBit != 0 {
			return true
		}
		live, last = next&takers, kind
	}
	return b.moves[last][0].next(live)&matchBit != 0
}
