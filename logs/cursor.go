package logs

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"maps"
	"math"
	"slices"
)

// maxLineNumber leaves room to add to a line's number.
const maxLineNumber = 1 << 62

// Key orders the lines of all sources.
type Key struct{ Time, Source, Line int64 }

// Compare returns a negative number if k comes first.
func (k Key) Compare(other Key) int {
	if k.Time != other.Time {
		return cmp.Compare(k.Time, other.Time)
	}
	return cmp.Or(cmp.Compare(k.Source, other.Source), cmp.Compare(k.Line, other.Line))
}

// Cursor cuts every source in two. It holds a position for each, so a line
// that arrives late falls after the cut whatever its time. The zero value is
// the cut before all lines.
type Cursor struct {
	// Backward says which way the cursor leads.
	Backward bool
	// Descending says how its page is arranged, unless the caller says.
	Descending bool
	// PastOpen says that the page before the cut ended with the unfinished lines.
	PastOpen bool

	// next is the first line after the cut, by source. Without an entry it is 1.
	next map[int64]int64
	// Sources with an id below floor are cut just before mark instead.
	floor int64
	mark  Key
}

// maxPositions keeps a cursor within the 8 KB that proxies allow a URL. Older
// sources are cut by time, which is exact for any that have ended.
const maxPositions = 1024

// End returns the cut after every line of the sources.
func End(sources []Source) Cursor {
	c := Cursor{next: make(map[int64]int64, len(sources))}
	for _, source := range sources {
		c.next[source.ID] = source.Next
		c.mark.Time = max(c.mark.Time, source.LastTime+1)
	}
	return c
}

// Before returns the cut just before a line.
func Before(key Key) Cursor { return Cursor{floor: math.MaxInt64, mark: key} }

// Toward returns the same cut, leading backward or not.
func (c Cursor) Toward(backward bool) Cursor {
	c.Backward = backward
	return c
}

const (
	flagBackward = 1
	flagDescend  = 2
	flagPastOpen = 4
)

func (c Cursor) String() string {
	ids := slices.Sorted(maps.Keys(c.next))
	if len(ids) > maxPositions {
		ids = ids[len(ids)-maxPositions:]
		c.floor = max(c.floor, ids[0])
	}
	flags := 0
	if c.Backward {
		flags |= flagBackward
	}
	if c.Descending {
		flags |= flagDescend
	}
	if c.PastOpen {
		flags |= flagPastOpen
	}
	data := appendNumber(newPart(4*len(ids)+32), flags)
	for _, value := range []int64{c.floor, c.mark.Time, c.mark.Source, c.mark.Line} {
		data = appendNumber(data, value)
	}
	// Ranks print alike, so each position is close to the last.
	var lastID, lastNext int64
	for _, id := range ids {
		data = binary.AppendVarint(appendNumber(data, id-lastID), c.next[id]-lastNext)
		lastID, lastNext = id, c.next[id]
	}
	return base64.RawURLEncoding.EncodeToString(seal(data))
}

var errBadCursor = errors.New("the cursor is not one that this server gave out: start again without it")

// ParseCursor reads what String wrote.
func ParseCursor(text string) (Cursor, error) {
	data, err := base64.RawURLEncoding.DecodeString(text)
	payload, ok := unseal(data)
	f := fields{data: payload, bad: err != nil || !ok}
	flags := f.number()
	c := Cursor{
		Backward: flags&flagBackward != 0, Descending: flags&flagDescend != 0, PastOpen: flags&flagPastOpen != 0,
		next: map[int64]int64{}, floor: int64(f.number()), mark: Key{int64(f.number()), int64(f.number()), int64(f.number())},
	}
	var id, next int64
	for len(f.rest()) > 0 && !f.bad {
		id, next = id+int64(f.number()), next+f.signed()
		c.next[id] = next
		f.bad = f.bad || next < 1 || next > maxLineNumber+MaxBatchBytes || len(c.next) > maxPositions
	}
	if f.bad {
		return Cursor{}, errBadCursor
	}
	return c, nil
}
