package jobspec

import (
	"errors"
	"slices"
	"strings"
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

// SharesGPU reports whether any role asks for a fraction of a GPU.
func (s Spec) SharesGPU() bool {
	return slices.ContainsFunc(s.Roles, func(role Role) bool { return role.GPUs > 0 && role.GPUs < One })
}
