package engine

import "context"

// Spread is an engine that reaches each node by itself, so that some may answer while others do not.
type Spread interface {
	// Away names the nodes that do not answer. What List and Nodes say of them
	// is what was last seen, which after a restart is nothing. Ask it before those.
	Away(ctx context.Context) []string
	// StopOn is Stop for an attempt that is on no other nodes, and so waits for no other.
	StopOn(ctx context.Context, attemptID int64, nodes []string) error
}
