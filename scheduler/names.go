package scheduler

import (
	"fmt"
	"slices"
	"strings"
)

// listNames writes a few distinct names for a message, and counts the rest.
func listNames(names []string) string {
	const shown = 4
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}
