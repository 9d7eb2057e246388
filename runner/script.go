package runner

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/trainyard/trainyard/internal/quote"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/logs"
	"github.com/trainyard/trainyard/runner/launch"
	"github.com/trainyard/trainyard/runner/proc"
	"github.com/trainyard/trainyard/runner/sandbox"
	"github.com/trainyard/trainyard/runner/wire"
)

// What is particular to an LSF or Slurm script: its folder, interpreter, files and signals.

// limitSlack is how far the server's clock for the run limit may be ahead of a runner's.
const limitSlack = 2 * time.Second

func batchOf(job *wire.Assignment) *jobspec.Batch {
	if job == nil || job.Launch == nil {
		return nil
	}
	return job.Launch.Batch
}

// enterSubmittedFolder makes it the working folder of a script that runs in place.
func (in *instance) enterSubmittedFolder(job *wire.Assignment) error {
	batch := batchOf(job)
	if batch == nil || !batch.InPlace {
		return nil
	}
	// Opened and not only looked up, which Landlock would allow.
	var folder *os.File
	var err error
	in.tasks.asCommand(func() { folder, err = os.Open(batch.SubmitDir + "/.") })
	if err != nil {
		return &startError{
			code: 1, message: fmt.Sprintf("the submitted folder %q is not one that this job can see on its node", batch.SubmitDir),
			advice: "Submit it with --code . to upload the folder, or from storage that the pool shares.",
		}
	}
	in.sandbox.Work = batch.SubmitDir
	return folder.Close()
}

// scriptFolder is where the script starts.
func (in *instance) scriptFolder(batch *jobspec.Batch) string {
	dir := absolute(batch.Locate("."), in.sandbox.Work)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		in.link.notify(fmt.Sprintf("The script starts in the submitted folder, since its own cannot be had: %v", err))
		return in.sandbox.Work
	}
	return dir
}

// scriptLine saves a script, and returns the command line that its #! line asks for.
func (in *instance) scriptLine(job *wire.Assignment, env variables) ([]string, error) {
	path := filepath.Join(in.peers.gang.Dir, "script")
	if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(job.Command), 0o700)); err != nil {
		return nil, fmt.Errorf("save the script: %w", err)
	}
	line := []string{shell(env, in.sandbox.Work)}
	if first, _, _ := strings.Cut(job.Command, "\n"); strings.HasPrefix(first, "#!") && strings.TrimSpace(first[2:]) != "" {
		line = strings.Fields(first[2:])
	}
	for len(line) > 1 && (filepath.Base(line[0]) == "env" || line[0] == "-S") && (line[1] == "-S" || !strings.ContainsAny(line[1], "-=")) {
		line = line[1:]
	}
	// Clusters differ in where they keep a shell.
	if _, err := os.Stat(line[0]); err != nil && filepath.IsAbs(line[0]) {
		line[0] = filepath.Base(line[0])
	}
	if _, err := lookPath(line[0], env["PATH"], in.sandbox.Work); err != nil {
		return nil, &startError{code: codeNotFound, message: fmt.Sprintf("the script's #! line asks for %s, which this node does not have", line[0]),
			advice: "Name an interpreter that the nodes, or the job's image, have."}
	}
	if slices.Contains([]string{"sh", "bash", "dash", "ash", "ksh", "zsh"}, filepath.Base(line[0])) && in.prelude != "" {
		// After any profile, which may set PATH anew, and in shells that read no BASH_ENV.
		line = slices.DeleteFunc(line, func(word string) bool { return word == "-" || word == "--" })
		line = append(line, "-c", ". "+quote.Words(in.prelude)+`; . "$0"`)
	}
	return slices.Concat(line, []string{path}, job.Launch.Batch.Args), nil
}

// scriptFiles are the -o and -e files, by stream. The first instance has them.
type scriptFiles struct {
	writers [2]io.Writer
	paths   [2]string
}

