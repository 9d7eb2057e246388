package access

import (
	"strings"
	"unicode/utf8"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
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
