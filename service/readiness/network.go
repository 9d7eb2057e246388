package readiness

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/internal/prose"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/runner/wire"
)

// The steps in which the nodes work together.

// peersOf returns the indexes that one of count nodes connects to. A sample has its
// nearest neighbour, and others spread over the pool; each node is as often a target as a source.
func peersOf(index, count int) (peers []int) {
	tried := min(count-1, maxPeers)
	for i := range tried {
		peers = append(peers, (index+1+i*(count-1)/tried)%count)
	}
	return peers
}

func (r *run) meet(ctx context.Context) error {
	present := r.present()
	if len(present) < 2 {
		r.note(peersCheck, "", notChecked, "Fewer than two nodes took part.", "Check again when two nodes can run the check's jobs.")
		return nil
	}
	r.report.Sampled = len(present)-1 > maxPeers
	answers, err := r.askEach(ctx, "measuring the links", present, func(s *seat) wire.Step {
		meeting := &wire.Meeting{}
		for _, at := range peersOf(slices.Index(present, s), len(present)) {
			peer := present[at]
			s.peers, meeting.Peers = append(s.peers, peer), append(meeting.Peers, wire.Neighbour{Seat: peer.number, Address: peer.survey.Address})
		}
		return wire.Step{Meet: meeting}
	})
	for _, s := range present {
		if s.links = answers[s].Links; len(s.links) != len(s.peers) {
			s.peers, s.links = nil, nil
		}
	}
	r.judgeLinks()
	return err
}

func (r *run) allReduce(ctx context.Context) error {
	if r.skips(allReduceCheck, allReduceCheck) {
		return nil
	}
	gang := slices.DeleteFunc(r.present(), func(s *seat) bool { return s.survey.PyTorch.Missing || s.cutOff })
	if len(gang) == 0 {
		r.note(allReduceCheck, "", notChecked, "No node that is connected has PyTorch in the check's job.", "Name an image or a python_env with PyTorch in the check's settings.")
		return nil
	}
	withGPUs := slices.DeleteFunc(slices.Clone(gang), func(s *seat) bool { return len(s.survey.GPUs.Devices) == 0 })
	onGPUs := len(withGPUs) >= min(len(gang), 2)
	if onGPUs {
		gang = withGPUs
	}
	answers, err := r.askEach(ctx, "running an all-reduce", gang, func(s *seat) wire.Step {
		return wire.Step{AllReduce: &wire.AllReduce{Master: gang[0].survey.Master, Rank: slices.Index(gang, s), Size: len(gang), GPUs: onGPUs}}
	})
	for _, s := range r.present() {
		if !slices.Contains(gang, s) {
			r.note(allReduceCheck, s.Name, notChecked, "It was left out for lack of PyTorch, a free GPU or a link.", "Check again when it has what the others have.")
		}
	}
	r.judgeAllReduce(gang, answers)
	return err
}

func (r *run) judgeAllReduce(gang []*seat, answers map[*seat]wire.Answer) {
	for _, s := range gang {
		// One rank's fault fails them all, so no node takes the blame.
		if outcome := answers[s].PyTorch; outcome.Error != "" || outcome.Output == "" {
			host, _, _ := net.SplitHostPort(gang[0].survey.Master)
			r.note(allReduceCheck, "", fail, fmt.Sprintf("It failed on %s, with %s as the first rank's address: %s", s.Name, host, cmp.Or(outcome.Error, "it gave no answer")),
				"Set NCCL_SOCKET_IFNAME or GLOO_SOCKET_IFNAME to the interface between the nodes, and open all TCP ports on it.")
			return
		}
	}
	detail := fmt.Sprintf("Across %s, %s.", prose.Count(len(gang), "node"), answers[gang[0]].PyTorch.Output)
	r.note(allReduceCheck, "", pass, detail, "")
}

// megabytes returns a speed in MB/s, where a megabyte is the planner's.
func megabytes(t wire.Transfer) int64 {
	return int64(float64(t.Bytes) / (1 << 20) / max(t.Took, time.Microsecond).Seconds())
}

func (r *run) judgeLinks() {
	var broken []pair
	var speeds []int64
	why, best, tried := map[*seat]string{}, map[*seat]int64{}, map[*seat]bool{}
	for _, s := range r.present() {
		for i, link := range s.links {
			peer := s.peers[i]
			if peer.gone {
				continue
			}
			shown := client.NodeLink{From: s.Name, To: peer.Name, Error: models.Storable(fmt.Sprintf("%.200s", link.Error))}
			tried[s], tried[peer] = true, true
			if link.Error != "" {
				text := fmt.Sprintf("From %s to %s: %s", s.Name, peer.Name, link.Error)
				broken, why[s], why[peer] = append(broken, pair{s, peer}), cmp.Or(why[s], text), text
			} else {
				shown.Latency, shown.Bandwidth = float64(link.Latency.Microseconds())/1000, megabytes(link.Sent)
				speeds, best[s] = append(speeds, shown.Bandwidth), max(best[s], shown.Bandwidth)
			}
			r.report.Links = append(r.report.Links, shown)
		}
	}
	slices.Sort(speeds)
	blamed := culprits(broken)
	for _, s := range r.present() {
		switch s.cutOff = blamed[s]; {
		case !tried[s]:
			r.note(peersCheck, s.Name, notChecked, "The nodes that it was to meet have dropped out.", "Check again.")
		case s.cutOff:
			r.note(peersCheck, s.Name, fail, fmt.Sprintf("Its link with %s is cut. %s", othersIn(broken, s), why[s]),
				"Open all TCP ports between the nodes in their firewalls and security groups, and check the node's cable, routes and MTU.")
		case why[s] != "":
			r.note(peersCheck, s.Name, warn, fmt.Sprintf("Its link with %s is cut, where the fault seems to be.", othersIn(broken, s)), "Mend that node, and check again.")
		case len(speeds) > 0 && best[s]*slowShare < speeds[len(speeds)/2]:
			r.note(peersCheck, s.Name, warn, fmt.Sprintf("It sends at most %d MB/s, where %d is usual.", best[s], speeds[len(speeds)/2]),
				"Compare the speed of its interface with the others', and check that the pool uses the fast one.")
		default:
			r.note(peersCheck, s.Name, pass, fmt.Sprintf("It reaches %s, at up to %d MB/s.", prose.Count(len(s.links), "node"), best[s]), "")
		}
	}
}
