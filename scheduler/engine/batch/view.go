package batch

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/trainyard/trainyard/runner/keeper"
)

// logBytes is how much of the end of an allocation's log is read.
const logBytes = 2000

// record is an attempt that was started and not stopped. It is written before the submit.
type record struct {
	ID int64 `json:"id"`
	// Name is the allocation's. Its random end tells it from one that a restored database gave the same id.
	Name      string   `json:"name"`
	User      string   `json:"user"`
	Instances []string `json:"instances"`
	// Accepted says that the cluster is known to have taken the job.
	Accepted bool `json:"accepted,omitempty"`
}

// view is the cluster at one moment, by attempt.
type view map[int64]*seen

// seen is all that is known of one attempt. A job with our mark and no record has only ID and jobs.
type seen struct {
	record
	jobs []Job

	// read says that the attempt's folder could be looked at, and the rest is what it held.
	read, leased bool
	lead         *keeper.State
	states       map[string]keeper.State
	log          string
}

func (e *Engine) prefix() string { return "ty-" + e.site.Mark + "-" }

// phase is that of the attempt's liveliest job. There are several in a
// heterogeneous job, and after a submit that was made twice.
func (s *seen) phase() (phase Phase) {
	if s != nil {
		for _, job := range s.jobs {
			phase = max(phase, job.Phase)
		}
	}
	return phase
}

// look reads the records, the cluster's jobs and the attempts' folders, in that
// order: a job that is missing had then been accepted, and has left all that it will.
func (e *Engine) look(ctx context.Context) (view, error) {
	login, err := e.shell.account(ctx, "")
	if err != nil {
		return nil, err
	}
	text, err := login.must(ctx, fmt.Sprintf(`cd %s/records && find . -type f -name '*[0-9]' -exec cat {} +`, login.root))
	if err != nil {
		return nil, err
	}
	v, byUser := view{}, map[string][]*seen{login.name: nil}
	for line := range strings.Lines(text) {
		s := &seen{}
		if json.Unmarshal([]byte(line), &s.record) == nil && unixUser().MatchString(s.User) {
			v[s.ID], byUser[s.User] = s, append(byUser[s.User], s)
		}
	}
	jobs, err := e.manager.Jobs(ctx, login.run, e.prefix(), slices.Sorted(maps.Keys(byUser)))
	if err != nil {
		return nil, err
	}
	for _, job := range jobs {
		e.file(v, job, login.name)
	}
	for user, attempts := range byUser {
		if len(attempts) == 0 {
			continue
		}
		a, err := e.shell.account(ctx, user)
		if err == nil && a.sudo {
			err = e.askAs(ctx, a, v, attempts)
		}
		if err == nil {
			err = readFolders(ctx, a, attempts)
		}
		if err != nil { // one user's trouble leaves only that user's attempts unknown
			slog.Warn("could not look at a Unix user's attempts", "user", user, "error", err)
		}
	}
	return v, nil
}

func (e *Engine) file(v view, job Job, login string) {
	number, _, _ := strings.Cut(strings.TrimPrefix(job.Name, e.prefix()), "-")
	id, err := strconv.ParseInt(number, 10, 64)
	if err != nil {
		return
	}
	s := v[id]
	if s == nil && job.User == login && job.Phase != Over {
		s = &seen{record: record{ID: id, User: login}}
		v[id] = s
	}
	// Anyone can give a job any name.
	if s != nil && s.User == job.User && (s.Name == "" || s.Name == job.Name) {
		s.jobs = append(s.jobs, job)
	}
}

// askAs asks again for jobs that seem gone, since some sites show users only their own.
func (e *Engine) askAs(ctx context.Context, a *unixAccount, v view, attempts []*seen) error {
	if !slices.ContainsFunc(attempts, func(s *seen) bool { return len(s.jobs) == 0 }) {
		return nil
	}
	jobs, err := e.manager.Jobs(ctx, a.run, e.prefix(), []string{a.name})
	if err != nil {
		return err
	}
	for _, s := range attempts {
		s.jobs = nil
	}
	for _, job := range jobs {
		e.file(v, job, "")
	}
	return nil
}

// readFolders reads what jobs of this user may have rewritten, so it takes only small, plain files.
func readFolders(ctx context.Context, a *unixAccount, attempts []*seen) error {
	var script strings.Builder
	fmt.Fprintf(&script, `cd %s/attempts || exit
show() { # an id, and whether it runs
	echo "attempt $1"
	[ ! -e "$1/%s" ] || echo leased
	[ "$2" = true ] || [ ! -f "$1/%[3]s" ] || { tail -c %d "$1/%[3]s"; echo; } | sed 's/^/log /'
	find "$1/%[5]s" -type f -size -9 -exec cat {} + 2>/dev/null
	echo
}
`, a.root, keeper.LeaseFile, keeper.LogFile, logBytes, keeper.StateDir)
	byID := map[string]*seen{}
	for _, s := range attempts {
		byID[fmt.Sprint(s.ID)] = s
		fmt.Fprintln(&script, "show", s.ID, s.phase() == Running)
	}
	text, err := a.must(ctx, script.String())
	if err != nil {
		return err
	}
	s := &seen{}
	for line := range strings.Lines(text) {
		var state keeper.State
		switch word, rest, _ := strings.Cut(strings.TrimSpace(line), " "); {
		case word == "attempt":
			s = cmp.Or(byID[rest], &seen{})
			s.read, s.states = true, map[string]keeper.State{}
		case word == "leased":
			s.leased = true
		case word == "log":
			s.log += rest + "\n"
		case json.Unmarshal([]byte(line), &state) != nil:
		case state.Instance == "":
			s.lead = &state
		case slices.Contains(s.Instances, state.Instance):
			s.states[state.Instance] = state
		}
	}
	return nil
}
