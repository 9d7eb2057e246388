package launch

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/trainyard/trainyard/internal/hostlist"
)

// expandHosts reads Slurm's and pdsh's lists, such as a,n[01-03,7]-ib.
func expandHosts(list string) ([]string, error) {
	hosts, ok := hostlist.Expand(list, maxCount)
	if !ok {
		return nil, fmt.Errorf("%q is not a list of up to %d hosts, such as n[1-4],m7", list, maxCount)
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
