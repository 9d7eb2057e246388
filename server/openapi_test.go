package server

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/docs"
)

func TestTheSpecAndTheRouteTableAgree(t *testing.T) {
	s := newSite(t, Config{})
	var spec struct {
		OpenAPI string
		Paths   map[string]map[string]struct {
			OperationID string
			Security    *[]any
		}
	}
	if err := json.Unmarshal(s.send("GET", "/openapi.json", "").Body.Bytes(), &spec); err != nil || !strings.HasPrefix(spec.OpenAPI, "3.") {
		t.Fatal(spec.OpenAPI, err)
	}
	page := s.send("GET", "/api/docs", "").Body.String()
	parameter := regexp.MustCompile(`[:*](\w+)`)
	for _, r := range new(api).routes() {
		path, method := parameter.ReplaceAllString(r.path, "{$1}"), strings.ToLower(r.method)
		operation, found := spec.Paths[path][method]
		switch {
		case !found:
			t.Errorf("%s %s is not in the spec; give its handler swag notes, and run: go generate ./docs", r.method, path)
		case (operation.Security != nil) != (r.guard == public):
			t.Errorf("%s %s: the spec and the table differ on whether it needs a token", r.method, path)
		case !strings.Contains(page, `id="`+operation.OperationID+`"`):
			t.Errorf("%s %s is not on the page", r.method, path)
		}
		delete(spec.Paths[path], method)
	}
	for path, operations := range spec.Paths {
		for method := range operations {
			t.Errorf("%s %s is in the spec and not in the route table", method, path)
		}
	}
}

func TestTheDocsPageStandsAlone(t *testing.T) {
	reply := newSite(t, Config{}).send("GET", "/api/docs", "")
	page := reply.Body.String()
	style := regexp.MustCompile(`(?s)<style>(.+)</style>`).FindStringSubmatch(page)
	if style == nil {
		t.Fatalf("got %d %s", reply.Code, page)
	}
	sum := sha256.Sum256([]byte(style[1]))
	want := "default-src 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
	if policy := reply.Header().Get("Content-Security-Policy"); !strings.HasPrefix(policy, want) {
		t.Errorf("the policy %q does not start with %q", policy, want)
	}
	for _, link := range regexp.MustCompile(`(?:href|src)="([^"]*)"`).FindAllStringSubmatch(page, -1) {
		if id, inPage := strings.CutPrefix(link[1], "#"); inPage && !strings.Contains(page, `id="`+id+`"`) || strings.Contains(link[1], "//") {
			t.Errorf("the link %s leads nowhere, or off this server", link[1])
		}
	}
}

// Generated clients name their methods after these ids, so one may be added and none changed.
func TestOperationIDsAreStable(t *testing.T) {
	pinned, err := os.ReadFile("testdata/operations.txt")
	if err != nil {
		t.Fatal(err)
	}
	var spec struct {
		Paths map[string]map[string]struct{ OperationID string }
	}
	if err := json.Unmarshal(docs.OpenAPI, &spec); err != nil {
		t.Fatal(err)
	}
	gone := strings.Split(strings.TrimSpace(string(pinned)), "\n")
	for path, operations := range spec.Paths {
		for method, operation := range operations {
			line := operation.OperationID + " " + strings.ToUpper(method) + " " + path
			if i := slices.Index(gone, line); i >= 0 {
				gone = slices.Delete(gone, i, i+1)
			} else {
				t.Errorf("testdata/operations.txt lacks the line: %s", line)
			}
		}
	}
	for _, line := range gone {
		t.Errorf("clients rely on this operation, which has changed or gone: %s", line)
	}
}
