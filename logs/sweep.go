package logs

import (
	"slices"
	"unicode/utf8"
)

// sweep takes all of a template's lines through an automaton abreast, a
// character at a time. No step waits for the one before, as it would within one
// line, so the processor overlaps them; and while the lines agree, one stands for all.
type sweep struct {
	// lanes are the lines that have not matched yet.
	lanes []lane
}

type lane struct {
	state state
	row   int32
}

// decide sets, for each line, whether it matches. It fails if the automaton outgrows its budget.
func (w *sweep) decide(a *automaton, t *template, found []bool) bool {
	w.lanes = w.lanes[:0]
	for row := range found {
		found[row], w.lanes = true, append(w.lanes, lane{initial, int32(row)})
	}
	start := 0
	for k, s := range t.slots {
		if a.ignores(t, s) {
			continue
		}
		if !w.passText(a, t.text[start:s.offset]) || !w.passSlot(a, t, k) {
			return false
		}
		start = int(s.offset) + 1
	}
	if !w.passText(a, t.text[start:]) {
		return false
	}
	for _, l := range w.lanes {
		found[l.row] = a.accepts(l.state)
	}
	return true
}

func (w *sweep) passText(a *automaton, text []byte) bool {
	for len(text) > 0 && len(w.lanes) > 0 {
		if first := w.lanes[0].state; !slices.ContainsFunc(w.lanes, func(l lane) bool { return l.state != first }) {
			w.moveAll(a.run(first, text))
			return true
		}
		size := EscapeLength(text)
		if size == 0 {
			var r rune
			if r, size = utf8.DecodeRune(text); !w.passRune(a, r, state(a.columns[text[0]])) {
				return false
			}
		}
		text = text[size:]
	}
	return true
}

func (w *sweep) moveAll(to state) {
	if to == matched {
		w.lanes = w.lanes[:0]
	}
	for i := range w.lanes {
		w.lanes[i].state = to
	}
}

func (w *sweep) passRune(a *automaton, r rune, column state) bool {
	for at := 0; ; {
		lanes, table := w.lanes, a.table
		for ; at < len(lanes); at++ {
			to := table[lanes[at].state+column]
			if to <= unknown {
				break
			}
			lanes[at].state = to
		}
		if at == len(lanes) || a.full() {
			return at == len(lanes)
		}
		at = w.step(a, at, r)
	}
}

func (w *sweep) passSlot(a *automaton, t *template, slot int) bool {
	var columns [16]state
	for digit := range columns {
		columns[digit] = state(a.columns[hexDigits[digit]])
	}
	rows, size, shift := t.rows[slot>>1:], t.rowSize(), uint(slot&1*4)
	for at := 0; ; {
		lanes, table := w.lanes, a.table
		for ; at < len(lanes); at++ {
			to := table[lanes[at].state+columns[rows[int(lanes[at].row)*size]>>shift&15]]
			if to <= unknown {
				break
			}
			lanes[at].state = to
		}
		if at == len(lanes) || a.full() {
			return at == len(lanes)
		}
		at = w.step(a, at, rune(hexDigits[digitAt(t.row(int(lanes[at].row)), slot)]))
	}
}

// step moves one lane where the table cannot, and returns the next lane to move.
func (w *sweep) step(a *automaton, at int, r rune) int {
	if w.lanes[at].state = a.next(w.lanes[at].state, r); w.lanes[at].state != matched {
		return at + 1
	}
	last := len(w.lanes) - 1
	w.lanes[at], w.lanes = w.lanes[last], w.lanes[:last]
	return at
}
