package jobspec

import (
	"errors"
	"strings"

	"github.com/trainyard/trainyard/internal/quote"
)

// Lists as flags, forms and shells take them.

// SplitList reads names between commas, as flags and forms take them.
func SplitList(text string) (names []string) {
	for name := range strings.SplitSeq(text, ",") {
		if name = strings.TrimSpace(name); name != "" {
			names = append(names, name)
		}
	}
	return names
}

// ParseLabels reads NAME=VALUE pairs between commas.
func ParseLabels(text string) (map[string]string, error) {
	labels := map[string]string{}
	for _, pair := range SplitList(text) {
		name, value, found := strings.Cut(pair, "=")
		name = strings.TrimSpace(name)
		if _, twice := labels[name]; !found || name == "" || twice {
			return nil, errors.New("must be NAME=VALUE pairs between commas, each name once")
		}
		labels[name] = strings.TrimSpace(value)
	}
	return labels, nil
}

// ShellWords writes arguments as the shell text that passes them on unchanged.
func ShellWords(args []string) string {
	words := make([]string, len(args))
	for i, arg := range args {
		if words[i] = quote.IfNeeded(arg); i == 0 && strings.Contains(arg, "=") {
			words[i] = quote.Words(arg) // or it would set a variable
		}
	}
	return strings.Join(words, " ")
}
