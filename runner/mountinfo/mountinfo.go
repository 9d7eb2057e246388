// Package mountinfo reads Linux's table of mounts.
package mountinfo

import "strings"

// Path is the table of this process.
const Path = "/proc/self/mountinfo"

// Mount is one line of the table.
type Mount struct {
	Point, Type, Source string
	Options             []string
}

// Parse skips the lines that it cannot read.
func Parse(table string) (mounts []Mount) {
	for line := range strings.Lines(table) {
		before, after, _ := strings.Cut(line, " - ")
		// Split, since a source may be empty.
		place, system := strings.Fields(before), strings.Split(strings.TrimSpace(after), " ")
		if len(place) >= 6 && len(system) >= 2 {
			mounts = append(mounts, Mount{Point: Unescape(place[4]), Type: system[0], Source: Unescape(system[1]), Options: strings.Split(place[5], ",")})
		}
	}
	return mounts
}

// Unescape reads a path as the table and fstab write it.
func Unescape(path string) string {
	return strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`).Replace(path)
}
