package engine

import "strings"

// maxHostname is the length of a DNS label.
const maxHostname = 63

// Hostname turns an instance's name into a DNS label, keeping the index at its end.
func Hostname(instance string) string {
	name := strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= '0' && r <= '9' {
			return r
		}
		return '-'
	}, strings.ToLower(instance))
	return strings.TrimLeft(name[max(0, len(name)-maxHostname):], "-")
}
