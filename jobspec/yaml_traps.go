package jobspec

import (
	"strings"

	"github.com/goccy/go-yaml/token"
)

// continuation ends a line of shell text that goes on in the next.
const continuation = " \\\n"

// CurlyQuotes are what word processors and chat programs make of ' and ".
const CurlyQuotes = "“”„‘’"

// checkScalars refuses text that would be read as something other than its writer meant.
func checkScalars(tokens token.Tokens) error {
	inBlock, inLiteral := false, false
	for _, t := range tokens {
		if t.Type == token.CommentType {
			continue
		}
		written := strings.TrimSpace(t.Origin)
		switch {
		case t.Type == token.InvalidType && strings.Contains(t.Origin+t.Error, "\t"):
			return syntaxError(t.Position.Line, "a tab indents this line or stands in a key, and YAML allows only spaces there")
		case t.Type == token.InvalidType:
		case !inBlock && t.Type == token.StringType && strings.IndexAny(t.Value, CurlyQuotes) == 0:
			return syntaxError(t.Position.Line, `the text starts with a curly quote, which quotes nothing: write " or '`)
		case !inBlock && t.Type == token.StringType && (strings.HasPrefix(t.Value, "\u00a0") || strings.Contains(t.Value, ":\u00a0")):
			return syntaxError(t.Position.Line, "a no-break space stands where YAML needs a plain one")
		// The library drops such a tab from plain text, and after one in double quotes it skips a character.
		case !inBlock && t.Type != token.SingleQuoteType && hasInnerTab(written):
			return syntaxError(t.Position.Line, `the text has a tab in it: use a space, or \t between double quotes`)
		// With the lines joined, a shell would pass on an argument that starts with a space.
		case !inLiteral && t.Type != token.DoubleQuoteType && strings.Count(written, continuation) > strings.Count(t.Value, continuation):
			return syntaxError(t.Position.Line, `YAML joins these lines and keeps the \ between them: remove it, or write the text below "|"`)
		}
		inLiteral = t.Type == token.LiteralType
		inBlock = inLiteral || t.Type == token.FoldedType
	}
	return nil
}

func hasInnerTab(text string) bool {
	for line := range strings.Lines(text) {
		if strings.Contains(strings.TrimSpace(line), "\t") {
			return true
		}
	}
	return false
}
