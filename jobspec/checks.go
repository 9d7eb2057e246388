package jobspec

import (
	"path"
	"slices"
	"strings"
	"unicode/utf8"
)

// These checks are for what a spec shares with assets and storage.

// CheckLine admits one line of text, of at most maxLength characters.
func (p *Problems) CheckLine(field, text string, maxLength int) {
	if length := utf8.RuneCountInString(text); length > maxLength {
		p.Add(field, "has %d characters, and the limit is %d", length, maxLength)
	} else if !printable(text) {
		p.Add(field, "must be one line of UTF-8 text, without control characters")
	}
}

// CheckImage admits an image's reference, or nothing.
func (p *Problems) CheckImage(field, image string) {
	if strings.Contains(image, " ") || strings.HasPrefix(image, "-") {
		p.Add(field, "must name an image, such as pytorch/pytorch:2.10")
	} else {
		p.CheckLine(field, image, maxPathLength)
	}
}

// CheckPath returns a path in its shortest form. It admits no "..", since
// where that leads depends on links that only the nodes can see.
func (p *Problems) CheckPath(field, name string) (clean string, ok bool) {
	before := len(*p)
	if p.CheckLine(field, name, maxPathLength); slices.Contains(strings.Split(name, "/"), "..") {
		p.Add(field, "must not have .. in it")
	}
	return path.Clean(name), len(*p) == before
}

// CheckMountPath is CheckPath for a place to mount something, which must leave
// the system's own folders as they are.
func (p *Problems) CheckMountPath(field, name string) (clean string, ok bool) {
	clean, ok = p.CheckPath(field, name)
	top, below, _ := strings.Cut(strings.TrimPrefix(clean, "/"), "/")
	switch {
	case !ok:
	case !path.IsAbs(clean):
		p.Add(field, "must be an absolute path, such as /mnt/data")
	case slices.Contains([]string{"", "bin", "dev", "etc", "lib", "lib64", "proc", "sbin", "sys"}, top),
		below == "" && slices.Contains([]string{"run", "tmp", "usr", "var"}, top):
		p.Add(field, "must not be one of the system's folders; choose one such as /mnt/data")
	default:
		return clean, true
	}
	return clean, false
}
