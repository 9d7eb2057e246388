package frontend

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"
	"unicode"

	"github.com/trainyard/trainyard/client"
)

type signInView struct {
	frame
	Form form
	// SSO starts single sign-on, if there is any.
	SSO string
}

func (c *console) showSignIn(v *visit) error {
	return v.renderSignIn(form{Values: url.Values{"next": {v.r.URL.Query().Get("next")}}})
}

func (v *visit) renderSignIn(f form) error {
	view := signInView{v.frame("Sign in", ""), f, v.console.ssoLink(f.text("next"))}
	view.CSRF = v.visitorToken()
	return v.render(f.status(), "signin", view)
}

func (c *console) signIn(v *visit) error {
	f := v.form()
	session, err := c.Access.Login(v.ctx, client.Credentials{
		Username: f.text("username"), Password: f.Values.Get("password"), DeviceToken: v.cookie(deviceCookie),
	}, v.address())
	if err != nil {
		return v.renderSignIn(f.refused(v.explain(err)))
	}
	v.keep(session)
	return v.redirect(localPath(f.text("next")))
}

func (c *console) signOut(v *visit) error {
	if err := c.Access.Logout(v.ctx, cmp.Or(v.token, v.cookie(sessionCookie)), v.address()); err != nil {
		return err
	}
	v.setCookie(sessionCookie, "", expired)
	v.setCookie(refreshCookie, "", expired)
	return v.done("/login", "You have signed out.")
}

// signInPath leads back to the page that was asked for. A form's target is no
// page, so it is not returned to.
func signInPath(r *http.Request) string {
	if r.Method != http.MethodGet || r.URL.Path == "/" {
		return "/login"
	}
	return withQuery("/login", url.Values{"next": {r.URL.RequestURI()}})
}

// localPath returns the target if it is on this server, and the first page if
// not. Browsers drop tabs and newlines from an address, and read a backslash
// as a slash.
func localPath(target string) string {
	if !strings.HasPrefix(target, "/") || strings.HasPrefix(target, "//") ||
		strings.ContainsFunc(target, func(r rune) bool { return r == '\\' || unicode.IsControl(r) }) {
		return workspacesPath
	}
	return target
}
