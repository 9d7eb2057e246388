package access_test

import (
	"strings"
	"testing"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/rbac/auth"
	"github.com/trainyard/trainyard/service"
	"github.com/trainyard/trainyard/service/access"
)

func (a *account) bearer(created client.CreatedAPIToken, err error) (rbac.Caller, string) {
	a.Helper()
	a.ok(nil, err)
	caller, err := a.Authenticate(a.Context(), created.Token, "192.0.2.1")
	a.ok(nil, err)
	return caller, created.Token
}

func TestRefresh(t *testing.T) {
	each(t, func(a *account) {
		ctx := a.Context()
		session, err := a.Login(ctx, client.Credentials{Username: "admin", Password: password}, "")
		a.ok(nil, err)
		if life := time.Until(session.ExpiresAt); life < time.Hour || life > 3*time.Hour {
			a.Errorf("the token lasts %v", life)
		}
		a.ok(a.db.Read(ctx).SessionWithRefreshHash(auth.HashToken(session.RefreshToken)))
		for _, wrong := range []string{"", session.Token, auth.HashToken(session.RefreshToken)} {
			a.refused("401 unauthenticated")(a.Refresh(ctx, wrong))
		}
		a.refused("401 unauthenticated")(a.Authenticate(ctx, session.RefreshToken, ""))
		renewed, err := a.Refresh(ctx, session.RefreshToken)
		a.ok(nil, err)
		a.ok(nil, a.Logout(ctx, renewed.Token, ""))
		a.refused("401 unauthenticated")(a.Refresh(ctx, session.RefreshToken))
		a.refused("401 unauthenticated")(a.Authenticate(ctx, session.Token, ""))
	})
}

func TestGuessesLockNobodyElseOut(t *testing.T) {
	each(t, func(a *account) {
		ctx, right := a.Context(), client.Credentials{Username: "admin", Password: password}
		earlier, err := a.Login(ctx, right, "192.0.2.1")
		a.ok(nil, err)
		for range 10 {
			a.refused("401 wrong_credentials")(a.Login(ctx, client.Credentials{Username: "admin", Password: "guess"}, "192.0.2.9"))
		}
		a.ok(a.Login(ctx, right, "192.0.2.2"))
		right.DeviceToken = "made.up"
		a.refused("429 throttled")(a.Login(ctx, right, "192.0.2.9"))
		right.DeviceToken = earlier.DeviceToken
		a.ok(a.Login(ctx, right, "192.0.2.9"))

		entries, err := a.db.Read(ctx).AuditEntries(100)
		a.ok(nil, err)
		failures := 0
		for _, entry := range entries {
			if entry.Action == "session.login_failed" && entry.Address == "192.0.2.9" {
				failures++
			}
		}
		if failures != 10 {
			a.Errorf("%d failures are audited", failures)
		}
	})
}

func TestATokenStaysInItsScope(t *testing.T) {
	each(t, func(a *account) {
		ctx, soon := a.Context(), time.Now().Add(time.Hour)
		a.ok(a.CreateWorkspace(ctx, a.admin, client.NewWorkspace{Name: "other"}))
		a.user("ann")
		full, _ := a.bearer(a.CreateAPIToken(ctx, a.admin, client.NewAPIToken{Name: "full"}))
		a.ok(a.Users(ctx, full))
		a.refused("403 forbidden")(a.ChangeUser(ctx, full, "admin", client.UserChange{Password: new("another one")}))
		a.refused("403 forbidden")(a.ChangeUser(ctx, full, "ann", client.UserChange{Admin: new(true)}))
		a.refused("403 forbidden")(a.CreateUser(ctx, full, client.NewUser{Username: "bob", Password: password}))

		reader, _ := a.bearer(a.CreateAPIToken(ctx, a.admin, client.NewAPIToken{Name: "reader", Scope: client.ScopeRead}))
		a.refused("403 read_only_token")(a.CreateAPIToken(ctx, reader, client.NewAPIToken{Name: "more"}))
		a.refused("403 forbidden")(service.EnterWith(a.db.Read(ctx), reader, "default", rbac.CreateJobs))

		one, _ := a.bearer(a.CreateAPIToken(ctx, a.admin, client.NewAPIToken{Name: "one", Workspace: "default", ExpiresAt: &soon}))
		a.refused("422 invalid expires_at")(a.CreateAPIToken(ctx, one, client.NewAPIToken{Name: "longer", ExpiresAt: new(soon.Add(time.Hour))}))
		a.refused("404 not_found")(a.CreateAPIToken(ctx, one, client.NewAPIToken{Name: "wider", Workspace: "other"}))
		a.refused("404 not_found")(nil, a.RevokeAPIToken(ctx, one, full.TokenID))
		child, secret := a.bearer(a.CreateAPIToken(ctx, one, client.NewAPIToken{Name: "child"}))
		for _, caller := range []rbac.Caller{one, child} {
			a.refused("403 forbidden")(a.Users(ctx, caller))
			a.refused("404 not_found")(a.Workspace(ctx, caller, "other"))
			if list, err := a.Workspaces(ctx, caller); err != nil || len(list.Workspaces) != 1 {
				a.Errorf("it sees %v, %v", list, err)
			}
		}
		a.ok(nil, a.RevokeAPIToken(ctx, a.admin, one.TokenID))
		a.refused("401 unauthenticated")(a.Authenticate(ctx, secret, ""))
		a.refused("422 invalid name scope expires_at")(a.CreateAPIToken(ctx, a.admin, client.NewAPIToken{Name: "a\x00", Scope: "all", ExpiresAt: &time.Time{}}))
	})
}

