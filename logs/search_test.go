package logs

import (
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestTheIndexAgreesWithAPlainScan(t *testing.T) {
	var some, summarized, unsummarized int
	const seeds, queries = 40, 30
	for seed := range seeds {
		r, store := newRandom(seed), newMemory()
		formats := []string{r.format(), r.format(), r.format(), r.format()}
		for range 8 {
			source := 1 + r.Int64N(3)
			r.print(store, source, formats, pick(r, 3, 40, 400))
			if blocks := store.blocks[source]; len(blocks[len(blocks)-1].Summary) > 0 {
				summarized++
			} else {
				unsummarized++
			}
		}
		all := scanAll(store)
		for range queries {
			text, mode, matches := r.query(all)
			s := store.search(parse(t, text, mode))
			s.Stream = pick(r, nil, nil, new(Stdout), new(Stderr))
			if r.IntN(3) == 0 {
				s.From, s.To = pick(r, all...).Time/2, pick(r, all...).Time
			}
			var want []found
			wantCounts := make([]int64, 5)
			const origin, width = 3, 150
			for _, line := range all {
				if (s.Stream == nil || *s.Stream == line.Stream) && s.From <= line.Time && line.Time < s.To && matches(line) {
					if want = append(want, line.found); line.Time >= origin && line.Time < origin+5*width {
						wantCounts[(line.Time-origin)/width]++
					}
				}
			}
			forward, _ := page(t, s, Cursor{}, math.MaxInt)
			backward, _ := page(t, s, End(s.Sources).Toward(true), math.MaxInt)
			slices.Reverse(backward)
			count, _, err := s.Count(t.Context())
			counts, _, tallyErr := s.Tally(t.Context(), origin, width, 5)
			if err = errors.Join(err, tallyErr); err != nil || !slices.Equal(forward, want) || !slices.Equal(backward, want) ||
				count != int64(len(want)) || !slices.Equal(counts, wantCounts) {
				t.Fatalf("seed %d, %s %q: want %d lines, got %d forward, %d backward, %d counted; want %v, got %v; %v",
					seed, mode, text, len(want), len(forward), len(backward), count, wantCounts, counts, err)
			}
			if len(want) > 0 && len(want) < len(all) {
				some++
			}
		}
	}
	if some < seeds*queries/2 || summarized < seeds || unsummarized < seeds/2 {
		t.Fatalf("too easy: %d queries found some lines; %d blocks had a summary and %d had none", some, summarized, unsummarized)
	}
}

func TestPagingWhileLinesArriveNeitherDropsNorRepeats(t *testing.T) {
	for seed := range 150 {
		r, store := newRandom(seed), newMemory()
		formats := []string{"loss %d", "error %d", r.format()}
		// A source may appear late, and its lines be older than those that were read.
		arrive := func() {
			source := 1 + r.Int64N(5)
			if r.print(store, source, formats, 12); r.IntN(2) == 0 {
				store.mergeLast(source)
			}
		}
		for range 8 {
			arrive()
		}
		query := parse(t, pick(r, "", "NOT error"), ModeWords)

		// As on a page that opens at the end: up through old lines, and down through new.
		var got []found
		up, down := End(store.search(query).Sources).Toward(true), End(store.search(query).Sources)
		for arrivals, moreUp, moreDown := 12, true, true; arrivals > 0 || moreUp || moreDown; arrivals-- {
			s := store.search(query)
			if arrivals > 1 {
				arrive() // after the search has listed its sources
			}
			older, above := page(t, s, up, 1+r.IntN(7))
			newer, below := page(t, s, down, 1+r.IntN(7))
			if back, _ := page(t, s, below.End.Toward(true), max(1, len(newer))); len(newer) > 0 && query.SelectsAll() {
				if again, _ := page(t, s, down, len(newer)); !slices.Equal(again, newer) || len(back) != len(newer) {
					t.Fatalf("seed %d: a page changed on the second reading", seed)
				}
			}
			got = slices.Concat(got, older, newer)
			up, down, moreUp, moreDown = above.End, below.End, above.More, below.More
		}
		slices.SortFunc(got, func(a, b found) int { return a.Compare(b.Key) })
		if want, _ := page(t, store.search(query), Cursor{}, math.MaxInt); !slices.Equal(got, want) {
			t.Fatalf("seed %d: paged through %d lines of %d", seed, len(got), len(want))
		}
	}
}

func TestCursorsStayShortAndExactOverManySources(t *testing.T) {
	r, store := newRandom(1), newMemory()
	for source := range int64(maxPositions + 500) {
		r.print(store, source+1, []string{"step %d"}, 6)
	}
	s := store.search(&Query{})
	want, _ := page(t, s, Cursor{}, math.MaxInt)
	for _, from := range []Cursor{{}, End(s.Sources).Toward(true)} {
		var got, previous []found
		for walked := (Walked{End: from, More: true}); walked.More; {
			if len(previous) > 0 {
				back, _ := page(t, s, walked.End.Toward(!from.Backward), len(previous))
				if slices.Reverse(back); !slices.Equal(back, previous) {
					t.Fatal("going back does not give the page before")
				}
			}
			previous, walked = page(t, s, walked.End, 997)
			got = append(got, previous...)
		}
		if from.Backward {
			slices.Reverse(got)
		}
		if !slices.Equal(got, want) {
			t.Fatalf("backward %v: got %d lines of %d", from.Backward, len(got), len(want))
		}
	}

	var huge []Source
	for id := range int64(4096) {
		huge = append(huge, Source{ID: 1e9 + id, Next: 1 + r.Int64N(50_000_000)})
	}
	if length := len(End(huge).String()); length > 7000 {
		t.Fatalf("the cursor has %d characters", length)
	}
}

func TestAlteredCursorsAreRefused(t *testing.T) {
	good := End([]Source{{ID: 1, Next: 5}}).String()
	for _, text := range []string{"x", "!!!!", good[:len(good)-2], good + "AAAA"} {
		if _, err := ParseCursor(text); err == nil {
			t.Errorf("%q was taken", text)
		}
	}
}

func TestTheIndexSparesReadingBodies(t *testing.T) {
	r, store := newRandom(1), newMemory()
	for range 20 {
		r.print(store, 1, []string{"read sample_id=%id tokens=%d"}, 200)
		r.print(store, 2, []string{"prose %name %name %name with nothing twice, at some length %name"}, 1000)
	}
	store.add(1, Line{Time: 1e6, Text: []byte("RuntimeError: uncorrectable in 00ff00ff00ff")})
	for _, c := range []struct {
		mode    Mode
		query   string
		sources int
	}{{ModeWords, "uncorrectable", 2}, {ModeWords, "00FF00FF00FF", 2}, {ModeWords, "uncorr*", 1}, {ModeText, "timeErr", 1}, {ModeRegex, `Error: \w+`, 1}} {
		s := store.search(parse(t, c.query, c.mode))
		s.Sources = s.Sources[:c.sources]
		store.bodies.Store(0)
		if hits, _ := page(t, s, Cursor{}, 10); len(hits) != 1 || store.bodies.Load() > 2 {
			t.Errorf("%q: %d hits from %d bodies", c.query, len(hits), store.bodies.Load())
		}
	}
}

func TestADamagedBlockCostsOnlyItsOwnLines(t *testing.T) {
	store := newMemory()
	for block := range 3 {
		store.add(1, Line{Text: fmt.Append(nil, "step ", 2*block)}, Line{Text: fmt.Append(nil, "step ", 2*block+1)})
	}
	store.blocks[1][0].Summary[7] ^= 1
	store.blocks[1][0].Filter[0] ^= 1
	store.blocks[1][1].Body[9] ^= 1
	s := store.search(parse(t, `step \d*[0-5]`, ModeRegex))
	hits, walked := page(t, s, Cursor{}, 10)
	count, shortfall, err := s.Count(t.Context())
	if want := []Damage{{1, 3, 5}}; len(hits) != 4 || count != 4 || err != nil || !slices.Equal(walked.Damaged, want) || !slices.Equal(shortfall.Damaged, want) {
		t.Fatalf("%v, %+v; %d, %+v, %v", hits, walked, count, shortfall, err)
	}
}

func TestAnExpressionWithTooManyStatesIsStillExact(t *testing.T) {
	r, store := newRandom(1), newMemory()
	lines := make([]Line, 1500)
	for i := range lines {
		lines[i].Text = fmt.Appendf(nil, "%063b%063b", r.Int64(), r.Int64())
	}
	store.add(1, lines...)
	// The first two fit a bitset.
	for _, gap := range []int{20, maxPlaces - 1, maxPlaces} {
		var want int64
		for _, line := range lines {
			want += int64(line.Text[len(line.Text)-1-gap] - '0')
		}
		if got, _, err := store.search(parse(t, fmt.Sprintf(`1.{%d}$`, gap), ModeRegex)).Count(t.Context()); got != want || err != nil {
			t.Errorf("gap %d: counted %d, want %d; %v", gap, got, want, err)
		}
	}
}

func TestEveryWayToDecideLinesAgreesWithRegexp(t *testing.T) {
	r, store := newRandom(2), newMemory()
	// Few lines of a shape are swept, and many take a route.
	var texts []string
	for shape, lines := range []int{2, 9, 60, 3000} {
		for range lines {
			texts = append(texts, fmt.Sprintf("%s %05d é中\x1b[1m%03d\x1b[0m \xff %08x|%d", strings.Repeat("x", shape), r.IntN(1e5), r.IntN(1e3), r.Uint32(), r.IntN(10)))
		}
	}
	store.add(1, linesOf(texts...)...)
	for _, pattern := range []string{`[13579].{7}[2468]`, `7 é中[0-4]`, `[1-5].{9}[a-f]`, `[0-4] .*[5-9] .*\|[12]$`, `1.{14}$`, `\b[0-3]\d+\b`} {
		expression, bits := regexp.MustCompile(pattern), newBitset(parse(t, pattern, ModeRegex).terms[0].program)
		var want, got []string
		for _, text := range texts {
			matches := expression.Match(Plain([]byte(text)))
			if matches {
				want = append(want, text)
			}
			if bits.matches([]byte(text)) != matches {
				t.Fatalf("%s: the bitset is wrong about %q", pattern, text)
			}
		}
		hits, _ := page(t, store.search(parse(t, pattern, ModeRegex)), Cursor{}, math.MaxInt)
		for _, hit := range hits {
			got = append(got, hit.Text)
		}
		if len(want) == 0 || !slices.Equal(got, want) {
			t.Errorf("%s: %d lines, want %d", pattern, len(got), len(want))
		}
	}
}

func TestFetchingAheadReadsEachBodyOnce(t *testing.T) {
	const sources, blocks = maxAhead + 3, 30
	store := newMemory()
	for block := range int64(blocks) {
		for source := range int64(sources) {
			store.add(source+1, Line{Time: block, Text: []byte([]string{"saved", "step", "saved"}[block%3])})
		}
	}
	s := store.search(parse(t, "saved", ModeWords))
	for _, from := range []Cursor{{}, End(s.Sources).Toward(true)} {
		store.bodies.Store(0)
		if hits, _ := page(t, s, from, math.MaxInt); len(hits) != sources*blocks*2/3 || store.bodies.Load() != int64(len(hits)) {
			t.Errorf("backward %v: %d hits from %d bodies", from.Backward, len(hits), store.bodies.Load())
		}
	}
}

func TestASearchEndsWithItsContext(t *testing.T) {
	store := newMemory()
	store.add(1, linesOf(strings.Fields("a1 a2 a3")...)...)
	s := store.search(&Query{})
	visit := func(*Hit) bool { return true }

	late, cancel := context.WithDeadline(t.Context(), time.Now())
	defer cancel()
	walked, err := s.Walk(late, Cursor{}, 10, visit)
	if rest, _ := page(t, s, walked.End, 10); err != nil || !walked.TimedOut || !walked.More || len(rest) != 3 {
		t.Errorf("past the deadline: %+v, %v, and %d lines are left", walked, err, len(rest))
	}
	if _, shortfall, err := s.Count(late); err != nil || !shortfall.TimedOut {
		t.Errorf("a count past the deadline: %+v, %v", shortfall, err)
	}

	left, leave := context.WithCancel(t.Context())
	leave()
	if _, err := s.Walk(left, Cursor{}, 10, visit); !errors.Is(err, context.Canceled) {
		t.Errorf("after the client left: %v", err)
	}
}
