package reading

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/trainyard/trainyard/jobspec"
)

// Text returns a file as Linux wants it, whatever saved it: without a byte
// order mark, and with a line feed after each line.
func Text(data []byte) (string, error) {
	if len(data) > jobspec.MaxSpecBytes {
		return "", &jobspec.SyntaxError{Message: fmt.Sprintf("the file is larger than %s: upload long scripts and data as code", jobspec.Size(jobspec.MaxSpecBytes).Rounded())}
	}
	text := string(bytes.TrimPrefix(data, []byte("\ufeff")))
	// A lone CR among line feeds is the script's own, as in a progress line.
	if !strings.Contains(text, "\n") {
		text = strings.ReplaceAll(text, "\r", "\n")
	}
	lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	for i, line := range lines {
		if !utf8.ValidString(line) || strings.Contains(line, "\x00") {
			return "", &jobspec.SyntaxError{Line: i + 1, Message: "the file is not text: save it as UTF-8"}
		}
		lines[i] = strings.TrimRight(line, "\r")
	}
	return strings.Join(lines, "\n") + "\n", nil
}

// Typeset returns why a character that a word processor puts in cannot stand
// for the plain one, or nil for any other.
func Typeset(c rune, startsWord bool) error {
	switch {
	case strings.ContainsRune(jobspec.CurlyQuotes, c):
		return fmt.Errorf(`has the curly quote %c: write a straight one, " or '`, c)
	case startsWord && strings.ContainsRune("–—−‑", c):
		return fmt.Errorf("has the dash %c: write plain hyphens, - or --", c)
	case c > unicode.MaxASCII && (unicode.IsSpace(c) || c == '\u200b' || c == '\ufeff'):
		return fmt.Errorf("has a no-break or invisible space (%U): write a plain one", c)
	}
	return nil
}

// Words splits a directive's line at blanks, with quotes and without variables.
// In Slurm's, a backslash escapes and # starts a comment even inside a word.
func Words(line string, dialect jobspec.Dialect) (words []string, err error) {
	var (
		word            strings.Builder
		quote           rune
		inWord, escaped bool
	)
	end := func() {
		if inWord {
			words = append(words, word.String())
		}
		word.Reset()
		inWord = false
	}
	for _, c := range line {
		switch {
		case escaped:
			word.WriteRune(c)
			escaped = false
		case c == '\\' && dialect == jobspec.Slurm:
			escaped, inWord = true, true
		case c == quote:
			quote = 0
		case quote != 0:
			word.WriteRune(c)
		case c == '"' || c == '\'':
			quote, inWord = c, true
		case c == '#' && (dialect == jobspec.Slurm || !inWord):
			end()
			return words, nil
		case c == ' ' || c == '\t':
			end()
		default:
			if err := Typeset(c, !inWord); err != nil {
				return nil, err
			}
			word.WriteRune(c)
			inWord = true
		}
	}
	if quote != 0 && strings.ContainsAny(word.String(), jobspec.CurlyQuotes) {
		return nil, errors.New("has a straight quote that a curly quote closes: make both straight")
	} else if quote != 0 {
		return nil, fmt.Errorf("has a %c that is not closed", quote)
	}
	end()
	return words, nil
}
