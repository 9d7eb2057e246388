package scheduler

import (
	"slices"

	"github.com/trainyard/trainyard/internal/prose"
)

// listNames writes a few distinct names for a message, and counts the rest.
func listNames(names []string) string {
	const shown = 4
	return prose.FirstFew(slices.Compact(slices.Sorted(slices.Values(names))), shown)
}
