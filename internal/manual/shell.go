package manual

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// IsShell says whether the block is shell text, to be run or not.
func (b Block) IsShell() bool { return strings.HasPrefix(b.Kind, "sh ") }

// IsRun says whether the tests run the block.
func (b Block) IsRun() bool { return b.Kind == "sh run" || b.Kind == "sh refused" }

func (b Block) parse() (*syntax.File, error) {
	return syntax.NewParser().Parse(strings.NewReader(b.Text), b.Where)
}

// Statements returns the outermost statements of a shell block, as they are written.
func (b Block) Statements() (statements []string, err error) {
	file, err := b.parse()
	if err != nil {
		return nil, err
	}
	for _, statement := range file.Stmts {
		var printed strings.Builder
		if err := syntax.NewPrinter().Print(&printed, statement); err != nil {
			return nil, err
		}
		statements = append(statements, printed.String())
	}
	return statements, nil
}

// Calls returns the words of each command of a shell block, also of those in pipes, loops and $(…).
// What only a running shell knows, such as a variable's value, is given as 1, which passes for a name and for a number.
func (b Block) Calls() (calls [][]string, err error) {
	file, err := b.parse()
	if err != nil {
		return nil, err
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 {
			var words []string
			for _, word := range call.Args {
				words = append(words, literal(word.Parts))
			}
			calls = append(calls, words)
		}
		return true
	})
	return calls, nil
}

func literal(parts []syntax.WordPart) (word string) {
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			word += part.Value
		case *syntax.SglQuoted:
			word += part.Value
		case *syntax.DblQuoted:
			word += literal(part.Parts)
		default:
			word += "1"
		}
	}
	return word
}

// TrainyardArgs returns what a call gives to trainyard, also through sudo or go run.
func TrainyardArgs(call []string) (args []string, ok bool) {
	if len(call) > 2 && call[0] == "go" && call[1] == "run" && call[2] == "./cmd/trainyard" {
		return call[3:], true
	}
	if call[0] == "sudo" {
		if call = call[1:]; slices.Index(call, "-u") == 0 {
			call = call[min(2, len(call)):]
		}
	}
	if len(call) == 0 || call[0] != "trainyard" {
		return nil, false
	}
	return call[1:], true
}
