package verdict

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

var start = time.Date(2026, 1, 5, 12, 0, 0, 0, time.UTC)

// printed makes a tail of lines a millisecond apart. One that starts with
// "out " is on standard output, and "later" lets a minute pass.
func printed(text string) (tail []Line) {
	at := start
	for line := range strings.SplitSeq(text, "\n") {
		if at = at.Add(time.Millisecond); line == "later" {
			at = at.Add(time.Minute)
			continue
		}
		rest, stdout := strings.CutPrefix(line, "out ")
		tail = append(tail, Line{Number: int64(len(tail) + 1), Time: at, Stderr: !stdout, Text: rest})
	}
	return tail
}

func traceback(last string) string {
	return "Traceback (most recent call last):\n  File \"train.py\", line 9, in <module>\n    main()\n" +
		"  File \"train.py\", line 5, in main\n    loss = step(1)\n" + last
}

func underTorchrun(text string, code int) string {
	return fmt.Sprintf("%s\nE0105 api.py:984] failed (exitcode: %d) local_rank: 0 (pid: 7) of binary: python\n%s\n"+
		"Root Cause (first observed failure):\n  exitcode  : %d (pid: 7)", text, code, traceback("torch.distributed.elastic.multiprocessing.errors.ChildFailedError: "), code)
}

func exited(code int, text string) Instance {
	tail := printed(text)
	return Instance{Exited: true, Code: code, Time: start.Add(5 * time.Minute), Findings: Read(tail, tail[len(tail)-1].Time)}
}

func killed(signal, text string) Instance {
	i := exited(255, text)
	i.Signal = signal
	return i
}

func stopped(text string) Instance {
	i := killed("SIGTERM", text)
	i.Stopped = true
	return i
}

func named(gang ...Instance) []Instance {
	for i := range gang {
		gang[i].Name, gang[i].Node = fmt.Sprint("worker-", i), fmt.Sprint("n", i)
	}
	return gang
}

const cudaAdvice = "\nCUDA kernel errors might be asynchronously reported at some other API call.\nCompile with `TORCH_USE_CUDA_DSA` to enable device-side assertions."

func TestEachCauseByItsWords(t *testing.T) {
	for cause, c := range map[string]struct {
		retry Retry
		lines []string
	}{
		GPUMemory: {OnRequest, []string{"RuntimeError: CUDA out of memory. Tried to allocate 2 GiB", "torch.OutOfMemoryError: x", "XlaRuntimeError: RESOURCE_EXHAUSTED: y"}},
		SharedMemory: {OnRequest, []string{
			"ERROR: This might be caused by insufficient shared memory (shm).", "RuntimeError: DataLoader worker (pid 9) is killed by signal: Bus error.",
			"NCCL WARN Error: failed to extend /dev/shm/nccl-a to 9 bytes: No space left on device",
		}},
		DiskFull: {OnRequest, []string{"OSError: [Errno 28] No space left on device", "OSError: Disk quota exceeded", "RuntimeError: PytorchStreamWriter failed writing file"}},
		Environment: {OnRequest, []string{
			"ModuleNotFoundError: No module named 'x'", "ImportError: libcudnn.so.9", "RuntimeError: CUDA error: no kernel image is available" + cudaAdvice,
			"RuntimeError: CUDA driver version is insufficient for CUDA runtime version",
		}},
		UserError: {OnRequest, []string{"RuntimeError: CUDA error: device-side assert triggered" + cudaAdvice, "ValueError: bad shape", "mine.BadBatch: 3", "usage: train.py"}},
		NaNLoss:   {Once, []string{"AssertionError: Rank 0: found NaN in local forward loss calculation", "FloatingPointError: Loss is NaN"}},
		Hardware: {Transient, []string{
			"RuntimeError: CUDA error: uncorrectable ECC error encountered" + cudaAdvice, "GPU 0 has fallen off the bus",
			"RuntimeError: Invalid access of peer GPU memory over nvlink", "RuntimeError: CUDA-capable device(s) is/are busy or unavailable",
			"DistBackendError: NCCL error: remote process exited or there was a network error\nLast error:\nNET/IB : Got completion from peer with error 12",
		}},
		Crash:   {Transient, []string{"train.sh: line 3: 9 Segmentation fault", "Aborted (core dumped)", "Fatal Python error: Aborted"}},
		Network: {Transient, []string{"DistNetworkError: Address already in use", "socket.gaierror: Name or service not known", "DistStoreError: Timed out after 601 seconds waiting for clients"}},
	} {
		if RetryFor(cause) != c.retry {
			t.Errorf("%s is retried as %d", cause, RetryFor(cause))
		}
		for _, line := range c.lines {
			texts := []string{line, strings.ToUpper(line), underTorchrun(line, 1)}
			if cause != Crash {
				texts = append(texts, traceback(line), "[rank3]: "+strings.ReplaceAll(traceback(line), "\n", "\n[rank3]: "))
			}
			for _, text := range texts {
				if v, sure := Diagnose(named(exited(1, "out step 1\n"+text))); v.Cause != cause || !sure || v.Advice == "" {
					t.Errorf("got %+v, want %s, for\n%s", v, cause, text)
				}
			}
		}
	}
}

