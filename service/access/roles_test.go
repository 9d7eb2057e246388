package access_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/rbac"
)

type levels = map[string]string

func (a *account) role(name string, levels levels, priority int) {
	a.Helper()
	a.ok(a.CreateRole(a.Context(), a.admin, "default", client.NewRole{Name: name, Levels: levels, MaxPriority: &priority}))
}

// rightsOf writes what a user may do, each right as in "jobs.read:own+shared<developer".
func (a *account) rightsOf(username string) string {
	a.Helper()
	member, err := a.MemberRights(a.Context(), a.admin, "default", username)
	a.ok(nil, err)
	parts := []string{fmt.Sprintf("priority:%d<%s", member.MaxPriority, strings.Join(member.MaxPriorityThrough, "+"))}
	for _, right := range member.Rights {
		if len(right.Scopes)+len(right.Through) > 0 {
			parts = append(parts, right.Right+":"+strings.Join(right.Scopes, "+")+"<"+strings.Join(right.Through, "+"))
		}
	}
	return strings.Join(parts, " ")
}

func (a *account) expectRights(username, want string) {
	a.Helper()
	if got := a.rightsOf(username); got != want {
		a.Errorf("%s may:\n%s\nwant:\n%s", username, got, want)
	}
}

func TestCustomRolesAddUpAndChangeAtOnce(t *testing.T) {
	each(t, func(a *account) {
		ctx := a.Context()
		a.role("reader", levels{"jobs": "read", "members": "read"}, 0)
		a.role("curator", levels{"images": "own", "secrets": "full"}, 3)
		a.user("ann", "reader", "curator")
		a.expectRights("ann", "priority:3<curator audit.read:all<reader jobs.read:own+shared<reader "+
			"images.create:all<curator images.read:own+shared<curator images.use:own+shared<curator images.manage:own<curator "+
			"secrets.create:all<curator secrets.read:all<curator secrets.use:all<curator secrets.manage:all<curator")

		a.ok(a.ChangeRole(ctx, a.admin, "default", "curator", client.RoleChange{Levels: levels{"images": "none", "secrets": "none"}}))
		a.ok(a.ChangeRole(ctx, a.admin, "default", "reader", client.RoleChange{Levels: levels{"jobs": "own"}}))
		a.expectRights("ann", "priority:6<reader audit.read:all<reader "+
			"jobs.create:all<reader jobs.read:own+shared<reader jobs.manage:own<reader jobs.exec:own<reader")

		a.refused("409 role_in_use")(nil, a.DeleteRole(ctx, a.admin, "default", "curator"))
		a.refused("409 built_in")(nil, a.DeleteRole(ctx, a.admin, "default", "visitor"))
		a.ok(a.SetMember(ctx, a.admin, "default", "ann", []string{"reader"}))
		a.ok(nil, a.DeleteRole(ctx, a.admin, "default", "curator"))
		a.refused("422 invalid roles")(a.SetMember(ctx, a.admin, "default", "ann", []string{"curator"}))

		a.ok(a.CreateWorkspace(ctx, a.admin, client.NewWorkspace{Name: "other"}))
		a.refused("422 invalid roles")(a.SetMember(ctx, a.admin, "other", "ann", []string{"reader"}))
	})
}

func TestWrongRolesAreRefused(t *testing.T) {
	each(t, func(a *account) {
		for want, role := range map[string]client.NewRole{
			"409 name_taken":                          {Name: "developer"},
			"422 invalid name":                        {Name: "owner"},
			"422 invalid name description":            {Name: "A\x00", Description: "\xff"},
			"422 invalid levels":                      {Name: "r", Levels: levels{"job": "read"}},
			"422 invalid levels.jobs":                 {Name: "r", Levels: levels{"jobs": "write"}},
			"422 invalid max_priority":                {Name: "r", Levels: levels{"jobs": "own"}, MaxPriority: new(0)},
			"422 invalid levels.members max_priority": {Name: "r", Levels: levels{"members": "own"}, MaxPriority: new(10)},
		} {
			a.refused(want)(a.CreateRole(a.Context(), a.admin, "default", role))
		}
		a.refused("422 invalid levels")(a.ChangeRole(a.Context(), a.admin, "default", "visitor", client.RoleChange{Levels: levels{"jobs": "full"}}))
		a.refused("404 not_found")(a.ChangeRole(a.Context(), a.admin, "default", "\x00", client.RoleChange{}))
	})
}

func TestAWorkspaceSetsTheHighestPriorities(t *testing.T) {
	each(t, func(a *account) {
		ctx, ann, bob := a.Context(), a.user("ann", "developer"), a.user("bob", "admin")
		a.ok(a.CreateWorkspace(ctx, a.admin, client.NewWorkspace{Name: "other"}))
		a.ok(a.SetMember(ctx, a.admin, "other", "ann", []string{"developer"}))
		a.ok(a.ChangeRole(ctx, bob, "default", "developer", client.RoleChange{MaxPriority: new(2)}))
		a.ok(a.ChangeRole(ctx, bob, "default", "admin", client.RoleChange{MaxPriority: new(7)}))
		a.refused("403 forbidden")(a.ChangeRole(ctx, bob, "default", "admin", client.RoleChange{MaxPriority: new(9)}))
		a.refused("403 forbidden")(a.SetMember(ctx, bob, "default", "ann", []string{"operator"}))
		for _, c := range []struct {
			caller    rbac.Caller
			workspace string
			want      int
		}{{ann, "default", 2}, {ann, "other", 6}, {bob, "default", 7}, {a.admin, "default", 9}} {
			if got, err := a.Workspace(ctx, c.caller, c.workspace); err != nil || got.MaxPriority != c.want || !slices.Contains(got.Rights, "jobs.create") {
				a.Errorf("%s in %s: %+v, %v; want priority %d", c.caller.Username, c.workspace, got, err, c.want)
			}
		}
	})
}

