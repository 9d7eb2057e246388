package frontend

import (
	"cmp"
	"crypto/rand"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/service"
)

const (
	sessionCookie = "trainyard_session"
	refreshCookie = "trainyard_refresh"
	// deviceCookie outlasts signing out, so that others' guesses never delay this browser.
	deviceCookie = "trainyard_device"
	// visitorCookie gives the sign-in form's token something to be bound to.
	visitorCookie = "trainyard_visitor"
	flashCookie   = "trainyard_flash"
	// themeCookie is set by console.js, and read here so that a page never
	// flashes in the other theme.
	themeCookie = "trainyard_theme"

	// flashLifetime only has to outlast one redirect.
	flashLifetime  = time.Minute
	deviceLifetime = 365 * 24 * time.Hour
	expired        = -time.Second
	browserSession = 0

	csrfField   = "csrf"
	csrfPurpose = "console csrf"
)

// admit checks a request against its route's guard.
func (c *console) admit(v *visit, g guard) error {
	if err := c.origins.Check(v.r); err != nil {
		return service.Forbidden("this form was sent from another site; open the console and send it from there")
	}
	if g != anyone {
		if err := v.authenticate(); err != nil {
			return err
		}
	}
	if v.r.Method != http.MethodPost || g == uploading {
		return nil
	}
	if err := v.readForm(); err != nil {
		return err
	}
	return v.checkCSRF(v.r.PostForm.Get(csrfField))
}

// authenticate renews a token that has run out. An open stream calls it again
// and again; its cookies go nowhere, and the next page renews once more.
func (v *visit) authenticate() (err error) {
	access := v.console.Access
	v.caller, err = access.AuthenticateSession(v.ctx, cmp.Or(v.token, v.cookie(sessionCookie)), v.address())
	if !client.HasStatus(err, http.StatusUnauthorized) || v.cookie(refreshCookie) == "" {
		return err
	}
	session, err := access.Refresh(v.ctx, v.cookie(refreshCookie))
	if err != nil {
		return err
	}
	v.keep(session)
	v.caller, err = access.AuthenticateSession(v.ctx, v.token, v.address())
	return err
}

// keep gives the browser a session.
func (v *visit) keep(session client.Session) {
	v.token = session.Token
	v.setCookie(sessionCookie, session.Token, time.Until(session.RefreshExpiresAt))
	v.setCookie(refreshCookie, session.RefreshToken, time.Until(session.RefreshExpiresAt))
	if session.DeviceToken != "" {
		v.setCookie(deviceCookie, session.DeviceToken, deviceLifetime)
	}
}

func (v *visit) address() string {
	if host, _, err := net.SplitHostPort(v.r.RemoteAddr); err == nil {
		return host
	}
	return v.r.RemoteAddr
}

// csrfSubject is what this visit's forms are bound to. A form outlives the renewal of a token.
func (v *visit) csrfSubject() string {
	if v.caller.UserID != 0 {
		return "session " + v.caller.SessionID
	}
	return visitorSubject(v.cookie(visitorCookie))
}

// visitorSubject keeps a visitor from getting a session's token by choosing their cookie.
func visitorSubject(cookie string) string {
	if cookie == "" {
		return ""
	}
	return "visitor " + cookie
}

func (c *console) csrfToken(subject string) string { return c.Keys.Sign(csrfPurpose, subject) }

func (v *visit) checkCSRF(token string) error {
	subject := v.csrfSubject()
	if subject == "" || !v.console.Keys.Signed(csrfPurpose, subject, token) {
		return service.Forbidden("this form has expired; go back, reload the page and send it again (the console needs cookies)")
	}
	return nil
}

// visitorToken returns the token for the sign-in form.
func (v *visit) visitorToken() string {
	subject := v.cookie(visitorCookie)
	if subject == "" {
		subject = rand.Text()
		v.setCookie(visitorCookie, subject, browserSession)
	}
	return v.console.csrfToken(visitorSubject(subject))
}

func (v *visit) cookie(name string) string {
	cookie, err := v.r.Cookie(name)
	if err != nil {
		return ""
	}
	return cookie.Value
}

func (v *visit) setCookie(name, value string, lifetime time.Duration) {
	http.SetCookie(v.w, &http.Cookie{
		Name: name, Value: value, Path: "/", MaxAge: int(lifetime.Seconds()), HttpOnly: true,
		// Lax, so that a link to a job in a chat opens signed in.
		SameSite: http.SameSiteLaxMode,
		// The server sets the scheme from what a trusted proxy says.
		Secure: v.r.TLS != nil || v.r.URL.Scheme == "https" || strings.HasPrefix(v.console.ExternalURL, "https:"),
	})
}

// takeFlash returns the message left by the previous request, once.
func (v *visit) takeFlash() string {
	value := v.cookie(flashCookie)
	if value == "" || v.fromScript() {
		return ""
	}
	v.setCookie(flashCookie, "", expired)
	message, _ := url.QueryUnescape(value)
	return message
}
