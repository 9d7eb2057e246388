// Package reading holds what the readers of foreign job files share: their
// options, their result, and the notes that say where a file and its spec differ.
package reading

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/trainyard/trainyard/jobspec"
)

// maxNotes bounds the warnings, and the problems, of a file that is wrong throughout.
const maxNotes = 200

// Format is a kind of job file.
type Format string // @name JobFileFormat

// The formats.
const (
	Trainyard Format = "trainyard"
	Vertex    Format = "vertex"
	LSF       Format = "lsf"
	Slurm     Format = "slurm"
	DLC       Format = "dlc"
)

// Formats lists every format.
var Formats = []Format{Trainyard, Vertex, LSF, Slurm, DLC}

// Title names the format for people.
func (f Format) Title() string {
	return map[Format]string{
		Trainyard: "a Trainyard spec", Vertex: "a Vertex AI job", LSF: "an LSF script", Slurm: "a Slurm script", DLC: "a PAI dlc job file",
	}[f]
}

// Options are what a reader is told beside the file. All may be left out.
type Options struct {
	// Format is detected from the content by default.
	Format Format
	// FileName names a job whose file does not.
	FileName string
	// Name does so in its place.
	Name string
	// Args are options as bsub or sbatch take them, and beat the script's.
	Args []string
	// Pool beats the script's queue.
	Pool string
	// IgnoreImage runs the job on the nodes' own software.
	IgnoreImage bool
	// Site is where the job is to run. Without it, names stay as the file has them.
	Site *Site
	// LookupEnv gives the submitter's variables that a script asks for by name.
	LookupEnv func(name string) (string, bool)
	// Inherit gives the submitter's variables but for some, where a script asks for all or says nothing. Without it none are passed on.
	Inherit func(except []string) map[string]string
	// Claim sees each of a script's settings first, and reports whether the caller honours it itself.
	Claim func(Setting) bool
	// Adjust changes the spec before it is checked.
	Adjust func(*jobspec.Spec) error
}

// Reader is a spec in the making. A line of 0 stands for the command line, or for no line.
type Reader struct {
	Options
	Spec jobspec.Spec

	lines              map[string]int
	warnings, problems jobspec.Problems
	// unlisted counts the warnings beyond maxNotes.
	unlisted int
	// gpuTypes are as the file names them, by role.
	gpuTypes map[int][]string
	// exported says that the script has chosen its variables.
	exported bool
}

// New returns a reader for a file of one format.
func New(format Format, options Options) *Reader {
	options.Format = format
	return &Reader{Options: options, lines: map[string]int{}, gpuTypes: map[int][]string{}}
}

// At records the line that a field of the spec comes from.
func (r *Reader) At(field string, line int) { r.lines[field] = line }

// RoleField is the path of a role's field, or with "" of the role.
func RoleField(role int, name string) string {
	return strings.TrimSuffix(fmt.Sprintf("roles[%d].%s", role, name), ".")
}

// Warn notes a setting that is not honoured as written. Give it users' text through jobspec.Excerpt.
func (r *Reader) Warn(line int, format string, args ...any) {
	switch warning := (jobspec.Problem{Line: line, Message: harmless(fmt.Sprintf(format, args...))}); {
	case slices.Contains(r.warnings, warning):
	case len(r.warnings) < maxNotes:
		r.warnings = append(r.warnings, warning)
	default:
		r.unlisted++
	}
}

// Refuse notes a setting that keeps the file from being read. The message continues its name.
func (r *Reader) Refuse(line int, setting, format string, args ...any) {
	if len(r.problems) < maxNotes {
		r.problems = append(r.problems, jobspec.Problem{Line: line, Field: harmless(setting), Message: harmless(fmt.Sprintf(format, args...))})
	}
}

// Refused reports whether there is a problem so far.
func (r *Reader) Refused() bool { return len(r.problems) > 0 }

func harmless(text string) string {
	return strings.Map(func(c rune) rune {
		if unicode.In(c, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control) {
			return unicode.ReplacementChar
		}
		return c
	}, text)
}

