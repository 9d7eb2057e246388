package access_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
)

func TestCreateWorkspace(t *testing.T) {
	each(t, func(a *account) {
		ctx := a.Context()
		for _, c := range []struct{ name, description, want string }{
			{"vision_2-b", "<b>视觉</b>", "ok"},
			{"default", "", "409 name_taken"},
			{"My Team", "a\x00b", "422 invalid name description"},
			{"", "\xff", "422 invalid name description"},
			{strings.Repeat("a", 64), strings.Repeat("a", 1001), "422 invalid name description"},
		} {
			a.refused(c.want)(a.CreateWorkspace(ctx, a.admin, client.NewWorkspace{Name: c.name, Description: c.description}))
		}
		a.refused("403 forbidden")(a.CreateWorkspace(ctx, a.user("ann", "admin"), client.NewWorkspace{Name: "mine"}))

		row, err := a.db.Read(ctx).WorkspaceNamed("vision_2-b")
		a.ok(nil, err)
		if pools, err := a.db.Read(ctx).PoolsOf(row.ID); err != nil || len(pools) != 1 || pools[0].Name != "local" {
			a.Errorf("a new workspace may use %v, %v", pools, err)
		}
	})
}

func TestOutsidersSeeNothing(t *testing.T) {
	each(t, func(a *account) {
		ctx, ann, missing := a.Context(), a.user("ann", "visitor"), a.refused("404 not_found")
		a.ok(a.CreateWorkspace(ctx, a.admin, client.NewWorkspace{Name: "secret"}))
		for _, name := range []string{"secret", "absent", "\x00\xff"} {
			missing(a.Workspace(ctx, ann, name))
			missing(a.Members(ctx, ann, name))
			missing(a.SetMember(ctx, ann, name, "ann", []string{"admin"}))
			missing(nil, a.RemoveMember(ctx, ann, name, "admin"))
			missing(nil, a.DeleteWorkspace(ctx, ann, name))
		}
		list, err := a.Workspaces(ctx, ann)
		if err != nil || len(list.Workspaces) != 1 {
			a.Fatal(list, err)
		}
		if w := list.Workspaces[0]; fmt.Sprint(w.Name, w.Roles, w.Rights) != "default[visitor] [jobs.read datasets.read images.read code.read secrets.read]" {
			a.Errorf("got %+v", w)
		}
	})
}

func TestMembers(t *testing.T) {
	each(t, func(a *account) {
		ctx, ann, bob := a.Context(), a.user("ann", "admin"), a.user("bob", "operator")
		set := func(want string, caller rbac.Caller, username string, roles ...string) {
			a.Helper()
			a.refused(want)(a.SetMember(ctx, caller, "default", username, roles))
		}
		set("403 forbidden", bob, "bob", "admin")
		set("422 invalid roles", ann, "bob")
		set("422 invalid roles", ann, "bob", "developer", "owner")
		set("404 not_found", ann, "nobody", "visitor")
		set("409 owner", ann, "admin", "visitor")
		set("ok", ann, "bob", "visitor", "developer", "visitor")
		list, err := a.Members(ctx, bob, "default")
		if got := fmt.Sprint(list.Members); err != nil || got != "[{admin [admin] true false false} {ann [admin] false false false} {bob [developer visitor] false false false}]" {
			a.Errorf("got %s, %v", got, err)
		}

		a.refused("403 forbidden")(nil, a.RemoveMember(ctx, bob, "default", "ann"))
		a.refused("409 owner")(nil, a.RemoveMember(ctx, a.admin, "default", "admin"))
		a.ok(nil, a.RemoveMember(ctx, ann, "default", "bob"))
		a.refused("404 not_found")(nil, a.RemoveMember(ctx, ann, "default", "bob"))
		a.refused("404 not_found")(a.Workspace(ctx, bob, "default"))
	})
}

func TestARemovedMemberCannotActAtTheSameMoment(t *testing.T) {
	each(t, func(a *account) {
		ctx, ann, bob := a.Context(), a.user("ann"), a.user("bob")
		for range 20 {
			a.ok(a.SetMember(ctx, a.admin, "default", "ann", []string{"admin"}))
			a.ok(a.SetMember(ctx, a.admin, "default", "bob", []string{"admin"}))
			got := atOnce(
				func() error { return a.RemoveMember(ctx, ann, "default", "bob") },
				func() error { return a.RemoveMember(ctx, bob, "default", "ann") },
			)
			if !slices.Equal(got, []string{"404 not_found", "ok"}) {
				a.Fatalf("two members removed each other: %v", got)
			}
		}
	})
}

func TestDeleteWorkspace(t *testing.T) {
	each(t, func(a *account) {
		ctx, ann := a.Context(), a.user("ann", "admin")
		a.refused("403 forbidden")(nil, a.DeleteWorkspace(ctx, ann, "default"))
		a.ok(nil, a.DeleteWorkspace(ctx, a.admin, "default"))

		a.ok(a.CreateWorkspace(ctx, a.admin, client.NewWorkspace{Name: "default"}))
		a.refused("404 not_found")(a.Workspace(ctx, ann, "default"))

		workspace, err := a.db.Read(ctx).WorkspaceNamed("default")
		a.ok(nil, err)
		pool, err := a.db.Read(ctx).PoolNamed("local")
		a.ok(nil, err)
		a.ok(nil, a.db.Write(ctx, func(tx *models.Tx) error {
			return tx.CreateJob(&models.Job{WorkspaceID: workspace.ID, OwnerID: ann.UserID, PoolID: pool.ID, State: client.Failed})
		}))
		err = a.DeleteWorkspace(ctx, a.admin, "default")
		if outcome(err) != "409 workspace_not_empty" || !strings.Contains(err.Error(), "trainyard job delete -w default") {
			a.Errorf("with a job: got %v", err)
		}
	})
}
