package launch

import (
	"fmt"
	"strconv"
	"strings"
)

// expandHosts reads Slurm's and pdsh's lists, such as a,n[01-03,7]-ib.
func expandHosts(list string) (hosts []string, err error) {
	inside := false
	for _, item := range strings.FieldsFunc(bracketCommas(list, &inside), func(r rune) bool { return strings.ContainsRune(", \t\n", r) }) {
		if hosts, err = expandItem(hosts, "", item); err != nil {
			break
		}
	}
	if err != nil || inside {
		return nil, fmt.Errorf("%q is not a list of up to %d hosts, such as n[1-4],m7", list, maxCount)
	}
	return hosts, nil
}

// bracketCommas turns the commas inside brackets into semicolons.
func bracketCommas(list string, inside *bool) string {
	return strings.Map(func(r rune) rune {
		if r == '[' || r == ']' {
			*inside = r == '['
		}
		if r == ',' && *inside {
			return ';'
		}
		return r
	}, list)
}

func expandItem(hosts []string, done, item string) ([]string, error) {
	prefix, rest, ranged := strings.Cut(item, "[")
	if len(hosts) >= maxCount {
		return nil, strconv.ErrRange
	}
	if !ranged {
		return append(hosts, done+item), nil
	}
	ranges, rest, _ := strings.Cut(rest, "]")
	for span := range strings.SplitSeq(ranges, ";") {
		from, to, spans := strings.Cut(span, "-")
		if !spans {
			to = from
		}
		first, err := strconv.ParseUint(from, 10, 32)
		last, lastErr := strconv.ParseUint(to, 10, 32)
		if err != nil || lastErr != nil || last < first {
			return nil, strconv.ErrSyntax
		}
		for number := first; number <= last; number++ {
			if hosts, err = expandItem(hosts, fmt.Sprintf("%s%s%0*d", done, prefix, len(from), number), rest); err != nil {
				return nil, err
			}
		}
	}
	return hosts, nil
}

// Hostlist writes hosts as Slurm does, such as n[1-4].
func Hostlist(hosts []string) string { return compressHosts(hosts) }

// compressHosts writes a list in its order, with runs as ranges. Addresses stay whole.
func compressHosts(hosts []string) string {
	var items []string
	for i := 0; i < len(hosts); {
		prefix := strings.TrimRight(hosts[i], "0123456789")
		digits := hosts[i][len(prefix):]
		first, err := strconv.Atoi(digits)
		run := 1
		for err == nil && !strings.ContainsAny(prefix, ".:") && i+run < len(hosts) && hosts[i+run] == fmt.Sprintf("%s%0*d", prefix, len(digits), first+run) {
			run++
		}
		if run == 1 {
			items = append(items, hosts[i])
		} else {
			items = append(items, fmt.Sprintf("%s[%s-%s]", prefix, digits, hosts[i+run-1][len(prefix):]))
		}
		i += run
	}
	return strings.Join(items, ",")
}

// compressCounts writes 2,2,2,1 as 2(x3),1.
func compressCounts(counts []int) string {
	var items []string
	for i := 0; i < len(counts); {
		run := 1
		for i+run < len(counts) && counts[i+run] == counts[i] {
			run++
		}
		if items = append(items, strconv.Itoa(counts[i])); run > 1 {
			items[len(items)-1] += fmt.Sprintf("(x%d)", run)
		}
		i += run
	}
	return strings.Join(items, ",")
}
