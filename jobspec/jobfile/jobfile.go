// Package jobfile reads a job file of any format, which it tells from the content.
package jobfile

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/trainyard/trainyard/internal/lazy"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/jobspec/dlc"
	"github.com/trainyard/trainyard/jobspec/lsf"
	"github.com/trainyard/trainyard/jobspec/reading"
	"github.com/trainyard/trainyard/jobspec/slurm"
	"github.com/trainyard/trainyard/jobspec/vertex"
)

// Read returns a valid spec and how it came about. The error is a
// *jobspec.SyntaxError if the file is unreadable, and otherwise jobspec.Problems.
func Read(data []byte, options reading.Options) (reading.Result, error) {
	if bytes.HasPrefix(bytes.TrimLeft(data, "\ufeff \r\n"), []byte("```")) {
		return reading.Result{}, &jobspec.SyntaxError{Line: 1, Message: "the file is inside a Markdown fence: remove the lines with ```"}
	}
	format := options.Format
	if format == "" {
		format = Detect(data)
	}
	if len(options.Args) > 0 && format != reading.LSF && format != reading.Slurm {
		return reading.Result{}, &jobspec.SyntaxError{Message: "only an LSF or Slurm script takes directives"}
	}
	switch format {
	case reading.Vertex:
		return vertex.Read(data, options)
	case reading.LSF:
		return lsf.Read(data, options)
	case reading.Slurm:
		return slurm.Read(data, options)
	case reading.DLC:
		return dlc.Read(data, options)
	case reading.Trainyard:
		return readOwn(data, options)
	}
	return reading.Result{}, &jobspec.SyntaxError{Message: "the format must be trainyard, vertex, lsf, slurm or dlc"}
}

var (
	directive      = lazy.Pattern(`(?m)^#(SBATCH|BSUB)\b`)
	looseDirective = lazy.Pattern(`(?mi)^[^\S\n]*#[^\S\n]*(SBATCH|BSUB)[^\S\n]+-`)
	dlcStart       = lazy.Pattern(`^(?:\s*#.*\n)*\s*(?:--)?[a-z_]+[ \t]*=`)
)

// Detect tells a file's format. What is of no other is Trainyard's, whose reader says what is wrong with it.
func Detect(data []byte) reading.Format {
	text, err := reading.Text(data)
	if err != nil {
		return reading.Trainyard
	}
	dialectOf := func(match []string) reading.Format {
		if strings.EqualFold(match[1], "BSUB") {
			return reading.LSF
		}
		return reading.Slurm
	}
	// In the first column, where no text inside a YAML or JSON value can stand.
	if match := directive().FindStringSubmatch(text); match != nil {
		return dialectOf(match)
	}
	if dlcStart().MatchString(text) && !strings.HasPrefix(text, "#!") {
		return reading.DLC
	}
	root, err := jobspec.ReadTree(data)
	switch {
	case err == nil && vertex.Recognizes(root):
		return reading.Vertex
	case err == nil && root.IsMapping() && !strings.HasPrefix(text, "#!"):
		return reading.Trainyard
	}
	if match := looseDirective().FindStringSubmatch(text); match != nil && !strings.Contains(text, "\ncommand:") {
		return dialectOf(match)
	}
	return reading.Trainyard
}

func readOwn(data []byte, options reading.Options) (reading.Result, error) {
	spec, err := jobspec.Decode(data)
	misread, readable := errors.AsType[jobspec.Problems](err)
	if text, _ := reading.Text(data); err != nil && spec.Name == "" && strings.HasPrefix(text, "#!") {
		return reading.Result{}, &jobspec.SyntaxError{Line: 1, Message: "this is a script with no #SBATCH or #BSUB line: say which it is for with --format slurm or --format lsf, or run it with `trainyard run`"}
	}
	if err != nil && !readable {
		return reading.Result{}, err
	}
	r := reading.New(reading.Trainyard, options)
	r.Spec = spec
	result, err := r.Finish()
	remaining, invalid := errors.AsType[jobspec.Problems](err)
	if err != nil && !invalid || len(misread)+len(remaining) == 0 {
		return result, err
	}
	// Parse knows the lines. It also lists what the options have mended since.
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
	return result, problems
}

func onField(of jobspec.Problem) func(jobspec.Problem) bool {
	return func(problem jobspec.Problem) bool { return problem.Field == of.Field }
}

// Locate gives problems that were found elsewhere, as by a server, their lines in the file that was read.
func Locate(problems jobspec.Problems, result reading.Result, data []byte) {
	if result.Format == reading.Trainyard {
		problems.Locate(result.Spec, data)
	} else {
		result.Locate(problems)
	}
}
