package plan

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"
	"time"

	"github.com/trainyard/trainyard/internal/prose"
)

// The part of a pass that holds jobs back for maintenance, says so, and estimates around it.

// heldJobs are those that cannot start before some maintenance is over. They block nobody.
type heldJobs struct {
	held []heldJob
	// fitsReopened and fitsClosed remember whether a gang would fit without the
	// maintenance: on the idle pool, and now.
	fitsReopened, fitsClosed map[*facts]bool
	// lateFor remembers what clearOfWindows has found.
	lateFor map[lateness]*facts
}

type heldJob struct {
	*entry
	message string
}

type lateness struct {
	facts *facts
	limit time.Duration
}

// holdBack keeps a job off the nodes of the windows that it would run into, and
// reports whether that, or a window that has begun, leaves it too few.
func (p *pass) holdBack(e *entry, hopeless Wait) bool {
	if hopeless.Reason != "" {
		if hopeless.Reason == ReasonImpossible || !p.startsOnceReopened(e) {
			return false
		}
		p.held = append(p.held, heldJob{entry: e})
		return true
	}
	barred := p.comingFor(e.Job, p.at, (*Window).Bars)
	if e.facts = p.barring(e.facts, barred); e.facts.shutOut && e.Preferred != nil {
		e.facts = p.barring(p.factsOf(e.Demand), barred)
	}
	if e.facts.shutOut {
		p.held = append(p.held, heldJob{entry: e})
	}
	return e.facts.shutOut
}

func (p *pass) startsOnceReopened(e *entry) bool {
	idle := p.unused
	idle.capacity = p.regained
	return p.shortage(&idle, e.Job, e.facts.most, nil) == nil &&
		remembered(&p.fitsReopened, e.facts, func() bool { return p.wouldFit(p.idle, e.facts, p.reopenedFor(e.facts)) })
}

// tooLate keeps a job from reserving room that opens too late for it to end before
// a window. It reports whether no other room will do, and then holds the job back.
func (p *pass) tooLate(e *entry) bool {
	if p.coming == 0 {
		return false
	}
	key := lateness{e.facts, e.Limit}
	if _, known := p.lateFor[key]; !known && len(p.lateFor) >= maxSearches {
		p.wait(e, p.explainNoRoom(e))
		return true
	}
	if e.facts = remembered(&p.lateFor, key, func() *facts { return p.clearOfWindows(*e) }); e.facts.shutOut {
		w := &p.Windows[bits.TrailingZeros64(e.facts.barred)]
		p.held = append(p.held, heldJob{e, fmt.Sprintf("needs %s; by the running jobs' limits that is free too late for it to end before the maintenance of %s",
			amountOf(e.facts.most), w.words())})
	}
	return e.facts.shutOut
}

// clearOfWindows bars the windows that a job would run into when its room opens, until there are no more.
func (p *pass) clearOfWindows(e entry) *facts {
	departures := timed(p.departuresFor(&e))
	for !e.facts.shutOut {
		at, found := p.openingByLimits(&e, departures, nil)
		if !found || at.start.IsZero() {
			break
		}
		later := p.barring(e.facts, p.comingFor(e.Job, at.start, (*Window).barsLater))
		if later == e.facts {
			break
		}
		e.facts = later
	}
	return e.facts
}

// closedOut reports whether a job that does not fit would, but for maintenance.
func (p *pass) closedOut(e *entry) bool {
	if len(p.Windows) == 0 || p.wouldFitNow(placing{e.facts, false}) {
		return false
	}
	f := e.facts.unbarred()
	return remembered(&p.fitsClosed, f, func() bool {
		p.view(false)
		return p.wouldFit(p.now.rooms, f, p.reopenedFor(f))
	})
}

