package service

import (
	"strings"

	"github.com/trainyard/trainyard/jobspec"
)

// CheckName admits only names that are safe in a URL, a path and a command,
// and that cannot pass for one another.
func CheckName(problems *jobspec.Problems, field, name string, limit int, punctuation string) {
	const alphanumerics = "abcdefghijklmnopqrstuvwxyz0123456789"
	switch {
	case name == "":
		problems.Add(field, "is required")
	case strings.Trim(name, alphanumerics+punctuation) != "":
		problems.Add(field, "may hold only the lower-case letters a to z, digits and %s", strings.Join(strings.Split(punctuation, ""), " "))
	case !strings.Contains(alphanumerics, name[:1]):
		problems.Add(field, "must start with a letter or a digit")
	case len(name) > limit:
		problems.Add(field, "must have at most %d characters", limit)
	}
}
