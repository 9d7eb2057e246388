package assets_test

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service"
	"github.com/trainyard/trainyard/service/files"
)

// output is the folder of an ended job of alice's.
type output struct {
	*team
	dir string
	job *models.Job
	// afterCopy stands for whatever happens before the dataset is recorded.
	afterCopy func() error
}

func (o *output) OutputDir(context.Context, *models.Job) (string, error) { return o.dir, nil }

func (o *output) WriteOutputTar(ctx context.Context, caller rbac.Caller, ref service.JobRef, dir string, w io.Writer) ([]string, error) {
	leftOut, err := files.New(o.db, o).WriteOutputTar(ctx, caller, ref, dir, w)
	if err == nil && o.afterCopy != nil {
		err = o.afterCopy()
	}
	return leftOut, err
}

func (o *output) save(wanted client.OutputDataset) (client.SavedOutput, error) {
	return o.SaveOutput(o.t.Context(), o.alice, o, service.JobRef{Workspace: workspace, ID: o.job.ID}, wanted)
}

// eachOutput also gives the granted folder, on storage that the server can write to.
func eachOutput(t *testing.T, test func(t *testing.T, o *output, granted string)) {
	each(t, func(t *testing.T, w *team) {
		q, mount := w.db.Read(t.Context()), t.TempDir()
		o := &output{team: w, dir: t.TempDir(), job: &models.Job{
			WorkspaceID: must(q.WorkspaceNamed(workspace)).ID, PoolID: must(q.PoolNamed(models.LocalPool)).ID, OwnerID: w.alice.UserID, State: client.Failed,
		}}
		w.write(func(tx *models.Tx) error { return tx.CreateJob(o.job) })
		must(0, errors.Join(os.MkdirAll(o.dir+"/best/empty", 0o755), os.WriteFile(o.dir+"/best/weights", []byte("123"), 0o600), os.Mkdir(mount+"/team", 0o755)))
		must(w.ChangeStorage(t.Context(), w.admin, "nfs", client.StorageChange{MountPath: &mount}))
		test(t, o, mount+"/team")
	})
}

func TestAnOutputBecomesADataset(t *testing.T) {
	eachOutput(t, func(t *testing.T, o *output, granted string) {
		outside := t.TempDir()
		must(0, errors.Join(os.WriteFile(outside+"/key", []byte("k"), 0o600), os.Symlink(outside, o.dir+"/out"),
			os.Symlink("best/weights", o.dir+"/last"), syscall.Mkfifo(o.dir+"/pipe", 0o600)))
		saved := must(o.save(client.OutputDataset{Name: "model"}))
		top := saved.Dataset.Versions[0].Path
		if saved.Files != 2 || saved.Size != 3 || len(saved.LeftOut) != 2 || filepath.Dir(top) != granted+"/datasets/model" ||
			string(must(os.ReadFile(top+"/last"))) != "123" || len(must(os.ReadDir(top))) != 2 {
			t.Errorf("got %+v", saved)
		}
		next := must(o.save(client.OutputDataset{Name: "model", NewVersion: true, Path: "best"})).Dataset.Versions[0]
		if next.Number != 2 || string(must(os.ReadFile(next.Path+"/weights"))) != "123" {
			t.Errorf("got %+v", next)
		}
		for want, wanted := range map[string]client.OutputDataset{
			"409 its owner already has": {Name: "model"}, "404": {Name: "other", NewVersion: true}, "name must be": {Name: "../up"},
			"leads outside": {Name: "a", Path: "out"}, "400": {Name: "a", Path: ".."}, "not a folder": {Name: "a", Path: "pipe"},
			"holds no file": {Name: "a", Path: "best/empty"}, "may write to: nfs": {Name: "a", Storage: "other"}, "note": {Name: "a", Note: "\x00"},
		} {
			o.expect(errOf(o.save(wanted)), want)
		}
		if left := must(filepath.Glob(granted + "/datasets/*/*")); len(left) != 2 {
			t.Errorf("the storage holds %q", left)
		}
	})
}

func TestACopyThatCannotFinishLeavesNothing(t *testing.T) {
	eachOutput(t, func(t *testing.T, o *output, granted string) {
		wanted, outside := client.OutputDataset{Name: "model"}, t.TempDir()
		must(0, os.Symlink(outside, granted+"/datasets"))
		o.expect(errOf(o.save(wanted)), "409", "cannot write to nfs (a link leads out")
		must(0, errors.Join(os.Remove(granted+"/datasets"), os.Remove(granted)))
		o.expect(errOf(o.save(wanted)), "409", "cannot write to nfs (no such file")
		must(0, syscall.Mkfifo(granted, 0o600))
		o.expect(errOf(o.save(wanted)), "409", "cannot write to nfs (not a directory")
		must(0, errors.Join(os.Remove(granted), os.Mkdir(granted, 0o755)))

		o.afterCopy = func() error { return io.ErrNoProgress }
		o.expect(errOf(o.save(wanted)), io.ErrNoProgress.Error())
		o.afterCopy = func() error {
			return errOf(o.GrantStorage(t.Context(), o.admin, workspace, "nfs", client.StorageTerms{Folder: "team", ReadOnly: true}, false))
		}
		o.expect(errOf(o.save(wanted)), "409", "may write to none")
		must(o.GrantStorage(t.Context(), o.admin, workspace, "nfs", client.StorageTerms{Folder: "team"}, false))
		o.afterCopy = func() error {
			resumed := *o.job
			resumed.ID, resumed.OutputID, resumed.State = 0, o.job.ID, client.Queued
			return o.db.Write(t.Context(), func(tx *models.Tx) error { return tx.CreateJob(&resumed) })
		}
		o.expect(errOf(o.save(wanted)), "409", "during the copy")
		o.expect(errOf(o.save(wanted)), "409", "has not ended")

		left := must(filepath.Glob(granted + "/datasets/*/*"))
		if len(left)+len(must(os.ReadDir(outside)))+len(must(o.List(t.Context(), o.alice, datasets)).Assets) > 0 {
			t.Errorf("something is left: %q", left)
		}
	})
}
