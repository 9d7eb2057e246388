package runner

import (
	"os"
	"os/signal"
	"syscall"
	"time"
)

// limitGrace is how long LSF lets a job live after its run limit's SIGUSR2.
const limitGrace = 10 * time.Minute

// noteLimitSignals listens for the SIGUSR2 that LSF sends to every process at a job's run limit.
// It stops nothing, since users also send it with bkill -s to ask for a checkpoint.
func (in *instance) noteLimitSignals() {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGUSR2)
	go func() {
		for range signals {
			in.limitSignalled.Store(new(time.Now()))
			in.link.notify("The runner got SIGUSR2 from outside Trainyard, as LSF sends at a job's run limit.")
		}
	}()
}

// pastClusterLimit reports whether a command that exits now does so in answer to that signal.
func (in *instance) pastClusterLimit() bool {
	at := in.limitSignalled.Load()
	return at != nil && time.Since(*at) < limitGrace
}
