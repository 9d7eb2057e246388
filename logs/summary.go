package logs

import (
	"maps"
	"slices"
)

// A summary lists a block's outlines and how many lines each has. Its payload
// is the counts, and then zstd of the sorted outlines. Blocks with the same
// outlines have the same bytes there, so a search judges them once.

const (
	// Outlines that outgrow this share of the text would save a search little.
	summaryShare   = 32
	summaryAtLeast = 2 << 10
)

// summarize returns nothing for text that hardly repeats itself.
func summarize(groups []group, blockBytes int) []byte {
	room := max(summaryAtLeast, blockBytes/summaryShare)
	counts := map[string]int{}
	var outline []byte
	for _, g := range groups {
		outline = appendOutline(append(outline[:0], g.shape[0]), []byte(g.shape[1:]))
		if counts[string(outline)] == 0 {
			if room -= len(outline); room < 0 {
				return []byte{}
			}
		}
		counts[string(outline)] += len(g.lines)
	}
	part := appendNumber(newPart(512), len(counts))
	var outlines []byte
	for _, outline := range slices.Sorted(maps.Keys(counts)) {
		part, outlines = appendNumber(part, counts[outline]), appendText(outlines, []byte(outline))
	}
	return seal(packer().EncodeAll(outlines, part))
}

// readSummary appends the counts to counts[:0].
func readSummary(part []byte, counts []int) (_ []int, packedOutlines []byte, ok bool) {
	payload, ok := unseal(part)
	summary := fields{data: payload, bad: !ok}
	counts = counts[:0]
	for range summary.upTo(len(payload)) {
		counts = append(counts, summary.upTo(MaxBlockLines))
	}
	return counts, summary.rest(), !summary.bad
}

// readOutlines returns outlines that each start with a byte for the stream.
func readOutlines(packed []byte) (outlines [][]byte, ok bool) {
	data, err := unpacker().DecodeAll(packed, nil)
	for list := (fields{data: data}); err == nil && len(list.rest()) > 0; {
		outline := list.text()
		if len(outline) == 0 {
			return nil, false
		}
		outlines = append(outlines, outline)
	}
	return outlines, err == nil
}
