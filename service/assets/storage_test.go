package assets_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service"
	"github.com/trainyard/trainyard/service/pools"
)

func TestStorageKeepsClearOfTheServersFiles(t *testing.T) {
	each(t, func(t *testing.T, w *team) {
		ctx, link := t.Context(), t.TempDir()+"/link"
		must(0, os.MkdirAll(w.dataDir, 0o700))
		must(0, os.Symlink(w.dataDir, link))
		for _, path := range []string{w.dataDir, w.dataDir + "/new", filepath.Dir(w.dataDir), link, link + "/new/deeper"} {
			w.expect(errOf(w.CreateStorage(ctx, w.admin, client.NewStorage{Name: "h", Kind: client.HostPath, MountPath: path})), "422", "server's own files")
			w.expect(errOf(w.ChangeStorage(ctx, w.admin, "nfs", client.StorageChange{MountPath: &path})), "422", "server's own files")
		}
		beside := client.NewStorage{Name: "h", Kind: client.HostPath, MountPath: w.dataDir + "-beside"}
		w.expect(errOf(w.CreateStorage(ctx, w.alice, beside)), "403")
		w.expect(errOf(w.GrantStorage(ctx, w.alice, workspace, "nfs", client.StorageTerms{}, false)), "403")
		w.expect(errOf(w.CreateStorage(ctx, w.admin, beside)), "ok")
		w.expect(errOf(w.CreateStorage(ctx, w.admin, beside)), "409")
		w.expect(errOf(w.CreateStorage(ctx, w.admin, client.NewStorage{Name: "7", Kind: client.NFS, MountPath: "/"})), "name must", "source must", "mount_path must")
		w.expect(errOf(w.GrantStorage(ctx, w.admin, workspace, "h", client.StorageTerms{Folder: "../a"}, false)), "422")
	})
}

func TestADatasetStaysInsideItsGrant(t *testing.T) {
	each(t, func(t *testing.T, w *team) {
		ctx := t.Context()
		w.add(w.alice, datasets, "d", jobspec.Private)
		for _, path := range []string{"", "..", "../other", "a/../../b", "/mnt/nfs/team/../other", "/mnt/nfs/team2", "/mnt/nfs", "a\x00"} {
			w.expect(errOf(w.AddVersion(ctx, w.alice, workspace, "d", client.NewDatasetVersion{Path: path})), "422", "path")
			w.expect(errOf(w.Create(ctx, w.alice, datasets, client.AssetFields{Name: "e", Path: &path})), "422", "path")
		}
		dataset := must(w.AddVersion(ctx, w.alice, workspace, "d", client.NewDatasetVersion{Path: "/mnt/nfs/team//v2/"}))
		if len(dataset.Versions) != 2 || dataset.MountPath != "/mnt/data/d" || must(w.db.Read(ctx).DatasetVersion(dataset.ID, 1)).Path != "team/sets/d" {
			t.Errorf("got %+v", dataset)
		}
		shows := func(want string) {
			t.Helper()
			if got := must(w.List(ctx, w.alice, datasets)).Assets[0].Summary(); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		}
		w.expect(errOf(w.GrantStorage(ctx, w.admin, workspace, "nfs", client.StorageTerms{Folder: "team/v2"}, false)), "409", "the dataset d")
		w.expect(w.RevokeStorage(ctx, w.admin, workspace, "nfs", false), "409", "the dataset d")
		shows("version 2, /mnt/nfs/team/v2")
		w.expect(w.RevokeStorage(ctx, w.admin, workspace, "nfs", true), "ok")
		shows("version 2 is on storage that is no longer granted to the workspace; ask an account admin")
		w.expect(w.DeleteStorage(ctx, w.admin, "nfs"), "409", "default/d")
		must(w.GrantStorage(ctx, w.admin, workspace, "nfs", client.StorageTerms{}, false))
		shows("version 2, /mnt/nfs/team/v2")
	})
}

