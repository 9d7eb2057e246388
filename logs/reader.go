package logs

import "context"

// reader gives a walk the selected lines of one source.
type reader struct {
	walk   *walk
	source Source
	// The lines from first up to end, and the times from from up to to, are yet to be read.
	first, end int64
	from, to   int64
	// byMark says that the cursor has no position for the source.
	byMark bool
	// bound is a cut that none of the reader's lines precede, in the order of the walk.
	bound Key

	blocks  []Block
	listing int
	reads   int
	ahead   *fetch
	hits    []Hit
	// The memory behind hits.
	allHits []Hit
	text    []byte
}

func (w *walk) newReader(source Source) *reader {
	r := &reader{walk: w, source: source, first: 1, end: source.Next, from: w.From, to: w.To, listing: firstListing}
	position := max(w.from.next[source.ID], 1)
	switch r.byMark = source.ID < w.from.floor; {
	case r.byMark && w.from.Backward:
		r.to = min(r.to-1, w.from.mark.Time) + 1
	case r.byMark:
		r.from = max(r.from, w.from.mark.Time)
	case w.from.Backward:
		r.end = min(r.end, position)
	default:
		r.first = position
	}
	if w.from.Backward {
		r.bound = Key{min(source.LastTime, r.to), source.ID, r.end}
	} else {
		r.bound = Key{max(source.FirstTime, r.from), source.ID, r.first}
	}
	if source.LastTime < r.from || source.FirstTime >= r.to {
		r.finish()
	}
	return r
}

func (r *reader) backward() bool { return r.walk.from.Backward }

func (r *reader) done() bool { return r.first >= r.end && len(r.hits) == 0 }

// skip notes that the lines from first up to end, and all that the walk meets before them, are read.
func (r *reader) skip(first, end int64) {
	if r.backward() {
		r.end = min(r.end, first)
	} else {
		r.first = max(r.first, end)
	}
}

func (r *reader) finish() { r.skip(r.first, r.end) }

// position returns the first line after the cut between what was visited and what was not.
func (r *reader) position() int64 {
	switch {
	case len(r.hits) > 0:
		return r.bound.Line
	case r.backward():
		return r.end
	default:
		return r.first
	}
}

// cutAt returns the cut on one side of a line: where the walk meets it, or where it leaves it.
func (r *reader) cutAt(key Key, leaving bool) Key {
	if leaving != r.backward() {
		key.Line++
	}
	return key
}

func (r *reader) pop() *Hit {
	hit := &r.hits[0]
	if r.hits = r.hits[1:]; len(r.hits) > 0 {
		r.bound = r.cutAt(r.hits[0].Key, false)
	} else {
		r.bound = r.cutAt(hit.Key, true)
	}
	return hit
}

// advance does one step toward the next hit: it lists blocks, or passes or reads one.
func (r *reader) advance(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if len(r.blocks) == 0 {
		return r.list(ctx)
	}
	block := &r.blocks[0]
	lines := span{r.source.ID, max(block.First, r.first), min(block.End(), r.end)}
	if count, sure := r.walk.scanner.countUnread(block); lines.first >= lines.end || sure && count == 0 {
		r.skip(lines.first, lines.end)
		r.blocks = r.blocks[1:]
		return nil
	}
	// Other sources may come before this block, and fill the page.
	start := Key{block.FirstTime, r.source.ID, lines.first}
	if r.backward() {
		start = Key{block.LastTime, r.source.ID, lines.end}
	}
	if r.walk.precedes(r.bound, start) {
		r.bound = start
		return nil
	}
	return r.read(ctx, block, lines)
}

func (r *reader) list(ctx context.Context) (err error) {
	w := r.walk
	r.blocks, err = w.Store.Blocks(ctx, BlockRange{
		Source: r.source.ID, First: r.first, End: r.end, From: r.from, To: r.to,
		Backward: r.backward(), Limit: r.listing, IDs: w.Query.hasIDs(), Words: w.Query.hasWords(),
	})
	if err == nil && len(r.blocks) == 0 {
		r.finish()
	}
	r.listing = max(firstListing, min(8*r.listing, walkBlocks/len(w.queue)))
	return err
}

// read takes the next hits from a block, as many as the reader may hold.
func (r *reader) read(ctx context.Context, block *Block, lines span) error {
	w, s := r.walk, r.walk.scanner
	found, err := r.load(ctx, lines.first)
	if err != nil {
		return err
	}
	if !found {
		r.skip(lines.first, lines.end)
		return nil
	}
	r.fetchAhead(ctx)
	count, err := s.scan(ctx, lines, false)
	if err != nil {
		return err
	}
	if count == 0 {
		r.skip(lines.first, lines.end)
		return nil
	}
	hits, text, room := r.allHits[:0], r.text[:0], max(readerAtLeast, walkBytes/len(w.queue))
	read := lines
	for line, p := range s.matching(lines, r.backward()) {
		key := Key{p.time, r.source.ID, line}
		if p.time < r.from || p.time >= r.to || r.byMark && (key.Compare(w.from.mark) < 0) != r.backward() {
			continue
		}
		t, start := &s.body.templates[p.template], len(text)
		text = t.appendLine(text, int(p.rank)-t.base)
		hit := Hit{Key: key, Stream: t.stream, Text: text[start:]}
		if line == block.First {
			hit.MissingBefore = block.MissingBefore
		}
		if hits = append(hits, hit); len(hits) >= w.wanted || len(text)+hitOverhead*len(hits) >= room {
			read.first, read.end = line, line+1
			break
		}
	}
	r.skip(read.first, read.end)
	if r.hits, r.allHits, r.text = hits, hits, text; len(hits) > 0 {
		r.bound = r.cutAt(hits[0].Key, false)
	}
	return nil
}
