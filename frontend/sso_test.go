package frontend

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/oauth2"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/models/modelstest"
	"github.com/trainyard/trainyard/rbac/auth"
	"github.com/trainyard/trainyard/service/access"
)

// provider is an OpenID Connect provider on loopback. Its code is the ID token
// and the PKCE challenge, so that it keeps no state.
type provider struct {
	*site
	url string
	key ed25519.PrivateKey
}

func withProvider(t *testing.T, db *models.DB) *provider {
	public, private, _ := ed25519.GenerateKey(nil)
	p := &provider{site: siteOn(t, db), key: private}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		answer := map[string]any{
			"issuer": p.url, "authorization_endpoint": p.url + "/authorize", "token_endpoint": p.url + "/token", "jwks_uri": p.url + "/keys",
			"id_token_signing_alg_values_supported": []string{"EdDSA"},
		}
		switch token, challenge, _ := strings.Cut(r.FormValue("code"), " "); {
		case r.URL.Path == "/keys":
			answer = map[string]any{"keys": []map[string]string{{"kty": "OKP", "crv": "Ed25519", "x": base64.RawURLEncoding.EncodeToString(public)}}}
		case r.URL.Path == "/token" && oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) == challenge:
			answer = map[string]any{"access_token": "unused", "token_type": "Bearer", "id_token": token}
		case r.URL.Path == "/token":
			w.WriteHeader(http.StatusBadRequest)
		}
		_ = json.NewEncoder(w).Encode(answer)
	}))
	t.Cleanup(server.Close)
	p.url = server.URL
	p.Access = access.NewWith(db, p.Keys, access.Settings{TokenLife: time.Hour, SessionLife: time.Hour, SSO: &access.SSO{
		Provider:      &auth.Provider{Issuer: p.url, ClientID: "trainyard", UsernameClaim: "preferred_username", GroupsClaim: "realm.groups"},
		AllowedGroups: []string{"staff"}, SessionLife: time.Hour,
		Roles: []access.GroupRole{
			{Group: "ml", Workspace: "default", Role: "developer"}, {Group: "ops", Workspace: "default", Role: "operator"},
			{Group: "ml", Workspace: "missing", Role: "developer"}, {Group: "ml", Workspace: "default", Role: "missing"},
		},
	}})
	p.handler = New(p.Config)
	return p
}

// answer is what the provider sends a browser back with.
type answer struct {
	claims           jwt.MapClaims
	method           jwt.SigningMethod
	key              any
	state, challenge string
}

func (p *provider) signIn(tamper func(*answer)) (*visitor, page) {
	v := p.stranger()
	asked := must(url.Parse(v.get(ssoPath + "?next=/account").expect(http.StatusSeeOther).header.Get("Location"))).Query()
	a := &answer{method: jwt.SigningMethodEdDSA, key: p.key, state: asked.Get("state"), challenge: asked.Get("code_challenge"), claims: jwt.MapClaims{
		"iss": p.url, "aud": "trainyard", "sub": "s1", "exp": time.Now().Add(time.Hour).Unix(), "nonce": asked.Get("nonce"), "preferred_username": "Admin",
	}}
	inGroups("staff")(a)
	tamper(a)
	code := must(jwt.NewWithClaims(a.method, a.claims).SignedString(a.key)) + " " + a.challenge
	return v, v.get(withQuery(SSOCallbackPath, url.Values{"state": {a.state}, "code": {code}}))
}

func claiming(claims jwt.MapClaims) func(*answer) {
	return func(a *answer) { maps.Copy(a.claims, claims) }
}

func inGroups(groups ...string) func(*answer) {
	return claiming(jwt.MapClaims{"realm": map[string]any{"groups": groups}})
}

func TestSingleSignOnMapsGroups(t *testing.T) {
	modelstest.Each(t, func(t *testing.T, db *models.DB) {
		p, ctx := withProvider(t, db), t.Context()
		expect := func(want string, tamper func(*answer)) {
			t.Helper()
			v, back := p.signIn(tamper)
			caller := must(p.Access.Authenticate(ctx, v.cookies[sessionCookie].Value, ""))
			roles := strings.Join(must(db.Read(ctx).RolesOf(1, caller.UserID)), " ")
			if caller.Username != "admin-2" || caller.Admin || roles != want || back.header.Get("Location") != accountPath {
				t.Errorf("signed in as %+v with the roles %q, want %q", caller, roles, want)
			}
			v.get(accountPath).expect(http.StatusOK)
		}
		expect("developer", inGroups("staff", "ml"))
		must(p.Access.SetMember(ctx, p.admin.caller, "default", "admin-2", []string{"developer", "operator"}))
		expect("developer operator", inGroups("staff", "ml", "ops"))
		expect("operator", claiming(jwt.MapClaims{"preferred_username": "renamed"}))

		must(p.Access.ChangeUser(ctx, p.admin.caller, "admin-2", client.UserChange{Disabled: new(true)}))
		_, back := p.signIn(inGroups("staff"))
		back.expect(http.StatusUnauthorized)
	})
}

func TestLeavingTheAllowedGroupsEndsSessionsAndTokens(t *testing.T) {
	p, ctx := withProvider(t, modelstest.SQLite(t)), t.Context()
	v, _ := p.signIn(inGroups("staff", "ml"))
	session := v.cookies[sessionCookie].Value
	token := must(p.Access.CreateAPIToken(ctx, must(p.Access.Authenticate(ctx, session, "")), client.NewAPIToken{Name: "laptop"})).Token
	_, back := p.signIn(inGroups("ml"))
	back.expect(http.StatusForbidden)
	for name, secret := range map[string]string{"session": session, "token": token} {
		if _, err := p.Access.Authenticate(ctx, secret, ""); !client.HasStatus(err, http.StatusUnauthorized) {
			t.Errorf("the %s gave %v", name, err)
		}
	}
}

func TestSingleSignOnRefusesWrongAnswers(t *testing.T) {
	p := withProvider(t, modelstest.SQLite(t))
	_, otherKey, _ := ed25519.GenerateKey(nil)
	for name, tamper := range map[string]func(*answer){
		"another state":    func(a *answer) { a.state = "other" },
		"another verifier": func(a *answer) { a.challenge = "other" },
		"unsigned":         func(a *answer) { a.method, a.key = jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType },
		"wrongly signed":   func(a *answer) { a.key = otherKey },
		"another nonce":    claiming(jwt.MapClaims{"nonce": "other"}),
		"another audience": claiming(jwt.MapClaims{"aud": "other"}),
		"another issuer":   claiming(jwt.MapClaims{"iss": p.url + "/other"}),
		"expired":          claiming(jwt.MapClaims{"exp": time.Now().Add(-time.Hour).Unix()}),
		"no subject":       claiming(jwt.MapClaims{"sub": ""}),
		"no allowed group": inGroups("ml"),
	} {
		if v, back := p.signIn(tamper); v.cookies[sessionCookie] != nil || back.status != http.StatusUnauthorized && back.status != http.StatusForbidden {
			t.Errorf("%s: got status %d", name, back.status)
		}
	}
}
