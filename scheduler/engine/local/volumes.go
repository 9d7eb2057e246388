package local

import (
	"github.com/trainyard/trainyard/runner/sandbox"
	"github.com/trainyard/trainyard/scheduler/engine"
)

// addStorage puts an attempt's mounts in a policy. The runner resolves them, as it mounts.
func addStorage(policy *sandbox.Policy, a engine.Attempt) {
	for _, m := range a.Mounts {
		policy.Volumes = append(policy.Volumes, sandbox.Volume{
			Label: m.Label, Root: m.Storage.NodePath, Folder: m.Folder, Path: m.Path, Target: m.Target,
			ReadOnly: m.ReadOnly, NoLinks: m.NoLinks, Create: m.Create, Optional: m.Optional, Quiet: m.Quiet,
		})
	}
	policy.Withheld = a.Withheld
}
