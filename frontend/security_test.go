package frontend

import (
	"crypto/tls"
	"html"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/models/modelstest"
	"github.com/trainyard/trainyard/service/assets"
)

// pathsOf fills in every route of a method, so that a new route is tested too.
func pathsOf(method string, guards ...guard) (paths []string) {
	fill := strings.NewReplacer("{workspace}", "default", "{job}", "1", "{username}", "admin", "{pool}", "local", "{engine}", "locked", "{token}", "1", "{account}", "bot", "{$}", "",
		"{role}", "tuner", "{storage}", "disk", "{kind}", "images", "{asset}", "base", "{runtime}", "fabric", "{version}", "1", "{id}", "1")
	for _, r := range (&console{}).routes() {
		if path, ok := strings.CutPrefix(r.pattern, method+" "); ok && slices.Contains(guards, r.guard) {
			paths = append(paths, fill.Replace(path))
		}
	}
	return paths
}

// pagePaths are the routes that need no more than their path, and then end.
func pagePaths() []string {
	return slices.DeleteFunc(pathsOf("GET", signedIn), regexp.MustCompile(`^/$|/(follow|around|file|archive|download|export)$`).MatchString)
}

func TestEveryFormNeedsItsOwnToken(t *testing.T) {
	s := newSite(t)
	s.admin.submit(jobspec.Spec{Name: "kept", Command: "true"})
	own := s.admin.csrf
	for _, path := range pathsOf("POST", anyone, signedIn, uploading) {
		request := func() *http.Request {
			if strings.HasSuffix(path, "/new") {
				return s.admin.taskRequest("name", "forged", "command", "true")
			}
			return s.admin.formRequest(path)
		}
		for _, s.admin.csrf = range []string{"", "wrong", s.stranger().csrf} {
			s.admin.send(request()).expect(http.StatusForbidden).has("This form has expired")
		}
		s.admin.csrf = own
		crossSite := request()
		crossSite.Header.Set("Sec-Fetch-Site", "same-site")
		s.admin.send(crossSite).expect(http.StatusForbidden).has("another site")
	}
	if jobs := s.storedJobs(); len(jobs) != 1 || jobs[0].State != client.Queued {
		t.Errorf("the refused forms changed the jobs: %+v", jobs)
	}
}

func TestEveryPageNeedsSignInAndLeadsBack(t *testing.T) {
	s := newSite(t)
	for _, path := range pathsOf("GET", signedIn) {
		want := "/login?next=" + url.QueryEscape(path)
		if path == "/" {
			want = "/login"
		}
		if got := s.stranger().get(path).expect(http.StatusSeeOther).header.Get("Location"); got != want {
			t.Errorf("%s leads to %s, want %s", path, got, want)
		}
	}
}

func TestOutsidersSeeNoPageOfAWorkspace(t *testing.T) {
	s := newSite(t)
	s.admin.submit(jobspec.Spec{Name: "secret-name", Command: "true", Visibility: jobspec.Shared})
	outsider := s.member("outsider")
	for _, path := range pathsOf("GET", signedIn) {
		if strings.HasPrefix(path, home) {
			outsider.get(path + "?line=worker-0.1.1").expect(http.StatusNotFound).lacks("secret-name")
		}
	}
}

func TestSignInLeadsOnlyToThisServer(t *testing.T) {
	s := newSite(t)
	for next, want := range map[string]string{
		home + "/jobs?state=failed": home + "/jobs?state=failed",
		"":                          "/workspaces",
		"https://example.org/":      "/workspaces",
		"//example.org":             "/workspaces",
		`/\example.org`:             "/workspaces",
		"/\t/example.org":           "/workspaces",
		"/.//example.org":           "/example.org",
		"javascript:alert(1)":       "/workspaces",
	} {
		reply := s.stranger().post("/login", "username", "admin", "password", password, "next", next).expect(http.StatusSeeOther)
		if got := reply.header.Get("Location"); got != want {
			t.Errorf("next=%q leads to %q, want %q", next, got, want)
		}
	}
}

func TestSessionCookie(t *testing.T) {
	s := newSite(t)
	if cookie := s.admin.cookies[sessionCookie]; !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode || cookie.Secure {
		t.Errorf("over HTTP the cookie is %+v", cookie)
	}
	for name, secure := range map[string]func(*http.Request){
		"TLS":     func(r *http.Request) { r.TLS = &tls.ConnectionState{} },
		"a proxy": func(r *http.Request) { r.URL.Scheme = "https" },
	} {
		v := s.stranger()
		request := v.formRequest("/login", "username", "admin", "password", password)
		secure(request)
		if v.send(request); !v.cookies[sessionCookie].Secure {
			t.Errorf("the cookie is not Secure behind %s", name)
		}
	}

	copied := s.admin.cookies[sessionCookie]
	s.admin.post("/logout").expect(http.StatusSeeOther)
	s.admin.cookies[sessionCookie] = copied
	s.admin.get("/workspaces").expect(http.StatusSeeOther)
}

