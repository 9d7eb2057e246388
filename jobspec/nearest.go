package jobspec

import "strings"

// Nearest returns the valid word that word most likely stands for, or "" if
// none is close.
func Nearest(word string, valid []string) string {
	if word == "" || len(word) > MaxNameLength {
		return ""
	}
	typed := strings.ToLower(word)
	nearest, least := "", 0
	for _, candidate := range valid {
		meant := strings.ToLower(candidate)
		edits := editDistance([]rune(typed), []rune(meant))
		near := edits <= max(1, max(len(typed), len(meant))/3) ||
			min(len(typed), len(meant)) >= 3 && (strings.Contains(typed, meant) || strings.Contains(meant, typed))
		if near && (nearest == "" || edits < least) {
			nearest, least = candidate, edits
		}
	}
	return nearest
}

// editDistance counts insertions, deletions, replacements and swaps of neighbours.
func editDistance(a, b []rune) int {
	table := make([][]int, len(a)+1)
	for i := range table {
		table[i] = make([]int, len(b)+1)
		for j := range table[i] {
			if i == 0 || j == 0 {
				table[i][j] = i + j
				continue
			}
			replace := table[i-1][j-1]
			if a[i-1] != b[j-1] {
				replace++
			}
			table[i][j] = min(replace, table[i-1][j]+1, table[i][j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				table[i][j] = min(table[i][j], table[i-2][j-2]+1)
			}
		}
	}
	return table[len(a)][len(b)]
}
