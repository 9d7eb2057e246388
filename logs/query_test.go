package logs

import (
	"regexp"
	"strings"
	"testing"
	"unicode"
)

func TestWhatQueriesFind(t *testing.T) {
	type lines = []string
	for _, c := range []struct {
		mode          Mode
		query         string
		finds, misses lines
		notice        bool
	}{
		{query: "error", finds: lines{"an ERROR here", "error", "x:error,y", "\x1b[31merr\x1b[1mor\x1b[0m"}, misses: lines{"RuntimeError", "error.", "error_1"}},
		{query: "abc def", finds: lines{"def x abc"}, misses: lines{"abc", "def"}},
		{query: "abc*", finds: lines{"abc", "x abcde"}, misses: lines{"xabc"}},
		{query: "ab?d", finds: lines{"abcd", "abéd"}, misses: lines{"abd", "ab d", "ab中d"}},
		{query: "a*d", finds: lines{"abcd", "ad"}, misses: lines{"a cd"}},
		{query: "*abc", finds: lines{"*abc"}, misses: lines{"xabc", "abc"}, notice: true},
		{query: "?abc", finds: lines{"abc"}, misses: lines{"xabc"}, notice: true},
		{query: "a&b", finds: lines{"b a"}, misses: lines{"a"}},
		{query: "/mnt/data", finds: lines{"read /mnt/data/x", "data mnt"}, misses: lines{"/mnt/data2"}},
		{query: "f(x)", finds: lines{"f(x)", "x f"}, misses: lines{"f(y)"}},
		{query: `a|b c\d`, finds: lines{`a|b c\d`}, misses: lines{"a b c d"}},
		{query: "&&&", misses: lines{"&&&", "", "a"}, notice: true},
		{query: `""`, misses: lines{`""`}, notice: true},
		{query: "", finds: lines{"", "a"}},
		{query: " * ", finds: lines{"", "a"}},
		{query: `"abc def"`, finds: lines{"abc def", "x abc: (def)"}, misses: lines{"def abc", "abc x def", "abc defg"}},
		{query: `#"abc def"`, finds: lines{"abc def"}, misses: lines{"def abc"}},
		{query: `"a OR b"`, finds: lines{"a or b"}, misses: lines{"a"}},
		{query: "oom OR killed", finds: lines{"OOM", "Killed"}, misses: lines{"or"}},
		{query: "loss NOT nan", finds: lines{"loss 1"}, misses: lines{"loss nan", "1"}},
		{query: "(a OR b) c", finds: lines{"a c", "c b"}, misses: lines{"a", "c"}},
		{query: "a OR b AND NOT c d", finds: lines{"a c", "b d"}, misses: lines{"b c d", "b"}},
		{query: "NOT a", finds: lines{"", "b"}, misses: lines{"a"}},
		{query: "command not found", finds: lines{"x: command not found"}, misses: lines{"command"}},
		{query: `File "x.py, (a`, finds: lines{"a x.py file"}, misses: lines{"x.py file"}},
		{query: "a) f() OR", finds: lines{"f or a"}, misses: lines{"f a"}},
		{query: "内存", finds: lines{"GPU内存不足"}, misses: lines{"存内", "内 存"}},
		{query: "gpu 足", finds: lines{"GPU内存不足"}, misses: lines{"GPUS内存不足"}},
		{query: "エラー", finds: lines{"エラーです"}, misses: lines{"エラ"}},
		{query: "ОШИБКА", finds: lines{"ошибка: 1"}},
		{query: "\x1b[31mred\x1b[0m", finds: lines{"red"}},
		{mode: ModeText, query: "timeErr", finds: lines{"RUNTIMEERROR"}, misses: lines{"time err"}},
		{mode: ModeText, query: "a.*(", finds: lines{"A.*("}, misses: lines{"ab("}},
		{mode: ModeRegex, query: `^loss=\d+$`, finds: lines{"loss=12", "\x1b[1mloss=1\x1b[m"}, misses: lines{"LOSS=12", "loss=12x"}},
	} {
		q := parse(t, c.query, c.mode)
		m := q.Matcher(t.Context())
		for want, texts := range map[bool]lines{true: c.finds, false: c.misses} {
			for _, text := range texts {
				if m.Matches([]byte(text)) != want {
					t.Errorf("%q on %q: want %v", c.query, text, want)
				}
			}
		}
		if (q.Notice != "") != c.notice {
			t.Errorf("%q has the notice %q", c.query, q.Notice)
		}
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	for _, c := range []struct {
		mode        Mode
		query, want string
	}{
		{ModeRegex, "a(b", "missing closing )"},
		{ModeRegex, `(?<=a)b`, "not valid RE2"},
		{ModeRegex, strings.Repeat("x{1000}", 20), "too complex"},
		{ModeText, strings.Repeat("x", MaxQueryBytes+1), "limit is 4096"},
		{ModeWords, strings.Repeat("x ", maxTerms+1), "more than 256 words"},
		{"grep", "x", "words, text or regex"},
	} {
		if _, err := Parse(c.query, c.mode); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.20q: got %v, want %q", c.query, err, c.want)
		}
	}
}