// Finish fits the spec to the options and checks it. With Problems, the result holds what could be read.
func (r *Reader) Finish() (Result, error) {
	if r.Format != Trainyard {
		r.Spec.Name = cmp.Or(r.Spec.Name, r.defaultName())
	}
	// LSF's -L starts from a login's variables, and not from the submitter's.
	if b := r.Spec.Batch; b != nil && !r.exported && (b.Dialect != jobspec.LSF || b.LoginShell == "") {
		r.inherit(nil)
	}
	r.Spec.Pool = cmp.Or(r.Pool, r.Spec.Pool)
	r.fitGPUTypes()
	if r.Adjust != nil {
		if err := r.Adjust(&r.Spec); err != nil {
			return Result{}, err
		}
	}
	r.settleImages()
	if !r.Refused() {
		r.problems = r.Spec.Validate()
	}
	result := Result{Format: r.Format, Spec: r.Spec, Warnings: []string{}, Totals: TotalsOf(r.Spec), lines: r.lines}
	result.Locate(r.problems)
	byLine := func(a, b jobspec.Problem) int { return cmp.Compare(a.Line, b.Line) }
	slices.SortStableFunc(r.problems, byLine)
	slices.SortStableFunc(r.warnings, byLine)
	for _, warning := range r.warnings {
		result.Warnings = append(result.Warnings, warning.String())
	}
	if r.unlisted > 0 {
		result.Warnings = append(result.Warnings, fmt.Sprintf("and %d more warnings", r.unlisted))
	}
	return result, r.problems.Err()
}

func (r *Reader) defaultName() string {
	name := cmp.Or(r.Name, r.FileName[strings.LastIndexAny(r.FileName, `/\`)+1:])
	return cmp.Or(strings.TrimSpace(fmt.Sprintf("%.*s", jobspec.MaxNameLength, harmless(name))), string(r.Format)+"-job")
}

// settleImages lets a command that was given beside the file stand in for the
// images' entrypoint, and drops the images if asked.
func (r *Reader) settleImages() {
	spec := &r.Spec
	for i := range spec.Roles {
		role := &spec.Roles[i]
		if len(role.ImageArgs) > 0 && spec.Command != "" && role.Command == "" {
			role.Command, role.ImageArgs = strings.TrimSpace(spec.Command)+" "+jobspec.ShellWords(role.ImageArgs), nil
		}
		if own := spec.Resolve(*role); r.IgnoreImage && own.Image != "" && own.Command == "" && len(own.Args) == 0 {
			r.Refuse(cmp.Or(r.lines[RoleField(i, "image")], r.lines["image"]), RoleField(i, "command"),
				"is required without the image, whose entrypoint the file runs: give that program with --command, and the file's arguments follow it")
		}
	}
	if !r.IgnoreImage {
		return
	}
	drop := func(field string, image *string) {
		if *image != "" {
			r.Warn(r.lines[field], "the image %s is ignored, as asked: the job runs with the nodes' own software", jobspec.Excerpt(*image))
		}
		*image = ""
	}
	drop("image", &spec.Image)
	for i := range spec.Roles {
		drop(RoleField(i, "image"), &spec.Roles[i].Image)
	}
}

// ShareProgram moves an image, and arguments, that all roles have in common to the job, where flags can change them.
func (r *Reader) ShareProgram() {
	roles := r.Spec.Roles
	if len(roles) == 0 {
		return
	}
	first := roles[0]
	sameImage := !slices.ContainsFunc(roles, func(role jobspec.Role) bool { return role.Image != first.Image })
	sameArgs := !slices.ContainsFunc(roles, func(role jobspec.Role) bool { return !slices.Equal(role.Args, first.Args) })
	for i := range roles {
		if sameImage {
			r.Spec.Image, roles[i].Image = first.Image, ""
			r.At("image", r.lines[RoleField(0, "image")])
		}
		if sameArgs {
			r.Spec.Args, roles[i].Args = first.Args, nil
			r.At("args", r.lines[RoleField(0, "args")])
		}
	}
}
