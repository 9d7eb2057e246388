package runner

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/trainyard/trainyard/logs"
	"github.com/trainyard/trainyard/runner/wire"
)

// helperWordsBytes is how much of git's or pip's last words fits a verdict.
const helperWordsBytes = 1500

// takeInputs checks that the instance has its mounts and assets, adds the
// variables that they bring to the job's, and checks out its repository.
func (in *instance) takeInputs(ctx context.Context, job *wire.Assignment) error {
	in.link.hide(newMasks(slices.Collect(maps.Values(job.Secrets))...))
	if job.Missing != "" {
		return &startError{code: 1, message: job.Missing, advice: "Create or share it again, and submit the job anew."}
	}
	if err := in.sandbox.MountError; err != nil {
		return &startError{code: 1, message: err.Error(), advice: "Check that the dataset's path exists inside the workspace's storage, and that the node has that storage mounted."}
	}
	for _, skipped := range in.sandbox.Skipped {
		in.link.notify("The job runs without " + skipped)
	}
	env := variables{}
	if cache := in.sandbox.Cache; cache != "" {
		env["PIP_CACHE_DIR"], env["HF_HOME"] = filepath.Join(cache, "pip"), filepath.Join(cache, "huggingface")
		// A login would otherwise leave its token in HF_HOME, for the whole workspace.
		env["HF_TOKEN_PATH"] = filepath.Join(in.sandbox.Home, ".cache", "huggingface", "token")
	}
	maps.Copy(env, job.Env)
	maps.Copy(env, job.Secrets)
	job.Env = env
	if job.Git == nil {
		return nil
	}
	commit, err := in.checkOut(ctx, job.Git)
	env["TRAINYARD_COMMIT"] = commit
	return err
}

// hide masks these texts in all that the runner says from now on.
func (l *link) hide(secrets masks) { l.secrets.Store(&secrets) }

func (l *link) masks() masks {
	if secrets := l.secrets.Load(); secrets != nil {
		return *secrets
	}
	return nil
}

// capture reads a task's stream into the job's log.
func (in *instance) capture(stream logs.Stream, r io.Reader) {
	in.output.copyFrom(stream, in.link.masks().reader(r))
}

// helperWords keeps the end of what is written to it.
type helperWords struct {
	mu   sync.Mutex
	text []byte
}

func (w *helperWords) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.text = append(w.text, p...)
	w.text = w.text[max(0, len(w.text)-helperWordsBytes):]
	return len(p), nil
}

func (w *helperWords) String() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.TrimSpace(strings.ToValidUTF8(string(w.text), ""))
}

// runHelper runs a program that prepares the instance, as confined as the
// command. It returns the end of its standard output, or an error in its own words.
func (in *instance) runHelper(ctx context.Context, p program, secrets masks) (string, error) {
	var words [2]helperWords
	helper, err := in.tasks.start(p, func(stream logs.Stream, r io.Reader) {
		_, _ = io.Copy(&words[stream], secrets.reader(r)) // a cut pipe only shortens the words
	})
	if err != nil {
		return "", err
	}
	select {
	case <-helper.exited:
	case <-ctx.Done():
	}
	// Nothing that has seen a credential may live to meet the command.
	in.tasks.killAll()
	helper.finishOutput()
	if err := ctx.Err(); err != nil {
		return "", err
	}
	if code := helper.exit().Code; code != 0 {
		return "", fmt.Errorf("exit code %d: %s", code, cmp.Or(words[logs.Stderr].String(), words[logs.Stdout].String()))
	}
	return words[logs.Stdout].String(), nil
}
