package jobspec

import (
	"slices"
	"strings"
	"unicode"
)

// HasGPUType reports whether a GPU's name has all the words of a wanted type, in
// any case: A100 matches "NVIDIA A100-SXM4-80GB", and A10 does not.
func HasGPUType(name, wanted string) bool {
	have, words := typeWords(name), typeWords(wanted)
	return len(words) > 0 && !slices.ContainsFunc(words, func(word string) bool { return !slices.Contains(have, word) })
}

func typeWords(name string) []string {
	return strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// SharesGPU reports whether any role asks for a fraction of a GPU.
func (s Spec) SharesGPU() bool {
	return slices.ContainsFunc(s.Roles, func(role Role) bool { return role.GPUs > 0 && role.GPUs < One })
}
