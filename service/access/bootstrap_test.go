package access_test

import (
	"slices"
	"sync/atomic"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/models/modelstest"
	"github.com/trainyard/trainyard/rbac/auth"
	"github.com/trainyard/trainyard/service/access"
)

func TestReplicasThatStartAtOnceCreateOneAccount(t *testing.T) {
	modelstest.Each(t, func(t *testing.T, db *models.DB) {
		a := &account{T: t, Service: access.New(db, auth.RandomKeyring()), db: db}
		var firsts atomic.Int32
		var winner atomic.Value
		start := func() error {
			password := auth.NewPassword()[:4] // the operator's choice may be short
			first, err := a.Bootstrap(t.Context(), password, "host")
			if first {
				firsts.Add(1)
				winner.Store(password)
			}
			return err
		}
		if got := atOnce(start, start, start, start); !slices.Equal(slices.Compact(got), []string{"ok"}) || firsts.Load() != 1 {
			t.Fatalf("outcomes %v, of which %d were first", got, firsts.Load())
		}
		a.token("admin", winner.Load().(string))
		list, err := a.Workspaces(t.Context(), a.caller("admin"))
		if err != nil || len(list.Workspaces) != 1 || list.Workspaces[0].Name != "default" || list.Workspaces[0].Owner != "admin" {
			t.Errorf("workspaces: %+v, %v", list, err)
		}
	})
}

func TestALaterStartChangesOnlyTheHostOfSQLite(t *testing.T) {
	each(t, func(a *account) {
		ctx := a.Context()
		a.ok(nil, a.DeleteWorkspace(ctx, a.admin, "default"))
		if first, err := a.Bootstrap(ctx, "another password", "renamed"); first || err != nil {
			a.Fatal(first, err)
		}
		a.token("admin", password)
		a.refused("404 not_found")(a.Workspace(ctx, a.admin, "default"))
		want := map[bool]string{false: "renamed", true: "host"}[a.db.IsPostgres()]
		if pool, err := a.db.Read(ctx).PoolNamed("local"); err != nil || pool.Host != want {
			a.Errorf("got %+v, %v; want the host %s", pool, err, want)
		}
	})
}

func TestKeyDiffers(t *testing.T) {
	each(t, func(a *account) {
		replica := access.New(a.db, auth.RandomKeyring())
		check := func(s *access.Service, want bool) {
			a.Helper()
			if got, err := s.KeyDiffers(a.Context()); got != want || err != nil {
				a.Errorf("got %t, %v", got, err)
			}
		}
		check(replica, false)
		a.ok(a.Login(a.Context(), client.Credentials{Username: "admin", Password: password}, ""))
		check(a.Service, false)
		check(replica, true)
	})
}
