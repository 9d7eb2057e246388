package e2e

import (
	"bytes"
	"io"
	"mime/multipart"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/frontend"
)

// The people who try each route. The five roles are in the order of a rule's columns.
var (
	builtInRoles = []string{"admin", "operator", "developer", "labeler", "visitor"}
	standings    = slices.Concat([]string{"account-admin", "owner"}, builtInRoles, []string{"outsider", "anonymous"})
)

// person is a user with a session in the API and one in the console.
type person struct {
	*user
	name, standing string
	browser        *http.Client
	csrf           string
	// refusals counts those that the audit log must hold.
	refusals int64
}

// walk is a server with the workspace "team", and a second one that the outsider runs.
type walk struct {
	*server
	people map[string]*person
	// things holds those that no request has changed.
	things map[string]string
	serial int
}

var (
	placeholder = regexp.MustCompile(`\{[a-z_.-]+\}`)
	csrfInput   = regexp.MustCompile(`name="csrf" value="([^"]+)"`)
)

// servedRoutes returns each route as a ServeMux pattern. A test of the server
// holds the OpenAPI file to the API's route table.
func servedRoutes(s *server) (routes []string) {
	spec := decodeJSON[struct{ Paths map[string]map[string]any }](s.t, s.anonymous().call("GET", "/openapi.json", "").body)
	for path, methods := range spec.Paths {
		for method := range methods {
			routes = append(routes, strings.ToUpper(method)+" "+path)
		}
	}
	routes = append(routes, frontend.Patterns()...)
	return slices.DeleteFunc(routes, func(route string) bool { return route == "/" }) // the page for unknown paths
}

func TestEveryRouteForEveryRole(t *testing.T) {
	t.Parallel()
	w := newWalk(t)
	// A ServeMux finds a row's route as the server would.
	mux, unlisted := http.NewServeMux(), servedRoutes(w.server)
	for _, route := range unlisted {
		mux.Handle(route, http.NotFoundHandler())
	}
	for _, row := range accessTable {
		method, path := row.request()
		_, route := mux.Handler(httptest.NewRequest(method, placeholder.ReplaceAllString(path, "x"), nil))
		if route == "" {
			t.Errorf("the row %q has no route", row.route)
			continue
		}
		unlisted = slices.DeleteFunc(unlisted, func(other string) bool { return other == route })
		w.try(row)
	}
	for _, route := range unlisted {
		t.Errorf("%s has no row in accessTable; add one that says who may use it", route)
	}
	for _, p := range w.people {
		var recorded int64
		page, err := w.admin.Audit(t.Context(), "", client.AuditFilter{Actor: p.name, Action: "request", Outcome: "refused", Limit: 1000})
		check(t, err)
		for _, entry := range page.Entries {
			recorded += entry.Count
		}
		if recorded != p.refusals {
			t.Errorf("%s was refused %d times, and the audit log has %d", p.standing, p.refusals, recorded)
		}
	}
}

// try sends a row's request as each person, to each kind of thing.
func (w *walk) try(row accessRow) {
	_, path := row.request()
	kinds, see := []string{"own"}, rule("")
	for _, name := range placeholder.FindAllString(path, -1) {
		if see = fixtures[name].see; see != "" {
			kinds = []string{"own", "shared", "private", "elsewhere"}
			break
		}
	}
	audited := false
	for _, standing := range standings {
		if row.who == anyone && standing != "anonymous" {
			continue
		}
		for _, kind := range kinds {
			p, want := w.people[standing], expectedStatus(row, see, standing, kind)
			got, changed := w.send(row, p, kind, want == http.StatusOK)
			audited = audited || changed
			if got.status == http.StatusUpgradeRequired {
				got.status = http.StatusOK // a WebSocket's route checks rights first
			}
			// These two guards stand in either order.
			either := row.who == accountAdmins && want == http.StatusNotFound && got.status == http.StatusForbidden
			if got.status != want && !either {
				w.t.Errorf("%s, as %s, on %s: got %d, want %d: %.200s", row.route, standing, kind, got.status, want, gist(got.body))
			}
			if got.status == http.StatusForbidden || got.status == http.StatusNotFound && (kind != "elsewhere" || standing == "outsider") {
				p.refusals++
			}
		}
	}
	if !strings.HasPrefix(row.route, "GET") && !audited && !slices.Contains(changesNothing, row.route) {
		w.t.Errorf("%s wrote nothing to the audit log", row.route)
	}
}

