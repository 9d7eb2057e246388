package logs

import (
	"bytes"
	"strings"
	"unicode"
	"unicode/utf8"
)

// delimiters are the characters between words.
const delimiters = " \n\t\r,'\";=()[]{}?@&<>/:"

const escape = 0x1b

func isDelimiter(r rune) bool {
	return r < utf8.RuneSelf && strings.IndexByte(delimiters, byte(r)) >= 0
}

// standsAlone reports whether a character is a word of its own, as in Chinese
// and Japanese. It must agree with aloneClass.
func standsAlone(r rune) bool {
	return r >= 0x2e80 && (r == 'ー' || unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana))
}

const aloneClass = `\p{Han}\p{Hiragana}\p{Katakana}ー`

// EscapeLength returns the length of the terminal escape that text starts
// with, or 0. One that is cut short ends where it stops making sense.
func EscapeLength(text []byte) int {
	if len(text) == 0 || text[0] != escape {
		return 0
	}
	skip := func(at int, low, high byte) int {
		for at < len(text) && low <= text[at] && text[at] <= high {
			at++
		}
		return at
	}
	var at int
	switch {
	case len(text) > 1 && text[1] == ']': // a title or a link, up to BEL or the next escape
		for at = 2; at < len(text) && text[at] != escape; at++ {
			if text[at] == '\a' {
				return at + 1
			}
		}
		return at
	case len(text) > 1 && text[1] == '[':
		at = skip(2, 0x20, 0x3f)
	default:
		at = skip(1, 0x20, 0x2f)
	}
	if at < len(text) && 0x30 <= text[at] && text[at] <= 0x7e {
		at++
	}
	return at
}

// Plain returns text without its terminal escapes, which is what queries see.
func Plain(text []byte) []byte {
	if bytes.IndexByte(text, escape) < 0 {
		return text
	}
	plain := make([]byte, 0, len(text))
	for len(text) > 0 {
		if length := EscapeLength(text); length > 0 {
			text = text[length:]
			continue
		}
		r, size := utf8.DecodeRune(text)
		plain, text = utf8.AppendRune(plain, r), text[size:]
	}
	return plain
}

// Readable returns text with U+FFFD for each byte that is not UTF-8.
func Readable(text []byte) string {
	if utf8.Valid(text) {
		return string(text)
	}
	return string(bytes.Runes(text))
}

// fold returns the one character that stands for all of r's cases.
func fold(r rune) rune {
	if r < utf8.RuneSelf {
		if 'a' <= r && r <= 'z' {
			r -= 'a' - 'A'
		}
		return r
	}
	least := r
	for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
		least = min(least, other)
	}
	return least
}
