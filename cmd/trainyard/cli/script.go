package cli

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/cmd/trainyard/cli/folder"
	"github.com/trainyard/trainyard/jobspec"
)

// Where a batch script runs, and how its output files come back.

// placeScript has a script run in its submitted folder if the pool shares that, and else in a copy.
func (a *app) placeScript(ctx context.Context, api *client.Client, workspace string, s *submission) error {
	batch := s.spec.Batch
	if batch == nil || batch.SubmitDir == "" {
		if s.inPlace {
			return UsageError("--in-place is for LSF and Slurm scripts")
		}
		return nil
	}
	batch.InPlace = batch.InPlace || s.inPlace
	// Both workload managers hand a script the environment that it was submitted from.
	if s.spec.PythonEnv == "" && s.spec.Image == "" {
		var err error
		if s.spec.PythonEnv, err = a.sharedPythonEnv(ctx, api); err != nil {
			return err
		}
	}
	// A spec of Trainyard's own may name any folder, which nobody has asked to upload.
	here, _ := os.Getwd()
	if batch.InPlace || s.noCode || s.code != "" || s.spec.Code != "" || s.spec.CodeSource != "" || !folder.Same(here, batch.SubmitDir) {
		return nil
	}
	forecast, err := api.DryRun(ctx, workspace, s.spec)
	if client.HasStatus(err, http.StatusUnprocessableEntity) && s.key != "" {
		err = nil // a repeated submit is answered before it is checked
	}
	if err != nil {
		return s.locate(err)
	}
	if batch.InPlace = forecast.SharedFolder == client.SharedByStorage; forecast.SharedFolder == client.SharedByServer {
		info, err := api.Info(ctx)
		if err != nil {
			return err
		}
		batch.InPlace = info.Machine == client.MachineMark()
	}
	switch {
	case batch.InPlace:
		a.mention("The script runs in %s, which the pool shares.", oneLine(batch.SubmitDir))
	case folder.HoldsHome(batch.SubmitDir):
		a.say("The script runs in an empty folder: the pool does not share %s, and a whole home folder is not uploaded. Name one with --code.", oneLine(batch.SubmitDir))
	default:
		s.code = batch.SubmitDir
	}
	return nil
}

// bringBack saves the -o and -e files of a script that has ended, unless it wrote them here itself.
// Their names follow from the spec that was sent, and never from what the job says.
func (a *app) bringBack(ctx context.Context, api *client.Client, job client.Job) error {
	batch := a.submitted.Batch
	if batch == nil || batch.SubmitDir == "" || job.StartedAt == nil {
		return nil
	}
	facts := a.submitted.WithDefaults().FileFacts(job.ID, 0, 0, job.Owner)
	if job.Array != nil {
		facts.ArrayID, facts.Index = job.Array.ID, job.Array.Index
	}
	local := func(path string) string {
		if filepath.IsAbs(path) {
			return path
		}
		return filepath.Join(batch.SubmitDir, path)
	}
	files := batch.Files(facts, func(path string) bool {
		info, err := os.Stat(local(path))
		return err == nil && info.IsDir()
	})
	var failures error
	for stream, file := range files {
		if file.Path == "" || stream == 1 && file.Path == files[0].Path || batch.InPlace && filepath.IsLocal(file.Path) {
			continue
		}
		content, _, err := api.OpenOutput(ctx, job.Workspace, job.ID, file.Stored())
		if err != nil && batch.InPlace {
			continue // it is where the script wanted it
		}
		if _, refused := errors.AsType[*client.Problem](err); refused {
			// The pool keeps no outputs that the server can reach, and the log has the same lines.
			filter := client.LogFilter{}
			if files[0].Path != files[1].Path {
				filter.Stream = []string{"stdout", "stderr"}[stream]
			}
			content, err = logAsFile(ctx, api, job, filter), nil
		}
		if err == nil {
			err = errors.Join(a.saveScriptFile(local(file.Path), local(filepath.Base(file.Path)), file, content), content.Close())
		}
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("bring %s back: %w; `trainyard job logs %d` has its lines", file.Path, err, job.ID))
		}
	}
	return failures
}

// saveScriptFile makes folders only inside the submitted one. For any other that is missing, it writes at fallback.
func (a *app) saveScriptFile(path, fallback string, wanted jobspec.OutputFile, content io.Reader) error {
	flags := os.O_WRONLY | os.O_CREATE | os.O_TRUNC
	if wanted.Append {
		flags = os.O_WRONLY | os.O_CREATE | os.O_APPEND
	}
	if filepath.IsLocal(wanted.Path) {
		_ = os.MkdirAll(filepath.Dir(path), 0o777) // opening tells
	} else {
		// The node may share that path after all, and have written it.
		staged, err := os.CreateTemp("", "trainyard-")
		if err != nil {
			return err
		}
		defer func() { _, _ = staged.Close(), os.Remove(staged.Name()) }()
		sum := sha256.New()
		size, err := io.Copy(io.MultiWriter(staged, sum), content)
		if err != nil || endsWith(path, size, sum.Sum(nil)) {
			return err
		}
		content = io.NewSectionReader(staged, 0, size)
	}
	file, err := os.OpenFile(path, flags, 0o666)
	if err != nil && !filepath.IsLocal(wanted.Path) {
		path = fallback
		file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	}
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	if err = cmp.Or(err, file.Close()); err == nil {
		a.mention("Saved %s.", oneLine(path))
	}
	return err
}

// endsWith reports whether a file's last size bytes have this SHA-256.
func endsWith(path string, size int64, want []byte) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	sum := sha256.New()
	if _, err = file.Seek(-size, io.SeekEnd); err == nil {
		_, err = io.Copy(sum, file)
	}
	return err == nil && bytes.Equal(sum.Sum(nil), want)
}

func logAsFile(ctx context.Context, api *client.Client, job client.Job, filter client.LogFilter) io.ReadCloser {
	r, w := io.Pipe()
	go func() {
		for query := (client.LogQuery{LogFilter: filter, Limit: client.MaxLogLines}); ; {
			page, err := api.Logs(ctx, job.Workspace, job.ID, query)
			for _, line := range page.Lines {
				if err == nil {
					_, err = io.WriteString(w, line.Text+"\n")
				}
			}
			if query.Cursor = page.NextCursor; err != nil || query.Cursor == "" || len(page.Lines) == 0 && !page.Partial {
				_ = w.CloseWithError(err)
				return
			}
		}
	}()
	return r
}
