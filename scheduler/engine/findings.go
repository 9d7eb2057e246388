package engine

import (
	"context"

	"github.com/trainyard/trainyard/client"
)

// Tester is an engine that can say, step by step, whether it could run a job.
type Tester interface {
	Test(ctx context.Context) []Finding
}

// Finding and its results are the API's own. They have names here too, since engines import other packages named client.
type Finding = client.Finding

// The results.
const (
	Pass       = client.ResultPass
	Warn       = client.ResultWarn
	Fail       = client.ResultFail
	NotChecked = client.ResultNotChecked
)
