package engine

import (
	"context"

	"github.com/trainyard/trainyard/runner/wire"
)

// MetadataCheck names the findings about the rule that keeps jobs from a cloud's metadata service.
const MetadataCheck = "metadata"

// Inspector is an engine that can read what a job cannot see of its node. It
// changes nothing, and never connects to a metadata address.
type Inspector interface {
	// Inspect is called while the workspace has jobs on the nodes.
	Inspect(ctx context.Context, workspace Job, nodes []string) Inspection
}

// Inspection is what an Inspector has found.
type Inspection struct {
	// Mounts is by node, and lacks those that could not be read.
	Mounts   map[string]*wire.MountTable
	Findings []Finding
}
