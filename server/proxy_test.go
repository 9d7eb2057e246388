package server

import (
	"fmt"
	"net/http"
	"testing"
)

func TestOnlyATrustedProxyIsBelieved(t *testing.T) {
	console := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = fmt.Fprint(w, r.URL.Scheme, "://", r.Host) })
	for proxy, want := range map[string]string{"192.0.2.1": "https://outer.example", "10.0.0.0/8": "://example.com"} {
		s := newSite(t, Config{Console: console, TrustedProxies: []string{proxy}})
		if got := s.send("GET", "/", "", "X-Forwarded-Proto", "https, http", "X-Forwarded-Host", "outer.example").Body.String(); got != want {
			t.Errorf("trusting %s: got %s, want %s", proxy, got, want)
		}
	}
}

func TestAThrottledSignInSaysHowLongToWait(t *testing.T) {
	s := newSite(t, Config{})
	for i := range 11 {
		// A forged address does not start the count anew.
		reply := s.send("POST", v1+"/login", `{"username": "nobody", "password": "guess"}`, "X-Forwarded-For", fmt.Sprint("203.0.113.", i))
		if throttled := statusAndCode(reply) == "429 throttled" && reply.Header().Get("Retry-After") != ""; throttled != (i == 10) {
			t.Fatalf("guess %d got %s", i, reply.Body)
		}
	}
}
