// Package batch is what the Slurm and LSF engines share: everything but the
// commands of the workload manager, which a Manager supplies.
//
// An attempt is one allocation, known by its name. All that the engine knows of
// it lies on the cluster's shared storage, so any replica can carry on: a record
// in the login user's folder, and the folder of package keeper in that of the
// Unix user who runs it.
package batch

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/runner/keeper"
	"github.com/trainyard/trainyard/scheduler/engine"
	"github.com/trainyard/trainyard/scheduler/engine/sshlogin"
)

// Manager speaks one workload manager's language. Its calls overlap.
type Manager interface {
	// Title names it in messages.
	Title() string
	Dialect() jobspec.Dialect
	// Nodes lists the nodes that the pool may use.
	Nodes(ctx context.Context, run Run) ([]Node, error)
	// Jobs lists these users' jobs whose names start with prefix, also ended ones, in one call.
	Jobs(ctx context.Context, run Run, prefix string, users []string) ([]Job, error)
	// Submission says how to ask for an allocation. A *engine.Refusal is final.
	Submission(ctx context.Context, run Run, request Request) (Submission, error)
	// Answer says what the words of a failed submit mean.
	Answer(words string) Answer
	// Cancel returns the command that ends jobs.
	Cancel(ids []string) []string
	// Aftermath finds a fault in what an allocation left, for when its status shows none or is forgotten.
	Aftermath(log, signal string) *engine.Fault
}

// Run runs a command on the login node. An error means that its result is unknown.
type Run func(ctx context.Context, args ...string) (Result, error)

// Result is what a command printed, and its exit status.
type Result = sshlogin.Result

// Words returns all that a command said.
func Words(result Result) string {
	return strings.TrimSpace(strings.TrimSpace(result.Stderr) + "\n" + result.Stdout)
}

// Says reports whether a text has one of the phrases, in any case.
func Says(text string, phrases ...string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, strings.ToLower(phrase)) })
}

// Failure describes a command that should have succeeded.
func Failure(command string, result Result) error {
	if result.Status == 127 {
		return fmt.Errorf("%s: put the cluster's commands on PATH, or give PATH in the pool's env", Words(result))
	}
	return fmt.Errorf("%s failed with status %d: %.1000s", command, result.Status, Words(result))
}

// Output runs a command that must succeed.
func (run Run) Output(ctx context.Context, args ...string) (string, error) {
	result, err := run(ctx, args...)
	if err == nil && result.Status != 0 {
		err = Failure(args[0], result)
	}
	return result.Stdout, err
}

// Node is a node, with everyone's use counted as foreign.
type Node struct {
	engine.Node
	// Arch is as uname -m gives it, or empty if unknown.
	Arch string
	// Queues are those that reach the node, and Default says that the pool's own does.
	Queues  []string
	Default bool
}

// Job is an allocation, or a part of one, as the cluster lists it.
type Job struct {
	ID, Name, User string
	Phase          Phase
	// State is the cluster's own word, and Reason why the job waits.
	State, Reason  string
	EstimatedStart time.Time
	Fault          *engine.Fault
}

// Phase is how far a job has come.
type Phase int

// The phases. A job may still have processes until it is Over.
const (
	Over Phase = iota
	Waiting
	Ending
	Running
)

// Answer is the meaning of a failed submit.
type Answer int

// The answers.
const (
	// Unknown may hide a job that was accepted.
	Unknown Answer = iota
	// Never is a refusal of this job.
	Never
	// Later is a limit on the number of submitted jobs.
	Later
)

// Submission is a command that takes a batch script on its standard input, and
// the plan by which that script starts the runners. The plan's nodes are the groups', in order.
type Submission struct {
	Args []string
	Plan keeper.Plan
}

// Refuse returns the error for a job that the pool cannot run.
func Refuse(format string, args ...any) error {
	return engine.Refuse(engine.Refused, "", format, args...)
}
