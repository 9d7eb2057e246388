package lsf

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/trainyard/trainyard/scheduler/engine"
	"github.com/trainyard/trainyard/scheduler/engine/batch"
)

const pendReason = "pend_reason"

// allFields leaves out exit_code: the runners' are trusted, since LSF's relatives have been seen to get it wrong.
func allFields() []string {
	return []string{"jobid", "stat", "user", "job_name", "exit_reason", pendReason, "estimated_start_time"}
}

// exitReasons has the start of each reason that is a fault.
var exitReasons = map[string]engine.FaultKind{
	"TERM_RUNLIMIT": engine.TimedOut, "TERM_CPULIMIT": engine.TimedOut, "TERM_DEADLINE": engine.TimedOut, "TERM_WINDOW": engine.TimedOut,
	"TERM_MEMLIMIT": engine.OutOfMemory, "TERM_SWAP": engine.OutOfMemory,
	"TERM_PREEMPT": engine.Preempted, "TERM_REQUEUE_": engine.Preempted, "TERM_LOAD": engine.Preempted, "TERM_RC_RECLAIM": engine.Preempted,
	"TERM_OWNER": engine.Cancelled, "TERM_ADMIN": engine.Cancelled, "TERM_FORCE_": engine.Cancelled, "TERM_BUCKET_KILL": engine.Cancelled,
	"TERM_ZOMBIE": engine.NodeFailed, "TERM_REMOVE_HUNG_JOB": engine.NodeFailed, "TERM_PRE_EXEC_FAIL": engine.NodeFailed,
}

// row is a job's fields, by their names in capitals.
type row = map[string]any

func (m *manager) Jobs(ctx context.Context, run batch.Run, prefix string, users []string) ([]batch.Job, error) {
	// Times come without a zone.
	bjobs := []string{"env", "TZ=UTC", "bjobs", "-u", "all", "-J", prefix + "*"}
	if len(users) == 1 {
		bjobs[4] = users[0]
	}
	rows, fields, err := m.ask(ctx, run, bjobs, prefix)
	if err != nil {
		return nil, err
	}
	var jobs []batch.Job
	for _, row := range rows {
		if job := jobOf(row, time.Now()); strings.HasPrefix(job.Name, prefix) && batch.PlainName(job.ID) {
			jobs = append(jobs, job)
		}
	}
	if !slices.Contains(fields, pendReason) && slices.ContainsFunc(jobs, func(job batch.Job) bool { return job.Phase == batch.Waiting }) {
		result, _ := run(ctx, append(bjobs, "-p", "-w")...) // the states hold without the reasons
		addReasons(jobs, result.Stdout)
	}
	return jobs, nil
}

// ask learns from bjobs's refusals which fields it has.
func (m *manager) ask(ctx context.Context, run batch.Run, bjobs []string, prefix string) (rows []row, fields []string, err error) {
	m.mu.Lock()
	fields = m.fields
	m.mu.Unlock()
	for {
		form := []string{"-a", "-w"}
		if fields != nil {
			form = []string{"-a", "-o", strings.Join(fields, " "), "-json"}
		}
		result, err := run(ctx, slices.Concat(bjobs, form)...)
		if err != nil {
			return nil, nil, err
		}
		words := batch.Words(result)
		var reply struct {
			Command string
			Records []row
		}
		_, object, _ := strings.Cut(result.Stdout, "{")
		switch refused := slices.IndexFunc(fields, func(field string) bool { return batch.Says(words, "<"+field+"> in the format string") }); {
		case json.Unmarshal([]byte("{"+object), &reply) == nil && reply.Command != "" && (result.Status == 0 || !batch.Says(words, unreachable...)):
			return reply.Records, fields, nil
		case fields == nil && result.Status == 0:
			return wideRows(result.Stdout, prefix), nil, nil
		case batch.Says(words, "> is not found", "job found") && !batch.Says(words, unreachable...):
			return nil, fields, nil
		case refused > slices.Index(fields, "job_name"):
			fields = slices.Delete(slices.Clone(fields), refused, refused+1)
		case fields != nil && (refused >= 0 || batch.Says(words, "illegal option", "invalid option", "usage:")):
			fields = nil
		default:
			return nil, nil, batch.Failure("bjobs", result)
		}
		m.mu.Lock()
		m.fields = fields
		m.mu.Unlock()
	}
}