func TestATokensEndAndLastUse(t *testing.T) {
	each(t, func(a *account) {
		ctx, ann := a.Context(), a.user("ann")
		caller, secret := a.bearer(a.CreateAPIToken(ctx, ann, client.NewAPIToken{Name: "laptop"}))
		first, err := a.db.Read(ctx).APIToken(caller.TokenID)
		a.ok(nil, err)
		a.ok(a.Authenticate(ctx, secret, ""))
		if again, _ := a.db.Read(ctx).APIToken(caller.TokenID); !again.LastUsedAt.Equal(*first.LastUsedAt) || strings.Contains(secret, first.Hash) {
			a.Errorf("stored as %+v, and then as %+v", first, again)
		}
		a.refused("401 unauthenticated")(a.AuthenticateSession(ctx, secret, ""))
		for _, step := range []struct {
			change client.UserChange
			want   string
		}{
			{client.UserChange{Disabled: new(true)}, "401 unauthenticated"},
			{client.UserChange{Disabled: new(false)}, "ok"},
			{client.UserChange{Password: new("a new password")}, "401 unauthenticated"},
		} {
			a.ok(a.ChangeUser(ctx, a.admin, "ann", step.change))
			a.refused(step.want)(a.Authenticate(ctx, secret, ""))
		}
		secret, hash := auth.NewOpaqueToken(auth.APITokenPrefix)
		a.ok(nil, a.db.Write(ctx, func(tx *models.Tx) error {
			return tx.CreateAPIToken(&models.APIToken{UserID: ann.UserID, Hash: hash, ExpiresAt: models.Now()})
		}))
		a.refused("401 unauthenticated")(a.Authenticate(ctx, secret, ""))
	})
}

func TestServiceAccounts(t *testing.T) {
	each(t, func(a *account) {
		ctx, request := a.Context(), client.NewServiceAccount{Name: "ci", Roles: []string{"developer"}}
		a.ok(a.CreateWorkspace(ctx, a.admin, client.NewWorkspace{Name: "other"}))
		a.refused("403 forbidden")(a.CreateServiceAccount(ctx, a.user("dev", "developer"), "default", request))
		a.ok(a.CreateServiceAccount(ctx, a.admin, "default", request))
		a.refused("409 name_taken")(a.CreateServiceAccount(ctx, a.admin, "default", request))
		bot, secret := a.bearer(a.CreateServiceToken(ctx, a.admin, "default", "ci", client.NewAPIToken{Name: "t"}))
		a.ok(service.EnterWith(a.db.Read(ctx), bot, "default", rbac.CreateJobs))
		a.refused("404 not_found")(a.Workspace(ctx, bot, "other"))
		a.refused("404 not_found")(a.SetMember(ctx, a.admin, "other", bot.Username, request.Roles))
		a.refused("409 service_account")(a.ChangeUser(ctx, a.admin, bot.Username, client.UserChange{Password: new(password)}))
		a.refused("409 service_account")(a.HandOver(ctx, a.admin, "default", bot.Username))
		a.refused("401 wrong_credentials")(a.Login(ctx, client.Credentials{Username: bot.Username}, ""))

		a.ok(a.CreateRole(ctx, a.admin, "default", client.NewRole{Name: "porter", Levels: map[string]string{"members": "full"}}))
		a.refused("403 forbidden")(a.CreateServiceToken(ctx, a.user("pat", "porter"), "default", "ci", client.NewAPIToken{Name: "t"}))

		a.ok(nil, a.DeleteServiceAccount(ctx, a.admin, "default", "ci"))
		a.ok(a.CreateServiceAccount(ctx, a.admin, "default", request))
		a.refused("401 unauthenticated")(a.Authenticate(ctx, secret, ""))
		a.ok(a.CreateServiceToken(ctx, a.admin, "default", "ci", client.NewAPIToken{Name: "t"}))
		a.ok(nil, a.DeleteWorkspace(ctx, a.admin, "default"))
	})
}

func TestSessionsOutliveARotation(t *testing.T) {
	each(t, func(a *account) {
		ctx, old, next := a.Context(), auth.NewSecret(), auth.NewSecret()
		under := func(secret string, previous ...string) *access.Service {
			keys, err := auth.NewKeyring(secret, previous...)
			a.ok(nil, err)
			return access.New(a.db, keys)
		}
		session, err := under(old).Login(ctx, client.Credentials{Username: "admin", Password: password}, "")
		a.ok(nil, err)
		a.ok(under(next, old).Authenticate(ctx, session.Token, ""))
		a.refused("401 unauthenticated")(under(next).Authenticate(ctx, session.Token, ""))
		a.ok(under(next).Refresh(ctx, session.RefreshToken))
	})
}

func TestSecretsMoveToTheNewKey(t *testing.T) {
	each(t, func(a *account) {
		ctx, old, next := a.Context(), auth.NewSecret(), auth.NewSecret()
		before, _ := auth.NewKeyring(old)
		during, _ := auth.NewKeyring(next, old)
		after, _ := auth.NewKeyring(next)
		a.ok(nil, a.db.Write(ctx, func(tx *models.Tx) error {
			asset := &models.Asset{WorkspaceID: 1, OwnerID: a.admin.UserID, Kind: "secret", Name: "key"}
			if err := tx.CreateAsset(asset); err != nil {
				return err
			}
			asset.Seal(before, "value")
			return tx.SaveAsset(asset)
		}))
		a.ok(nil, access.New(a.db, during).Reencrypt(ctx))
		stored, err := a.db.Read(ctx).AssetsNotSealedWith(before.ID())
		if err != nil || len(stored) != 1 {
			a.Fatal(stored, err)
		}
		if value, err := stored[0].Open(after); value != "value" {
			a.Errorf("without the old key: %q, %v", value, err)
		}
	})
}
