package verdict

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

// The layouts are those that Python 3.14 and PyTorch print.

func behind(prefix, text string) string { return prefix + strings.ReplaceAll(text, "\n", "\n"+prefix) }

const (
	bar      = "Epoch 0:  10%|#    | 1/10 [00:01<00:09,  1.02it/s, loss=0.3]"
	segv     = "Fatal Python error: Segmentation fault\n\nCurrent thread 0x2 [python] (most recent call first):\n  File \"train.py\", line 5 in main\n\n"
	causedBy = "\n\nThe above exception was the direct cause of the following exception:\n\n"
	lostPeer = "RuntimeError: Connection closed by peer"
)

func spawned(last string) string {
	return traceback("torch.multiprocessing.spawn.ProcessRaisedException: ") + "\n\n-- Process 0 terminated with the following error:\n" + traceback(last)
}

func TestErrorsAsProgramsReallyPrintThem(t *testing.T) {
	const bad = "ValueError: a bad batch"
	mine := traceback(bad)
	starved := exited(1, traceback("_queue.Empty")+causedBy+traceback("RuntimeError: DataLoader worker (pid(s) 9) exited unexpectedly"))
	starved.MemoryKill = true
	for name, c := range map[string]struct {
		instance Instance
		// text starts the verdict's line.
		cause, text, signal string
		hasStack            bool
	}{
		"a pool's worker": {exited(1, mine+causedBy+"Traceback (most recent call last):\n  File \"pool.py\", line 7, in get\n"+bad), UserError, bad, "", true},
		"in the handler of a missed import": {exited(1, traceback("ImportError: apex")+"\n\nDuring handling of the above exception, another exception occurred:\n\n"+mine),
			UserError, bad, "", true},
		"a bare Exception":                  {exited(1, behind("out ", traceback("Exception: no"))), UserError, "Exception: no", "", true},
		"its own class, on standard output": {exited(1, behind("out ", traceback("data.BadBatch: 3"))), UserError, "data.BadBatch", "", true},
		"an exception group": {exited(1, "  + Exception Group Traceback (most recent call last):\n  |   File \"a.py\", line 1, in <module>\n"+
			"  | ExceptionGroup: unhandled errors in a TaskGroup (1 sub-exception)\n  +-+---------------- 1 ----------------\n"+
			behind("    | ", traceback("torch.OutOfMemoryError: x"))+"\n    +------------------------------------"), GPUMemory, "torch.OutOf", "", true},
		"behind a logger":           {exited(1, strings.Replace(behind("ERROR 01-05 12:00:00 engine.py:9] ", mine), ":00 ", ":59 ", 1)), UserError, bad, "", true},
		"behind mpirun":             {exited(1, behind("[1,0]<stderr>:", mine)), UserError, bad, "", true},
		"only logged":               {exited(1, "out step 1\n12:00 ERROR root: no data in /x\nbye"), UserError, "12:00 ERROR root", "", false},
		"a wrong argument":          {exited(2, "usage: t.py\nt.py: error: unrecognized arguments: --x"), UserError, "t.py: error", "", false},
		"not found":                 {exited(127, "bash: line 1: pyton: command not found"), Environment, "bash: line 1", "", false},
		"an old complaint":          {exited(1, "error: no cache\nstep 2"), UserError, "", "", false},
		"on the end of a bar":       {killed("SIGSEGV", bar+segv), Crash, "Fatal Python", "SIGSEGV", true},
		"a bar's last drawing":      {exited(1, bar+mine+"\n"+bar), UserError, bad, "", true},
		"a bar that went on":        {exited(3, mine+"\nlater\n"+bar), UserError, "", "", false},
		"a farewell with a step":    {exited(1, mine+"\nTraining failed at step 12, unrecoverable; not retrying"), UserError, bad, "", true},
		"ignored at shutdown":       {exited(1, mine+"\nException ignored in: <function X.__del__>\n"+traceback("ImportError: sys.meta_path is None")), UserError, bad, "", true},
		"an ignored warning":        {exited(1, "Exception ignored in: <_io.FileIO>\nResourceWarning: unclosed file\n"+mine), UserError, bad, "", true},
		"a thread's, after":         {exited(1, mine+"\nException in thread Thread-1:\n"+traceback("EOFError")), UserError, bad, "", true},
		"a warning about an import": {exited(4, "UserWarning: No module named 'apex'"), UserError, "", "", false},
		"handled in the same line":  {exited(4, "CUDA out of memory, retrying with half the batch"), UserError, "", "", false},
		"a tool's exit code before": {exited(1, "ffmpeg exitcode: 1\n"+mine), UserError, bad, "", true},
		"torchrun's own restart":    {exited(1, "failed (exitcode: -9) local_rank: 0\nstep 1\n"+underTorchrun(mine, 1)), UserError, bad, "", true},
		"a bare exit code":          {exited(1, "exitcode: -11"), Crash, "exitcode", "SIGSEGV", false},
		"spawn":                     {exited(1, spawned(bad)), UserError, bad, "", true},
		"spawn's crash": {exited(1, segv+traceback("torch.multiprocessing.spawn.ProcessExitedException: process 0 terminated with signal SIGSEGV")),
			Crash, "Fatal Python", "SIGSEGV", true},
		"a data loader's exception": {exited(1, traceback("ValueError: Caught ValueError in DataLoader worker process 0.")+"\nOriginal "+mine), UserError, bad, "", true},
		"a data loader's death": {exited(1, traceback("RuntimeError: DataLoader worker (pid 9) is killed by signal: Killed. ")+causedBy+
			traceback("RuntimeError: DataLoader worker (pid(s) 9) exited unexpectedly")), Crash, "RuntimeError: DataLoader", "SIGKILL", true},
		"a data loader out of memory": {starved, HostMemory, "RuntimeError: DataLoader", "", true},
		"an abort on the way out":     {killed("SIGABRT", behind("[rank0]: ", mine)+"\nFatal Python error: Aborted"), UserError, bad, "SIGABRT", true},
		"an assert and an abort":      {killed("SIGABRT", "what(): CUDA error: device-side assert triggered\nFatal Python error: Aborted"), UserError, "what()", "SIGABRT", false},
		"caught, and then a crash":    {killed("SIGSEGV", mine+"\n"+segv), Crash, "Fatal Python", "SIGSEGV", true},
		"the first of two ranks":      {exited(1, behind("[rank1]: ", mine)+"\n"+behind("[rank0]: ", traceback("KeyError: 1"))), UserError, bad, "", true},
		"hardware, and a timeout":     {killed("SIGABRT", "out NCCL WARN NET/IB : Got completion\nlater\nWatchdog caught collective operation timeout\nframe #0"), Hardware, "NCCL WARN", "SIGABRT", false},
	} {
		v, sure := Diagnose(named(c.instance))
		if !sure || v.Cause != c.cause || !strings.HasPrefix(v.Text, c.text) || (v.Line > 0) != (c.text != "") || v.Signal != c.signal ||
			slices.Contains(v.Stack, "main (train.py:5)") != c.hasStack {
			t.Errorf("%s: got %+v", name, v)
		}
	}
}

