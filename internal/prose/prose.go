// Package prose writes the parts of messages that people read.
package prose

import (
	"fmt"
	"strings"
)

// Count writes "1 node", "3 nodes" or "0.5 GPUs".
func Count(number any, noun string) string {
	text := fmt.Sprint(number)
	if text != "1" {
		noun += "s"
	}
	return text + " " + noun
}

// FirstFew lists at most so many names, and counts the rest.
func FirstFew(names []string, most int) string {
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

// Cut returns the start of a text, as valid UTF-8 of at most so many bytes.
func Cut(text string, bytes int) string {
	return strings.ToValidUTF8(text[:min(len(text), bytes)], "")
}

// Abridge is Cut with an ellipsis, which counts toward the bytes. A text that fits stays as it is.
func Abridge(text string, bytes int) string {
	if len(text) <= bytes {
		return text
	}
	return Cut(text, bytes-len("…")) + "…"
}
