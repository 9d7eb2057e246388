package slurm

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/trainyard/trainyard/jobspec"
)

const second = jobspec.Duration(time.Second)

// number reads digits, few enough that as minutes they are a duration.
func number(text string) (int, bool) {
	value, err := strconv.ParseUint(text, 10, 26)
	return int(value), err == nil
}

// parseTime reads a limit, rounded up to minutes. 0 is none.
func parseTime(text string) (jobspec.Duration, bool) {
	if slices.Contains([]string{"-1", "INFINITE", "UNLIMITED"}, strings.ToUpper(text)) {
		return 0, true
	}
	days, clock, hasDays := strings.Cut(text, "-")
	parts := strings.Split(text, ":")
	units := []int{60, 1}
	if hasDays {
		parts, units = append([]string{days}, strings.Split(clock, ":")...), []int{86400, 3600, 60, 1}
	} else if len(parts) == 3 {
		units = []int{3600, 60, 1}
	}
	if len(parts) > len(units) {
		return 0, false
	}
	seconds := 0
	for i, part := range parts {
		value, ok := number(part)
		if !ok {
			return 0, false
		}
		seconds += value * units[i]
	}
	// A century is over every limit, and short of an overflow.
	return jobspec.Duration((min(seconds, 100*365*86400)+59)/60*60) * second, true
}

// parseMemory reads a whole number of MiB, or of a unit.
func parseMemory(text string) (jobspec.Size, bool) {
	if _, bare := number(text); bare {
		text += "M"
	}
	size, err := jobspec.ParseSize(text)
	return size, err == nil
}

// expandHosts reads a list such as a,n[01-03,7]x.
func expandHosts(text string) (hosts []string, ok bool) {
	for text != "" {
		names := []string{""}
		for text != "" && text[0] != ',' {
			end := strings.IndexAny(text+",", "[,")
			parts, rest := []string{text[:end]}, text[end:]
			if end == 0 {
				var ranges string
				if ranges, rest, ok = strings.Cut(text[1:], "]"); ok {
					parts, ok = expandRanges(ranges)
				}
				if !ok {
					return nil, false
				}
			}
			if len(hosts)+len(names)*len(parts) > jobspec.MaxInstances || len(names[0])+len(parts[0]) > jobspec.MaxNameLength {
				return nil, false
			}
			var longer []string
			for _, name := range names {
				for _, part := range parts {
					longer = append(longer, name+part)
				}
			}
			names, text = longer, rest
		}
		if text = strings.TrimPrefix(text, ","); names[0] != "" {
			hosts = append(hosts, names...)
		}
	}
	return hosts, true
}

func expandRanges(text string) (numbers []string, ok bool) {
	for item := range strings.SplitSeq(text, ",") {
		from, to, ranged := strings.Cut(item, "-")
		if !ranged {
			to = from
		}
		first, ok := number(from)
		last, also := number(to)
		if !ok || !also || last < first || len(from) > jobspec.MaxNameLength || len(numbers)+last-first >= jobspec.MaxInstances {
			return nil, false
		}
		for n := first; n <= last; n++ {
			numbers = append(numbers, fmt.Sprintf("%0*d", len(from), n))
		}
	}
	return numbers, true
}
