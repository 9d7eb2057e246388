package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/trainyard/trainyard/client"
)

// Instance is the evidence about one member of a gang.
type Instance struct {
	Name, Node string
	// Exited is false while it runs. Stopped says that it was told to stop first,
	// so that only its lines from before then are evidence.
	Exited, Stopped bool
	Code            int
	Signal          string
	Time            time.Time
	// Error says why the command could not be started.
	Error string
	Hint  string
	// Unfit says that Error is why the node has failed the quick check.
	Unfit bool
	// MemoryKill is the kernel's word that it killed some process for memory just before.
	MemoryKill bool
	// Launched says that it only ran tasks for the first instance, and that Code is a failed one's.
	Launched bool
	Findings
}

// Exit statuses that shells give a meaning.
const (
	codeNotExecutable = 126
	codeNotFound      = 127
	codeSignalled     = 128
)

// signals have Linux's numbers on every architecture that jobs run on.
var signals = map[int]struct{ name, description string }{
	4: {"SIGILL", "illegal instruction"}, 6: {"SIGABRT", "aborted"}, 7: {"SIGBUS", "bus error"}, 8: {"SIGFPE", "floating point exception"},
	9: {"SIGKILL", "killed"}, 11: {"SIGSEGV", "segmentation fault"}, 15: {"SIGTERM", "terminated"},
}

// followsAnEcho reports whether a launcher's worker ends so when it loses a peer.
func followsAnEcho(childCode int) bool { return childCode == 1 || childCode == -6 || childCode == -15 }

var shellAdvice = map[int]string{
	codeNotExecutable: "Make the file executable, or name its interpreter.",
	codeNotFound:      "Check the command's spelling, and that the job's environment has it.",
}

// signalLead makes up for a dying process being reaped after its peers have noticed.
const signalLead = time.Second

// maxEchoes bounds the names in a verdict.
const maxEchoes = 64

func (i *Instance) failed() bool { return i.Exited && !i.Stopped && (i.Code != 0 || i.Error != "") }

// signal returns what killed the command, or the process that a shell or
// launcher ran for it.
func (i *Instance) signal() string {
	switch {
	case i.ChildCode < 0:
		return cmp.Or(signals[-i.ChildCode].name, fmt.Sprintf("signal %d", -i.ChildCode))
	case i.Stopped:
		return ""
	default:
		return cmp.Or(i.Signal, signals[i.Code-codeSignalled].name)
	}
}

// outOfMemory takes both the kernel's word and a kill: neither proves it alone.
func (i *Instance) outOfMemory() bool {
	return i.MemoryKill && (i.signal() == "SIGKILL" || i.signal() == "" && strings.Contains(i.Text, workerGone))
}

// echoes reports whether the instance only felt another's failure. NCCL's
// watchdog aborts the process, which is then no crash of its own.
func (i *Instance) echoes() bool {
	if i.outOfMemory() || i.Cause != "" && i.Cause != Crash {
		return false
	}
	return i.Echo == peerEcho || i.Echo == timeoutEcho || i.Echo == launcherEcho && i.ChildCode == 0 && i.signal() == ""
}

// endedOddly reports whether an instance that echoes ended as no echo does. The
// echo may then be from another of its own ranks.
func (i *Instance) endedOddly() bool {
	if i.ChildCode != 0 {
		return !followsAnEcho(i.ChildCode)
	}
	return !slices.Contains([]string{"", "SIGABRT", "SIGTERM", "SIGPIPE"}, i.signal())
}

// when returns the earliest sign of the instance's failure.
func (i *Instance) when() time.Time {
	at := i.Time
	if !i.Findings.Time.IsZero() && i.Findings.Time.Before(at) {
		at = i.Findings.Time
	}
	if i.signal() != "" {
		at = at.Add(-signalLead)
	}
	return at
}

// Diagnose names the culprit in a gang of which at least one instance failed.
// It is not sure while it has only echoes, which often exit before the culprit.
func Diagnose(gang []Instance) (v client.Verdict, sure bool) {
	where := func(test func(*Instance) bool) []Instance {
		found := slices.DeleteFunc(slices.Clone(gang), func(i Instance) bool { return !test(&i) })
		slices.SortStableFunc(found, func(a, b Instance) int { return a.when().Compare(b.when()) })
		return found
	}
	own := where(func(i *Instance) bool { return i.failed() && !i.echoes() })
	if launcher := gang[0]; launcher.failed() && launcher.Error == "" && (launcher.Cause == "" || launcher.echoes()) {
		// A script that shows no fault of its own has passed on a task's.
		tasks := where(func(i *Instance) bool {
			return i.Launched && !i.echoes() && (i.Cause != "" || i.Code != 0 && (i.Code == launcher.Code || launcher.echoes()))
		})
		for at := range tasks {
			tasks[at].Stopped = tasks[at].Code == 0
		}
		own = append(tasks, own...)
	}
	if len(own) == 0 {
		// One that had printed its error, and was still on its way out when it was stopped.
		own = where(func(i *Instance) bool { return i.Stopped && !i.echoes() && (i.Cause != "" || i.ChildCode != 0) })
	}
	echoes := where(func(i *Instance) bool { return i.Exited && i.echoes() })
	if sure = len(own) > 0; sure {
		v = judge(&own[0])
	} else if at := slices.IndexFunc(echoes, func(i Instance) bool { return i.endedOddly() }); at >= 0 {
		odd := echoes[at]
		if odd.Cause == "" {
			odd.Line, odd.Text = 0, "" // those of the echo
		}
		v = judge(&odd)
	} else {
		v = judgeEchoes(echoes, where(func(i *Instance) bool { return !i.Exited || !i.echoes() }))
	}
	for _, i := range gang {
		if i.Exited && i.echoes() && i.Name != v.Instance && len(v.Echoes) < maxEchoes {
			v.Echoes = append(v.Echoes, i.Name)
		}
	}
	return v, sure
}

