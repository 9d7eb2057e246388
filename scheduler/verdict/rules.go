// Package verdict says why an attempt failed or hangs. It is pure: evidence in,
// verdict out.
package verdict

import (
	"regexp"
	"strings"
	"sync"
)

// The causes of failure.
const (
	GPUMemory    = "gpu_memory"
	HostMemory   = "host_memory"
	SharedMemory = "shared_memory"
	DiskFull     = "disk_full"
	Environment  = "environment"
	UserError    = "user_error"
	NaNLoss      = "nan_loss"
	Hardware     = "hardware"
	Crash        = "crash"
	Network      = "network"
	Hang         = "hang"
	NodeLost     = "node_lost"
	NodeUnfit    = "node_unfit"
	Preempted    = "preempted"
	StartTimeout = "start_timeout"
	TimeLimit    = "time_limit"
	Dependency   = "dependency"
	LostRace     = "lost_race"
	Cancelled    = "cancelled"
	Image        = "image"
	Refused      = "refused"
	Unknown      = "unknown"
)

// Retry says whether running again can mend a cause.
type Retry int

// The answers.
const (
	// OnRequest is for failures that will most likely repeat.
	OnRequest Retry = iota
	// Once is worth one of the job's restarts, and no second.
	Once
	// Transient failures use the job's restarts.
	Transient
	// Free failures are not the job's doing, and use none.
	Free
)

// kind is what follows from a cause.
type kind struct {
	// what continues a sentence that starts with the instance.
	what, advice string
	retry        Retry
	// suspectsNode sends the next attempt elsewhere.
	suspectsNode bool
}

var kinds = map[string]kind{
	GPUMemory: {
		what:   "ran out of GPU memory",
		advice: "Lower the batch size or the sequence length, turn on activation checkpointing, or shard the model over more GPUs.",
	},
	HostMemory: {what: "ran out of memory", advice: "Ask for more memory, or use fewer data loader workers and a smaller prefetch."},
	SharedMemory: {
		what: "ran out of shared memory", advice: "Ask for more shared memory, or use fewer data loader workers and smaller batches.",
	},
	DiskFull:    {what: "found the disk full", advice: "Free some space, or keep fewer checkpoints. Do not resume from one that was cut short."},
	Environment: {what: "lacks something that it needs", advice: "Check that the job's image or environment has it, built for the node's GPU and driver."},
	UserError:   {what: "failed", advice: "Read the lines before its end."},
	NaNLoss: {
		what: "found a loss that is not a number", retry: Once,
		advice: "Resume from an earlier checkpoint. If it comes back, lower the learning rate, clip the gradients or look at that step's data.",
	},
	Hardware: {
		what: "met a hardware fault", retry: Transient, suspectsNode: true,
		advice: "Set restarts, and the job runs again on other nodes. Tell an admin which node it was.",
	},
	Crash: {
		what: "crashed", retry: Transient,
		advice: "Look for native code at the top of the stack, and for libraries built for other versions. If it crashes only now and then, set restarts.",
	},
	Network: {
		what: "could not reach its peers", retry: Transient,
		advice: "Use the MASTER_ADDR and MASTER_PORT that the job is given, and check that every rank gets as far as joining.",
	},
	Hang: {
		what: "hangs", retry: Transient,
		advice: "Compare the ranks' stacks. Look for a branch, or a share of the data, that makes one rank skip a collective.",
	},
	NodeLost:     {retry: Free, suspectsNode: true, advice: "If this repeats, ask an admin to look at the node."},
	NodeUnfit:    {retry: Free, suspectsNode: true, advice: "Ask an admin to check the node."},
	StartTimeout: {retry: Transient},
	Preempted:    {advice: "The job runs again with the same output folder. Save a checkpoint there on SIGTERM to lose less."},
	TimeLimit:    {advice: "Raise max_duration, or save checkpoints in the output folder and resume from them."},
	LostRace:     {advice: "Nothing is needed: the job is planned again."},
	Cancelled:    {advice: "Ask the cluster's admins why, and then resume the job."},
	Image:        {advice: "Check the image's name and tag, and that the pool has credentials for its registry."},
	Refused:      {advice: "Change what the cluster's message names, or ask an admin about the pool's settings."},
	Unknown: {
		retry:  Transient,
		advice: "Search all instances' logs around that time. If the connection was not to a peer, look at the service that it was to.",
	},
}

// AdviceAfterEarlyExit is for a rank that succeeds while its peers still need it.
const AdviceAfterEarlyExit = "Give every rank the same number of steps, and end with a barrier."

// RetryFor returns how a cause is retried.
func RetryFor(cause string) Retry { return kinds[cause].retry }

// SuspectsNode reports whether a cause points at the node more than at the job.
func SuspectsNode(cause string) bool { return kinds[cause].suspectsNode }

// AdviceFor returns what to try after a cause.
func AdviceFor(cause string) string { return kinds[cause].advice }

// workerGone is all that a data loader says of a worker whose signal it missed.
const workerGone = ") exited unexpectedly"

