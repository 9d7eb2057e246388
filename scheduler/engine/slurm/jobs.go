package slurm

import (
	"context"
	"crypto/rand"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/trainyard/trainyard/scheduler/engine"
	"github.com/trainyard/trainyard/scheduler/engine/batch"
)

// jobFields are a job's id, name, user, state, start and reason.
var jobFields = []string{"%i", "%j", "%u", "%T", "%S", "%r"}

// endings has the states of a job without processes, and the fault that each means, if any.
var endings = map[string]engine.FaultKind{
	"COMPLETED": "", "FAILED": "", "SPECIAL_EXIT": "", "REVOKED": "", "CANCELLED": engine.Cancelled,
	"TIMEOUT": engine.TimedOut, "DEADLINE": engine.TimedOut, "PREEMPTED": engine.Preempted,
	"NODE_FAIL": engine.NodeFailed, "BOOT_FAIL": engine.NodeFailed, "OUT_OF_MEMORY": engine.OutOfMemory,
}

// meanings explains the commonest reasons for a wait.
var meanings = map[string]string{
	"Resources":         "it is next, and waits for nodes to come free",
	"Priority":          "jobs of higher priority are ahead of it",
	"JobHeldAdmin":      "an administrator of the cluster holds it",
	"JobHeldUser":       "it was put on hold",
	"PartitionDown":     "its partition is down",
	"PartitionInactive": "its partition is inactive",
	"Reservation":       "its reservation has not begun",
	"Licenses":          "it waits for licenses",
}

func (manager) Jobs(ctx context.Context, run batch.Run, prefix string, users []string) ([]batch.Job, error) {
	// squeue prints names as they are, and with a known separator one could pose as another user's row.
	separator := "|" + rand.Text()
	result, err := run(ctx, "env", "SLURM_TIME_FORMAT=%s",
		"squeue", "--noheader", "--all", "--states=all", "--user="+strings.Join(users, ","), "--format="+strings.Join(jobFields, separator))
	if err != nil {
		return nil, err
	}
	if result.Status != 0 {
		return nil, batch.Failure("squeue", result)
	}
	var jobs []batch.Job
	for line := range strings.Lines(result.Stdout) {
		if fields := strings.Split(strings.TrimSpace(line), separator); len(fields) == len(jobFields) && strings.HasPrefix(fields[1], prefix) && batch.PlainName(fields[0]) {
			jobs = append(jobs, jobOf(fields))
		}
	}
	return jobs, nil
}

func jobOf(fields []string) batch.Job {
	job := batch.Job{ID: fields[0], Name: fields[1], User: fields[2], State: fields[3], Phase: batch.Running}
	reason := fields[5]
	fault := func(kind engine.FaultKind) {
		job.Fault = &engine.Fault{Kind: kind, Message: fmt.Sprintf("Slurm job %s is %s", job.ID, job.State)}
		if reason != "None" {
			job.Fault.Message += " (" + reason + ")"
		}
	}
	kind, over := endings[job.State]
	switch {
	case over:
		if job.Phase = batch.Over; reason == "BadConstraints" {
			kind = engine.Refused
		}
		if kind != "" {
			fault(kind)
		}
	case job.State == "COMPLETING" || job.State == "STAGE_OUT":
		job.Phase = batch.Ending
	case job.State == "SUSPENDED": // its runners can no longer answer
		fault(engine.Preempted)
	case job.State == "CONFIGURING":
		job.Phase, job.Reason = batch.Waiting, "its nodes are being made ready"
	case job.State == "PENDING" || strings.HasPrefix(job.State, "RE") && job.State != "RESIZING":
		job.Phase = batch.Waiting
		if seconds, err := strconv.ParseInt(fields[4], 10, 64); err == nil {
			job.EstimatedStart = time.Unix(seconds, 0).UTC()
		}
		if meaning := meanings[reason]; meaning != "" {
			job.Reason = reason + " (" + meaning + ")"
		} else if reason != "None" {
			job.Reason = reason
		}
		// Slurm would keep these for ever.
		if reason == "PartitionTimeLimit" || strings.Contains(reason, "Max") && strings.Contains(reason, "PerJob") {
			fault(engine.Refused)
		}
	}
	return job
}

// Aftermath reads what slurmstepd wrote into the allocation's output.
func (manager) Aftermath(log, _ string) *engine.Fault {
	for _, sign := range []struct {
		kind    engine.FaultKind
		phrases []string
	}{
		{engine.TimedOut, []string{"DUE TO TIME LIMIT"}},
		{engine.Preempted, []string{"DUE TO PREEMPTION", "DUE TO JOB REQUEUE"}},
		{engine.NodeFailed, []string{"DUE TO NODE FAILURE"}},
		{engine.OutOfMemory, []string{"oom-kill", "oom_kill", "exceeded memory limit", "Exceeded job memory limit"}},
	} {
		for line := range strings.Lines(log) {
			if batch.Says(line, sign.phrases...) {
				return &engine.Fault{Kind: sign.kind, Message: strings.TrimSpace(line)}
			}
		}
	}
	for line := range strings.Lines(log) {
		if strings.Contains(line, "*** JOB ") && strings.Contains(line, "CANCELLED") {
			return &engine.Fault{Kind: engine.Cancelled, Message: strings.TrimSpace(line)}
		}
	}
	return nil
}