func TestOneInstancesVerdict(t *testing.T) {
	withKill := func(i Instance) Instance {
		i.MemoryKill = true
		return i
	}
	const oom = "torch.OutOfMemoryError: CUDA out of memory"
	for name, c := range map[string]struct {
		instance     Instance
		cause, words string
	}{
		"any exit":                       {exited(7, ""), UserError, "worker-0 exited with code 7"},
		"a broken pipe's status":         {exited(141, ""), UserError, "code 141"},
		"not found":                      {exited(127, "bash: pyton: command not found"), Environment, "not found"},
		"not executable":                 {exited(126, ""), Environment, "could not be executed"},
		"a silent signal":                {killed("SIGSEGV", ""), Crash, "was killed by SIGSEGV"},
		"a signal below a shell":         {exited(139, ""), Crash, "code 139, as a shell does when SIGSEGV"},
		"a signal below torchrun":        {exited(1, underTorchrun("", -11)), Crash, "was killed by SIGSEGV"},
		"an exit below torchrun":         {exited(1, underTorchrun("", 3)), UserError, "code 3"},
		"137 alone proves nothing":       {exited(137, ""), Crash, "SIGKILL"},
		"nor does another's memory kill": {withKill(exited(1, "")), UserError, "code 1"},
		"the kernel's word and a kill":   {withKill(exited(1, underTorchrun("", -9))), HostMemory, "out of memory"},
		"hardware before a crash":        {killed("SIGSEGV", "uncorrectable ECC error\nFatal Python error: Segmentation fault"), Hardware, "ECC"},
		"a crash after a caught error":   {killed("SIGSEGV", traceback(oom)), Crash, "SIGSEGV"},
		"CUDA's advice is no assert":     {exited(1, traceback("RuntimeError: CUDA error: an illegal memory access"+cudaAdvice)), UserError, "illegal memory access"},
		"an overflow is routine":         {exited(2, "[deepspeed] OVERFLOW! Rank 0 Skipping step. Loss is NaN"), UserError, "code 2"},
		"caught, and then another":       {exited(1, traceback(oom)+"\n"+traceback("KeyError: 'x'")), UserError, "KeyError: 'x'"},
		"caught, and then work":          {exited(3, traceback(oom)+"\nstep 12 loss 0.3"), UserError, "code 3"},
		"caught long before":             {exited(3, "CUDA out of memory\nlater\nout done"), UserError, "code 3"},
		"a step that only seems later":   {exited(1, traceback(oom)+"\nout step 12"), GPUMemory, "out of GPU memory"},
		"a tracker's summary":            {exited(1, traceback(oom)+"\nlater\nwandb: loss 0.3"), GPUMemory, oom},
		"quoted source":                  {exited(1, "Traceback (most recent call last):\n    except ImportError:\nKeyError: 1"), UserError, "KeyError"},
		"a chain": {exited(1, traceback("RuntimeError: PytorchStreamWriter failed writing")+
			"\n\nDuring handling of the above exception, another exception occurred:\n\n"+traceback("RuntimeError: unexpected pos")), DiskFull, "disk full"},
		"its own rank's echo": {exited(1, underTorchrun(traceback("ValueError: mine")+"\n"+traceback("RuntimeError: Connection closed by peer"), 1)), UserError, "mine"},
		"colours":             {exited(1, "\x1b[35mModuleNotFoundError\x1b[0m: x"), Environment, "ModuleNotFoundError: x"},
	} {
		if v, sure := Diagnose(named(c.instance)); v.Cause != c.cause || !strings.Contains(v.Message, c.words) || !sure || v.Node != "n0" {
			t.Errorf("%s: got %+v, want %s with %q", name, v, c.cause, c.words)
		}
	}
}

