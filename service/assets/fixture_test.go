package assets_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/models/modelstest"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/rbac/auth"
	"github.com/trainyard/trainyard/service"
	"github.com/trainyard/trainyard/service/access"
	"github.com/trainyard/trainyard/service/assets"
)

const workspace = "default"

var (
	datasets = assets.Scope{Workspace: workspace, Kind: client.Datasets}
	images   = assets.Scope{Workspace: workspace, Kind: client.Images}
	code     = assets.Scope{Workspace: workspace, Kind: client.CodeSources}
	secrets  = assets.Scope{Workspace: workspace, Kind: client.Secrets}
)

// team is a workspace that was granted /mnt/nfs/team, with two developers.
type team struct {
	*assets.Service
	t                 *testing.T
	db                *models.DB
	keys              *auth.Keyring
	access            *access.Service
	dataDir           string
	admin, alice, bob rbac.Caller
}

func each(t *testing.T, test func(*testing.T, *team)) {
	modelstest.Each(t, func(t *testing.T, db *models.DB) {
		w := &team{t: t, db: db, keys: auth.RandomKeyring(), dataDir: t.TempDir() + "/server/data"}
		w.Service, w.access = assets.New(db, w.keys, w.dataDir), access.New(db, w.keys)
		must(w.access.Bootstrap(t.Context(), "password", "host"))
		w.admin = rbac.Caller{UserID: must(db.Read(t.Context()).UserNamed("admin")).ID, Username: "admin", Admin: true}
		w.alice, w.bob = w.member("alice", rbac.RoleDeveloper), w.member("bob", rbac.RoleDeveloper)
		must(w.CreateStorage(t.Context(), w.admin, client.NewStorage{Name: "nfs", Kind: client.NFS, Source: "files:/ml", MountPath: "/mnt/nfs/"}))
		must(w.GrantStorage(t.Context(), w.admin, workspace, "nfs", client.StorageTerms{Folder: "team"}, false))
		test(t, w)
	})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func errOf[T any](_ T, err error) error { return err }

func (w *team) write(change func(*models.Tx) error) { must(0, w.db.Write(w.t.Context(), change)) }

func (w *team) member(name, role string) rbac.Caller {
	user := &models.User{Username: name}
	w.write(func(tx *models.Tx) error { return tx.CreateUser(user) })
	must(w.access.SetMember(w.t.Context(), w.admin, workspace, name, []string{role}))
	return rbac.Caller{UserID: user.ID, Username: name}
}

// valid returns the least that an asset of a kind needs.
func valid(scope assets.Scope, name string, visibility jobspec.Visibility) client.AssetFields {
	fields := map[assets.Scope]client.AssetFields{
		datasets: {Path: new("sets/" + name)}, images: {Image: new("python:3")},
		code: {URL: new("https://example.com/a.git")}, secrets: {Value: new("hunter2 " + string(visibility))},
	}[scope]
	fields.Name, fields.Visibility = name, &visibility
	return fields
}

func (w *team) add(owner rbac.Caller, scope assets.Scope, name string, visibility jobspec.Visibility) client.Asset {
	return must(w.Create(w.t.Context(), owner, scope, valid(scope, name, visibility)))
}

func (w *team) row(asset client.Asset) *models.Asset {
	return must(w.db.Read(w.t.Context()).Asset(asset.ID))
}

// queue stores a private job that was given an asset.
func (w *team) queue(owner rbac.Caller, asset *models.Asset) (*models.Job, error) {
	pool := must(w.db.Read(w.t.Context()).PoolNamed(models.LocalPool))
	job := &models.Job{WorkspaceID: asset.WorkspaceID, OwnerID: owner.UserID, PoolID: pool.ID, State: client.Queued}
	return job, w.db.Write(w.t.Context(), func(tx *models.Tx) error {
		must(0, tx.CreateJob(job))
		return tx.GiveAssets(job, []*models.Asset{asset, asset})
	})
}

// expect checks that an outcome, as "ok" or as status and message, has each part.
func (w *team) expect(err error, parts ...string) {
	w.t.Helper()
	got := "ok"
	if err != nil {
		got = fmt.Sprint(service.Explain(err).Status, " ", err)
	}
	for _, part := range parts {
		if !strings.Contains(got, part) || part == "ok" && err != nil {
			w.t.Errorf("got %q, want %q", got, part)
		}
	}
}
