package logs

import (
	"slices"
	"strings"
)

// maxHighlights, per term, is more than anyone reads in one line.
const maxHighlights = 100

// Range is a range of bytes, without End.
type Range struct{ Start, End int }

// Highlights returns the parts of a line that the query asks for, in order and
// apart. The line must be valid UTF-8, as Readable makes it.
func (q *Query) Highlights(line string) []Range {
	if len(q.terms) == 0 {
		return nil
	}
	plain, origins := line, []int(nil)
	if strings.IndexByte(line, escape) >= 0 {
		plain, origins = plainWithOrigins([]byte(line))
	}
	found := q.root.appendFound(nil, q.terms, plain, true)
	slices.SortFunc(found, func(a, b Range) int { return a.Start - b.Start })
	var ranges []Range
	for _, r := range found {
		if origins != nil {
			r = Range{origins[r.Start], origins[r.End-1] + 1}
		}
		if last := len(ranges) - 1; last >= 0 && r.Start <= ranges[last].End {
			ranges[last].End = max(ranges[last].End, r.End)
		} else {
			ranges = append(ranges, r)
		}
	}
	return ranges
}

// plainWithOrigins is Plain, with the offset in line of each byte.
func plainWithOrigins(line []byte) (string, []int) {
	plain, origins := make([]byte, 0, len(line)), make([]int, 0, len(line))
	for at := 0; at < len(line); {
		if length := EscapeLength(line[at:]); length > 0 {
			at += length
			continue
		}
		plain, origins = append(plain, line[at]), append(origins, at)
		at++
	}
	return string(plain), origins
}

func (n node) appendFound(found []Range, terms []*term, text string, wanted bool) []Range {
	for _, operand := range n.operands {
		found = operand.appendFound(found, terms, text, wanted != (n.op == opNot))
	}
	if n.op != opTerm || !wanted {
		return found
	}
	return terms[n.term].appendFound(found, text)
}

func (t *term) appendFound(found []Range, text string) []Range {
	if !t.anchored {
		for _, match := range t.finder().FindAllStringIndex(text, maxHighlights) {
			if match[0] < match[1] {
				found = append(found, Range{match[0], match[1]})
			}
		}
		return found
	}
	previous, next, limit := ' ', 0, len(found)+maxHighlights
	for at, r := range text {
		if fold(r) == t.first && at >= next && len(found) < limit && (!t.startsWord || isDelimiter(previous) || standsAlone(previous)) {
			if match := t.finder().FindStringSubmatchIndex(text[at:]); match != nil {
				next = at + match[3]
				found = append(found, Range{at, next})
			}
		}
		previous = r
	}
	return found
}
