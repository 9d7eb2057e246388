// Package storageplan sizes shared storage for checkpoints, and writes the lines that mount it. It is pure.
package storageplan

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
)

const (
	// A checkpoint with its optimizer's state is 6 to 8 times the size of the weights.
	leastFactor, DefaultFactor = 6, 8
	// stepTenths is the 1.2 TB by which such storage is sold.
	stepTenths = 12
	// These limits keep every result a finite number.
	maxCheckpoint = 1 << 20 * jobspec.GiB
	maxSpeed      = 100_000_000
	maxTiers      = 16
)

// DefaultTiers are in MB/s per TiB of capacity.
var DefaultTiers = []int{500, 1000}

// Make answers a question, and compares with the speeds that were measured on registered storage.
func Make(asked client.StorageQuestion, measured []client.Storage) (client.StoragePlan, error) {
	var problems jobspec.Problems
	size, err := jobspec.ParseSize(asked.Checkpoint)
	if err != nil || size <= 0 || size > maxCheckpoint {
		problems.Add("checkpoint", "must be a size with a unit, such as 200GB, above 0 and up to %s", maxCheckpoint.Rounded())
	}
	within, err := jobspec.ParseDuration(asked.Within)
	if err != nil || time.Duration(within) < time.Second {
		problems.Add("within", "must be a length of time of a second or more, such as 20m")
	}
	plan := client.StoragePlan{Checkpoint: size, Within: within, K: cmp.Or(asked.K, DefaultFactor), Measured: []client.SpeedComparison{}}
	if !(plan.K >= leastFactor && plan.K <= DefaultFactor) {
		problems.Add("k", "must be from %d to %d", leastFactor, DefaultFactor)
	}
	if len(asked.Tiers) > maxTiers || slices.ContainsFunc(asked.Tiers, func(tier int) bool { return tier < 1 || tier > maxSpeed }) {
		problems.Add("tier", "must be a whole number of MB/s per TiB, from 1 to %d, and be given at most %d times", maxSpeed, maxTiers)
	}
	if asked.Measured < 0 || asked.Measured > maxSpeed {
		problems.Add("measured", "must be a whole number of MB/s, from 1 to %d", maxSpeed)
	}
	if len(problems) > 0 {
		return client.StoragePlan{}, problems
	}

	megabytes := float64(size) / float64(jobspec.MiB) * plan.K
	needed := megabytes / time.Duration(within).Seconds()
	plan.Bandwidth = max(int64(math.Round(needed)), 1)
	for _, tier := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(DefaultTiers, asked.Tiers)))) {
		// Storage that is fast enough must also hold what is written.
		steps := stepsFor(max(needed/float64(tier), megabytes/(1<<20)))
		plan.Tiers = append(plan.Tiers, client.TierPlan{Tier: tier, Capacity: float64(steps*stepTenths) / 10, Bandwidth: steps * stepTenths * int64(tier) / 10})
	}
	compare := func(storage string, speed int64, at *time.Time) {
		takes := time.Duration(min(math.Ceil(megabytes/float64(speed)), math.MaxInt32)) * time.Second
		plan.Measured = append(plan.Measured, client.SpeedComparison{
			Storage: storage, Speed: speed, MeasuredAt: at, Enough: speed >= plan.Bandwidth, Takes: jobspec.Duration(takes),
		})
	}
	if asked.Measured > 0 {
		compare("", asked.Measured, nil)
	}
	for _, storage := range measured {
		if storage.WriteSpeed > 0 {
			compare(storage.Name, storage.WriteSpeed, storage.MeasuredAt)
		}
	}
	return plan, nil
}

// stepsFor rounds up, but not for the error of a float.
func stepsFor(terabytes float64) int64 { return max(int64(math.Ceil(terabytes*10/stepTenths-1e-9)), 1) }