func TestHighlights(t *testing.T) {
	for _, c := range []struct {
		mode              Mode
		query, line, want string
	}{
		{ModeWords, "a", "a a ba A", "«a» «a» ba «A»"},
		{ModeWords, `sav* NOT x "b c"`, "saved x b, c", "«saved» x «b, c»"},
		{ModeWords, "error", "\x1b[31mer\x1b[1mror\x1b[0m", "\x1b[31m«er\x1b[1mror»\x1b[0m"},
		{ModeWords, "存 内", "a内存", "a«内存»"},
		{ModeText, "É", "café", "caf«é»"},
		{ModeRegex, `\d*`, "a12b", "a«12»b"},
	} {
		got, at := "", 0
		for _, r := range parse(t, c.query, c.mode).Highlights(c.line) {
			got, at = got+c.line[at:r.Start]+"«"+c.line[r.Start:r.End]+"»", r.End
		}
		if got += c.line[at:]; got != c.want {
			t.Errorf("%q: got %q, want %q", c.query, got, c.want)
		}
	}
}

func TestTheIndexAndTheQueriesSplitWordsAlike(t *testing.T) {
	edge := regexp.MustCompile(wordEdge)
	for r := range rune(0x32000) {
		if !unicode.Is(unicode.Cs, r) && edge.MatchString(string(r)) != (isDelimiter(r) || standsAlone(r)) {
			t.Fatalf("they differ on %U", r)
		}
	}
}

func FuzzQuery(f *testing.F) {
	for _, query := range []string{`(a OR "b c*") NOT d?e`, `)( AND NOT`, `#"内存 x`, `^\d+\b(?i:é|f)$`, "3fa9c0de11", "\x1b]8;;\xff"} {
		f.Add(query, "step 12 3fa9c0de11 \x1b[1m内存\nstep 34 00a9c0de12 \x1b[1m内存\nb c")
	}
	f.Fuzz(func(t *testing.T, text, log string) {
		if len(log) > MaxLineBytes {
			return
		}
		store := newMemory()
		store.add(1, linesOf(strings.Split(log, "\n")...)...)
		for _, mode := range []Mode{ModeWords, ModeText, ModeRegex} {
			q, err := Parse(text, mode)
			if err != nil && mode != ModeRegex && len(text) < maxTerms {
				t.Fatalf("pasted text was refused: %v", err)
			} else if err != nil {
				continue
			}
			// Package regexp is the judge of the automaton and of the index.
			var want int64
			var bitsets []*bitset
			for _, term := range q.terms {
				bitsets = append(bitsets, newBitset(term.program))
			}
			for _, line := range store.lines[1] {
				verdicts := make([]verdict, len(q.terms))
				for i, term := range q.terms {
					if plain := string(Plain(line.Text)); term.anchored {
						verdicts[i] = verdictOf(len(term.appendFound(nil, plain)) > 0)
					} else {
						verdicts[i] = verdictOf(term.finder().MatchString(plain))
					}
					if b := bitsets[i]; b != nil && verdictOf(b.matches(line.Text)) != verdicts[i] {
						t.Fatalf("%s mode: the bitset is wrong about %q", mode, line.Text)
					}
				}
				if q.root.judge(verdicts) == always {
					want++
				}
				readable := Readable(line.Text)
				for _, r := range q.Highlights(readable) {
					if r.Start >= r.End || r.End > len(readable) {
						t.Fatalf("highlight %v in %q", r, readable)
					}
				}
			}
			if got, _, err := store.search(q).Count(t.Context()); err != nil || got != want {
				t.Fatalf("%s mode: counted %d, want %d; %v", mode, got, want, err)
			}
		}
	})
}