func TestAVerdictPointsAtTheLineAndTheStack(t *testing.T) {
	want := []string{"main (train.py:5)", "<module> (train.py:9)"}
	if v, _ := Diagnose(named(exited(1, underTorchrun("out step 1\n"+traceback("ValueError: x"), 1)))); v.Line != 7 || !slices.Equal(v.Stack, want) {
		t.Errorf("got %+v", v)
	}
	fatal := "Fatal Python error: Segmentation fault\n\nThread 0x1 (most recent call first):\n  File \"threading.py\", line 1 in wait\n\n" +
		"Current thread 0x2 (most recent call first):\n  File \"train.py\", line 5 in main\n  File \"train.py\", line 9 in <module>\n\nExtension modules: torch"
	if v, _ := Diagnose(named(killed("SIGSEGV", fatal))); v.Line != 1 || v.Signal != "SIGSEGV" || !slices.Equal(v.Stack, want) {
		t.Errorf("got %+v", v)
	}
}

func TestEchoesAreNeverTheCause(t *testing.T) {
	for _, words := range []string{
		"Watchdog caught collective operation timeout", "remote process exited or there was a network error", "Connection closed by peer",
		"Connection reset by peer", "Timed out waiting 1800000ms for recv operation to complete", "Broken pipe", "ChildFailedError", "Sending process 9 closing signal SIGTERM",
	} {
		early := exited(1, traceback("RuntimeError: "+words))
		early.Time = start
		if v, sure := Diagnose(named(early, Instance{}, Instance{})); sure || v.Cause != Unknown && v.Cause != Hang || v.Instance != "" {
			t.Errorf("%s alone gave %+v", words, v)
		}
		for _, culprit := range []Instance{exited(5, ""), killed("SIGKILL", ""), stopped("later\n" + traceback("ValueError: x"))} {
			if v, sure := Diagnose(named(early, culprit, stopped(""))); !sure || v.Instance != "worker-1" || !slices.Equal(v.Echoes, []string{"worker-0"}) {
				t.Errorf("%s beside %+v gave %+v", words, culprit, v)
			}
		}
	}
}

func TestWhenAllFailuresAreEchoes(t *testing.T) {
	timeout := exited(1, underTorchrun("[E105] Watchdog caught collective operation timeout\nFatal Python error: Aborted", -6))
	closed := exited(1, underTorchrun(traceback("RuntimeError: Connection closed by peer"), 1))
	for name, c := range map[string]struct {
		gang            []Instance
		cause, instance string
	}{
		"the rank that did not time out": {named(timeout, stopped(""), timeout), Hang, "worker-1"},
		"a rank that left early":         {named(closed, closed, exited(0, "")), UserError, "worker-2"},
		"a suspect without a cause":      {named(closed, stopped("")), Unknown, "worker-1"},
		"no guess among several":         {named(closed, stopped(""), stopped("")), Unknown, ""},
		"nobody left to suspect":         {named(closed, closed), Unknown, ""},
	} {
		if v, _ := Diagnose(c.gang); v.Cause != c.cause || v.Instance != c.instance {
			t.Errorf("%s: got %+v", name, v)
		}
	}
}

func TestTheFirstToFailIsBlamed(t *testing.T) {
	first, second := exited(1, traceback("ValueError: first")), exited(1, "later\n"+traceback("ValueError: second"))
	second.Time = start.Add(2 * time.Minute) // it printed later, and was quicker to exit
	if v, _ := Diagnose(named(second, first)); v.Instance != "worker-1" {
		t.Errorf("got %+v", v)
	}
	peer, crashed := exited(1, ""), killed("SIGSEGV", "")
	crashed.Time = peer.Time.Add(200 * time.Millisecond)
	if v, _ := Diagnose(named(peer, crashed)); v.Instance != "worker-1" {
		t.Errorf("got %+v", v)
	}
}
