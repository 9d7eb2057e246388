package slurm

import (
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
