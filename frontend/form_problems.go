package frontend

import (
	"cmp"
	"errors"
	"net/http"
	"strconv"
	"strings"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/internal/lazy"
	"github.com/trainyard/trainyard/jobspec"
)

func (f form) refused(problem *client.Problem) form {
	f.Refusal = problem
	return f
}

// renameProblems gives the problems of the API's fields to inputs that go by other names.
func renameProblems(err error, inputs map[string]string) error {
	problems, _ := errors.AsType[jobspec.Problems](err)
	for i, problem := range problems {
		problems[i].Field = cmp.Or(inputs[problem.Field], problem.Field)
	}
	return err
}

func (f form) status() int {
	if f.Refusal == nil {
		return http.StatusOK
	}
	return f.Refusal.Status
}

// Wrong reports whether any of the inputs has a problem.
func (f form) Wrong(names ...string) bool {
	for _, name := range names {
		if len(f.problemsOf(name, "")) > 0 {
			return true
		}
	}
	return false
}

// problemsOf returns the problems of an input and of the fields inside it:
// those of env include env.PATH.
func (f form) problemsOf(name, label string) (messages []string) {
	if f.Refusal == nil {
		return nil
	}
	for _, problem := range f.Refusal.Errors {
		switch rest, ok := strings.CutPrefix(problem.Field, name); {
		case ok && rest == "":
			messages = append(messages, sentence(label+" "+problem.Message))
		case ok && (rest[0] == '.' || rest[0] == '['):
			messages = append(messages, sentence(partName(rest)+" "+problem.Message))
		}
	}
	return messages
}

var lastIndex = lazy.Pattern(`\[\d+\]$`)

// inputOf returns the input that holds a problem's field. All variables share one, as do the items of a list.
func inputOf(field string) string {
	if before, _, found := strings.Cut(field, "env."); found {
		return before + "env"
	}
	if strings.HasPrefix(field, "batch") || strings.HasPrefix(field, "vertex") {
		return "origin"
	}
	for _, list := range []string{"depends_on", "node_labels"} { // their items have fields
		if before, _, found := strings.Cut(field, list); found {
			return before + list
		}
	}
	return lastIndex().ReplaceAllString(field, "")
}

// partOf returns what a problem's field names inside its input, if it is not the whole.
func partOf(field string) string { return partName(strings.TrimPrefix(field, inputOf(field))) }

// partName words the end of a field's path: .PATH is PATH, and [1] is item 2.
func partName(path string) string {
	if index, rest, found := strings.Cut(path, "]"); found && path[0] == '[' {
		if n, err := strconv.Atoi(index[1:]); err == nil {
			return "item " + strconv.Itoa(n+1) + strings.Replace(rest, ".", "'s ", 1)
		}
	}
	return strings.TrimPrefix(path, ".")
}
