package e2e

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
)

// shell returns the spec of workers without GPUs that run a command.
func shell(command string, replicas int) jobspec.Spec {
	return jobspec.Spec{Name: "test", Command: command, Roles: []jobspec.Role{{Replicas: replicas}}}
}

// withGPUs gives every instance of the spec so many GPUs.
func withGPUs(gpus int, spec jobspec.Spec) jobspec.Spec {
	for i := range spec.Roles {
		spec.Roles[i].GPUs = jobspec.Decimal(gpus) * jobspec.One
	}
	return spec
}

// job is a submitted job, as one user sees it.
type job struct {
	user *user
	id   int64
}

func (u *user) submit(spec jobspec.Spec) job {
	u.t.Helper()
	created, err := u.Submit(u.t.Context(), u.workspace, spec)
	check(u.t, err)
	return job{u, created.ID}
}

// arg returns the id as the CLI takes it.
func (j job) arg() string { return strconv.FormatInt(j.id, 10) }

// path returns the job's route in the REST API.
func (j job) path() string { return "/api/v1/workspaces/" + j.user.workspace + "/jobs/" + j.arg() }

func (j job) get() client.Job {
	j.user.t.Helper()
	now, err := j.user.Job(j.user.t.Context(), j.user.workspace, j.id)
	check(j.user.t, err)
	return now
}

func (j job) stop() {
	j.user.t.Helper()
	_, err := j.user.Stop(j.user.t.Context(), j.user.workspace, j.id)
	check(j.user.t, err)
}

// await waits until done reports true, and fails at once if the job ends without it.
func (j job) await(what string, done func(client.Job) bool) (now client.Job) {
	t := j.user.t
	t.Helper()
	reached := false
	defer func() {
		if !reached {
			t.Logf("job %d is %s, waiting %+v, verdict %+v, and its log ends:\n%.4000s",
				j.id, now.State, now.Waiting, now.Verdict, tail(j.user.call("GET", j.path()+"/logs/download", "").body, 30))
		}
	}()
	eventually(t, what, func() bool {
		now = j.get()
		if reached = done(now); !reached && now.State.Final() {
			t.Fatalf("the job ended while the test waited for %s", what)
		}
		return reached
	})
	return now
}

func (j job) awaitState(state client.JobState) client.Job {
	j.user.t.Helper()
	return j.await("the state "+string(state), func(now client.Job) bool { return now.State == state })
}

// awaitLine waits for a line, finished or not, that holds the text.
func (j job) awaitLine(text string) {
	j.user.t.Helper()
	j.await(fmt.Sprintf("a line with %q", text), func(client.Job) bool {
		newest := j.page(url.Values{"order": {"desc"}}).Lines
		return slices.ContainsFunc(newest, func(line client.LogLine) bool { return strings.Contains(line.Text, text) })
	})
}

func (j job) page(query url.Values) client.LogPage {
	j.user.t.Helper()
	query.Set("limit", strconv.Itoa(client.MaxLogLines))
	return decodeJSON[client.LogPage](j.user.t, j.user.call("GET", j.path()+"/logs?"+query.Encode(), "").expect(200).body)
}

// lines returns the lines so far of the instances, or of all if none is named.
func (j job) lines(instances ...string) (lines []client.LogLine) {
	j.user.t.Helper()
	for query := (url.Values{"instance": instances}); ; {
		page := j.page(query)
		lines = append(lines, page.Lines...)
		if page.NextCursor == "" || !slices.ContainsFunc(page.Lines, func(line client.LogLine) bool { return !line.Open }) {
			return lines
		}
		query.Set("cursor", page.NextCursor)
	}
}

// texts returns the text of each of lines.
func (j job) texts(instances ...string) (texts []string) {
	j.user.t.Helper()
	for _, line := range j.lines(instances...) {
		texts = append(texts, line.Text)
	}
	return texts
}

// expectTexts fails the test unless an instance printed exactly these lines.
func (j job) expectTexts(instance string, want ...string) {
	j.user.t.Helper()
	if got := j.texts(instance); !slices.Equal(got, want) {
		j.user.t.Errorf("%s of job %d printed %.200q, want %.200q", instance, j.id, got, want)
	}
}
