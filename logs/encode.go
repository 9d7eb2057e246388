package logs

import (
	"encoding/binary"
	"math/bits"
)

// The payload of a body is:
//
//	number of the first line, lines, templates
//	zstd of the head:
//	    per template: stream, lines, text of its first line, slots, and per
//	        slot the distance from the last one and the set of its digits
//	    per line: its template
//	    per line: its time, less the last line's
//	1 if the rows are zstd, else 0
//	rows: per template, per line, its slots' digits at four bits each

// group is the lines of one shape.
type group struct {
	shape string // after a byte for the stream
	lines []int32
}

// Encode makes a block of at least one line, within MaxBlockLines and MaxBlockBytes.
func Encode(first int64, lines []Line) Block {
	block := Block{Extent: Extent{First: first, Lines: len(lines), FirstTime: lines[0].Time, LastTime: lines[len(lines)-1].Time}}
	var (
		groups  []group
		numbers = map[string]int{}
		shape   []byte
		order   = make([]byte, 0, 2*len(lines)+16)
	)
	for i, line := range lines {
		block.Bytes += len(line.Text) + 1
		shape = append(append(shape[:0], byte(line.Stream)), line.Text...)
		mask(shape[1:])
		number, known := numbers[string(shape)]
		if !known {
			number = len(groups)
			groups = append(groups, group{shape: string(shape)})
			numbers[groups[number].shape] = number
		}
		groups[number].lines = append(groups[number].lines, int32(i))
		order = appendNumber(order, number)
	}
	var previous int64
	for _, line := range lines {
		order, previous = appendNumber(order, line.Time-previous), line.Time
	}

	writer := templateWriter{rows: make([]byte, 0, block.Bytes/8)}
	for _, g := range groups {
		writer.add(g, lines)
	}
	body := appendNumber(appendNumber(appendNumber(newPart(len(writer.rows)+len(lines)+256), first), len(lines)), len(groups))
	body = appendText(body, packer().EncodeAll(append(writer.head, order...), nil))
	// Digits are mostly noise. Packing them must pay well, since every scan has to undo it.
	if packed := packer().EncodeAll(writer.rows, nil); len(packed) < len(writer.rows)/2 {
		body = append(append(body, 1), packed...)
	} else {
		body = append(append(body, 0), writer.rows...)
	}
	block.Body = seal(body)

	if block.Summary = summarize(groups, block.Bytes); len(block.Summary) > 0 {
		block.Filter = idFilter(groups, lines)
	} else {
		block.Filter = wordFilter(lines)
	}
	return block
}

type templateWriter struct {
	head, rows []byte
	// Scratch space, per masked character of the template at hand.
	offsets []int32
	seen    []uint16
}

func (w *templateWriter) add(g group, lines []Line) {
	offsets, seen := w.offsets[:0], w.seen[:0]
	if len(g.lines) > 1 {
		offsets = appendMasked(offsets, []byte(g.shape[1:]))
		seen = append(seen, make([]uint16, len(offsets))...)
		for _, i := range g.lines {
			text := lines[i].Text
			for k, offset := range offsets {
				seen[k] |= 1 << nibble(text[offset])
			}
		}
	}
	w.offsets, w.seen = offsets, seen
	// A digit that never changes is part of the text, and needs no slot.
	slots := 0
	for k, digits := range seen {
		if bits.OnesCount16(digits) > 1 {
			offsets[slots], seen[slots] = offsets[k], digits
			slots++
		}
	}
	offsets = offsets[:slots]

	w.head = appendText(appendNumber(append(w.head, g.shape[0]), len(g.lines)), lines[g.lines[0]].Text)
	w.head = appendNumber(w.head, slots)
	next := int32(0)
	for k, offset := range offsets {
		w.head = binary.LittleEndian.AppendUint16(appendNumber(w.head, int(offset-next)), seen[k])
		next = offset + 1
	}
	rows := w.rows
	for _, i := range g.lines {
		text := lines[i].Text
		for k := 0; k+1 < len(offsets); k += 2 {
			rows = append(rows, nibble(text[offsets[k]])|nibble(text[offsets[k+1]])<<4)
		}
		if slots%2 == 1 {
			rows = append(rows, nibble(text[offsets[slots-1]]))
		}
	}
	w.rows = rows
}
