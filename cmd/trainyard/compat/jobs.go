package compat

import (
	"cmp"
	"context"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/cmd/trainyard/cli"
	"github.com/trainyard/trainyard/jobspec"
)

// recent is how long an ended job stays in lists, as in LSF. Only one page of them is looked through.
const recent = time.Hour

// target is a job, an array, or some of an array's indexes.
type target struct {
	text    string
	id      int64
	indexes []int
}

// parseTarget reads 12, Slurm's 12_3 and 12_[1-4], and LSF's 12[3].
func parseTarget(text string) (t target, ok bool) {
	end := strings.IndexAny(text+"_", "_[")
	id, err := strconv.ParseInt(text[:end], 10, 64)
	t = target{text: text, id: id}
	if indexes := strings.Trim(text[end:], "_[]"); err == nil && end < len(text) && indexes != "*" {
		var array jobspec.Array
		array, err = jobspec.ParseArray(indexes)
		t.indexes = array.Indexes
	}
	return t, err == nil && id > 0
}

// splitTargets splits at the commas that are outside brackets.
func splitTargets(lists []string) []string {
	return regexp.MustCompile(`(?:\[[^\]]*\]|[^,\s])+`).FindAllString(strings.Join(lists, ","), -1)
}

// find returns a target's jobs, oldest first. There are none if the user can see none.
func (c *call) find(ctx context.Context, t target) ([]client.Job, error) {
	job, err := c.API.Job(ctx, c.Workspace, t.id)
	jobs := []client.Job{job}
	if client.HasStatus(err, http.StatusNotFound) || err == nil && job.Array != nil && job.Array.ID == t.id {
		jobs, err = cli.AllJobs(ctx, c.API, c.Workspace, client.JobFilter{Array: t.id})
	}
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(jobs, func(job client.Job) bool {
		return t.indexes != nil && (job.Array == nil || !slices.Contains(t.indexes, job.Array.Index))
	}), nil
}

// selection narrows jobs. An empty list admits all.
type selection struct {
	users, queues, names []string
	// ended adds the jobs that have ended recently.
	ended bool
}

// selected returns the unfinished jobs of a selection, and its recent ones if it asks, oldest first.
func (c *call) selected(ctx context.Context, s selection) ([]client.Job, error) {
	filter := client.JobFilter{States: cli.Unfinished}
	if len(s.users) == 1 {
		filter.Owner = c.owner(s.users[0])
	}
	jobs, err := cli.AllJobs(ctx, c.API, c.Workspace, filter)
	if err == nil && s.ended {
		var page client.JobList
		filter.States, filter.Limit = cli.Finished, cli.LargestPage
		page, err = c.API.Jobs(ctx, c.Workspace, filter)
		// One that has ended between the two requests counts as ended.
		jobs = append(slices.DeleteFunc(page.Jobs, func(job client.Job) bool { return job.FinishedAt != nil && c.now.Sub(*job.FinishedAt) > recent }), jobs...)
	}
	return c.narrow(jobs, s), err
}

// narrow keeps the first of each job that a selection admits, oldest first.
func (c *call) narrow(jobs []client.Job, s selection) []client.Job {
	admits := func(list []string, matches func(string) bool) bool {
		return len(list) == 0 || slices.ContainsFunc(list, matches)
	}
	jobs = slices.DeleteFunc(jobs, func(job client.Job) bool {
		return !admits(s.users, func(name string) bool { return c.owner(name) == job.Owner }) ||
			!admits(s.queues, func(name string) bool { return name == job.Pool || name == queueOf(job) }) ||
			!admits(s.names, func(name string) bool { return name == job.Name || c.isLSF() && matchesLSFName(name, job) })
	})
	slices.SortStableFunc(jobs, func(a, b client.Job) int { return cmp.Compare(a.ID, b.ID) })
	return slices.CompactFunc(jobs, func(a, b client.Job) bool { return a.ID == b.ID })
}

func matchesLSFName(pattern string, job client.Job) bool {
	whole := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(strings.ToValidUTF8(pattern, "?")), `\*`, ".*") + "$")
	return whole.MatchString(job.Name) || whole.MatchString(lsfName(job))
}

// owner takes the name on this machine for the user's own, so that -u $USER works. userOf does the reverse.
func (c *call) owner(name string) string {
	if name == c.login {
		return c.me
	}
	return name
}

func (c *call) userOf(job client.Job) string {
	if job.Owner == c.me {
		return cmp.Or(c.login, c.me)
	}
	return job.Owner
}

func batchOf(job client.Job) jobspec.Batch {
	if job.Spec.Batch == nil {
		return jobspec.Batch{}
	}
	return *job.Spec.Batch
}

// queueOf is the first queue that the job's script names, or else its pool.
func queueOf(job client.Job) string {
	queue, _, _ := strings.Cut(batchOf(job).Queue, ",")
	return cmp.Or(queue, job.Pool)
}

// sharedID is the id that was printed at the submit.
func sharedID(job client.Job) int64 {
	if job.Array != nil {
		return job.Array.ID
	}
	return job.ID
}

// exitCode is the script's, or 0 if it has none.
func exitCode(job client.Job) int {
	if len(job.Instances) == 0 || job.Instances[0].ExitCode == nil {
		return 0
	}
	return *job.Instances[0].ExitCode
}

// nodesOf has the node of each instance that is placed.
func nodesOf(job client.Job) (nodes []string) {
	for _, instance := range job.Instances {
		if instance.Node != "" && job.State != client.Queued {
			nodes = append(nodes, instance.Node)
		}
	}
	return nodes
}

func slotsOf(job client.Job) (slots int) {
	for _, role := range job.Spec.WithDefaults().Roles {
		slots += role.Replicas * role.Slots()
	}
	return slots
}

func (c *call) runTime(job client.Job) time.Duration {
	if job.StartedAt == nil || job.State == client.Queued {
		return 0
	}
	return max(0, cmp.Or(job.FinishedAt, &c.now).Sub(*job.StartedAt))
}

func causeOf(job client.Job) string {
	if job.State != client.Failed || job.Verdict == nil {
		return ""
	}
	return job.Verdict.Cause
}

// why is Trainyard's own account of why a job waits or has failed.
func (c *call) why(job client.Job) string {
	switch {
	case job.Waiting != nil:
		return "The job " + job.Waiting.MessageAt(c.now)
	case causeOf(job) != "":
		return job.Verdict.Message
	}
	return job.Pending
}

// stops reports whether a signal is one that people send to end a job. No other can be sent.
func stops(signal string) bool {
	return slices.Contains([]string{"", "KILL", "9", "TERM", "15", "INT", "2"}, strings.TrimPrefix(strings.ToUpper(signal), "SIG"))
}

// fit cuts or pads text to a width, unless that is 0.
func fit(text string, width int, right bool) string {
	letters := []rune(text)
	switch {
	case width == 0:
		return text
	case len(letters) >= width:
		return string(letters[:width])
	case right:
		return strings.Repeat(" ", width-len(letters)) + text
	}
	return text + strings.Repeat(" ", width-len(letters))
}
