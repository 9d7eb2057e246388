package jobspec

import (
	"fmt"
	"strings"
)

// Problem is one thing wrong with one field.
type Problem struct {
	// Field is a path such as roles[0].gpus.
	Field string `json:"field"`
	// Message continues a sentence that starts with the field.
	Message string `json:"message"`
	// Line is where the field stands in the file, if it came from one.
	Line int `json:"line,omitempty"`
} // @name FieldProblem

func (p Problem) String() string {
	text := strings.TrimSpace(p.Field + " " + p.Message)
	if p.Line > 0 {
		return fmt.Sprintf("line %d: %s", p.Line, text)
	}
	return text
}

// Problems is everything that is wrong with one input.
type Problems []Problem

// Add records a problem with a field.
func (p *Problems) Add(field, format string, args ...any) {
	*p = append(*p, Problem{Field: field, Message: fmt.Sprintf(format, args...)})
}

func (p Problems) Error() string {
	texts := make([]string, len(p))
	for i, problem := range p {
		texts[i] = problem.String()
	}
	return strings.Join(texts, "; ")
}

// Err returns the problems as an error, or nil if there are none.
func (p Problems) Err() error {
	if len(p) == 0 {
		return nil
	}
	return p
}
