package access

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
)

// Limits on what people type, in characters.
const (
	// MaxUsername has room for an email address.
	MaxUsername = 128
	// MaxWorkspaceName fits a DNS label, and so a Kubernetes label.
	MaxWorkspaceName = 63
	// MaxDescription is a long paragraph.
	MaxDescription = 1000
	// MinPassword rules out the passwords that fall to a short search.
	MinPassword = 8
	// MaxPassword is far above any pass phrase.
	MaxPassword = 1024
)

// canonicalUsername forgives the capital and the space that phones add.
func canonicalUsername(username string) string {
	return strings.ToLower(strings.TrimSpace(models.Storable(username)))
}

// checkName admits only names that are safe in a URL, a path and a command,
// and that cannot pass for one another.
func checkName(problems *jobspec.Problems, field, name string, limit int, punctuation string) {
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

func checkPassword(problems *jobspec.Problems, password string) {
	switch length := utf8.RuneCountInString(password); {
	case length < MinPassword:
		problems.Add("password", "must have at least %d characters", MinPassword)
	case length > MaxPassword:
		problems.Add("password", "must have at most %d characters", MaxPassword)
	}
}

func checkDescription(problems *jobspec.Problems, description string) {
	switch {
	case !utf8.ValidString(description) || strings.ContainsRune(description, 0):
		problems.Add("description", "must be UTF-8 text without NUL characters")
	case utf8.RuneCountInString(description) > MaxDescription:
		problems.Add("description", "must have at most %d characters", MaxDescription)
	}
}

// checkRoles returns the roles in order, each once.
func checkRoles(problems *jobspec.Problems, roles []string) []string {
	var known []string
	for _, role := range rbac.BuiltInRoles {
		known = append(known, role.Name)
	}
	choices := strings.Join(known, ", ")
	if len(roles) == 0 {
		problems.Add("roles", "must name at least one of %s; to take all roles away, remove the member", choices)
	}
	roles = slices.Compact(slices.Sorted(slices.Values(roles)))
	unknown := slices.DeleteFunc(slices.Clone(roles), func(role string) bool { return slices.Contains(known, role) })
	if len(unknown) > 0 {
		problems.Add("roles", "may name only %s, not %.40q", choices, unknown[:min(len(unknown), len(known))])
	}
	return roles
}