// expectedStatus reads the table. Any success counts as 200.
func expectedStatus(row accessRow, see rule, standing, kind string) int {
	_, path := row.request()
	switch {
	case row.who == anyone:
		return http.StatusOK
	case standing == "anonymous":
		return http.StatusUnauthorized
	case standing == "outsider" && strings.Contains(path, "{workspace}"), kind == "elsewhere", see != "" && !see.allows(standing, kind):
		return http.StatusNotFound
	case !row.who.allows(standing, kind):
		return http.StatusForbidden
	}
	return http.StatusOK
}

// send reports the reply, and whether it added a change to the audit log.
func (w *walk) send(row accessRow, p *person, kind string, allowed bool) (got reply, audited bool) {
	method, path := row.request()
	changes := allowed && method != "GET"
	made := map[string]string{}
	fill := func(name string) string {
		if made[name] == "" {
			made[name] = w.thing(name, p, kind, changes)
		}
		return made[name]
	}
	path, body := placeholder.ReplaceAllStringFunc(path, fill), placeholder.ReplaceAllStringFunc(row.body, fill)
	var before int64
	if changes {
		before = w.newestChange()
	}
	if row.who == anyone {
		p = w.people["anonymous"]
		defer w.enter(p)
	}
	if strings.HasPrefix(path, "/api/") || path == "/metrics" {
		got = p.call(method, path, body)
	} else {
		got = w.browse(p, method, path, body)
	}
	// Some public paths have nothing to show, such as single sign-on's while it is off.
	if got.status < http.StatusBadRequest || row.who == anyone && got.status == http.StatusNotFound {
		got.status = http.StatusOK
	}
	if changes {
		audited = w.newestChange() != before
		w.restore(row, p)
	}
	return got, audited
}

func (w *walk) newestChange() int64 {
	page, err := w.admin.Audit(w.t.Context(), "", client.AuditFilter{Outcome: client.OutcomeDone, Limit: 1})
	check(w.t, err)
	return page.Entries[0].ID
}

// browse asks the console. Being sent to sign in counts as 401.
func (w *walk) browse(p *person, method, path, form string) reply {
	values, err := url.ParseQuery(form)
	check(w.t, err)
	var body bytes.Buffer
	mediaType := "application/x-www-form-urlencoded"
	if (strings.HasSuffix(path, "/jobs/new") || strings.HasSuffix(path, "/jobs/file") || path == "/runtimes") && method == "POST" {
		parts := multipart.NewWriter(&body)
		check(w.t, parts.WriteField("csrf", p.csrf))
		for name := range values {
			check(w.t, parts.WriteField(name, values.Get(name)))
		}
		check(w.t, parts.Close())
		mediaType = parts.FormDataContentType()
	} else if method == "POST" {
		values.Set("csrf", p.csrf)
		body.WriteString(values.Encode())
	}
	request, err := http.NewRequestWithContext(w.t.Context(), method, w.url+path, &body)
	check(w.t, err)
	request.Header.Set("Content-Type", mediaType)
	response, err := p.browser.Do(request)
	check(w.t, err)
	page, err := io.ReadAll(response.Body)
	check(w.t, err)
	check(w.t, response.Body.Close())
	got := reply{t: w.t, status: response.StatusCode, header: response.Header, body: string(page)}
	if strings.HasPrefix(response.Header.Get("Location"), "/login") && (p.standing == "anonymous" || !slices.Contains(endsSession, method+" "+path)) {
		got.status = http.StatusUnauthorized
	}
	return got
}

// enter gives a person new sessions.
func (w *walk) enter(p *person) {
	jar, err := cookiejar.New(nil)
	check(w.t, err)
	p.user = w.anonymous()
	p.browser = &http.Client{Jar: jar, Timeout: patience, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	p.csrf = csrfInput.FindStringSubmatch(w.browse(p, "GET", "/login", "").body)[1]
	if p.standing != "anonymous" {
		p.user = w.signIn(p.name, "team")
		w.browse(p, "POST", "/login", "username="+p.name+"&password="+password).expect(http.StatusSeeOther)
		p.csrf = csrfInput.FindStringSubmatch(w.browse(p, "GET", "/workspaces", "").body)[1]
	}
}

// gist returns the words of a page's refusal, or an API's whole reply.
func gist(body string) string {
	for _, mark := range []string{"<main", "data-refusal"} {
		if _, rest, found := strings.Cut(body, mark); found {
			body = rest
		}
	}
	return strings.Join(strings.Fields(regexp.MustCompile(`<[^>]*>`).ReplaceAllString(body, " ")), " ")
}
