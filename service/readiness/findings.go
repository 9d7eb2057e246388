package readiness

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/internal/prose"
	"github.com/trainyard/trainyard/models"
)

// The names of findings, beside the engines' own and those of storage.
const (
	wholeCheck     = "check"
	nodeCheck      = "node"
	jobCheck       = "job"
	clockCheck     = "clock"
	diskCheck      = "disk"
	peersCheck     = "peers"
	gpuCheck       = "gpus"
	driverCheck    = "driver"
	allReduceCheck = "all-reduce"
	gitCheck       = "git"
)

const pass, warn, fail, notChecked = client.ResultPass, client.ResultWarn, client.ResultFail, client.ResultNotChecked

// maxDetailLength bounds what a node or a cluster has said.
const maxDetailLength = 1000

// note adds a finding, unless it is about a node that the check is not for.
func (r *run) note(check, node, result, detail, remedy string) {
	if node == "" || r.covers(node) {
		detail = models.Storable(fmt.Sprintf("%.*s", maxDetailLength, detail))
		r.report.Findings = append(r.report.Findings, client.Finding{Check: check, Node: node, Result: result, Detail: detail, Remedy: remedy})
	}
}

// finish puts the worst first, and returns a failure of each node that is to be cordoned.
func (r *run) finish() (report client.CheckReport, closing []client.Finding) {
	order := []string{fail, warn, notChecked, pass}
	sortFindings := func() {
		slices.SortStableFunc(r.report.Findings, func(a, b client.Finding) int {
			return cmp.Or(slices.Index(order, a.Result)-slices.Index(order, b.Result), cmp.Compare(a.Check, b.Check), cmp.Compare(a.Node, b.Node))
		})
	}
	sortFindings()
	for _, f := range r.report.With(fail) {
		// One that its engine has down takes no work as it is.
		if r.settings().Cordon && f.Node != "" && f.Check != nodeCheck && !slices.Contains(r.report.Cordoned, f.Node) {
			closing, r.report.Cordoned = append(closing, f), append(r.report.Cordoned, f.Node)
		}
	}
	if 2*len(closing) > r.poolSize {
		r.note("cordon", "", warn, "More than half of the pool's nodes failed, so none was cordoned.", "Look for a cause that they share, or cordon them yourself.")
		closing, r.report.Cordoned = nil, nil
		sortFindings()
	}
	return r.report, closing
}

// pair is something that has failed from one node to another.
type pair struct{ from, to *seat }

// culprits returns the fewest nodes that explain the pairs: first those with the most, and
// of two the one that cannot be reached. Nodes that cannot be told apart share the blame.
func culprits(broken []pair) map[*seat]bool {
	blamed := map[*seat]bool{}
	for len(broken) > 0 {
		scores, most := map[*seat]int{}, 0
		for _, p := range broken {
			scores[p.from] += 2
			scores[p.to] += 3
			most = max(most, scores[p.from], scores[p.to])
		}
		for s, score := range scores {
			blamed[s] = blamed[s] || score == most
		}
		broken = slices.DeleteFunc(slices.Clone(broken), func(p pair) bool { return blamed[p.from] || blamed[p.to] })
	}
	return blamed
}

// othersIn names the nodes that a seat has a pair with.
func othersIn(broken []pair, s *seat) string {
	const shown = 5
	var names []string
	for _, p := range broken {
		if p.from == s {
			names = append(names, p.to.Name)
		} else if p.to == s {
			names = append(names, p.from.Name)
		}
	}
	slices.Sort(names)
	return prose.FirstFew(slices.Compact(names), shown)
}
