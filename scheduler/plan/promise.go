package plan

import "time"

// promise keeps quota for a job that waits, or a stream of smaller jobs would
// take it for ever.
type promise struct {
	amount Resources
	// start is when the job is due, so that others may use the quota until then; zero is unknown.
	start time.Time
}

// promises holds the first promise made in each scope.
type promises struct {
	users      map[member]*promise
	workspaces map[int64]*promise
	lending    *promise
	// until is when the job being checked would end; zero is unknown.
	until time.Time
}

// binding returns a promise unless the job being checked ends in time for it.
func (ps *promises) binding(p *promise) *promise {
	if p == nil || endsBy(ps.until, p.start) {
		return nil
	}
	return p
}

func endsBy(end, deadline time.Time) bool {
	return !end.IsZero() && !deadline.IsZero() && !end.After(deadline)
}

// promiseQuota keeps quota for the first job in its scope that lacks some, and
// returns when run limits free enough.
func (p *pass) promiseQuota(e *entry, short *shortage) time.Time {
	if short.scope == arrayScope || p.promises.madeIn(short.scope, e) {
		return time.Time{}
	}
	if p.byWorkspace == nil {
		p.byWorkspace = map[int64][]departure{0: timed(p.departuresFor(nil))}
		for _, d := range p.byWorkspace[0] {
			p.byWorkspace[d.Workspace] = append(p.byWorkspace[d.Workspace], d)
		}
	}
	list := p.byWorkspace[e.Workspace]
	if short.scope == lendingScope {
		list = p.byWorkspace[0]
	}

	l := &p.soon.ledger
	var start time.Time
	gone := 0
	for ; gone < len(list) && start.IsZero(); gone++ {
		l.adjust(list[gone].holder, +1)
		if list[gone].at.After(p.at) && p.shortage(l, e.Job, e.facts.most, nil) == nil {
			start = list[gone].at
		}
	}
	for _, d := range list[:gone] {
		l.adjust(d.holder, -1)
	}
	if start.IsZero() {
		gone = 0
	}
	p.promise(e, short.scope, list[:gone], start)
	return start
}

// promise keeps a job's quota in each scope up to the one that stops it, less
// what the jobs that it waits for will give back.
func (p *pass) promise(e *entry, upTo scope, gone []departure, start time.Time) {
	ofUser, ofWorkspace := e.facts.most, e.facts.most
	for _, d := range gone {
		if d.Workspace == e.Workspace {
			ofWorkspace = ofWorkspace.minus(d.total)
			if d.User == e.User {
				ofUser = ofUser.minus(d.total)
			}
		}
	}
	if !p.promises.madeIn(userScope, e) {
		p.promises.users[member{e.Workspace, e.User}] = &promise{ofUser, start}
	}
	if upTo >= workspaceScope && !p.promises.madeIn(workspaceScope, e) {
		p.promises.workspaces[e.Workspace] = &promise{ofWorkspace, start}
	}
	if upTo >= lendingScope && !e.Preemptible && !p.promises.madeIn(lendingScope, e) {
		l := &p.soon.ledger
		before := l.pledged
		for _, d := range gone {
			l.adjust(d.holder, +1)
		}
		p.promises.lending = &promise{l.pledged.Plus(l.beyondGuarantee(e.Workspace, e.facts.most)).minus(before), start}
		for _, d := range gone {
			l.adjust(d.holder, -1)
		}
	}
}

func (ps *promises) madeIn(s scope, e *entry) bool {
	switch s {
	case userScope:
		return ps.users[member{e.Workspace, e.User}] != nil
	case workspaceScope:
		return ps.workspaces[e.Workspace] != nil
	default:
		return ps.lending != nil
	}
}