// outputFile takes no part in the fate of the log: a failure is told once.
type outputFile struct {
	files []*os.File
	fail  func(error)
}

func (o outputFile) Write(p []byte) (int, error) {
	for _, file := range o.files {
		if _, err := file.Write(p); err != nil {
			o.fail(err)
		}
	}
	return len(p), nil
}

func (in *instance) openScriptFiles(batch *jobspec.Batch, facts jobspec.FileFacts) (opened scriptFiles) {
	files := batch.Files(facts, func(path string) bool {
		info, err := os.Stat(absolute(path, in.sandbox.Work))
		return err == nil && info.IsDir()
	})
	for stream, file := range files {
		switch {
		case file.Path == "":
		case stream == 1 && file.Path == files[0].Path:
			opened.writers[1], opened.paths[1] = opened.writers[0], opened.paths[0]
		default:
			opened.writers[stream], opened.paths[stream] = in.openScriptFile(batch, file), absolute(file.Path, in.sandbox.Work)
		}
	}
	return opened
}

// openScriptFile also opens a file in the output folder, unless the wanted one outlasts the attempt.
func (in *instance) openScriptFile(batch *jobspec.Batch, wanted jobspec.OutputFile) io.Writer {
	var once sync.Once
	out := outputFile{fail: func(err error) {
		once.Do(func() { in.link.notify(fmt.Sprintf("The script's output file misses lines that the log has: %v", err)) })
	}}
	open := func(path string, appends bool) error {
		// Without O_NONBLOCK, a named pipe would hold the start up.
		flags := os.O_WRONLY | os.O_CREATE | os.O_APPEND | syscall.O_NONBLOCK
		if !appends {
			flags |= os.O_TRUNC
		}
		var file *os.File
		var err error
		in.tasks.asCommand(func() {
			_ = os.MkdirAll(filepath.Dir(path), 0o777) // opening tells
			file, err = sandbox.OpenChosen(path, flags)
		})
		if err == nil {
			out.files = append(out.files, file)
		}
		return err
	}
	path := absolute(wanted.Path, in.sandbox.Work)
	err := open(path, wanted.Append)
	if err != nil {
		in.link.notify(fmt.Sprintf("The script's output file is %s in the job's output folder, since its own place cannot be had: %v", wanted.Stored(), err))
	}
	if err == nil && batch.InPlace && (filepath.IsLocal(wanted.Path) || !in.sandbox.Passes(path)) {
		return out
	}
	if folder := in.peers.folder; folder != nil {
		folder.Skipped = append(folder.Skipped, wanted.Path)
	}
	if err := open(filepath.Join(in.sandbox.Output, wanted.Stored()), wanted.Append); err != nil {
		out.fail(err)
	}
	return out
}

// scriptInput opens the script's standard input, if it has any.
func (in *instance) scriptInput(batch *jobspec.Batch, facts jobspec.FileFacts) (file *os.File, err error) {
	if batch.Input == "" {
		return nil, nil
	}
	path := absolute(batch.Locate(batch.Dialect.FileName(batch.Input, facts)), in.sandbox.Work)
	in.tasks.asCommand(func() { file, err = sandbox.OpenChosen(path, os.O_RDONLY|syscall.O_NONBLOCK) })
	if err != nil {
		return nil, &startError{code: 1, message: "the script's input cannot be read: " + err.Error(), advice: "Put the file in the submitted folder."}
	}
	return file, syscall.SetNonblock(int(file.Fd()), false)
}

// captureScript reads the script's own output into the log and its files.
func (in *instance) captureScript(stream logs.Stream, r io.Reader) {
	r = in.link.masks().reader(r)
	if file := in.peers.files.writers[stream]; file != nil {
		r = io.TeeReader(r, file)
	}
	in.output.copyFrom(stream, r)
}

