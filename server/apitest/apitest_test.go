package apitest

import (
	"net/http/httptest"
	"testing"
)

func TestCheck(t *testing.T) {
	const path, json = "/api/v1/workspaces/w/members", "application/json"
	for _, c := range []struct {
		status          int
		mediaType, body string
		fits            bool
	}{
		{200, json, `{"members": []}`, true},
		{200, json, `{"members": null}`, false},
		{200, json, `{}`, false},
		{200, json, `{"members": [], "more": 1}`, false},
		{200, "text/plain", `members`, false},
		{201, json, `{"members": []}`, false},
		{500, "application/problem+json", `{"title": "t", "status": 500, "code": "c", "detail": "d"}`, true},
		{500, "application/problem+json", `{"status": "500"}`, false},
	} {
		reply := httptest.NewRecorder()
		reply.Header().Set("Content-Type", c.mediaType)
		reply.WriteHeader(c.status)
		reply.Body.WriteString(c.body)
		if err := Check(httptest.NewRequest("GET", path, nil), reply.Result()); (err == nil) != c.fits {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
