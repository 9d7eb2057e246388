package frontend

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/trainyard/trainyard/service"
)

const (
	sessionCookie = "trainyard_session"
	// visitorCookie gives the sign-in form's token something to be bound to.
	visitorCookie = "trainyard_visitor"
	flashCookie   = "trainyard_flash"
	// themeCookie is set by theme.js, and read here so that a page never
	// flashes in the other theme.
	themeCookie = "trainyard_theme"

	// flashLifetime only has to outlast one redirect.
	flashLifetime  = time.Minute
	expired        = -time.Second
	browserSession = 0

	csrfField = "csrf"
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

func (v *visit) authenticate() (err error) {
	v.caller, err = v.console.Access.Authenticate(v.ctx, v.cookie(sessionCookie), v.address())
	return err
}

func (v *visit) address() string {
	if host, _, err := net.SplitHostPort(v.r.RemoteAddr); err == nil {
		return host
	}
	return v.r.RemoteAddr
}

// csrfSubject is the cookie to which this visit's forms are bound.
func (v *visit) csrfSubject() string {
	if v.caller.UserID != 0 {
		return v.cookie(sessionCookie)
	}
	return v.cookie(visitorCookie)
}

func (c *console) csrfToken(subject string) string {
	mac := hmac.New(sha256.New, c.csrfKey)
	mac.Write([]byte(subject))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

func (v *visit) checkCSRF(token string) error {
	subject := v.csrfSubject()
	if subject == "" || !hmac.Equal([]byte(token), []byte(v.console.csrfToken(subject))) {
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
	return v.console.csrfToken(subject)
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
		// The header needs no trust: a client that forges it only loses its own cookie.
		Secure: v.r.TLS != nil || v.r.Header.Get("X-Forwarded-Proto") == "https",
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
