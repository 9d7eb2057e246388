package jobspec

import (
	"strings"

	"github.com/goccy/go-yaml/token"
)

// The YAML library takes quadratic time or memory on some shapes of input, and
// cannot be interrupted, so those are refused beforehand. JSON has no such limits.
const (
	// maxMarks bounds the characters that can each become a token of 200 bytes.
	maxMarks = 100_000
	// maxRescans bounds the bytes read again: each tab and < reads the rest of its line.
	maxRescans = 50_000_000
	// maxBlankLines bounds a run of them, which is trimmed from a block one copy at a time.
	maxBlankLines = 200
	// maxTokens bounds a mapping, which is copied once for each of its keys.
	maxTokens = 20_000
	// maxKeyBytes bounds a key, which is copied into the path of everything below it.
	maxKeyBytes = 512
)

func tooIntricate(most int, what string) error {
	return syntaxError(0, "the spec has more than %d %s, which is too many for YAML: shorten it, or write it as JSON", most, what)
}

// checkText refuses what would make the lexer slow.
func checkText(text string) error {
	marks, rescans, blankLines := 0, 0, 0
	for _, mark := range "[]{},:?&*!#%@`'\"|>-\t\n" {
		marks += strings.Count(text, string(mark))
	}
	for line := range strings.Lines(text) {
		rescans += len(line) * (strings.Count(line, "\t") + strings.Count(line, "<"))
		if blankLines++; strings.TrimSpace(line) != "" {
			blankLines = 0
		}
		switch {
		case marks > maxMarks:
			return tooIntricate(maxMarks, "lines, tabs and punctuation marks")
		case blankLines > maxBlankLines:
			return tooIntricate(maxBlankLines, "blank lines in a row")
		case rescans > maxRescans:
			return syntaxError(0, "the spec has too many tabs or < signs on long lines for YAML: shorten them, or write it as JSON")
		}
	}
	return nil
}

// checkTokens refuses what would make the parser slow.
func checkTokens(tokens token.Tokens) error {
	var (
		brackets int
		columns  []int // of the blocks that are open
		previous = &token.Token{Position: &token.Position{}}
	)
	open := func(start *token.Token) {
		if brackets > 0 {
			return
		}
		for len(columns) > 0 && columns[len(columns)-1] >= start.Position.Column {
			columns = columns[:len(columns)-1]
		}
		columns = append(columns, start.Position.Column)
	}
	for _, t := range tokens {
		switch t.Type {
		case token.CommentType:
			continue
		case token.SequenceStartType, token.MappingStartType:
			brackets++
		case token.SequenceEndType, token.MappingEndType:
			brackets = max(0, brackets-1)
		case token.SequenceEntryType, token.MappingKeyType:
			open(t)
		case token.MappingValueType:
			if len(previous.Value) > maxKeyBytes {
				return syntaxError(t.Position.Line, "a key is longer than %d bytes: if this is a value, put it in quotes", maxKeyBytes)
			}
			open(previous)
		}
		if previous = t; brackets+len(columns) > maxDepth {
			return tooDeep(t.Position.Line)
		}
	}
	if len(tokens) > maxTokens {
		return tooIntricate(maxTokens, "keys, values and marks")
	}
	return nil
}
