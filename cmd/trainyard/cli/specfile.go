package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/jobspec"
)

// ownFormat is the name of Trainyard's own job files.
const ownFormat = "trainyard"

// readSpec returns the valid spec that a file and the flags make together, and the file's text.
func (a *app) readSpec(ctx context.Context, path string, flags *specFlags) (jobspec.Spec, []byte, error) {
	data, err := unlessInterrupted(ctx, func() ([]byte, error) { return a.readJobFile(path) })
	if err != nil {
		return jobspec.Spec{}, nil, err
	}
	if path == "-" {
		path = "standard input"
	}
	spec, err := completeSpec(path, data, flags)
	return spec, data, err
}

func completeSpec(path string, data []byte, flags *specFlags) (jobspec.Spec, error) {
	spec, err := jobspec.Decode(data)
	misread, readable := errors.AsType[jobspec.Problems](err)
	if err != nil && !readable {
		return spec, fmt.Errorf("%s: %w", path, err)
	}
	if err := flags.apply(&spec); err != nil {
		return spec, err
	}
	remaining := spec.Validate()
	if len(misread)+len(remaining) == 0 {
		return spec, nil
	}
	// Parse knows the lines. It also lists what the flags have mended since.
	_, err = jobspec.Parse(data)
	inFile, _ := errors.AsType[jobspec.Problems](err)
	var problems jobspec.Problems
	for _, problem := range inFile {
		if slices.ContainsFunc(misread, onField(problem)) || slices.ContainsFunc(remaining, onField(problem)) {
			problems = append(problems, problem)
		}
	}
	for _, problem := range remaining {
		if len(misread) == 0 && !slices.ContainsFunc(inFile, onField(problem)) {
			problems = append(problems, problem)
		}
	}
	return spec, fmt.Errorf("%s is not a valid job: %w", path, problems)
}

func onField(of jobspec.Problem) func(jobspec.Problem) bool {
	return func(problem jobspec.Problem) bool { return problem.Field == of.Field }
}

// readJobFile reads one byte beyond the limit, for the parser to refuse.
func (a *app) readJobFile(path string) ([]byte, error) {
	source := a.stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer func() { _ = file.Close() }()
		source = file
	}
	return io.ReadAll(io.LimitReader(source, jobspec.MaxSpecBytes+1))
}

// conversion is how a job file was read.
type conversion struct {
	Format   string       `json:"format"`
	Spec     jobspec.Spec `json:"spec"`
	Warnings []string     `json:"warnings"`
	Totals   totals       `json:"totals"`
}

// totals are for the whole gang. Those that the file leaves open are null.
type totals struct {
	Instances  int              `json:"instances"`
	GPUs       jobspec.Decimal  `json:"gpus"`
	CPUs       *jobspec.Decimal `json:"cpus"`
	MaxSeconds *float64         `json:"max_seconds"`
}

func totalsOf(spec jobspec.Spec) totals {
	var sum totals
	sum.Instances, sum.GPUs = spec.Totals()
	var cpus jobspec.Decimal
	for _, role := range spec.Roles {
		cpus += role.CPUs * jobspec.Decimal(role.Replicas)
	}
	if !slices.ContainsFunc(spec.Roles, func(role jobspec.Role) bool { return role.CPUs == 0 }) {
		sum.CPUs = &cpus
	}
	if spec.MaxDuration > 0 {
		sum.MaxSeconds = new(time.Duration(spec.MaxDuration).Seconds())
	}
	return sum
}

func (a *app) convertCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "convert FILE", Short: "Check a job file and show how it is read, without a server",
		Args: takes(1, 1), ValidArgsFunction: completeFiles,
	}
	flags := a.addSpecFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		spec, _, err := a.readSpec(cmd.Context(), args[0], flags)
		if err != nil {
			return err
		}
		spec = spec.WithDefaults()
		if a.json {
			return a.printJSON(conversion{Format: ownFormat, Spec: spec, Warnings: []string{}, Totals: totalsOf(spec)})
		}
		_, err = io.WriteString(a.stdout, spec.YAML())
		return err
	}
	return cmd
}
