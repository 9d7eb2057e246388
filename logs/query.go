package logs

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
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
	// finder locates the term for highlighting. If anchored, it is
	// tried only where the folded character first is, which is much quicker.
	finder   func() *regexp.Regexp
	anchored bool
	first    rune
	// startsWord says that no letter may come just before the term.
	startsWord bool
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
		q.root, err = q.addLiteral(&term{}, text, "(?i)("+regexp.QuoteMeta(text)+")")
	default:
		q.root, err = q.addTerm(&term{}, text, text)
	}
	return q, err
}

// addLiteral adds a term that starts with text's first character, and is the first group of pattern.
func (q *Query) addLiteral(t *term, text, pattern string) (node, error) {
	t.anchored, t.first = true, fold(firstRune(text))
	finder := "^" + pattern
	if t.startsWord {
		pattern = `(?:^|` + wordEdge + `)` + pattern
	}
	return q.addTerm(t, pattern, finder)
}

func (q *Query) addTerm(t *term, pattern, finder string) (node, error) {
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
	t.finder = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(finder) })
	q.terms = append(q.terms, t)
	return node{op: opTerm, term: len(q.terms) - 1}, nil
}

// SelectsAll reports whether the query is blank.
func (q *Query) SelectsAll() bool { return q.root.op == opAnd && len(q.root.operands) == 0 }

func (q *Query) hasIDs() bool {
	return slices.ContainsFunc(q.terms, func(t *term) bool { return len(t.ids) > 0 })
}

func (q *Query) hasWords() bool {
	return slices.ContainsFunc(q.terms, func(t *term) bool { return len(t.words) > 0 })
}

func firstRune(text string) rune {
	r, _ := utf8.DecodeRuneInString(text)
	return r
}
