// Package early runs the runner without waiting for main. Initialising the
// server's libraries would be nearly half of a short job's cost.
//
// Go initialises a package once its imports are done, and takes the first by
// path when several are ready. So this one follows net/http closely, ahead of
// gin and of most else that needs it. Package skip deals with those before.
package early

import (
	"os"

	_ "github.com/trainyard/trainyard/cmd/trainyard/early/skip" // for its init
	"github.com/trainyard/trainyard/runner"
	"github.com/trainyard/trainyard/runner/keeper"
)

func init() {
	if keeper.Invoked() {
		go func() { os.Exit(keeper.Main()) }()
		select {}
	}
	if runner.Invoked() {
		// This goroutine is tied to its thread, which makes each wait costly.
		go func() { os.Exit(runner.Main()) }()
		select {}
	}
}
