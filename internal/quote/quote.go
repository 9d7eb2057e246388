// Package quote writes words so that a POSIX shell reads them back unchanged.
package quote

import "strings"

const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:,+@%="

// Words quotes every word, and joins them. It is for scripts.
func Words(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(quoted, " ")
}

// IfNeeded quotes an argument only if it must. It is for commands that people read.
func IfNeeded(word string) string {
	if word != "" && strings.Trim(word, plain) == "" {
		return word
	}
	return Words(word)
}
