package compat

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/cmd/trainyard/cli"
	"github.com/trainyard/trainyard/internal/pace"
	"github.com/trainyard/trainyard/jobspec"
)

// A script that does not run in the submitted folder cannot write its -o file there, and bsub
// has long returned when it ends. So a submit leaves a note. One watcher for all notes saves
// the files, and so does any command before it tells that a job has ended.

const (
	watchInterval = 2 * time.Second
	// watchPatience is how long the watcher outlasts a server that does not answer.
	watchPatience = time.Hour
)

// note is a job, or an array, whose files are still to come.
type note struct {
	ID int64 `json:"id"`
	// Spec has what the files' names follow from. It is the one that was sent, so a server cannot choose what is written here.
	Spec jobspec.Spec `json:"spec"`
	// Left is the number of jobs that had not ended at the last look, and Saved those that are done with.
	Left  int     `json:"left"`
	Saved []int64 `json:"saved,omitempty"`
	// Failed leaves the note to a command that has someone to tell.
	Failed bool `json:"failed,omitempty"`
}

// notesFolder is for one user in one workspace of one server.
func (c *call) notesFolder() (string, error) {
	cache, err := os.UserCacheDir()
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", c.API.Address(), c.Workspace, c.me))
	return filepath.Join(cache, "trainyard", "awaited", fmt.Sprintf("%x", sum[:8])), err
}

func notesIn(dir string) (paths []string) {
	entries, _ := os.ReadDir(dir) // without a folder there are none
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".json" {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

func (n note) write(dir string) error {
	path := filepath.Join(dir, fmt.Sprint(n.ID, ".json"))
	data, err := json.Marshal(n)
	if err == nil {
		err = os.WriteFile(path+".new", data, 0o600)
	}
	if err == nil {
		err = os.Rename(path+".new", path)
	}
	return err
}

// expect sees to it that a new job's files arrive.
func (c *call) expect(sent jobspec.Spec, job client.Job) {
	batch := *sent.Batch
	files := batch.Files(jobspec.FileFacts{}, func(string) bool { return false })
	if !slices.ContainsFunc(files[:], func(file jobspec.OutputFile) bool {
		return file.Path != "" && (!batch.InPlace || !filepath.IsLocal(file.Path))
	}) {
		return
	}
	batch.Args = nil
	dir, err := c.notesFolder()
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err == nil {
		err = note{ID: job.ID, Spec: jobspec.Spec{Name: sent.Name, Roles: sent.Roles, Batch: &batch}}.write(dir)
	}
	if err == nil {
		if release, free := lock(filepath.Join(dir, watcherLock), syscall.LOCK_NB); free {
			release()
			err = c.watch()
		}
	}
	if err != nil {
		c.warn("the job's output files may not reach this folder: %v; `trainyard job download %d` gets them", err, job.ID)
	}
}

const watcherLock, passLock = "watcher.lock", "pass.lock"

// lock takes a file's lock. A folder that has no locks counts as free.
func lock(path string, flags int) (release func(), taken bool) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return func() {}, true
	}
	for err = syscall.EINTR; errors.Is(err, syscall.EINTR); {
		err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|flags)
	}
	release = func() { _ = file.Close() }
	if errors.Is(err, syscall.EWOULDBLOCK) {
		release()
		return nil, false
	}
	return release, true
}

// collect saves the files of jobs that have ended. A command calls it after it has read their states, and before it prints them.
func (c *call) collect(ctx context.Context) {
	if _, err := c.collectOnce(ctx, true); err != nil {
		c.warn("could not look for output files: %s", c.Explain(err))
	}
}

// collectOnce returns how many notes still wait for a job.
func (c *call) collectOnce(ctx context.Context, attended bool) (waiting int, err error) {
	dir, err := c.notesFolder()
	if err != nil || len(notesIn(dir)) == 0 {
		return 0, nil
	}
	release, _ := lock(filepath.Join(dir, passLock), 0)
	defer release()
	paths := notesIn(dir)
	live, err := cli.AllJobs(ctx, c.API, c.Workspace, client.JobFilter{Owner: c.me, States: cli.Unfinished})
	if err != nil {
		return len(paths), err
	}
	left := map[int64]int{}
	for _, job := range live {
		left[sharedID(job)]++
	}
	for _, path := range paths {
		var n note
		if data, err := os.ReadFile(path); err != nil || json.Unmarshal(data, &n) != nil || n.Failed && !attended {
			continue
		}
		if n.Left == 0 || n.Left != left[n.ID] || n.Failed {
			err = c.saveEnded(ctx, &n, attended)
			if err == nil && n.Left == 0 && !n.Failed {
				err = os.Remove(path)
			} else {
				err = errors.Join(err, n.write(dir))
			}
			if err != nil {
				return len(paths), err
			}
		}
		if n.Left > 0 && !n.Failed {
			waiting++
		}
	}
	return waiting, nil
}

func (c *call) saveEnded(ctx context.Context, n *note, attended bool) error {
	n.Left = 0 // so that it is looked at again after an error
	jobs, err := c.find(ctx, target{id: n.ID})
	if err != nil {
		return err
	}
	left := 0
	for _, job := range jobs {
		if !job.State.Final() {
			left++
		} else if !slices.Contains(n.Saved, job.ID) {
			switch err := c.BringBack(ctx, n.Spec, job); {
			case err != nil && (client.IsTemporary(err) || ctx.Err() != nil):
				return err
			case err != nil && !attended:
				n.Failed = true
				return nil
			case err != nil:
				c.warn("could not %v", err)
			}
			n.Saved = append(n.Saved, job.ID)
		}
	}
	n.Left, n.Failed = left, false
	return nil
}

// startWatcher leaves a process behind that has none of the caller's streams, so that $(sbatch …) returns.
func startWatcher() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	watcher := exec.Command(self, "compat", "collect")
	watcher.Args[0] = "trainyard"
	watcher.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := watcher.Start(); err != nil {
		return err
	}
	return watcher.Process.Release()
}

// watchNotes saves files until no job is awaited, unless another process does so already.
func (c *call) watchNotes(ctx context.Context) error {
	dir, err := c.notesFolder()
	for waiting := 1; err == nil && waiting > 0; {
		release, taken := lock(filepath.Join(dir, watcherLock), syscall.LOCK_NB)
		if !taken {
			return nil
		}
		err = c.collectUntilDone(ctx)
		release()
		// A submit that came just now has found the lock taken.
		if err == nil {
			waiting, err = c.collectOnce(ctx, false)
		}
	}
	return err
}

func (c *call) collectUntilDone(ctx context.Context) error {
	for answered := time.Now(); ; {
		waiting, err := c.collectOnce(ctx, false)
		if err == nil {
			answered = time.Now()
		}
		if waiting == 0 || err != nil && (!client.IsTemporary(err) || time.Since(answered) > watchPatience) {
			return err
		}
		if !pace.Sleep(ctx, watchInterval) {
			return ctx.Err()
		}
	}
}
