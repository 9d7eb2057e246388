// Package hostlist reads the lists of hosts that Slurm and pdsh take.
package hostlist

import (
	"fmt"
	"strconv"
	"strings"
)

// maxNameBytes is the longest name in the DNS. With the count, it bounds what a short list can expand to.
const maxNameBytes = 255

const separators = ", \t\n"

// Expand reads a list such as a,n[01-03,7]-ib. It fails for one of more than most hosts.
func Expand(list string, most int) (hosts []string, ok bool) {
	for list = strings.TrimLeft(list, separators); list != ""; list = strings.TrimLeft(list, separators) {
		names := []string{""}
		for list != "" && !strings.Contains(separators, list[:1]) {
			var parts []string
			parts, list, ok = cutPart(list, most)
			if !ok || len(hosts)+len(names)*len(parts) > most || len(names[0])+len(parts[0]) > maxNameBytes {
				return nil, false
			}
			longer := make([]string, 0, len(names)*len(parts))
			for _, name := range names {
				for _, part := range parts {
					longer = append(longer, name+part)
				}
			}
			names = longer
		}
		hosts = append(hosts, names...)
	}
	return hosts, true
}

// cutPart takes plain text, or a bracket of numbers, off the start of a list.
func cutPart(list string, most int) (parts []string, rest string, ok bool) {
	if end := strings.IndexAny(list, "["+separators); end < 0 {
		return []string{list}, "", true
	} else if end > 0 {
		return []string{list[:end]}, list[end:], true
	}
	ranges, rest, ok := strings.Cut(list[1:], "]")
	for item := range strings.SplitSeq(ranges, ",") {
		from, to, ranged := strings.Cut(item, "-")
		if !ranged {
			to = from
		}
		first, firstErr := strconv.ParseUint(from, 10, 32)
		last, lastErr := strconv.ParseUint(to, 10, 32)
		if firstErr != nil || lastErr != nil || last < first || len(from) > maxNameBytes || len(parts)+int(last-first) >= most {
			return nil, "", false
		}
		for number := first; number <= last; number++ {
			parts = append(parts, fmt.Sprintf("%0*d", len(from), number))
		}
	}
	return parts, rest, ok
}
