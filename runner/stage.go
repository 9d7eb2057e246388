package runner

import (
	"encoding/json"
	"os"

	"github.com/trainyard/trainyard/runner/invoke"
)

const stageSource = "stage"

// StageArgs returns the arguments that make this binary copy a Boot from one
// file to another, with its Pins resolved, for a runner in a later container.
func StageArgs(from, to string) []string { return append(invoke.Args(stageSource, from), to) }

func stage(from, to string) error {
	boot, err := readBoot(from)
	if err != nil {
		return err
	}
	for i := range boot.Pins {
		if err := boot.Pins[i].Resolve(); err != nil {
			return err
		}
	}
	text, err := json.Marshal(boot)
	if err == nil {
		err = os.WriteFile(to, text, 0o600)
	}
	if err != nil {
		return err
	}
	// The runner may have any user. It is its container's first process, and deletes the file.
	return os.Chmod(to, 0o644)
}
