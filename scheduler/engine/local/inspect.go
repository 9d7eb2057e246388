package local

import (
	"context"

	"github.com/trainyard/trainyard/runner/probe"
	"github.com/trainyard/trainyard/runner/wire"
	"github.com/trainyard/trainyard/scheduler/engine"
)

// Inspect reads the machine's mounts, which a sandbox hides from a job.
func (e *Engine) Inspect(_ context.Context, _ engine.Job, nodes []string) engine.Inspection {
	table, _ := probe.ReadMounts("/") // macOS has none to read
	found := engine.Inspection{Mounts: map[string]*wire.MountTable{}}
	for _, node := range nodes {
		found.Mounts[node] = table
	}
	return found
}
