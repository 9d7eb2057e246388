// Package lazy puts off work that would otherwise be done when the program
// starts. Every runner is this same program, and would pay for it.
package lazy

import (
	"regexp"
	"sync"
)

// Pattern compiles a regular expression at its first use.
func Pattern(text string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(text) })
}
