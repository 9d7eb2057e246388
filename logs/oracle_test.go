package logs

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// This file makes random logs and queries, and answers the queries by a plain
// scan that shares no code with the index.

type random struct{ *rand.Rand }

func newRandom(seed int) random { return random{rand.New(rand.NewPCG(uint64(seed), 1))} }

func pick[T any](r random, from ...T) T { return from[r.IntN(len(from))] }

// format returns a pattern for lines, in which %d and the like are yet to be filled in.
func (r random) format() string {
	var format strings.Builder
	for range r.IntN(9) {
		format.WriteString(pick(r, "loss", "Loss", "error", "RuntimeError", "face", "fp16", "e", "a.b", "x*y", "é", "É", "内存", "不足", "\xff", "\x00",
			"%d", "%d", "%d.%d", "%x", "%id", "%id", "%ID", "%long", "%name", "\x1b[31m", "\x1b[0m", "\x1b]8;;12ab\a", "\x1b7"))
		format.WriteString(pick(r, " ", " ", "", "", "=", ": ", "/", "-", "?"))
	}
	return format.String()
}

var blanks = regexp.MustCompile(`%(d|x|id|ID|long|name)`)

func (r random) fill(format string) string {
	return blanks.ReplaceAllStringFunc(format, func(blank string) string {
		switch blank {
		case "%d":
			return fmt.Sprint(r.IntN(pick(r, 3, 30, 30, 1200)))
		case "%x":
			return fmt.Sprintf("%x", r.IntN(1<<17))
		case "%id":
			return fmt.Sprintf("%08x", r.Uint32())
		case "%ID":
			return fmt.Sprintf("%012X", r.Int64N(1<<48))
		case "%long":
			return fmt.Sprint(9_999_999_000 + r.IntN(2000))
		}
		return string([]rune{'g' + r.Int32N(20), 'g' + r.Int32N(20), 'g' + r.Int32N(20)})
	})
}

// print adds a block to a source. Times often tie, within and across sources.
func (r random) print(store *memory, source int64, formats []string, most int) {
	var time int64
	if lines := store.lines[source]; len(lines) > 0 {
		time = lines[len(lines)-1].Time
	}
	lines := make([]Line, 1+r.IntN(most))
	for i := range lines {
		time += pick[int64](r, 0, 0, 1, 5)
		lines[i] = Line{Time: time, Stream: pick(r, Stdout, Stdout, Stderr), Text: []byte(r.fill(pick(r, formats...)))}
	}
	store.add(source, lines...)
}

// scanned is a line as the plain scan sees it.
type scanned struct {
	found
	plain string
	words []string
}

var (
	escapes   = regexp.MustCompile("\x1b\\[[0-9]*m|\x1b\\][^\a]*\a|\x1b7")
	plainWord = regexp.MustCompile(`\p{Han}|[^\p{Han} \n\t\r,'";=()\[\]{}?@&<>/:]+`)
)

func scanAll(store *memory) (all []scanned) {
	for source, lines := range store.lines {
		for i, line := range lines {
			plain := escapes.ReplaceAllString(string([]rune(string(line.Text))), "")
			all = append(all, scanned{
				found{Key{line.Time, source, int64(i + 1)}, line.Stream, string(line.Text)}, plain, plainWord.FindAllString(strings.ToLower(plain), -1),
			})
		}
	}
	slices.SortFunc(all, func(a, b scanned) int { return a.Compare(b.Key) })
	return all
}

func glob(pattern, word []rune) bool {
	switch {
	case len(pattern) == 0:
		return len(word) == 0
	case pattern[0] == '*':
		return glob(pattern[1:], word) || len(word) > 0 && glob(pattern, word[1:])
	}
	return len(word) > 0 && (pattern[0] == '?' || pattern[0] == word[0]) && glob(pattern[1:], word[1:])
}

type predicate func(scanned) bool

// phrase returns some neighbouring words of a line, maybe changed or with wildcards.
func (r random) phrase(all []scanned) (string, predicate) {
	words := pick(r, all...).words
	if len(words) == 0 {
		words = []string{"loss"}
	}
	words = words[r.IntN(len(words)):]
	var patterns [][]rune
	var texts []string
	for _, word := range words[:min(len(words), pick(r, 1, 1, 1, 2, 3))] {
		pattern := []rune(word)
		if at := r.IntN(len(pattern)); at > 0 {
			switch r.IntN(8) {
			case 0:
				pattern = append(pattern[:at], '*')
			case 1, 2:
				pattern[at] = pick(r, '?', '*', '7')
			}
		}
		if pattern[0] == '*' {
			pattern[0] = 'x'
		}
		patterns, texts = append(patterns, pattern), append(texts, pick(r, string(pattern), strings.ToUpper(string(pattern))))
	}
	text := strings.Join(texts, " ")
	if len(texts) > 1 || text == "NOT" {
		text = `"` + text + `"`
	}
	return text, func(line scanned) bool {
		for start := 0; start+len(patterns) <= len(line.words); start++ {
			if slices.EqualFunc(patterns, line.words[start:start+len(patterns)], func(p []rune, word string) bool { return glob(p, []rune(word)) }) {
				return true
			}
		}
		return false
	}
}

func (r random) words(all []scanned, depth int) (string, predicate) {
	if depth == 0 || r.IntN(2) == 0 {
		return r.phrase(all)
	}
	left, a := r.words(all, depth-1)
	right, b := r.words(all, depth-1)
	switch r.IntN(3) {
	case 0:
		return "(" + left + " OR " + right + ")", func(l scanned) bool { return a(l) || b(l) }
	case 1:
		return "(" + left + pick(r, " ", " AND ") + right + ")", func(l scanned) bool { return a(l) && b(l) }
	}
	return "NOT " + left, func(l scanned) bool { return !a(l) }
}

func (r random) query(all []scanned) (string, Mode, predicate) {
	switch r.IntN(4) {
	case 0:
		text := []rune(pick(r, all...).plain + "1")
		text = text[r.IntN(len(text)):]
		part := strings.Map(unicode.ToLower, string(text[:min(len(text), 1+r.IntN(10))]))
		return part, ModeText, func(l scanned) bool { return strings.Contains(strings.ToLower(l.plain), part) }
	case 1:
		var pattern string
		for range 1 + r.IntN(4) {
			pattern += pick(r, `\d`, `\d+`, `[0-4]`, `[a-c]{2}`, `1`, `9{3}`, `.`, `.*`, `\b`, `\B`, `^`, `$`, `(?i:loss)`, `(e|2)`, `[ =]`, `\pL`, `[1-8].{9}`)
		}
		expression := regexp.MustCompile(pattern)
		return pattern, ModeRegex, func(l scanned) bool { return expression.MatchString(l.plain) }
	}
	text, matches := r.words(all, 2)
	return text, ModeWords, matches
}