// wideRows reads bjobs -w. Our names have no spaces, but the hosts before them may be left out.
func wideRows(text, prefix string) (rows []row) {
	for line := range strings.Lines(text) {
		cells := strings.Fields(line)
		if at := slices.IndexFunc(cells, func(cell string) bool { return strings.HasPrefix(cell, prefix) }); at > 2 {
			rows = append(rows, row{"JOBID": cells[0], "USER": cells[1], "STAT": cells[2], "JOB_NAME": cells[at]})
		}
	}
	return rows
}

// addReasons reads bjobs -p, which indents each job's reasons below it.
func addReasons(jobs []batch.Job, text string) {
	at := -1
	for line := range strings.Lines(text) {
		if line[0] != ' ' {
			at = slices.IndexFunc(jobs, func(job batch.Job) bool { return strings.HasPrefix(line, job.ID+" ") })
		} else if at >= 0 {
			jobs[at].Reason = strings.TrimSpace(jobs[at].Reason + " " + strings.TrimSpace(line))
		}
	}
}

func jobOf(fields row, now time.Time) batch.Job {
	text := func(name string) string {
		value, _ := fields[name].(string)
		return strings.Trim(value, " -")
	}
	job := batch.Job{ID: text("JOBID"), Name: text("JOB_NAME"), User: text("USER"), State: text("STAT"), Phase: batch.Running}
	fault := func(kind engine.FaultKind, why string) {
		job.Fault = &engine.Fault{Kind: kind, Message: strings.TrimSuffix(fmt.Sprintf("LSF job %s is %s: %s", job.ID, job.State, why), ": ")}
	}
	switch job.State {
	case "PEND", "PSUSP", "PROV", "WAIT":
		job.Phase, job.Reason, job.EstimatedStart = batch.Waiting, text("PEND_REASON"), timeOf(text("ESTIMATED_START_TIME"), now)
	case "SSUSP", "USUSP": // its runners can no longer answer
		fault(engine.Preempted, "it was suspended")
	case "ZOMBI":
		job.Phase = batch.Over
		fault(engine.NodeFailed, "its host cannot be reached")
	case "DONE", "EXIT":
		job.Phase = batch.Over
		for start, kind := range exitReasons {
			if strings.HasPrefix(text("EXIT_REASON"), start) {
				fault(kind, text("EXIT_REASON"))
			}
		}
	}
	return job
}

// timeOf reads "Dec 25 04:32", which seconds, a year or a letter may follow, as a time that is near or to come.
func timeOf(text string, now time.Time) time.Time {
	words := strings.Fields(text)
	if len(words) < 3 {
		return time.Time{}
	}
	at, err := time.Parse("2006 Jan 2 15:04", fmt.Sprintf("%d %s %s %.5s", now.UTC().Year(), words[0], words[1], words[2]))
	if err == nil && at.Before(now.AddDate(0, -1, 0)) {
		return at.AddDate(1, 0, 0)
	}
	return at
}

// Aftermath goes by the signal that came first, since LSF's relatives give no reason.
func (*manager) Aftermath(_, signal string) *engine.Fault {
	switch signal {
	case "SIGUSR2":
		return &engine.Fault{Kind: engine.TimedOut, Message: "LSF sent SIGUSR2, as it does at a job's run limit"}
	case "SIGINT":
		return &engine.Fault{Kind: engine.Cancelled, Message: "LSF sent SIGINT, as bkill does"}
	}
	return nil
}