// rules give a line's cause by phrases in lower case. The first that matches wins.
var rules = []struct {
	cause   string
	phrases []string
}{
	{Hardware, []string{"uncorrectable ecc error", "fallen off the bus", "over nvlink", "busy or unavailable", "net/ib : got completion", "net/ib: got completion"}},
	// Ahead of gpu_memory: Java and PyTorch share the name OutOfMemoryError.
	{HostMemory, []string{"defaultcpuallocator: can't allocate memory", "defaultcpuallocator: not enough memory", "java.lang.outofmemoryerror"}},
	{GPUMemory, []string{"cuda out of memory", "cuda error: out of memory", "hip out of memory", "outofmemoryerror", "resource_exhausted", "resourceexhaustederror"}},
	// Ahead of disk_full: a full /dev/shm also has "no space left".
	{SharedMemory, []string{"insufficient shared memory (shm)", "killed by signal: bus error", "/dev/shm/nccl", "unable to allocate shared memory", "unable to write to file </torch_"}},
	{DiskFull, []string{"no space left on device", "disk quota exceeded", "pytorchstreamwriter failed writing"}},
	{Environment, []string{"modulenotfounderror", "importerror", "no module named", "no kernel image is available", "driver version is insufficient", "error while loading shared libraries"}},
	{NaNLoss, []string{"found nan in local", "loss is nan"}},
	{Network, []string{
		"address already in use", "name or service not known", "rendezvoustimeouterror", "seconds waiting for clients",
		"client socket has timed out", "timed out initializing process group", "rendezvous timed out",
	}},
	// In full: every CUDA error comes with advice about "device-side assertions".
	{UserError, []string{"device-side assert triggered"}},
	{Crash, []string{"fatal python error", "segmentation fault", "core dumped", "is killed by signal", "terminated with signal", workerGone}},
}

// Echoes are what healthy ranks print when another has died or stalled.
var (
	timeoutEchoes = []string{"watchdog caught collective operation timeout", "for recv operation to complete", "for send operation to complete"}
	peerEchoes    = []string{
		"remote process exited or there was a network error", "connection closed by peer", "connection reset by peer", "broken pipe",
		"connection was likely closed", "rendezvousconnectionerror",
	}
	// A launcher prints these whoever is at fault.
	launcherEchoes = []string{"childfailederror", "closing signal sigterm"}
)

// routine lines sound alarming and mean nothing.
var routine = []string{"overflow!", "skipping step", "nccl info"}

func mentions(lowerCase string, phrases []string) bool {
	for _, phrase := range phrases {
		if strings.Contains(lowerCase, phrase) {
			return true
		}
	}
	return false
}

func causeOf(lowerCase string) string {
	if !mentions(lowerCase, routine) {
		for _, rule := range rules {
			if mentions(lowerCase, rule.phrases) {
				return rule.cause
			}
		}
	}
	return ""
}

func echoOf(lowerCase string) string {
	switch {
	case mentions(lowerCase, timeoutEchoes):
		return timeoutEcho
	case mentions(lowerCase, peerEchoes):
		return peerEcho
	case mentions(lowerCase, launcherEchoes):
		return launcherEcho
	default:
		return ""
	}
}

type linePatterns struct {
	bar, prefix, exception, name, frame *regexp.Regexp
	// These are for lower case.
	progress, goingOn, givingUp, complaint, childExit, workerSignal *regexp.Regexp
}

// patterns are compiled on first use, since runners share this binary.
var patterns = sync.OnceValue(func() *linePatterns {
	return &linePatterns{
		bar: regexp.MustCompile(`\[[\d:]+(?:<[\d:?]+)?, +(?:[\d.]+|\?) ?(?:\w+/s|s/\w+)[^\]]*\]`),
		// What launchers, PyTorch and exception groups put before a line. It matches every line.
		prefix:    regexp.MustCompile(`^(?:\[default\d+\]:)?(?:(\[rank\d+\]): ?)*(?: +\| )?`),
		exception: regexp.MustCompile(`^(?:[A-Za-z_]\w*\.)*(?:[A-Z]\w*(?:Error|Exception|Interrupt)(?::|$)|Exception(?:Group)?:)`),
		name:      regexp.MustCompile(`^[A-Za-z_][\w.<>]*$`),
		frame:     regexp.MustCompile(`^\s*File "(.*)", line (\d+),? in (.+)$`),

		progress:     regexp.MustCompile(`\b(?:step|iter|iteration|epoch|batch|loss)\b\W{0,4}\d|\dit/s|\ds/it`),
		goingOn:      regexp.MustCompile(`\b(not )?(?:recover(?:ed|ing)|continuing|going on|carrying on|retrying|falling back)\b`),
		givingUp:     regexp.MustCompile(`fail|error\b[^=:]|abort|crash|exiting|stopp|emergency`),
		complaint:    regexp.MustCompile(`error\b|exception\b|\bfatal\b|\bfailed\b|not found|no such file|permission denied`),
		childExit:    regexp.MustCompile(`(?:exitcode\s*:|exits with return code =)\s*(-?\d{1,3})\b`),
		workerSignal: regexp.MustCompile(`(?:is killed by signal:|terminated with signal) ([a-z ]*[a-z])`),
	}
})
