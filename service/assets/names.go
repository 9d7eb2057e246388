package assets

import (
	"strings"

	"github.com/trainyard/trainyard/jobspec"
)

const (
	letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	digits  = "0123456789"
)

// checkName admits only names that are safe in a URL, a path and a command,
// and that cannot pass for an id.
func checkName(problems *jobspec.Problems, field, name string) {
	switch {
	case name == "":
		problems.Add(field, "is required")
	case len(name) > MaxName || strings.Trim(name, letters+digits+"._-") != "" || !strings.Contains(letters+digits, name[:1]):
		problems.Add(field, "must be up to %d letters, digits and . _ -, with a letter or a digit first", MaxName)
	case strings.Trim(name, digits) == "":
		problems.Add(field, "must not be a number, which stands for an id")
	}
}

func checkSecretName(problems *jobspec.Problems, field, name string) {
	if name == "" || len(name) > MaxName || strings.Trim(name, letters+digits+"_") != "" || strings.Contains(digits, name[:1]) {
		problems.Add(field, "must be a variable's name, such as HF_TOKEN: up to %d letters, digits and underscores, with no digit first", MaxName)
	}
}