func TestUsersTextStaysTextUnderAStrictPolicy(t *testing.T) {
	const hostile = `"'><img src=x onerror=alert(1)></textarea>`
	s := newSite(t)
	must(s.Access.CreateWorkspace(t.Context(), s.admin.caller, client.NewWorkspace{Name: "lab", Description: hostile}))
	must(s.Access.CreateRole(t.Context(), s.admin.caller, "default", client.NewRole{Name: "tuner", Description: hostile}))
	must(s.Assets.CreateStorage(t.Context(), s.admin.caller, client.NewStorage{Name: "disk", Kind: "host", MountPath: t.TempDir(), Description: hostile}))
	image := client.AssetFields{Name: "base", Image: new("python:3"), Description: new(hostile)}
	must(s.Assets.Create(t.Context(), s.admin.caller, assets.Scope{Workspace: "default", Kind: client.Images}, image))
	must(s.Runtimes.Add(t.Context(), s.admin.caller, "fabric", client.NewRuntimeVersion{
		Version: "1", Kind: client.RuntimeFolder, Path: "/opt/" + hostile, Env: map[string]string{"A": hostile}, Description: hostile, Check: hostile,
	}))
	must(s.Pools.PlanMaintenance(t.Context(), s.admin.caller, "local", client.NewMaintenance{Kind: client.Cordon, Reason: hostile}))
	job := s.admin.submit(jobspec.Spec{Name: hostile, Command: hostile, Env: map[string]string{"A": hostile}})
	s.print(job, "worker-0", hostile, "\x1b[31m"+hostile, "\x1b]8;;javascript:alert(1)\alink")
	must(0, os.WriteFile(filepath.Join(string(s.outputs), strings.ReplaceAll(hostile, "/", "")), []byte(hostile), 0o600))

	inline := regexp.MustCompile(`<style|<[^>]* (style|on[a-z]+)="|<script(>| type="module">)`)
	for _, path := range pagePaths() {
		for _, query := range []string{"", "?" + url.Values{"q": {hostile}, "name": {hostile}, "mode": {"text"}}.Encode()} {
			p := s.admin.get(path+query).expect(http.StatusOK).lacks("<img src=x", "javascript:", "ZgotmplZ")
			if found := inline.FindString(p.body); found != "" {
				t.Errorf("%s has inline code: %s", path, found)
			}
			if policy := p.header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
				t.Errorf("%s has the policy %q", path, policy)
			}
		}
	}
	for _, path := range []string{"/workspaces", home + "/jobs", jobPath(job), jobPath(job) + "/logs", jobPath(job) + "/clone"} {
		s.admin.get(path).has(html.EscapeString(hostile))
	}
	file := s.admin.get(s.admin.get(jobPath(job) + "/outputs").first(`href="([^"]*/file[^"]*)"`)).expect(http.StatusOK)
	if file.body != hostile || !strings.HasPrefix(file.header.Get("Content-Disposition"), "attachment") {
		t.Errorf("an output came as %v: %q", file.header, file.body)
	}
}

func TestUnstorableInputIsNeverTheServersFault(t *testing.T) {
	modelstest.Each(t, func(t *testing.T, db *models.DB) {
		s := siteOn(t, db)
		s.admin.submit(jobspec.Spec{Name: "job", Command: "true"})
		const bad = "a\x00\xff"
		var replies []page
		for _, name := range strings.Fields("q name owner pool state cursor path instance line before from mode stream") {
			for _, path := range pagePaths() {
				replies = append(replies, s.admin.get(path+"?"+url.Values{name: {bad}}.Encode()))
			}
		}
		for _, path := range []string{"/users", "/users/%00", "/workspaces", home + "/members", home + "/settings", home + "/pools/%00"} {
			replies = append(replies, s.admin.post(path, "name", bad, "username", bad, "password", password, "roles", bad, "max_job_size", bad))
		}
		replies = append(replies, s.admin.get("/workspaces/%00"), s.admin.get(home+"/jobs/1/logs?line=%00.1.1"),
			s.admin.createTask("name", bad, "command", bad, "pool", bad, "env", bad), s.admin.createTask("name", "a", "command", "b", "key", bad),
			s.admin.createTask("name", "a", "command", "b", "code", bad), s.stranger().post("/login", "username", bad, "password", bad))
		for _, reply := range replies {
			if reply.status >= http.StatusInternalServerError {
				t.Errorf("%s: status %d", reply.request, reply.status)
			}
		}
	})
}
