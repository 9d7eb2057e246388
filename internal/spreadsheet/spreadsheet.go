// Package spreadsheet keeps users' text from becoming a formula in a CSV export.
package spreadsheet

import (
	"strings"
	"unicode"
)

// formulaMarks start a formula. East Asian spreadsheets also take the wide forms.
const formulaMarks = "=+-@＝＋－＠"

// Text returns a cell for encoding/csv that a spreadsheet shows as text. What it
// would compute, or read as a number, date or truth value, gets an apostrophe in
// front, and so does an apostrophe, so that a program can always take the first off.
func Text(text string) string {
	// Importers trim the cell before they look at it.
	trimmed := strings.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) })
	if trimmed == "" {
		return text
	}
	first := []rune(trimmed)[0]
	if strings.ContainsRune(formulaMarks+"'", first) || looksLikeValue(trimmed) {
		return "'" + text
	}
	return text
}

// looksLikeValue catches names such as 007, 1e5, 3-4 and true, which would lose their spelling.
func looksLikeValue(text string) bool {
	numeric := strings.Trim(text, "0123456789.,:/%eE+- ") == "" && strings.ContainsAny(text[:1], "0123456789.")
	return numeric || strings.EqualFold(text, "true") || strings.EqualFold(text, "false")
}
