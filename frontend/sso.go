package frontend

import (
	"net/http"
	"net/url"
	"time"

	"github.com/trainyard/trainyard/rbac/auth"
	"github.com/trainyard/trainyard/service"
)

const (
	ssoPath = "/login/sso"
	// SSOCallbackPath is where an identity provider sends users back.
	SSOCallbackPath = ssoPath + "/callback"

	flowCookie = "trainyard_sso"
	// flowLifetime has room for a second factor and a forgotten password.
	flowLifetime = 15 * time.Minute
	// maxNextBytes keeps the flow's cookie within the 4 KB that browsers store.
	maxNextBytes = 1000
)

// ssoLink starts at the external address, since the flow's cookie must be there on the way back.
func (c *console) ssoLink(next string) string {
	if !c.Access.HasSSO() {
		return ""
	}
	return c.ExternalURL + withQuery(ssoPath, url.Values{"next": {next}})
}

func (c *console) beginSSO(v *visit) error {
	next := v.r.URL.Query().Get("next")
	address, flow, err := c.Access.BeginSSO(v.ctx)
	if err != nil {
		return err
	}
	if len(next) > maxNextBytes {
		next = ""
	}
	v.setCookie(flowCookie, url.Values{"state": {flow.State}, "nonce": {flow.Nonce}, "verifier": {flow.Verifier}, "next": {next}}.Encode(), flowLifetime)
	return v.redirect(address)
}

func (c *console) finishSSO(v *visit) error {
	if !c.Access.HasSSO() {
		return service.NotFound("page")
	}
	kept, _ := url.ParseQuery(v.cookie(flowCookie)) // a damaged cookie matches no state
	v.setCookie(flowCookie, "", expired)
	answer, f := v.r.URL.Query(), form{Values: url.Values{"next": {kept.Get("next")}}}
	if answer.Has("error") {
		// Its words are not shown: anyone can write them into a link.
		return v.renderSignIn(f.refused(service.Refuse(http.StatusUnauthorized, "sso_failed", "the identity provider did not sign you in")))
	}
	flow := auth.Flow{State: kept.Get("state"), Nonce: kept.Get("nonce"), Verifier: kept.Get("verifier")}
	session, err := c.Access.FinishSSO(v.ctx, flow, answer.Get("state"), answer.Get("code"), v.address())
	if err != nil {
		return v.renderSignIn(f.refused(v.explain(err)))
	}
	v.keep(session)
	return v.redirect(localPath(f.text("next")))
}
