package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/jobspec/jobfile"
	"github.com/trainyard/trainyard/jobspec/reading"
)

// Front lends the CLI's login and its handling of scripts to commands that
// have flags and replies of their own, such as sbatch.
type Front struct {
	app *app
	// API and Workspace are set by Enter.
	API       *client.Client
	Workspace string
}

// NewFront returns one that says only what needs the user's attention.
func NewFront(stdin io.Reader, stdout, stderr io.Writer) *Front {
	return &Front{app: &app{stdin: stdin, stdout: stdout, stderr: stderr, terse: true}}
}

// Enter finds the server and the workspace.
func (f *Front) Enter(ctx context.Context) (err error) {
	f.API, f.Workspace, err = f.app.enter(ctx)
	return err
}

// Say writes a line on standard error.
func (f *Front) Say(format string, args ...any) { f.app.say(format, args...) }

// Explain words an error for a person.
func (f *Front) Explain(err error) string { return f.app.explain(err) }

// OneLine makes anyone's text safe to print.
func OneLine(text string) string { return oneLine(text) }

// Credentials returns what signs this user in, from the environment and from the saved login.
func Credentials() []string {
	current, _ := currentLogin() // what cannot be read signs nobody in
	saved, _ := loadLogin()
	return slices.DeleteFunc([]string{current.Token, saved.Token, saved.RefreshToken, saved.DeviceToken}, func(text string) bool { return text == "" })
}

// ReadFile reads a script, or for "-" standard input.
func (f *Front) ReadFile(ctx context.Context, path string) ([]byte, error) {
	return f.app.readJobFile(ctx, path)
}

// Script is a batch script that is ready to be submitted from the current folder.
type Script struct {
	Spec     jobspec.Spec
	Warnings []string
	sent     submission
}

// Uploads reports whether the script runs in a copy of the folder.
func (s Script) Uploads() bool { return s.sent.code != "" }

// Prepare reads a script that gets args, and decides where it runs.
func (f *Front) Prepare(ctx context.Context, text []byte, args []string, options reading.Options) (Script, error) {
	site, err := f.API.Site(ctx, f.Workspace)
	if err != nil {
		return Script{}, err
	}
	adjust := options.Adjust
	options.Site, options.Adjust = &site, func(spec *jobspec.Spec) error {
		spec.Batch.Args = args
		signScript(spec.Batch)
		return adjust(spec)
	}
	s := submission{file: jobFile{text: text}}
	if s.file.Result, err = jobfile.Read(text, options); err != nil {
		return Script{}, fmt.Errorf("the job is not valid: %w", err)
	}
	s.spec = s.file.Spec
	err = f.app.placeScript(ctx, f.API, f.Workspace, &s)
	return Script{Spec: s.spec, Warnings: s.file.Warnings, sent: s}, err
}

// Submit uploads the folder if it must, and queues the job.
func (f *Front) Submit(ctx context.Context, script Script) (client.Job, error) {
	return f.app.send(ctx, f.API, f.Workspace, script.sent)
}

// Forecast says on standard error what would become of the job.
func (f *Front) Forecast(ctx context.Context, script Script) error {
	aside, text := *f.app, &strings.Builder{}
	aside.stdout = text
	err := aside.dryRun(ctx, f.API, f.Workspace, script.sent)
	if err == nil {
		f.Say("%s", strings.TrimSpace(text.String()))
	}
	return err
}

// BringBack saves the -o and -e files of a job that has ended, by the spec that was sent.
func (f *Front) BringBack(ctx context.Context, sent jobspec.Spec, job client.Job) error {
	f.app.submitted = sent
	return f.app.bringBack(ctx, f.API, job)
}

// PrintLines prints a job's lines without labels: those so far, or all until it ends.
func (f *Front) PrintLines(ctx context.Context, job client.Job, follow bool) error {
	printer := f.app.logPrinter(logFlags{}, false)
	if follow {
		return printer.follow(ctx, f.API, job, client.LogFollow{})
	}
	return printer.printAll(func(query client.LogQuery) (client.LogPage, error) {
		return f.API.Logs(ctx, job.Workspace, job.ID, query)
	}, client.LogFilter{})
}