// judge gives the verdict on an instance that failed by itself.
func judge(i *Instance) client.Verdict {
	v := client.Verdict{Cause: i.Cause, Instance: i.Name, Node: i.Node, Line: i.Line, Text: i.Text, Stack: i.Stack, Signal: i.signal()}
	code := cmp.Or(max(i.ChildCode, 0), i.Code)
	ended := fmt.Sprintf("exited with code %d", code)
	if v.Signal != "" && i.Signal == "" && i.ChildCode == 0 {
		ended += fmt.Sprintf(", as a shell does when %s has killed its program", v.Signal)
	} else if v.Signal != "" {
		ended = "was killed by " + v.Signal
	}
	// A signal is the cause unless the lines explain it. Libraries abort on purpose.
	explained := v.Signal == "" || i.Cause == Hardware || i.Cause == SharedMemory ||
		v.Signal == "SIGABRT" && i.Cause != UserError || i.Fatal && (v.Signal == "SIGABRT" || v.Signal == "SIGSEGV")

	switch {
	case i.Unfit:
		v.Cause, v.Message = NodeUnfit, fmt.Sprintf("did not start, since %s failed its check: %s", cmp.Or(i.Node, "its node"), i.Error)
	case i.Error != "":
		v.Cause, v.Message = Environment, "could not start its command: "+i.Error
		v.Advice = shellAdvice[code]
	case i.outOfMemory():
		v.Cause, v.Message = HostMemory, "ran out of memory, and the system killed it"
	case code == codeNotFound && i.Cause == "":
		v.Cause, v.Message = Environment, ended+": a command was not found"
		v.Advice = shellAdvice[code]
	case code == codeNotExecutable && i.Cause == "":
		v.Cause, v.Message = Environment, ended+": a command could not be executed"
		v.Advice = shellAdvice[code]
	case v.Signal != "" && (!explained || i.Cause == "" || i.Cause == Crash):
		v.Cause, v.Message = Crash, ended
		if launchers := i.Cause == "" && i.ChildCode < 0; i.Cause != Crash && !launchers {
			v.Line, v.Text, v.Stack = 0, "", nil
		}
		if v.Signal == "SIGKILL" || v.Signal == "SIGTERM" {
			v.Advice = "Something else sent that signal. If it was the kernel, for lack of memory, the Metrics tab shows memory rising."
		}
	case i.Cause == "":
		v.Cause, v.Message = UserError, ended
		if i.Text != "" && i.Findings.Time.IsZero() {
			v.Message += " after it printed: " + i.Text
		}
	case i.Stopped:
		v.Message = fmt.Sprintf("%s: %s", kinds[i.Cause].what, i.Text)
	default:
		v.Message = fmt.Sprintf("%s and %s: %s", kinds[i.Cause].what, ended, i.Text)
	}
	v.Message, v.Advice = i.Name+" "+v.Message, cmp.Or(i.Hint, v.Advice, AdviceFor(v.Cause))
	return v
}

// judgeEchoes gives the verdict where every failure is an echo. The suspect is
// the one instance, if there is just one, that printed none.
func judgeEchoes(echoes, others []Instance) client.Verdict {
	first := echoes[0]
	v := client.Verdict{Cause: Unknown, Text: first.Text}
	v.Message = first.Name + " failed for want of a peer or a connection, and no instance shows why"
	timedOut := slices.ContainsFunc(echoes, func(i Instance) bool { return i.Echo == timeoutEcho })
	if timedOut {
		v.Cause, v.Message = Hang, first.Name+" gave up waiting in a collective operation, and no instance shows for whom"
	}
	if len(echoes) == 1 && len(others) == 0 {
		v.Instance, v.Node, v.Line = first.Name, first.Node, first.Line
		v.Message = fmt.Sprintf("%s failed, and shows only this: %s", first.Name, first.Text)
	} else if left := slices.DeleteFunc(slices.Clone(others), func(i Instance) bool { return !i.Exited || i.Stopped }); len(left) == 1 {
		v.Cause, v.Instance, v.Node = UserError, left[0].Name, left[0].Node
		v.Message = v.Instance + " exited with code 0 while its peers still needed it"
		v.Advice = AdviceAfterEarlyExit
	} else if len(others) == 1 {
		v.Instance, v.Node = others[0].Name, others[0].Node
		v.Message = v.Instance + " is the only instance that did not report losing a peer, but shows no failure of its own"
		if timedOut {
			v.Message = v.Instance + " never joined a collective operation, and the others gave up waiting for it"
		}
	}
	v.Advice = cmp.Or(v.Advice, AdviceFor(v.Cause))
	return v
}
