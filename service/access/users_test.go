package access_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/rbac"
)

func TestLogin(t *testing.T) {
	each(t, func(a *account) {
		caller, err := a.Authenticate(a.Context(), a.token(" Admin ", password), a.admin.Address)
		if a.admin.SessionID = caller.SessionID; caller != a.admin || caller.SessionID == "" || err != nil {
			a.Errorf("got %+v, %v", caller, err)
		}
		for _, wrong := range []client.Credentials{
			{Username: "admin", Password: "wrong"}, {Username: "admin"}, {Username: "nobody", Password: password},
			{Username: "ad\x00min\xff", Password: password}, {},
		} {
			a.refused("401 wrong_credentials")(a.Login(a.Context(), wrong, ""))
		}
	})
}

func TestTokensAreRevoked(t *testing.T) {
	each(t, func(a *account) {
		ctx, ann := a.Context(), a.user("ann")
		revoked := a.refused("401 unauthenticated")
		change := func(caller rbac.Caller, change client.UserChange) {
			a.Helper()
			a.ok(a.ChangeUser(ctx, caller, "ann", change))
		}
		laptop, phone := a.token("ann", password), a.token("ann", password)

		a.ok(nil, a.Logout(ctx, laptop, ""))
		a.ok(nil, a.Logout(ctx, laptop, ""))
		revoked(a.Authenticate(ctx, laptop, ""))
		a.ok(a.Authenticate(ctx, phone, ""))

		change(ann, client.UserChange{Password: new("a new password"), CurrentPassword: password})
		revoked(a.Authenticate(ctx, phone, ""))
		a.refused("401 wrong_credentials")(a.Login(ctx, client.Credentials{Username: "ann", Password: password}, ""))

		phone = a.token("ann", "a new password")
		change(a.admin, client.UserChange{Admin: new(true)})
		if caller, err := a.Authenticate(ctx, phone, ""); !caller.Admin || err != nil {
			a.Errorf("a token that was already issued must see the promotion: %+v, %v", caller, err)
		}

		change(a.admin, client.UserChange{Disabled: new(true)})
		revoked(a.Authenticate(ctx, phone, ""))
		a.refused("401 disabled")(a.Login(ctx, client.Credentials{Username: "ann", Password: "a new password"}, ""))
		change(a.admin, client.UserChange{Disabled: new(false)})
		revoked(a.Authenticate(ctx, phone, ""))
	})
}

func TestCreateUser(t *testing.T) {
	each(t, func(a *account) {
		for _, c := range []struct{ name, password, want string }{
			{"ann.lee_2@example.com", "8 chars!", "ok"},
			{"ann.lee_2@example.com", password, "409 name_taken"},
			{"", "7 chars", "422 invalid username password"},
			{"ann", "ééééééé", "422 invalid password"},
			{"ann", strings.Repeat("x", 1025), "422 invalid password"},
			{"Ann", password, "422 invalid username"},
			{"a/b", password, "422 invalid username"},
			{"..", password, "422 invalid username"},
			{"-rf", password, "422 invalid username"},
			{"a\x00n", password, "422 invalid username"},
			{"\u0430dmin", password, "422 invalid username"},
			{strings.Repeat("a", 129), password, "422 invalid username"},
		} {
			a.refused(c.want)(a.CreateUser(a.Context(), a.admin, client.NewUser{Username: c.name, Password: c.password}))
		}
		if list, err := a.Users(a.Context(), a.admin); err != nil || len(list.Users) != 2 {
			a.Errorf("got %+v, %v", list, err)
		}
	})
}

func TestOnlyAccountAdminsManageUsers(t *testing.T) {
	each(t, func(a *account) {
		ctx, ann, forbidden := a.Context(), a.user("ann", "admin"), a.refused("403 forbidden")
		forbidden(a.Users(ctx, ann))
		forbidden(a.CreateUser(ctx, ann, client.NewUser{Username: "bob", Password: password}))
		forbidden(a.ChangeUser(ctx, ann, "ann", client.UserChange{Admin: new(true)}))
		forbidden(a.ChangeUser(ctx, ann, "admin", client.UserChange{Password: new(password), CurrentPassword: password}))
		forbidden(a.ChangeUser(ctx, ann, "nobody", client.UserChange{}))
		a.refused("422 invalid current_password password")(a.ChangeUser(ctx, ann, "ann", client.UserChange{Password: new("short")}))
		a.refused("404 not_found")(a.ChangeUser(ctx, a.admin, "no\x00body", client.UserChange{}))
	})
}

func TestAnAccountAdminRemains(t *testing.T) {
	each(t, func(a *account) {
		ctx := a.Context()
		demote, disable := client.UserChange{Admin: new(false)}, client.UserChange{Disabled: new(true)}
		restore := client.UserChange{Admin: new(true), Disabled: new(false)}
		a.refused("409 last_admin")(a.ChangeUser(ctx, a.admin, "admin", demote))
		a.refused("409 last_admin")(a.ChangeUser(ctx, a.admin, "admin", disable))

		ann := a.user("ann")
		ann.Admin = true
		for range 20 {
			a.ok(a.ChangeUser(ctx, a.admin, "ann", restore))
			a.ok(a.ChangeUser(ctx, a.admin, "admin", restore))
			got := atOnce(
				func() error { _, err := a.ChangeUser(ctx, a.admin, "ann", demote); return err },
				func() error { _, err := a.ChangeUser(ctx, ann, "admin", disable); return err },
			)
			if !slices.Equal(got, []string{"409 last_admin", "ok"}) {
				a.Fatalf("two admins removed each other: %v", got)
			}
		}
	})
}