// explainWindow names the maintenance that is in a job's way.
func (p *pass) explainWindow(e *entry) Wait {
	wait := Wait{JobID: e.ID, Reason: ReasonMaintenance}
	base := &entry{Job: e.Job, facts: e.facts.unbarred()}
	if e.facts.barred == 0 || p.coming < len(p.Windows) && !e.facts.shutOut && !p.wouldFitNow(placing{base.facts, false}) {
		w := p.begunFor(e.facts)
		wait.Message = fmt.Sprintf("needs %s, and waits for the maintenance of %s to end", amountOf(e.facts.most), w.words())
		return wait
	}
	w := &p.Windows[bits.TrailingZeros64(e.facts.barred)]
	gap := w.Start.Sub(p.at)
	wait.Message = fmt.Sprintf("would run into the maintenance of %s, which begins in %s", w.words(), roundedDown(max(gap, 0)))
	if e.Limit == 0 {
		wait.Message += ", since it has no max_duration"
	}
	brief, limit := *e.Job, roundedDown(gap-e.Grace)
	brief.Limit, base.Job = time.Duration(limit)+e.Grace, &brief
	made := p.promises
	made.until = p.endOf(base)
	if limit > 0 && !p.halted && p.shortage(&p.now.ledger, &brief, e.facts.most, &made) == nil && p.wouldFitNow(placing{base.facts, p.fenced(base)}) {
		wait.Message += fmt.Sprintf("; it would start now with a max_duration of up to %s", limit)
	}
	return wait
}

// begunFor returns a window that has closed nodes which a gang could use.
func (p *pass) begunFor(f *facts) *Window {
	for i := p.coming; i < len(p.Windows); i++ {
		if slices.ContainsFunc(p.covered[i], func(node int) bool { return p.Nodes[node].closed && f.Demand.allows(&p.Nodes[node]) }) {
			return &p.Windows[i]
		}
	}
	return &p.Windows[len(p.Windows)-1] // the closed nodes only leave less to lend
}

// words writes "the pool (new drivers)", "n1" or "3 nodes".
func (w *Window) words() string {
	where := "the pool"
	if len(w.Nodes) == 1 {
		where = w.Nodes[0]
	} else if len(w.Nodes) > 1 {
		where = prose.Count(len(w.Nodes), "node")
	}
	if w.Reason == "" {
		return where
	}
	return where + " (" + w.Reason + ")"
}

// explainHeld returns why the held jobs wait, and when they start after all the others.
func (p *pass) explainHeld() []Wait {
	if len(p.held) == 0 {
		return nil
	}
	if p.survey(); p.reserved == nil {
		p.future, p.clock, p.departures = p.soon.clone(), p.at, p.departuresFor(nil)
	}
	for _, h := range p.held {
		h.rank = rankOf(h.Job)
	}
	slices.SortFunc(p.held, func(a, b heldJob) int { return byRank(a.entry, b.entry) })
	waits := make([]Wait, len(p.held))
	for i, h := range p.held {
		waits[i] = p.explainWindow(h.entry).due(p.estimate(h.entry))
		waits[i].Message = cmp.Or(h.message, waits[i].Message)
	}
	return waits
}

// estimateAround is estimate for a pool with windows, whose open nodes change as time goes on.
func (p *pass) estimateAround(e *entry) time.Time {
	p.future.ledger.capacity = p.regained
	f := e.facts.unbarred()
	if p.firstOpening(e, p.clock).IsZero() {
		return time.Time{} // it holds up nobody behind it
	}
	for {
		nodes, until := p.openAt(e, p.clock)
		t := p.newTrial(p.future, f, nodes)
		for {
			if t.fits() && p.shortage(&p.future.ledger, e.Job, f.most, nil) == nil {
				p.arrive(e, p.firstFit(p.future.rooms, f, nodes))
				return p.clock
			}
			if len(p.departures) == 0 || p.departures[0].at.IsZero() || !until.IsZero() && !p.departures[0].at.Before(until) {
				break
			}
			t.adjust(p.departures[0].holder, +1)
			if at := p.departures[0].at; at.After(p.clock) {
				p.clock = at
			}
			p.departures = p.departures[1:]
		}
		if until.IsZero() {
			p.future = nil
			return time.Time{}
		}
		p.clock = until
	}
}

// firstOpening returns the first time, from a given one, at which the windows leave
// a job enough nodes. Zero is unknown, both ways.
func (p *pass) firstOpening(e *entry, from time.Time) time.Time {
	for len(p.Windows) > 0 && !from.IsZero() {
		nodes, until := p.openAt(e, from)
		if p.wouldFit(p.idle, e.facts.unbarred(), nodes) {
			break
		}
		from = until
	}
	return from
}
