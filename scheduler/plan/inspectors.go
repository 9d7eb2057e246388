package plan

import "slices"

// withInspectors plans first the jobs that maintenance does not hold back, on the pool without its windows.
func withInspectors(snapshot Snapshot) Plan {
	inspects := func(job Job) bool { return job.Inspects }
	first := snapshot
	first.Windows, first.Carry = nil, Carry{}
	first.Waiting = slices.DeleteFunc(slices.Clone(snapshot.Waiting), func(job Job) bool { return !job.Inspects })
	first.Policy.FIFO = false // one busy node holds up no other
	first.Quotas = nil        // GPUs that are guaranteed to others are checked too
	for i := range first.Waiting {
		first.Waiting[i].Inspects = false
	}
	first.Running = slices.Clone(snapshot.Running)
	for i := range first.Running {
		first.Running[i].Preemptible = false // no job is ended for a check
	}
	inspections := Make(first)

	snapshot.Running = slices.Clone(snapshot.Running)
	for _, start := range inspections.Starts {
		job := first.Waiting[slices.IndexFunc(first.Waiting, func(job Job) bool { return job.ID == start.JobID })]
		job.Inspects = true
		snapshot.Running = append(snapshot.Running, Running{Job: job, Started: snapshot.Now, Placements: start.Placements})
	}
	snapshot.Waiting = slices.DeleteFunc(slices.Clone(snapshot.Waiting), inspects)
	decided := Make(snapshot)
	decided.Starts, decided.Waits = append(inspections.Starts, decided.Starts...), append(decided.Waits, inspections.Waits...)
	return decided
}
