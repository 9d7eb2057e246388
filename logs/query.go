package logs

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

// Mode is how the text of a query is read.
type Mode string

// The modes.
const (
	ModeWords Mode = "words"
	ModeText  Mode = "text"
	ModeRegex Mode = "regex"
)

const (
	// MaxQueryBytes holds a pasted error line several times over.
	MaxQueryBytes = 4096
	// maxTerms bounds a search's memory and time: each has an automaton.
	maxTerms = 256
	// maxInstructions holds the longest text query, and refuses x{1000}y{1000}… .
	maxInstructions = 3 * MaxQueryBytes
	// maxHighlights is more than anyone reads in one line.
	maxHighlights = 100
)

// Query is a parsed search, safe for concurrent use.
type Query struct {
	// Notice explains a query that may not do what its author meant.
	Notice string
	// Suggested is a mode that Notice offers.
	Suggested Mode

	root  node
	terms []*term
}

// node is a term, or an operator over other nodes.
type node struct {
	op       operator
	term     int
	operands []node
}

type operator uint8

const (
	opAnd operator = iota // of no operands: everything
	opOr                  // of no operands: nothing
	opNot
	opTerm
)

// term is a word, a phrase, a substring or a regular expression: each is
// turned into the last.
type term struct {
	program *syntax.Prog
	// finder locates the term for highlighting, as group number group.
	finder func() *regexp.Regexp
	group  int
	// A line with the term has all these keys in its block's filter.
	ids, words []uint64
}

// Parse reads a query. Its errors are for the query's author.
func Parse(text string, mode Mode) (*Query, error) {
	if len(text) > MaxQueryBytes {
		return nil, fmt.Errorf("the query has %d bytes and the limit is %d: search for a part of it", len(text), MaxQueryBytes)
	}
	if mode != ModeRegex {
		text = string(Plain([]byte(Readable([]byte(text)))))
	}
	q := &Query{}
	var err error
	switch {
	case mode == "" || mode == ModeWords:
		err = q.parseWords(text)
	case mode != ModeText && mode != ModeRegex:
		err = fmt.Errorf("mode must be words, text or regex, not %q", mode)
	case text == "":
	case mode == ModeText:
		q.root, err = q.addTerm("(?i)"+regexp.QuoteMeta(text), &term{})
	default:
		q.root, err = q.addTerm(text, &term{})
	}
	return q, err
}

func (q *Query) addTerm(pattern string, t *term) (node, error) {
	if len(q.terms) == maxTerms {
		return node{}, fmt.Errorf("the query has more than %d words: search for fewer, or use text mode", maxTerms)
	}
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err == nil {
		t.program, err = syntax.Compile(parsed.Simplify())
	}
	if fault, ok := errors.AsType[*syntax.Error](err); ok {
		return node{}, fmt.Errorf("the regular expression is not valid RE2: %s: %q", fault.Code, fault.Expr)
	} else if err != nil {
		return node{}, err
	}
	if len(t.program.Inst) > maxInstructions {
		return node{}, errors.New("the query is too complex: use fewer or smaller repetitions")
	}
	t.finder = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
	q.terms = append(q.terms, t)
	return node{op: opTerm, term: len(q.terms) - 1}, nil
}

// SelectsAll reports whether the query is blank.
func (q *Query) SelectsAll() bool { return q.root.op == opAnd && len(q.root.operands) == 0 }

func (q *Query) usesFilters() bool {
	return slices.ContainsFunc(q.terms, func(t *term) bool { return len(t.ids)+len(t.words) > 0 })
}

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
	t := terms[n.term]
	if t.group == 0 {
		for _, match := range t.finder().FindAllStringIndex(text, maxHighlights) {
			if match[0] < match[1] {
				found = append(found, Range{match[0], match[1]})
			}
		}
		return found
	}
	// Two words may share the delimiter between them, so each search starts at it.
	for at, count := 0, 0; count < maxHighlights && at < len(text); count++ {
		match := t.finder().FindStringSubmatchIndex(text[at:])
		if match == nil {
			break
		}
		found = append(found, Range{at + match[2], at + match[3]})
		at += match[3]
	}
	return found
}

func firstRune(text string) rune {
	r, _ := utf8.DecodeRuneInString(text)
	return r
}
