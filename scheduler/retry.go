package scheduler

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/scheduler/verdict"
)

// Whether, when and where a failed attempt's job runs again.

const (
	// maxLosses ends a job that keeps taking its runners down with it.
	maxLosses = 3
	// maxRepeats of one failure in a row, with no progress, end a job that has restarts left.
	maxRepeats = 3
	maxBackOff = 5 * time.Minute
)

func (g *gang) retriesForFree() bool {
	return verdict.RetryFor(g.attempt.Verdict.Cause) == verdict.Free && g.job.Losses < maxLosses
}

// retries reports whether the job runs again. If it has restarts and does not,
// whyNot says so in a sentence.
func (g *gang) retries() (yes bool, whyNot string, err error) {
	spec, failure := &g.job.Spec, g.attempt.Verdict
	retry, everything := verdict.RetryFor(failure.Cause), spec.RestartOn == jobspec.RestartOnAny
	switch {
	case g.job.Inputs.Inspection != nil:
		return false, "", nil
	case g.retriesForFree():
		return true, "", nil
	case spec.Restarts == 0:
		return false, "", nil
	case g.job.RestartsUsed >= spec.Restarts:
		return false, "No restart is left", nil
	case retry == verdict.OnRequest && !everything:
		return false, "A retry is unlikely to mend this, so no restart was used; restart_on: any retries every failure", nil
	}
	attempts, err := g.tx.Attempts(g.job.ID)
	if err != nil {
		return false, "", err
	}
	earlier := slices.DeleteFunc(attempts, func(a models.Attempt) bool { return a.ID == g.attempt.ID || a.Outcome != models.OutcomeFailed })
	if retry == verdict.Once && !everything && slices.ContainsFunc(earlier, func(a models.Attempt) bool { return a.Verdict.Cause == failure.Cause }) {
		return false, "It came back after a restart, so no more are used", nil
	}
	repeats := 0
	for _, attempt := range slices.Backward(append(earlier, *g.attempt)) {
		if attempt.Progressed || !sameFailure(attempt.Verdict, failure) {
			break
		}
		repeats++
	}
	if repeats >= maxRepeats {
		return false, fmt.Sprintf("It failed like this %d times in a row and wrote nothing to its output folder, so no more restarts are used", repeats), nil
	}
	return true, "", nil
}

// sameFailure passes over numbers, such as of a rank, a process or a time.
func sameFailure(a, b *client.Verdict) bool {
	words := func(v *client.Verdict) string { return strings.Join(strings.FieldsFunc(v.Text, unicode.IsDigit), "") }
	return a.Cause == b.Cause && a.Signal == b.Signal && words(a) == words(b)
}

// afterFailure queues the job of an ended attempt again, or ends it.
func (g *gang) afterFailure() error {
	failure := g.attempt.Verdict
	if verdict.SuspectsNode(failure.Cause) && failure.Node != "" {
		if !slices.Contains(g.job.AvoidNodes, failure.Node) {
			g.job.AvoidNodes = append(g.job.AvoidNodes, failure.Node)
		}
		fault := models.NodeFault{AttemptID: g.attempt.ID, PoolID: g.job.PoolID, Node: failure.Node, UserID: g.job.OwnerID, Cause: failure.Cause}
		if err := g.tx.AddNodeFault(fault); err != nil {
			return err
		}
	}
	if failure.Cause == verdict.NodeUnfit && failure.Node != "" {
		if err := g.confirmUnfit(failure.Node); err != nil {
			return err
		}
	}
	again, whyNot, err := g.retries()
	switch {
	case err != nil:
		return err
	case again:
		return g.requeue()
	case whyNot != "":
		return enter(g.tx, g.job, client.Failed, failure.Message+". "+whyNot)
	default:
		return enter(g.tx, g.job, client.Failed, failure.Message)
	}
}

func (g *gang) requeue() error {
	var cost string
	if g.retriesForFree() {
		g.job.Losses++
		cost = "without using a restart"
	} else {
		g.job.RestartsUsed++
		cost = fmt.Sprintf("as restart %d of %d", g.job.RestartsUsed, g.job.Spec.Restarts)
	}
	backOff := backOffAfter(g.job.RestartsUsed + g.job.Losses)
	g.job.NotBefore = new(models.Now().Add(backOff))
	again := fmt.Sprintf("runs again after %s, %s", jobspec.Duration(backOff), cost)
	if len(g.job.AvoidNodes) > 0 {
		again += fmt.Sprintf(", away from %s if the pool has room without", listNames(g.job.AvoidNodes))
	}
	g.job.Waiting = new(client.Waiting{Reason: "back_off", Message: again}.Due(*g.job.NotBefore, models.Now()))
	return enter(g.tx, g.job, client.Queued, fmt.Sprintf("Attempt %d failed: %s. The job %s", g.attempt.Number, g.attempt.Verdict.Message, again))
}

func backOffAfter(failures int) time.Duration {
	return min(defaultLimits.retry<<min(max(failures-1, 0), 10), maxBackOff)
}