func TestNobodyGrantsWhatTheyLack(t *testing.T) {
	each(t, func(a *account) {
		a.role("manager", levels{"members": "full", "jobs": "own"}, 4)
		a.role("strong", levels{"secrets": "read"}, 0)
		a.user("dev", "developer")
		a.user("new")
		ctx, ann, forbidden := a.Context(), a.user("ann", "manager"), a.refused("403 forbidden")
		before := a.rightsOf("ann")

		forbidden(a.CreateRole(ctx, ann, "default", client.NewRole{Name: "r", Levels: levels{"jobs": "full"}}))
		forbidden(a.CreateRole(ctx, ann, "default", client.NewRole{Name: "r", Levels: levels{"code": "read"}}))
		forbidden(a.CreateRole(ctx, ann, "default", client.NewRole{Name: "r", MaxPriority: new(5)}))
		forbidden(a.ChangeRole(ctx, ann, "default", "manager", client.RoleChange{Levels: levels{"secrets": "read"}}))
		forbidden(a.ChangeRole(ctx, ann, "default", "manager", client.RoleChange{MaxPriority: new(5)}))
		forbidden(a.ChangeRole(ctx, ann, "default", "strong", client.RoleChange{Levels: levels{"secrets": "none"}}))
		forbidden(a.ChangeRole(ctx, ann, "default", "developer", client.RoleChange{MaxPriority: new(1)}))
		forbidden(nil, a.DeleteRole(ctx, ann, "default", "strong"))
		forbidden(a.SetMember(ctx, ann, "default", "ann", []string{"manager", "admin"}))
		forbidden(a.SetMember(ctx, ann, "default", "new", []string{"strong"}))
		forbidden(a.SetMember(ctx, ann, "default", "dev", []string{"manager"}))
		forbidden(nil, a.RemoveMember(ctx, ann, "default", "dev"))
		forbidden(a.HandOver(ctx, ann, "default", "ann"))
		a.expectRights("ann", before)

		a.ok(a.CreateRole(ctx, ann, "default", client.NewRole{Name: "intern", Levels: levels{"jobs": "own"}}))
		a.ok(a.SetMember(ctx, ann, "default", "new", []string{"intern"}))
		a.expectRights("new", "priority:4<intern jobs.create:all<intern jobs.read:own+shared<intern jobs.manage:own<intern jobs.exec:own<intern")
	})
}

func TestHandingOver(t *testing.T) {
	each(t, func(a *account) {
		ctx, ann, bob := a.Context(), a.user("ann", "visitor"), a.user("bob", "admin")
		a.user("out")
		a.user("off", "admin")
		a.ok(a.ChangeUser(ctx, a.admin, "off", client.UserChange{Disabled: new(true)}))
		a.refused("403 forbidden")(a.HandOver(ctx, bob, "default", "bob"))
		a.refused("409 not_member")(a.HandOver(ctx, a.admin, "default", "out"))
		a.refused("409 disabled")(a.HandOver(ctx, a.admin, "default", "off"))
		a.ok(a.HandOver(ctx, a.admin, "default", "ann"))
		a.refused("409 owner")(nil, a.RemoveMember(ctx, bob, "default", "ann"))
		a.ok(nil, a.RemoveMember(ctx, ann, "default", "admin"))
		a.ok(a.HandOver(ctx, ann, "default", "bob"))
		a.refused("403 forbidden")(a.HandOver(ctx, ann, "default", "ann"))
		if rights := a.rightsOf("bob"); !strings.Contains(rights, "members.manage:all<admin+owner") {
			a.Errorf("the owner may: %s", rights)
		}
	})
}

// Each pair of changes is fine alone, and would break a rule together.
func TestChangesAtOnceTakeTurns(t *testing.T) {
	each(t, func(a *account) {
		ctx := a.Context()
		a.user("ann")
		oneWins := func(first, second func() error) {
			a.Helper()
			if got := atOnce(first, second); got[0] == "ok" || got[1] != "ok" || strings.HasPrefix(got[0], "5") {
				a.Fatalf("got %q, want one refusal and one success", got)
			}
		}
		for round := range 10 {
			role := fmt.Sprint("role", round)
			a.role(role, nil, 0)
			oneWins(
				func() error { _, err := a.SetMember(ctx, a.admin, "default", "ann", []string{role}); return err },
				func() error { return a.DeleteRole(ctx, a.admin, "default", role) })

			a.ok(a.SetMember(ctx, a.admin, "default", "ann", []string{"visitor"}))
			oneWins(
				func() error { _, err := a.HandOver(ctx, a.admin, "default", "ann"); return err },
				func() error { return a.RemoveMember(ctx, a.admin, "default", "ann") })
			a.ok(a.HandOver(ctx, a.admin, "default", "admin"))
		}
	})
}
