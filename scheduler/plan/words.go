package plan

import (
	"fmt"
	"strings"
	"time"

	"github.com/trainyard/trainyard/internal/prose"
	"github.com/trainyard/trainyard/jobspec"
)

// isOrAre writes "none is", "1 is" or "2 are".
func isOrAre(n jobspec.Decimal) string {
	switch {
	case n <= 0:
		return "none is"
	case n <= jobspec.One:
		return n.String() + " is"
	default:
		return n.String() + " are"
	}
}

// amountOf names what matters most in an amount.
func amountOf(r Resources) string {
	if r.GPUs > 0 {
		return prose.Count(r.GPUs, "GPU")
	}
	return prose.Count(r.CPUs, "CPU")
}

// gpuNoun writes "GPU" or "A100 or H100 GPU".
func gpuNoun(shape Shape) string {
	return strings.TrimSpace(strings.ReplaceAll(shape.GPUTypes, "|", " or ") + " GPU")
}

// wordsFor writes what a shape names: "8 GPUs, 16 CPUs and 64 GiB of memory".
func wordsFor(shape Shape) string {
	var parts []string
	if shape.GPUs > 0 {
		parts = append(parts, prose.Count(shape.GPUs, gpuNoun(shape)))
	}
	for _, d := range dimensions[1:] {
		if amount := d.of(shape.Resources); amount > 0 {
			parts = append(parts, d.words(amount))
		}
	}
	if len(parts) == 0 {
		return wordsFor(Shape{Resources: small})
	}
	if last := len(parts) - 1; last > 0 {
		return strings.Join(parts[:last], ", ") + " and " + parts[last]
	}
	return parts[0]
}

// wordsForGroup writes "4 GPUs on one node" or "2 instances with 8 GPUs each".
func wordsForGroup(group Group) string {
	switch {
	case group.Count > 1:
		return fmt.Sprintf("%d instances with %s each", group.Count, wordsFor(group.Shape))
	case group.GPUs > jobspec.One:
		return wordsFor(group.Shape) + " on one node"
	default:
		return wordsFor(group.Shape)
	}
}

// due adds an estimated start, if there is one. It stays out of the message,
// since the planner knows no time zone.
func (w Wait) due(start time.Time) Wait {
	w.EstimatedStart = start
	return w
}

// roundedDown keeps a time that runs down from changing the message every second.
func roundedDown(d time.Duration) jobspec.Duration {
	if d >= 2*time.Minute {
		return jobspec.Duration(d.Truncate(time.Minute))
	}
	return jobspec.Duration(d.Truncate(time.Second))
}
