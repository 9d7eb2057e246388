package jobspec

import (
	"errors"
	"slices"
	"strings"
	"unicode"
)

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

// HasGPUType reports whether a GPU's name has all the words of a wanted type, in
// any case: A100 matches "NVIDIA A100-SXM4-80GB", and A10 does not.
func HasGPUType(name, wanted string) bool {
	have, words := typeWords(name), typeWords(wanted)
	return len(words) > 0 && !slices.ContainsFunc(words, func(word string) bool { return !slices.Contains(have, word) })
}

func typeWords(name string) []string {
	return strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// ShellWords writes arguments as the shell text that passes them on unchanged.
func ShellWords(args []string) string {
	const plain = lowerCase + upperCase + digits + "_-./:,+@%="
	words := make([]string, len(args))
	for i, arg := range args {
		words[i] = arg
		if arg == "" || strings.Trim(arg, plain) != "" || i == 0 && strings.Contains(arg, "=") {
			words[i] = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

// SharesGPU reports whether any role asks for a fraction of a GPU.
func (s Spec) SharesGPU() bool {
	return slices.ContainsFunc(s.Roles, func(role Role) bool { return role.GPUs > 0 && role.GPUs < One })
}
