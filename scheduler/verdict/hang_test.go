package verdict

import (
	"fmt"
	"testing"
	"time"

	"github.com/trainyard/trainyard/client"
)

func TestHowLongAGangMayBeSilent(t *testing.T) {
	mute, talker := Silence{Since: start.Add(-time.Hour)}, Silence{Since: start, Habit: 30 * time.Second}
	busy, suspended := mute, mute
	busy.Busy, suspended.Stopped = true, true
	for name, c := range map[string]struct {
		gang           []Silence
		hangs, suspect time.Duration
	}{
		"only one ever prints":         {[]Silence{mute, talker}, time.Minute, 5 * time.Minute},
		"still computing":              {[]Silence{busy, talker}, 5 * time.Minute, 25 * time.Minute},
		"spinning for a stopped rank":  {[]Silence{busy, talker, suspended}, time.Minute, 5 * time.Minute},
		"a quick habit":                {[]Silence{{Since: start, Habit: time.Second}}, time.Minute, time.Minute},
		"nothing printed, so no habit": {[]Silence{{Since: start}}, time.Minute, 10 * time.Minute},
	} {
		gang := OfGang(c.gang)
		if hangs, suspect := gang.HangsAt(time.Minute).Sub(start), gang.SuspectAt(time.Minute).Sub(start); hangs != c.hangs || suspect != c.suspect {
			t.Errorf("%s: hangs after %s and is suspected after %s", name, hangs, suspect)
		}
	}
}

func TestAJobMayComputeAsLongAsItsTimeoutSaysWithoutAnAlert(t *testing.T) {
	const timeout = 10 * time.Minute
	firstStep := Silence{Since: start, Habit: time.Second, Busy: true}
	if firstStep.SuspectAt(timeout).Before(firstStep.HangsAt(timeout)) {
		t.Errorf("suspected after %s", firstStep.SuspectAt(timeout).Sub(start))
	}
	if firstStep.Busy = false; firstStep.SuspectAt(timeout).Sub(start) != time.Minute {
		t.Errorf("idle, it is suspected after %s", firstStep.SuspectAt(timeout).Sub(start))
	}
}

func TestTheOddOneOut(t *testing.T) {
	at := func(frames ...string) client.Process { return client.Process{PID: 3, Parent: 2, Frames: frames} }
	waits := func(channel string) client.Process {
		return client.Process{PID: 3, Name: "train", State: "sleeping", Wait: channel}
	}
	reducing, sleeping := at("all_reduce (torch/distributed/distributed_c10d.py:9)", "main (train.py:5)"), at("main (train.py:4)")
	barrier := at("barrier (torch/distributed/distributed_c10d.py:7)")
	for name, c := range map[string]struct {
		gang [][]client.Process
		odd  string
	}{
		"outside the collective":      {[][]client.Process{{reducing}, {sleeping}, {reducing}}, "worker-1"},
		"of only two":                 {[][]client.Process{{sleeping}, {reducing}}, "worker-0"},
		"in another collective":       {[][]client.Process{{reducing}, {reducing}, {barrier}}, "worker-2"},
		"one of an instance's ranks":  {[][]client.Process{{reducing, reducing}, {reducing, sleeping}}, "worker-1"},
		"suspended":                   {[][]client.Process{{reducing}, {reducing}, {{PID: 3, State: "stopped"}}}, "worker-2"},
		"by the kernel's word alone":  {[][]client.Process{{waits("hrtimer_nanosleep")}, {waits("futex_wait")}, {waits("futex_wait")}}, "worker-0"},
		"all alike":                   {[][]client.Process{{reducing}, {reducing}}, ""},
		"two stand out":               {[][]client.Process{{reducing}, {sleeping}, {sleeping}, {reducing}}, ""},
		"two that differ, and no cue": {[][]client.Process{{waits("a")}, {waits("b")}}, ""},
	} {
		var gang []Snapshot
		for i, processes := range c.gang {
			// Launchers are never at the same line, and do not count.
			launcher := client.Process{PID: 2, Frames: []string{fmt.Sprintf("run (torch/distributed/elastic/agent.py:%d)", i)}}
			if processes[0].Name == "" {
				processes = append(processes, launcher)
			}
			gang = append(gang, Snapshot{fmt.Sprint("worker-", i), processes})
		}
		if got := Compare(gang); got.Odd != c.odd || (got.Why == "") != (c.odd == "") {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
