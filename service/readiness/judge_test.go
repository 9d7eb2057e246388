package readiness

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/runner/wire"
)

// runOf returns a check of nodes n0, n1 and so on, with the links that cut leaves.
func runOf(count int, cut func(from, to int) bool) *run {
	r := &run{pool: &models.Pool{}, check: &models.Check{}, poolSize: count}
	for i := range count {
		r.seats = append(r.seats, &seat{Node: models.Node{Name: fmt.Sprint("n", i)}})
	}
	for i, s := range r.seats {
		for _, peer := range peersOf(i, count) {
			link := wire.Link{Sent: wire.Transfer{Bytes: 1 << 30, Took: time.Second}}
			if cut(i, peer) {
				link = wire.Link{Error: "cut"}
			}
			s.peers, s.links = append(s.peers, r.seats[peer]), append(s.links, link)
		}
	}
	return r
}

func (r *run) nodesWith(result string) (nodes []string) {
	for _, f := range r.report.With(result) {
		nodes = append(nodes, f.Node)
	}
	return nodes
}

func TestACutIsBlamedOnItsNode(t *testing.T) {
	for name, c := range map[string]struct {
		count int
		cut   func(from, to int) bool
		want  []string
	}{
		"one is cut off":       {3, func(a, b int) bool { return a == 1 || b == 1 }, []string{"n1"}},
		"one cannot send":      {4, func(a, _ int) bool { return a == 2 }, []string{"n2"}},
		"one cable":            {4, func(a, b int) bool { return a+b == 1 }, []string{"n0", "n1"}},
		"two in a sample":      {200, func(a, b int) bool { return a == 7 || b == 7 || b == 99 }, []string{"n7", "n99"}},
		"the smaller of parts": {5, func(a, b int) bool { return a < 2 != (b < 2) }, []string{"n0", "n1"}},
	} {
		r := runOf(c.count, c.cut)
		r.check.Settings.Cordon = true
		r.judgeLinks()
		if report, _ := r.finish(); !slices.Equal(report.Cordoned, c.want) || len(report.Links) != c.count*min(c.count-1, maxPeers) {
			t.Errorf("%s: %q are cordoned, with %d links", name, report.Cordoned, len(report.Links))
		}
	}
}

func TestNodesAreCompared(t *testing.T) {
	r := runOf(3, func(int, int) bool { return false })
	for i, driver := range []string{"550", "570", "550"} {
		r.seats[i].survey.GPUs.Devices = []wire.GPUState{{Driver: driver}}
	}
	r.judgeDrivers()
	r.judgeGPUCounts([]models.Node{{Name: "n0", GPUs: make([]models.GPU, 7)}, {Name: "n1", GPUs: make([]models.GPU, 8)}})
	for i, clock := range []wire.Clock{{Least: -time.Minute, Most: time.Minute}, {Least: -91 * time.Second, Most: -90 * time.Second}, {Most: time.Second}} {
		r.seats[i].survey.Clock = clock
		r.judgeClock(r.seats[i])
	}
	if got := fmt.Sprint(r.nodesWith(warn), r.nodesWith(notChecked), r.nodesWith(fail), r.nodesWith(pass)); got != "[n1 n0] [n0] [n1] [n2]" {
		t.Errorf("got %s from %+v", got, r.report.Findings)
	}
}

func TestNoSpellingOfABarredAddressIsAGitHost(t *testing.T) {
	for host, allowed := range map[string]bool{
		"git.example.com": true, "h1": true, "198.51.100.1": true,
		"192.0.2.1": false, "::ffff:192.0.2.1": false, "3221225985": false, "0300.0.2.1": false, "0xc0000201": false, "192.0.2.1.": false,
	} {
		if err := checkHost(host, []string{"192.0.2.0/24"}); (err == nil) != allowed {
			t.Errorf("%s gives %v", host, err)
		}
	}
}
