package jobspec

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// SyntaxError says that the input cannot be read as a spec at all.
type SyntaxError struct {
	// Line is 0 when the fault is not on one line.
	Line    int
	Message string
}

func (e *SyntaxError) Error() string { return Problem{Line: e.Line, Message: e.Message}.String() }

func syntaxError(line int, format string, args ...any) error {
	return &SyntaxError{Line: line, Message: fmt.Sprintf(format, args...)}
}

// Parse reads a spec in YAML or JSON, and validates it. The error is a
// *SyntaxError if the input is unreadable, and otherwise Problems with
// everything that is wrong, beside a spec that holds what could be read.
func Parse(data []byte) (Spec, error) {
	spec, d, err := decode(data)
	if err != nil {
		return spec, err
	}
	for _, problem := range spec.Validate() {
		if !d.rejected(problem.Field) {
			problem.Line = d.lineOf(problem.Field)
			d.problems = append(d.problems, problem)
		}
	}
	slices.SortStableFunc(d.problems, func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
	return spec, d.problems.capped().Err()
}

// Decode is Parse without Validate, for a spec that is yet to be completed.
func Decode(data []byte) (Spec, error) {
	spec, d, err := decode(data)
	if err != nil {
		return spec, err
	}
	return spec, d.problems.capped().Err()
}

// Locate gives lines to problems that were found elsewhere, as by a server, with
// a spec that was read from data. A key that has been changed since gets none,
// and a problem that has a line keeps it.
func (p Problems) Locate(spec Spec, data []byte) {
	written, d, err := decode(data)
	if err != nil {
		return
	}
	for i, key := range keysOf(reflect.TypeFor[Spec]()) {
		if !reflect.DeepEqual(reflect.ValueOf(spec).Field(i).Interface(), reflect.ValueOf(written).Field(i).Interface()) {
			continue
		}
		for j, problem := range p {
			if rest, ok := strings.CutPrefix(problem.Field, key); ok && problem.Line == 0 && (rest == "" || rest[0] == '.' || rest[0] == '[') {
				p[j].Line = d.lineOf(problem.Field)
			}
		}
	}
}

func decode(data []byte) (Spec, *decoder, error) {
	var spec Spec
	root, err := ReadTree(data)
	if err != nil {
		return spec, nil, err
	}
	if root.kind != mapping {
		return spec, nil, syntaxError(root.line, "a job spec is a set of keys and values, such as \"name: train\"")
	}
	d := &decoder{lines: map[string]int{}, unreadable: map[string]bool{}}
	d.value("", root, reflect.ValueOf(&spec).Elem())
	return spec, d, nil
}

// Node is a value of either format, with scalars as their source text.
type Node struct {
	kind    nodeKind
	line    int
	text    string
	items   []*Node
	entries []entry
	// size is about the length of the node's text with its aliases expanded.
	size int
}

type nodeKind int

const (
	null nodeKind = iota
	scalar
	list
	mapping
)

type entry struct {
	key   string
	line  int
	value *Node
}

// ReadTree reads YAML or JSON within the limits on size, depth and aliases. Its error is a *SyntaxError.
func ReadTree(data []byte) (*Node, error) {
	if len(data) > MaxSpecBytes {
		return nil, syntaxError(0, "the spec is larger than %s: upload long scripts as code", Size(MaxSpecBytes).Rounded())
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	for i, line := range bytes.Split(data, []byte("\n")) {
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return nil, syntaxError(i+1, "the spec is not text: save it as UTF-8")
		}
	}
	// YAML parsers get JSON's escapes and tabs wrong, so JSON has its own reader.
	if json.Valid(data) {
		return readJSON(data)
	}
	return readYAML(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)))
}

func tooDeep(line int) error {
	return syntaxError(line, "the spec is nested more than %d levels deep", maxDepth)
}

// capped keeps the first problems, and says that there are more.
func (p Problems) capped() Problems {
	if len(p) <= maxProblems {
		return p
	}
	return append(p[:maxProblems:maxProblems], Problem{Message: "and more: only the first " + strconv.Itoa(maxProblems) + " problems are listed"})
}

// Excerpt makes a user's text short and harmless enough for a message.
func Excerpt(text string) string {
	short := fmt.Sprintf("%.*s", maxQuoted, text)
	if len(short) < len(text) {
		short += "…"
	}
	if short == "" || !printable(short) {
		return strconv.Quote(short)
	}
	return short
}

func keyPath(parent, key string) string {
	if parent == "" {
		return Excerpt(key)
	}
	return parent + "." + Excerpt(key)
}

func indexPath(parent string, index int) string { return parent + "[" + strconv.Itoa(index) + "]" }

func parentPath(path string) string { return path[:max(0, strings.LastIndexAny(path, ".["))] }