func TestACulpritBesideARankThatEchoes(t *testing.T) {
	echo := behind("[rank1]: ", traceback(lostPeer))
	peer := exited(1, spawned(lostPeer))
	for name, c := range map[string]struct {
		culprit Instance
		words   string
	}{
		"a crash":              {exited(1, underTorchrun(segv+echo, -11)), "SIGSEGV"},
		"a kill":               {exited(1, underTorchrun(echo, -9)), "SIGKILL"},
		"a kill, listed later": {exited(1, underTorchrun(echo, 1)+"\n  exitcode  : -9 (pid: 8)"), "SIGKILL"},
		"an exit":              {exited(1, underTorchrun(echo, 3)), "code 3"},
		"a harmless pipe":      {killed("SIGKILL", "yes: standard output: Broken pipe"), "SIGKILL"},
	} {
		v, _ := Diagnose(named(peer, c.culprit, peer))
		if v.Instance != "worker-1" || !strings.Contains(v.Message, c.words) || mentions(strings.ToLower(v.Text), peerEchoes) || len(v.Echoes) != 2 {
			t.Errorf("%s: got %+v", name, v)
		}
	}
	if v, _ := Diagnose(named(exited(1, underTorchrun(echo, -11)), exited(1, traceback("ValueError: x")))); v.Instance != "worker-1" {
		t.Errorf("a crash after an echo outranked a failure without one: %+v", v)
	}
}

func TestALoneInstanceThatLosesAConnectionIsShownItsLine(t *testing.T) {
	if v, _ := Diagnose(named(exited(1, traceback(lostPeer)))); v.Cause != Unknown || v.Instance != "worker-0" || v.Line != 6 {
		t.Errorf("got %+v", v)
	}
}

func TestAMuteRanksOldErrorIsNoEvidence(t *testing.T) {
	for _, c := range []struct {
		text  string
		after time.Duration
		cause string
	}{
		{"No module named 'apex'", time.Minute, ""},
		{traceback("ImportError: apex"), 2 * time.Hour, ""},
		{traceback("ValueError: stuck on its way out") + "\nNCCL WARN Broken pipe", 10 * time.Minute, UserError},
	} {
		if found := Read(printed(c.text), start.Add(c.after)); found.Cause != c.cause {
			t.Errorf("%s after %q: got %+v", c.after, c.text, found)
		}
	}
}

func TestAnyMixOfLinesGetsAVerdict(t *testing.T) {
	pieces := strings.Split(strings.Join([]string{
		underTorchrun(spawned(lostPeer), -11), segv, causedBy, bar, "later", "out step 1", "é Traceback (most recent call last)", "é", "[rank0]:",
		"NCCLError: x", "over nvlink", "Exception ignored", "  | ", "exitcode: 3", "is killed by signal: Killed", "KeyError: 1",
	}, "\n"), "\n")
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		text := "first"
		for range random.IntN(12) {
			text += []string{"\n", "\n", ""}[random.IntN(3)] + pieces[random.IntN(len(pieces))]
		}
		if v, _ := Diagnose(named(exited(1, text), stopped(text))); v.Cause == "" || v.Message == "" {
			t.Fatalf("got %+v for\n%s", v, text)
		}
	}
}
