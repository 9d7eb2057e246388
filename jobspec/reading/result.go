package reading

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/trainyard/trainyard/internal/prose"
	"github.com/trainyard/trainyard/jobspec"
)

// Result is how a job file was read.
type Result struct {
	Format Format       `json:"format"`
	Spec   jobspec.Spec `json:"spec"`
	// Warnings name each setting that is not honoured as written, with its line.
	Warnings []string `json:"warnings"`
	Totals   Totals   `json:"totals"`
	// lines are by the spec's fields.
	lines map[string]int
} // @name Conversion

// Totals are for the whole gang, and in an array for each job. Those that the file leaves open are null.
type Totals struct {
	Instances  int              `json:"instances"`
	GPUs       *jobspec.Decimal `json:"gpus" swaggertype:"number" extensions:"x-nullable"`
	CPUs       *jobspec.Decimal `json:"cpus" swaggertype:"number" extensions:"x-nullable"`
	MaxSeconds *float64         `json:"max_seconds" extensions:"x-nullable"`
} // @name JobTotals

// TotalsOf adds up a spec.
func TotalsOf(spec jobspec.Spec) (sum Totals) {
	spec = spec.WithDefaults()
	var gpus, cpus jobspec.Decimal
	if sum.Instances, gpus = spec.Totals(); !spec.Takes(jobspec.ResourceGPUs) {
		sum.GPUs = &gpus
	}
	for _, role := range spec.Roles {
		cpus += role.CPUs * jobspec.Decimal(role.Replicas)
	}
	if !spec.Takes(jobspec.ResourceCPUs) && !slices.ContainsFunc(spec.Roles, func(role jobspec.Role) bool { return role.CPUs == 0 }) {
		sum.CPUs = &cpus
	}
	if spec.MaxDuration > 0 {
		sum.MaxSeconds = new(time.Duration(spec.MaxDuration).Seconds())
	}
	return sum
}

// Summary says in a sentence what the file came to.
func (r Result) Summary() string {
	parts := []string{prose.Count(r.Totals.Instances, "instance")}
	if r.Totals.GPUs != nil {
		parts = append(parts, prose.Count(*r.Totals.GPUs, "GPU"))
	}
	if r.Totals.CPUs != nil {
		parts = append(parts, prose.Count(*r.Totals.CPUs, "CPU"))
	} else if r.Spec.Takes(jobspec.ResourceCPUs) {
		parts = append(parts, "whole nodes")
	}
	if r.Spec.MaxDuration > 0 {
		parts = append(parts, "at most "+r.Spec.MaxDuration.String())
	}
	if array, err := jobspec.ParseArray(r.Spec.Array); err == nil {
		parts = append(parts, "for each of "+prose.Count(len(array.Indexes), "job"))
	}
	if r.Spec.Pool != "" {
		parts = append(parts, "in the pool "+r.Spec.Pool)
	}
	return fmt.Sprintf("Read as %s: %s.", r.Format.Title(), strings.Join(parts, ", "))
}

// Locate gives problems with the spec, such as a server's, the lines that their fields came from.
func (r Result) Locate(problems jobspec.Problems) {
	for i, problem := range problems {
		for field := problem.Field; field != "" && problems[i].Line == 0; field = field[:max(0, strings.LastIndexAny(field, ".["))] {
			problems[i].Line = r.lines[field]
		}
	}
}

// Correction refuses a file with a well-known mistake, and holds the file without it.
type Correction struct {
	Problems jobspec.Problems
	File     string
}

func (c *Correction) Error() string {
	lines := strings.Split(strings.TrimSuffix(c.File, "\n"), "\n")
	for i, line := range lines {
		lines[i] = harmless(strings.ReplaceAll(line, "\t", " "))
	}
	return c.Problems.Error() + ". The corrected file:\n\n" + strings.Join(lines, "\n")
}

func (c *Correction) Unwrap() error { return c.Problems }