func TestDefaultsNameOnlyWhatTheWorkspaceHas(t *testing.T) {
	each(t, func(t *testing.T, w *team) {
		ctx := t.Context()
		w.add(w.admin, images, "torch", jobspec.Private)
		change := client.WorkspaceDefaultsChange{Pool: new("none"), Image: new("torch"), Secrets: &[]string{"a b"}, CachePath: new("..")}
		w.expect(errOf(w.ChangeDefaults(ctx, w.alice, workspace, change)), "403")
		w.expect(errOf(w.ChangeDefaults(ctx, w.admin, workspace, change)), "422", "pool must", "image must", "secrets[0] must", "cache_path must")
		w.add(w.alice, images, "torch", jobspec.Shared)
		change.Pool, change.Secrets, change.CachePath = new("local"), &[]string{"B", "A", "B"}, new("cache")
		must(w.ChangeDefaults(ctx, w.admin, workspace, change))
		if got := must(w.Defaults(ctx, w.bob, workspace)); got.Image != "torch" || len(got.Secrets) != 2 || got.CachePath != "/mnt/nfs/team/cache" {
			t.Errorf("got %+v", got)
		}
		readOnly := client.StorageTerms{ReadOnly: true}
		w.expect(w.Delete(ctx, w.alice, images, "torch", false), "409", "default image")
		w.expect(errOf(w.GrantStorage(ctx, w.admin, workspace, "nfs", readOnly, false)), "409", "cache")
		w.expect(w.Delete(ctx, w.alice, images, "torch", true), "ok")
		must(w.GrantStorage(ctx, w.admin, workspace, "nfs", readOnly, true))
		if got := must(w.Defaults(ctx, w.bob, workspace)); got.Image != "" || got.CachePath != "" || got.Pool != "local" {
			t.Errorf("got %+v", got)
		}
		w.expect(errOf(w.ChangeDefaults(ctx, w.admin, workspace, client.WorkspaceDefaultsChange{CachePath: new("cache")})), "must be writable")
		w.expect(pools.New(w.db).DeleteQuota(ctx, w.admin, workspace, "local"), "ok")
		if got := must(w.Defaults(ctx, w.bob, workspace)).Pool; got != "" {
			t.Errorf("the default pool is still %s", got)
		}
	})
}

func TestADatasetIsTheOnlyWayToItsFiles(t *testing.T) {
	each(t, func(t *testing.T, w *team) {
		ctx, count := t.Context(), 0
		create := func(caller rbac.Caller, path string, visibility jobspec.Visibility) error {
			count++
			return errOf(w.Create(ctx, caller, datasets, client.AssetFields{Name: fmt.Sprint("d", count), Path: &path, Visibility: &visibility}))
		}
		cacheAt := func(path string) error {
			return errOf(w.ChangeDefaults(ctx, w.admin, workspace, client.WorkspaceDefaultsChange{CachePath: &path}))
		}
		w.expect(create(w.alice, "alice/v1", jobspec.Private), "ok")
		w.expect(create(w.alice, "common", jobspec.Shared), "ok")
		w.expect(create(w.bob, "alice/v10", jobspec.Private), "ok")
		for _, path := range []string{"alice/v1", "alice/v1/part", "alice", ".", "/mnt/nfs/team/alice/v1/"} {
			w.expect(create(w.bob, path, jobspec.Private), "422", "overlaps another member's dataset")
			w.expect(errOf(w.AddVersion(ctx, w.bob, workspace, "d3", client.NewDatasetVersion{Path: path})), "422", "overlaps")
		}
		w.expect(create(w.bob, "common/part", jobspec.Private), "422", "overlaps the dataset d2")
		w.expect(create(w.alice, "alice/v1/part", jobspec.Shared), "ok")
		w.expect(create(w.admin, "common/part", jobspec.Private), "ok")
		w.expect(cacheAt("alice"), "422", "holds a dataset")
		w.expect(cacheAt("cache"), "ok")
		w.expect(create(w.bob, "cache/mine", jobspec.Private), "422", "cache folder")

		must(w.CreateStorage(ctx, w.admin, client.NewStorage{Name: "inner", Kind: client.HostPath, MountPath: "/mnt/nfs/team/alice"}))
		must(w.GrantStorage(ctx, w.admin, workspace, "inner", client.StorageTerms{}, false))
		w.expect(create(w.bob, "/mnt/nfs/team/alice/v1", jobspec.Private), "422", "overlaps")

		must(w.GrantStorage(ctx, w.admin, workspace, "nfs", client.StorageTerms{Folder: "team", Open: true}, false))
		w.expect(create(w.bob, "/mnt/nfs/team", jobspec.Private), "ok")
	})
}

func TestEnteringAJobTakesTheRightToItsDatasets(t *testing.T) {
	each(t, func(t *testing.T, w *team) {
		must(w.access.CreateRole(t.Context(), w.admin, workspace, client.NewRole{Name: "support", Levels: map[string]string{"jobs": "full"}}))
		q := w.db.Read(t.Context())
		door := service.NewDoor(q, must(service.Enter(q, w.member("carol", "support"), workspace)), []int64{w.alice.UserID})
		job := &models.Job{OwnerID: w.alice.UserID}
		w.expect(door.Refusal(job), "ok")
		job.Spec.Datasets = []jobspec.Dataset{{Name: "private"}}
		w.expect(door.Refusal(job), "403", "datasets.use")
	})
}

func TestALeaversJobsLoseTheWorkspacesAssets(t *testing.T) {
	each(t, func(t *testing.T, w *team) {
		secret := w.row(w.add(w.admin, secrets, "KEY", jobspec.Shared))
		stays, leaves := must(w.queue(w.alice, secret)), must(w.queue(w.bob, secret))
		w.expect(w.access.RemoveMember(t.Context(), w.admin, workspace, "bob"), "ok")
		w.expect(errOf(w.db.Read(t.Context()).AssetOfJob(stays.ID, secret.ID)), "ok")
		w.expect(errOf(w.db.Read(t.Context()).AssetOfJob(leaves.ID, secret.ID)), "has left the workspace")
	})
}
