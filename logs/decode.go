package logs

import (
	"encoding/binary"
	"slices"
)

// template is the lines of one shape in a block.
type template struct {
	stream Stream
	text   []byte
	slots  []slot
	lines  int
	// base counts the lines of the templates before this one.
	base int
	rows []byte
}

// slot is a character in which a template's lines differ.
type slot struct {
	offset int32
	digits uint16 // the set of values that it takes
}

func (t *template) rowSize() int { return (len(t.slots) + 1) / 2 }

func (t *template) row(index int) []byte { return t.rows[index*t.rowSize():][:t.rowSize()] }

func digitAt(row []byte, slot int) byte { return row[slot>>1] >> (slot & 1 * 4) & 15 }

func (t *template) appendLine(dst []byte, index int) []byte {
	dst = append(dst, t.text...)
	text, row := dst[len(dst)-len(t.text):], t.row(index)
	for k, s := range t.slots {
		text[s.offset] = hexDigits[digitAt(row, k)]
	}
	return dst
}

// place is where a line is kept in its block, and when it was printed.
type place struct {
	template uint16
	// rank counts the rows before the line's, in all templates.
	rank uint16
	time int64
}

// body is a decoded block. It reuses its memory from block to block.
type body struct {
	first     int64
	lines     int
	templates []template
	// places is filled by arrange, which a count can often do without.
	places []place

	order      []byte
	head, rows []byte
	slots      []slot
	used       []int
}

func (b *body) decode(part []byte) error {
	payload, ok := unseal(part)
	outer := fields{data: payload, bad: !ok}
	b.first, b.lines = int64(outer.number()), outer.upTo(MaxBlockLines)
	count, packedHead, packedRows := outer.upTo(b.lines), outer.text(), outer.upTo(1) == 1
	if outer.bad || b.first < 1 || b.first > maxLineNumber {
		return ErrDamaged
	}
	var err error
	if b.head, err = unpacker().DecodeAll(packedHead, b.head[:0]); err != nil {
		return ErrDamaged
	}
	rows := fields{data: outer.rest()}
	if packedRows {
		if b.rows, err = unpacker().DecodeAll(outer.rest(), b.rows[:0]); err != nil {
			return ErrDamaged
		}
		rows.data = b.rows
	}

	head := fields{data: b.head}
	b.templates, b.slots = b.templates[:0], b.slots[:0]
	lines, size := 0, 0
	for range count {
		t := template{stream: Stream(head.upTo(1)), lines: head.upTo(b.lines - lines), text: head.text(), base: lines}
		lines, size = lines+t.lines, size+t.lines*len(t.text)
		start, next := len(b.slots), 0
		for range head.upTo(len(t.text)) {
			offset, digits := next+head.upTo(len(t.text)-1-next), head.take(2)
			if head.bad || t.lines == 0 {
				return ErrDamaged
			}
			b.slots, next = append(b.slots, slot{int32(offset), binary.LittleEndian.Uint16(digits)}), offset+1
		}
		t.slots = b.slots[start:]
		t.rows = rows.take(t.lines * t.rowSize())
		b.templates = append(b.templates, t)
	}
	if head.bad || rows.bad || lines != b.lines || size > MaxBlockBytes {
		return ErrDamaged
	}
	b.order = head.rest()
	return nil
}

func (b *body) arrange() error {
	b.places = slices.Grow(b.places[:0], b.lines)[:b.lines]
	b.used = b.used[:0]
	for i := range b.templates {
		b.used = append(b.used, b.templates[i].base)
	}
	places, used, order := b.places, b.used, b.order
	for i := range places {
		number, size := binary.Uvarint(order)
		if size <= 0 || number >= uint64(len(used)) {
			return ErrDamaged
		}
		places[i].template, places[i].rank, order = uint16(number), uint16(used[number]), order[size:]
		used[number]++
	}
	for number, end := range used {
		if t := &b.templates[number]; end != t.base+t.lines {
			return ErrDamaged
		}
	}
	var time int64
	for i := range places {
		step, size := binary.Uvarint(order)
		if size <= 0 {
			return ErrDamaged
		}
		time, order = time+int64(step), order[size:]
		places[i].time = time
	}
	return nil
}

// Decode returns the lines in a block's body, or ErrDamaged.
func Decode(part []byte) (Batch, error) {
	var b body
	if err := b.decode(part); err != nil {
		return Batch{}, err
	}
	if err := b.arrange(); err != nil {
		return Batch{}, err
	}
	size := 0
	for _, t := range b.templates {
		size += t.lines * len(t.text)
	}
	text, lines := make([]byte, 0, size), make([]Line, b.lines)
	for i, p := range b.places {
		t, start := &b.templates[p.template], len(text)
		text = t.appendLine(text, int(p.rank)-t.base)
		lines[i] = Line{Time: p.time, Stream: t.stream, Text: text[start:len(text):len(text)]}
	}
	return Batch{First: b.first, Lines: lines}, nil
}
