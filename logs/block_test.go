package logs

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
)

func sameLines(a, b []Line) bool {
	return slices.EqualFunc(a, b, func(a, b Line) bool { return a.Time == b.Time && a.Stream == b.Stream && bytes.Equal(a.Text, b.Text) })
}

var goldenLines = []Line{
	{1767600000000000, Stdout, []byte("step 19 id=3fa9c0de11")},
	{1767600000000000, Stderr, []byte("\x1b[31m\xffwarn\x00")},
	{1767600000000250, Stdout, []byte("step 20 id=00b1c2d3e4")},
	{1767600001000000, Stdout, []byte{}},
}

// Version 1, as databases hold it. A new format gets new constants, and these stay.
const (
	goldenSummary    = "01411378720301020128b52ffd0000c9000001000c007374657020302069643d3109011b63ff7761726e00"
	goldenIDFilter   = "01289b28aa009d2f80"
	goldenWordFilter = "018276da5801a3f22039af2e4588e09ae2"
	goldenBody       = "01ea6a6cec0704036528b52ffd0000e10200000215737465702031392069643d336661396330646531310a05060000010204090000018000000c00020201050001084000024000120001010b1b5b33316dff7761726e0000000100000001000280c0eb90f7f3910300fa01c6823d0091f39ae01102001b324e"
)

func unhex(t testing.TB, text string) []byte {
	data, err := hex.DecodeString(text)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestStoredBytesStayReadable(t *testing.T) {
	batch, err := Decode(unhex(t, goldenBody))
	if err != nil || batch.First != 7 || !sameLines(batch.Lines, goldenLines) {
		t.Fatalf("%+v, %v", batch, err)
	}
	for _, c := range []struct {
		query, summary, filter string
		count                  int
		sure                   bool
	}{
		{"step", goldenSummary, "", 2, true},
		{"3fa9c0de11", goldenSummary, goldenIDFilter, 0, false},
		{"3fa9c0de12", goldenSummary, goldenIDFilter, 0, true},
		{"STEP 19", "", goldenWordFilter, 0, false},
		{"steps", "", goldenWordFilter, 0, true},
	} {
		block := Block{Extent: Extent{Lines: 4}, Summary: unhex(t, c.summary), Filter: unhex(t, c.filter)}
		if count, sure := parse(t, c.query, ModeWords).Matcher(t.Context()).countUnread(&block); count != c.count || sure != c.sure {
			t.Errorf("%q: %d lines, sure %v", c.query, count, sure)
		}
	}
}

func TestBlocksAtTheirLimitsComeBackWhole(t *testing.T) {
	r := newRandom(1)
	for name, c := range map[string]struct {
		lines int
		text  func(int) string
	}{
		"a template for each line": {MaxBlockLines, func(i int) string { return string(rune(0x10000 + i)) }},
		"a counter":                {MaxBlockLines, func(i int) string { return fmt.Sprint(i) }},
		"long lines of digits":     {MaxBlockBytes/MaxLineBytes - 1, func(int) string { return strings.Repeat(r.fill("%id"), MaxLineBytes/8) }},
		"noise":                    {2000, func(int) string { return string(unhex(t, r.fill("%id%id%id%id"))) }},
	} {
		lines := make([]Line, c.lines)
		for i := range lines {
			lines[i] = Line{Time: int64(i), Text: []byte(c.text(i))}
		}
		if batch, err := Decode(Encode(1, lines).Body); err != nil || !sameLines(batch.Lines, lines) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

// FuzzBlock gives the decoder bytes with a sound checksum, which would otherwise stop nearly all.
func FuzzBlock(f *testing.F) {
	block := Encode(7, goldenLines)
	var decoded body
	if err := decoded.decode(block.Body); err != nil {
		f.Fatal(err)
	}
	f.Add(block.Body[frameSize:], decoded.head, uint16(4), uint8(3))
	f.Add(block.Summary[frameSize:], []byte("a 1\nb 2\na 3"), uint16(1), uint8(1))
	f.Add(decoded.templates[0].rows, decoded.head, uint16(4), uint8(3))
	query := parse(f, "3fa9c0de11 OR 1* NOT warn", ModeWords)
	f.Fuzz(func(t *testing.T, payload, head []byte, lines uint16, templates uint8) {
		raw := seal(append(newPart(0), payload...))
		packed := appendText(appendNumber(appendNumber(appendNumber(newPart(0), 7), int(lines)), int(templates)), packer().EncodeAll(head, nil))
		for _, part := range [][]byte{payload, raw, seal(append(append(packed, 0), payload...))} {
			_, _ = Decode(part)
			extent := Extent{First: 7, Lines: int(lines), LastTime: 1}
			store := &memory{blocks: map[int64][]Block{1: {{extent, raw, raw, part}}}}
			s := &Search{Store: store, Sources: []Source{{ID: 1, Next: extent.End(), LastTime: 1}}, Query: query, To: math.MaxInt64}
			page(t, s, Cursor{}, 100)
			if _, _, err := s.Tally(t.Context(), 0, 1, 3); err != nil {
				t.Fatal(err)
			}
		}
		_, _ = DecodeBatch(payload)

		if len(head) < MaxBlockLines {
			want := linesOf(strings.Split(string(head), "\n")...)
			if batch, err := Decode(Encode(1, want).Body); err != nil || !sameLines(batch.Lines, want) {
				t.Fatalf("did not come back whole: %v", err)
			}
		}
	})
}
