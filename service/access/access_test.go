package access_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/models/modelstest"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/rbac/auth"
	"github.com/trainyard/trainyard/service"
	"github.com/trainyard/trainyard/service/access"
)

const password = "correct horse"

// account is an installation after its first start.
type account struct {
	*testing.T
	*access.Service
	db    *models.DB
	admin rbac.Caller
}

func each(t *testing.T, test func(a *account)) {
	modelstest.Each(t, func(t *testing.T, db *models.DB) {
		a := &account{T: t, Service: access.New(db, auth.RandomKeyring()), db: db}
		a.ok(a.Bootstrap(t.Context(), password, "host"))
		a.admin = a.caller("admin")
		test(a)
	})
}

func (a *account) ok(_ any, err error) {
	a.Helper()
	if err != nil {
		a.Fatal(err)
	}
}

func (a *account) caller(name string) rbac.Caller {
	a.Helper()
	user, err := a.db.Read(a.Context()).UserNamed(name)
	a.ok(nil, err)
	return rbac.Caller{UserID: user.ID, Username: name, Admin: user.Admin, Address: "192.0.2.1"}
}

// user creates a user with roles in the default workspace.
func (a *account) user(name string, roles ...string) rbac.Caller {
	a.Helper()
	a.ok(a.CreateUser(a.Context(), a.admin, client.NewUser{Username: name, Password: password}))
	if len(roles) > 0 {
		a.ok(a.SetMember(a.Context(), a.admin, "default", name, roles))
	}
	return a.caller(name)
}

func (a *account) token(name, password string) string {
	a.Helper()
	session, err := a.Login(a.Context(), client.Credentials{Username: name, Password: password}, "192.0.2.1")
	a.ok(nil, err)
	return session.Token
}

// refused returns a check that a call fails with this status, code and wrong fields.
func (a *account) refused(want string) func(any, error) {
	return func(_ any, err error) {
		a.Helper()
		if got := outcome(err); got != want {
			a.Errorf("got %q (%v), want %q", got, err, want)
		}
	}
}

func outcome(err error) string {
	if err == nil {
		return "ok"
	}
	problem := service.Explain(err)
	text := fmt.Sprint(problem.Status, " ", problem.Code)
	for _, field := range problem.Errors {
		text += " " + field.Field
	}
	return text
}

// atOnce runs calls together, and returns their outcomes in sorted order.
func atOnce(calls ...func() error) []string {
	outcomes := make([]string, len(calls))
	var running sync.WaitGroup
	for i, call := range calls {
		running.Go(func() { outcomes[i] = outcome(call()) })
	}
	running.Wait()
	slices.Sort(outcomes)
	return outcomes
}

func TestEveryChangeIsAudited(t *testing.T) {
	each(t, func(a *account) {
		ctx := a.Context()
		a.user("ann", "developer")
		a.ok(nil, a.Logout(ctx, a.token("ann", password), "192.0.2.2"))
		a.ok(a.ChangeUser(ctx, a.admin, "ann", client.UserChange{Password: new("another one"), Disabled: new(true)}))
		a.refused("409 last_admin")(a.ChangeUser(ctx, a.admin, "admin", client.UserChange{Admin: new(false)}))
		a.ok(nil, a.RemoveMember(ctx, a.admin, "default", "ann"))
		a.ok(nil, a.DeleteWorkspace(ctx, a.admin, "default"))
		a.ok(a.ResetPassword(ctx, "admin", "a third one"))

		entries, err := a.db.Read(ctx).AuditEntries(100)
		a.ok(nil, err)
		var got []string
		for _, e := range slices.Backward(entries) {
			got = append(got, strings.Join(strings.Fields(
				fmt.Sprintln(e.Actor, e.Address, e.WorkspaceID != nil, e.Action, e.Target, e.Detail)), " "))
		}
		want := []string{
			"(server) false user.create user/admin admin=true",
			"(server) false pool.create pool/local host=host",
			"(server) true workspace.create workspace/default",
			"admin 192.0.2.1 false user.create user/ann admin=false",
			"admin 192.0.2.1 true member.set user/ann roles=developer",
			"ann 192.0.2.1 false session.login user/ann",
			"ann 192.0.2.2 false session.logout user/ann",
			"admin 192.0.2.1 false user.change user/ann password disabled=true",
			"admin 192.0.2.1 true member.remove user/ann roles=developer",
			"admin 192.0.2.1 true workspace.delete workspace/default",
			"(server) false user.change user/admin password",
		}
		if !slices.Equal(got, want) {
			a.Errorf("the audit log holds:\n%s", strings.Join(got, "\n"))
		}
	})
}
