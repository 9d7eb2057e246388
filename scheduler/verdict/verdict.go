// Package verdict says why an attempt failed. It is pure: evidence in, verdict out.
package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/trainyard/trainyard/client"
)

// The causes of failure.
const (
	UserError    = "user_error"
	Environment  = "environment"
	Crash        = "crash"
	NodeLost     = "node_lost"
	Preempted    = "preempted"
	StartTimeout = "start_timeout"
	TimeLimit    = "time_limit"
	Dependency   = "dependency"
)

// Retry says whether running again can mend a cause.
type Retry int

// The answers.
const (
	// OnRequest is for failures that will most likely repeat.
	OnRequest Retry = iota
	// Transient failures use one of the job's restarts.
	Transient
	// Free failures are not the job's doing, and use none.
	Free
)

// RetryFor returns how a cause is retried.
func RetryFor(cause string) Retry {
	switch cause {
	case Crash, StartTimeout:
		return Transient
	case NodeLost:
		return Free
	default:
		return OnRequest
	}
}

// Failure is an instance that exited badly before it was asked to stop.
type Failure struct {
	Instance string
	Node     string
	Code     int
	Signal   string
	// Error says why the command could not be started.
	Error string
	Hint  string
	Time  time.Time
}

// Exit statuses that shells give a meaning.
const (
	codeNotExecutable = 126
	codeNotFound      = 127
)

// fatalSignals is by the status with which a shell on Linux reports its child's death.
var fatalSignals = map[int]string{132: "SIGILL", 134: "SIGABRT", 135: "SIGBUS", 136: "SIGFPE", 137: "SIGKILL", 139: "SIGSEGV"}

// signal returns what killed the command, or the program that it ran as a shell.
func (f Failure) signal() string { return cmp.Or(f.Signal, fatalSignals[f.Code]) }

var startAdvice = map[int]string{
	codeNotExecutable: "Make the file executable, or name its interpreter.",
	codeNotFound:      "Check the command's spelling, and that the job's environment has it.",
}

// Diagnose names the culprit among one or more failures. When a rank dies of a
// signal its peers exit with errors of their own, sometimes sooner than it
// does, so a signal outranks an earlier exit status.
func Diagnose(failures []Failure) client.Verdict {
	exited := func(f Failure) int {
		if f.signal() == "" {
			return 1
		}
		return 0
	}
	first := slices.MinFunc(failures, func(a, b Failure) int {
		return cmp.Or(cmp.Compare(exited(a), exited(b)), a.Time.Compare(b.Time), cmp.Compare(a.Instance, b.Instance))
	})

	v := client.Verdict{Instance: first.Instance, Node: first.Node}
	exit := fmt.Sprintf("%s exited with code %d", first.Instance, first.Code)
	switch {
	case first.Error != "":
		v.Cause, v.Message = Environment, fmt.Sprintf("%s could not start its command: %s", first.Instance, first.Error)
		v.Advice = cmp.Or(startAdvice[first.Code], "See the job's events. If this repeats, ask an admin to look at the node.")
	case first.signal() != "":
		v.Cause, v.Message = Crash, fmt.Sprintf("%s was killed by %s", first.Instance, first.Signal)
		if first.Signal == "" {
			v.Message = fmt.Sprintf("%s, as a shell does when %s has killed its program", exit, first.signal())
		}
		v.Advice = "Read its last lines. If it crashes only now and then, set restarts."
	case first.Code == codeNotFound:
		v.Cause, v.Message = Environment, exit+": a command was not found"
		v.Advice = startAdvice[codeNotFound]
	case first.Code == codeNotExecutable:
		v.Cause, v.Message = Environment, exit+": a command could not be executed"
		v.Advice = startAdvice[codeNotExecutable]
	default:
		v.Cause, v.Message = UserError, exit
		v.Advice = "Read its last lines."
	}
	v.Advice = cmp.Or(first.Hint, v.Advice)
	return v
}
