package logs

import (
	"bytes"
	"iter"
	"slices"
	"unicode/utf8"
)

// A block's filter is a Bloom filter of what its summary cannot tell: the ids
// in its lines or, if it has no summary, all their words. Its payload is a
// byte for which of the two, and the bits.
const (
	ofIDs byte = iota
	ofWords
)

const (
	// These let one absent key in 300 through.
	bitsPerKey   = 12
	probesPerKey = 8
	// An id is a whole run of hexadecimal digits, in any case. Shorter runs, and
	// short ones without a letter, are counters that templates rule out well.
	shortestID       = 8
	shortestNumberID = 10
)

// Keys are FNV-1a of the folded characters. They are stored, so this cannot change.
const emptyKey uint64 = 14695981039346656037

func extendKey(key uint64, r rune) uint64 { return (key ^ uint64(fold(r))) * 1099511628211 }

func probes(key uint64, size int) iter.Seq2[int, byte] {
	return func(yield func(int, byte) bool) {
		for range probesPerKey {
			key = (key ^ key>>32) * 0x9e3779b97f4a7c15
			bit := key >> 32 * uint64(size*8) >> 32
			if !yield(int(bit/8), 1<<(bit%8)) {
				return
			}
		}
	}
}

func newFilter(kind byte, keys []uint64) []byte {
	slices.Sort(keys)
	keys = slices.Compact(keys)
	set := make([]byte, (len(keys)*bitsPerKey+7)/8)
	for _, key := range keys {
		for index, bit := range probes(key, len(set)) {
			set[index] |= bit
		}
	}
	return seal(append(append(newPart(1+len(set)), kind), set...))
}

// lacks reports whether a filter's payload proves that no line has the term.
func lacks(filter []byte, t *term) bool {
	keys, set := t.ids, filter[1:]
	if filter[0] == ofWords {
		keys = t.words
	}
	for _, key := range keys {
		if len(set) == 0 {
			return true
		}
		for index, bit := range probes(key, len(set)) {
			if set[index]&bit == 0 {
				return true
			}
		}
	}
	return false
}

// longHexRuns returns the ranges of plain text that may be ids.
func longHexRuns(text []byte) (runs []Range) {
	start := 0
	for at := 0; at <= len(text); at++ {
		if at < len(text) && (byteKinds[text[at]] == isDigit || byteKinds[text[at]|0x20] == isHexLetter) {
			continue
		}
		if at-start >= shortestID {
			runs = append(runs, Range{start, at})
		}
		start = at + 1
	}
	return runs
}

func appendIDs(keys []uint64, text []byte, runs []Range) []uint64 {
	for _, run := range runs {
		digits := text[run.Start:run.End]
		if len(digits) < shortestNumberID && slices.Max(digits) <= '9' {
			continue
		}
		key := emptyKey
		for _, digit := range digits {
			key = extendKey(key, rune(digit))
		}
		keys = append(keys, key)
	}
	return keys
}

func idFilter(groups []group, lines []Line) []byte {
	var keys []uint64
	for _, g := range groups {
		// Lines of one shape have their runs in the same places.
		sample := lines[g.lines[0]].Text
		runs, escaped := longHexRuns(Plain(sample)), bytes.IndexByte(sample, escape) >= 0
		if len(runs) == 0 {
			continue
		}
		for _, i := range g.lines {
			text := lines[i].Text
			if escaped {
				text = Plain(text)
			}
			keys = appendIDs(keys, text, runs)
		}
	}
	return newFilter(ofIDs, keys)
}

// visitWords passes on the key of each word in plain text.
func visitWords(text []byte, visit func(key uint64)) {
	key := emptyKey
	for at := 0; at <= len(text); {
		r, size := ' ', 1
		if at < len(text) {
			r, size = utf8.DecodeRune(text[at:])
		}
		at += size
		alone := standsAlone(r)
		if !alone && !isDelimiter(r) {
			key = extendKey(key, r)
			continue
		}
		if key != emptyKey {
			visit(key)
			key = emptyKey
		}
		if alone {
			visit(extendKey(emptyKey, r))
		}
	}
}

func wordFilter(lines []Line) []byte {
	var keys []uint64
	var recent [4096]uint64 // spares the sort most repeats
	for _, line := range lines {
		visitWords(Plain(line.Text), func(key uint64) {
			if cell := &recent[key%uint64(len(recent))]; *cell != key {
				*cell, keys = key, append(keys, key)
			}
		})
	}
	return newFilter(ofWords, keys)
}
