package logs

import (
	"regexp"
	"slices"
	"strings"
)

// The pieces of a word's regular expression.
const (
	delimiterClass = ` \n\t\r,'";=()\[\]{}?@&<>/:`
	wordEdge       = `[` + delimiterClass + aloneClass + `]`
	wordCharacter  = `[^` + delimiterClass + aloneClass + `]`
)

// token is a bracket or an operator, or else words that must be neighbours.
type token struct {
	symbol string
	words  []string
}

// parseWords reads the default mode. Any text is a query: a quote, bracket or
// operator that has no part to play is a delimiter or a plain word.
func (q *Query) parseWords(text string) error {
	if trimmed := strings.TrimSpace(text); trimmed == "" || trimmed == "*" {
		return nil
	}
	p := parser{query: q, tokens: demoteOperators(dropIdleBrackets(q.tokenize(text)))}
	if len(p.tokens) == 0 {
		q.root = node{op: opOr}
		q.Notice, q.Suggested = "The query has only delimiters, which are never part of a word. Text mode finds them.", ModeText
		return nil
	}
	q.root = p.either()
	return p.err
}

func (q *Query) tokenize(text string) (tokens []token) {
	for text != "" {
		quoted := strings.TrimPrefix(text, "#")
		if phrase, rest, closed := strings.Cut(strings.TrimPrefix(quoted, `"`), `"`); strings.HasPrefix(quoted, `"`) && closed {
			var words []string
			for phrase != "" {
				var word string
				if word, phrase = q.cutWord(phrase); word != "" {
					words = append(words, word)
				}
			}
			if text = rest; len(words) > 0 {
				tokens = append(tokens, token{words: words})
			}
			continue
		}
		if text[0] == '(' || text[0] == ')' {
			tokens, text = append(tokens, token{symbol: text[:1]}), text[1:]
			continue
		}
		var word string
		switch word, text = q.cutWord(text); word {
		case "":
		case "AND", "OR", "NOT":
			tokens = append(tokens, token{symbol: word})
		default:
			tokens = append(tokens, token{words: []string{word}})
		}
	}
	return tokens
}

// cutWord takes a word, a run of characters that stand alone, or one delimiter.
func (q *Query) cutWord(text string) (word, rest string) {
	first := firstRune(text)
	endsWord := func(r rune) bool { return r != '?' && isDelimiter(r) || standsAlone(r) }
	if (first == '*' || first == '?') && strings.TrimLeft(text, "*?") != "" && !endsWord(firstRune(strings.TrimLeft(text, "*?"))) {
		q.Notice, q.Suggested = "A word cannot start with a wildcard. Text mode finds any part of a word.", ModeText
	}
	if isDelimiter(first) {
		return "", text[1:]
	}
	if standsAlone(first) {
		rest = strings.TrimLeftFunc(text, standsAlone)
		// Such a word is one character long, so a star after it has nothing to add.
		return text[:len(text)-len(rest)], strings.TrimLeft(rest, "*")
	}
	if end := strings.IndexFunc(text, endsWord); end >= 0 {
		return text[:end], text[end:]
	}
	return text, ""
}

// dropIdleBrackets drops the brackets that are unmatched or empty.
func dropIdleBrackets(tokens []token) (kept []token) {
	var open []int
	for _, t := range tokens {
		switch {
		case t.symbol == "(":
			open = append(open, len(kept))
		case t.symbol == ")" && len(open) == 0:
			continue
		case t.symbol == ")":
			start := open[len(open)-1]
			if open = open[:len(open)-1]; start == len(kept)-1 {
				kept = kept[:start]
				continue
			}
		}
		kept = append(kept, t)
	}
	for _, index := range slices.Backward(open) {
		kept = slices.Delete(kept, index, index+1)
	}
	return kept
}

// demoteOperators makes a plain word of each operator that lacks an operand.
func demoteOperators(tokens []token) []token {
	for i, t := range tokens {
		if t.symbol != "AND" && t.symbol != "OR" && t.symbol != "NOT" {
			continue
		}
		hasRight := i+1 < len(tokens) && tokens[i+1].symbol != ")"
		hasLeft := i > 0 && (tokens[i-1].symbol == "" || tokens[i-1].symbol == ")")
		if !hasRight || !hasLeft && t.symbol != "NOT" {
			tokens[i] = token{words: []string{t.symbol}}
		}
	}
	return tokens
}

// parser reads tokens in which every bracket and operator is sound.
type parser struct {
	query  *Query
	tokens []token
	err    error
}

func (p *parser) take(symbol string) bool {
	found := len(p.tokens) > 0 && p.tokens[0].symbol == symbol
	if found {
		p.tokens = p.tokens[1:]
	}
	return found
}

func (p *parser) either() node {
	n := node{op: opOr, operands: []node{p.both()}}
	for p.take("OR") {
		n.operands = append(n.operands, p.both())
	}
	return n.simplest()
}

func (p *parser) both() node {
	n := node{op: opAnd}
	for len(p.tokens) > 0 && p.tokens[0].symbol != "OR" && p.tokens[0].symbol != ")" {
		p.take("AND")
		n.operands = append(n.operands, p.operand())
	}
	return n.simplest()
}

func (n node) simplest() node {
	if len(n.operands) == 1 {
		return n.operands[0]
	}
	return n
}

func (p *parser) operand() node {
	if p.take("NOT") {
		return node{op: opNot, operands: []node{p.operand()}}
	}
	if p.take("(") {
		defer p.take(")")
		return p.either()
	}
	words := p.tokens[0].words
	p.tokens = p.tokens[1:]
	n, err := p.query.addPhrase(words)
	if p.err == nil {
		p.err = err
	}
	return n
}

// addPhrase adds the term for neighbouring words.
func (q *Query) addPhrase(words []string) (node, error) {
	alone := func(i int) bool { return standsAlone(firstRune(words[i])) }
	t := &term{startsWord: !alone(0)}
	var pattern strings.Builder
	pattern.WriteString("(")
	for i, word := range words {
		if i > 0 && (alone(i-1) || alone(i)) {
			pattern.WriteString(`[` + delimiterClass + `]*`)
		} else if i > 0 {
			pattern.WriteString(`[` + delimiterClass + `]+`)
		}
		exact := true
		for at, r := range word {
			switch {
			case r == '?':
				pattern.WriteString(wordCharacter)
				exact = false
			case r == '*' && at > 0:
				pattern.WriteString(wordCharacter + "*")
				exact = false
			default:
				pattern.WriteString("(?i:" + regexp.QuoteMeta(string(r)) + ")")
			}
		}
		if exact {
			t.ids = appendIDs(t.ids, []byte(word), longHexRuns([]byte(word)))
			visitWords([]byte(word), func(key uint64) { t.words = append(t.words, key) })
		}
	}
	pattern.WriteString(")")
	if !alone(len(words) - 1) {
		pattern.WriteString(`(?:$|` + wordEdge + `)`)
	}
	return q.addLiteral(t, words[0], pattern.String())
}
