package local

import (
	"github.com/trainyard/trainyard/runner/sandbox"
	"github.com/trainyard/trainyard/scheduler/engine"
)

// addStorage puts an attempt's mounts in a policy. The runner resolves them, as it mounts.
func addStorage(policy *sandbox.Policy, a engine.Attempt) {
	for _, m := range a.Mounts {
		policy.Volumes = append(policy.Volumes, m.Volume())
	}
	policy.Withheld = a.Withheld
}
