package frontend

import (
	"net/http"
	"testing"
	"time"
)

func TestAnOpenFormOutlivesItsToken(t *testing.T) {
	s := newSite(t)
	stale := must(s.Keys.SignToken(s.admin.caller.SessionID, time.Now().Add(-time.Minute)))
	s.admin.cookies[sessionCookie].Value = stale
	s.admin.post("/account/tokens", "name", "laptop").expect(http.StatusOK)
	if s.admin.cookies[sessionCookie].Value == stale {
		t.Error("the token was not renewed")
	}
	s.admin.cookies[sessionCookie].Value = stale
	delete(s.admin.cookies, refreshCookie)
	s.admin.get(accountPath).expect(http.StatusSeeOther)
}