// warnBeforeLimit sends the script's warning signal when it is due. script is nil on an idle instance.
func (in *instance) warnBeforeLimit(script *task) {
	batch := batchOf(in.job)
	if batch == nil || batch.Warning == nil || in.job.Launch.Limit == 0 {
		return
	}
	warning, wait := batch.Warning, in.job.Launch.Limit-time.Duration(batch.Warning.Before)
	if wait <= 0 {
		if script != nil {
			in.link.notify("The script gets no warning signal, since its whole run limit is no longer than the warning's time.")
		}
		return
	}
	time.AfterFunc(wait, func() {
		if in.link.orders.stopping.Err() != nil || script != nil && closed(script.exited) {
			return
		}
		signal := unix.SignalNum("SIG" + warning.Signal)
		if script != nil {
			in.link.notify(fmt.Sprintf("Sent SIG%s, %s before the run limit.", warning.Signal, warning.Before))
		}
		switch {
		case warning.To == jobspec.ToScript && script != nil:
			_ = syscall.Kill(script.pid, signal) // it may have exited just now
		case warning.To == jobspec.ToScript:
		case warning.To == jobspec.ToTasks && in.peers.clusters:
			in.signalWhere(signal, func(p proc.Process) bool { return p.Name == "srun" && !launch.FilesTasks(p.PID) })
			signalClusterTasks(signal)
		case warning.To == jobspec.ToTasks:
			in.peers.signalTasks(signal)
		default:
			in.signalOnce(signal)
		}
	})
}

// signalOnce signals the job's processes here, other than launchers whose tasks hear it from their own runners.
func (in *instance) signalOnce(signal syscall.Signal) {
	in.signalWhere(signal, func(p proc.Process) bool {
		return in.peers.clusters && !launch.FilesTasks(p.PID) || !launch.PassesSignalsOn(p.Name)
	})
}

func (in *instance) signalWhere(signal syscall.Signal, wanted func(proc.Process) bool) {
	processes, _ := ownProcesses()
	for _, p := range processes {
		if wanted(p) {
			p.Signal(signal)
		}
	}
}

// atLSFLimit reports whether a stop is LSF's run limit, which comes as SIGUSR2.
func (in *instance) atLSFLimit() bool {
	batch := batchOf(in.job)
	return batch != nil && batch.Dialect == jobspec.LSF && in.job.Launch.Limit > 0 && time.Since(in.started) > in.job.Launch.Limit-limitSlack
}

// keepWritten saves what a script wrote in its uploaded folder, which ends with the attempt.
func (in *instance) keepWritten() {
	p := in.peers
	if p == nil || p.folder == nil || p.gang.Batch == nil {
		return
	}
	// A peer has only what no step has brought back.
	knows := 0
	if p.gang.Self == 0 {
		knows = launch.Nobody
	}
	var files int
	var err error
	in.tasks.asCommand(func() { files, err = p.folder.CopyTo(filepath.Join(in.sandbox.Output, jobspec.KeptFolder), knows) })
	if err != nil {
		in.link.notify("Not all that the script wrote in its folder could be kept: " + err.Error())
	} else if files > 0 {
		in.link.notify(fmt.Sprintf("Files that the script wrote in its folder are in the job's outputs, under %s: %d in all.", jobspec.KeptFolder, files))
	}
}

func allocationOf(job *wire.Assignment, work string, files scriptFiles) launch.Allocation {
	plan := job.Launch
	a := launch.Allocation{Queue: plan.Pool, SubmitDir: work, Attempt: job.Attempt, Began: time.Now().Unix(), Output: files.paths[0], Error: files.paths[1]}
	if plan.Batch != nil {
		queue, _, _ := strings.Cut(plan.Batch.Queue, ",")
		a.Queue = cmp.Or(queue, plan.Pool)
	}
	if plan.Limit > 0 {
		a.Ends = time.Now().Add(plan.Limit).Unix()
	}
	if array, err := jobspec.ParseArray(plan.Array); err == nil && plan.Facts.ArrayID != 0 {
		a.Array = &array
	}
	return a
}
