package frontend

import (
	"bytes"
	"context"
	"html"
	"io"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/logs"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/models/modelstest"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/rbac/auth"
	"github.com/trainyard/trainyard/scheduler"
	"github.com/trainyard/trainyard/service/access"
	"github.com/trainyard/trainyard/service/assets"
	"github.com/trainyard/trainyard/service/care"
	"github.com/trainyard/trainyard/service/files"
	"github.com/trainyard/trainyard/service/joblogs"
	"github.com/trainyard/trainyard/service/jobmetrics"
	"github.com/trainyard/trainyard/service/jobs"
	"github.com/trainyard/trainyard/service/pools"
	"github.com/trainyard/trainyard/service/readiness"
	"github.com/trainyard/trainyard/service/runtimes"
)

const (
	password = "a-password-for-tests"
	home     = "/workspaces/default"
)

// site is the console on real services, with no scheduler: its jobs stay queued.
type site struct {
	Config
	t       *testing.T
	db      *models.DB
	handler http.Handler
	outputs outputFolder
	admin   *visitor
}

type outputFolder string

func (f outputFolder) OutputDir(context.Context, *models.Job) (string, error) { return string(f), nil }

func newSite(t *testing.T) *site { return siteOn(t, modelstest.SQLite(t)) }

func siteOn(t *testing.T, db *models.DB) *site {
	s := &site{t: t, db: db, outputs: outputFolder(t.TempDir())}
	keys := auth.RandomKeyring()
	s.Config = Config{
		Access: access.New(db, keys), Assets: assets.New(db, keys),
		Jobs: jobs.New(db), Pools: pools.NewWith(lockedScheduler(t, db, keys, new(atomic.Int32))), Logs: joblogs.New(db), Files: files.New(db, s.outputs), Keys: keys,
		Metrics: jobmetrics.New(db),
	}
	s.Notifications = care.NewNotifications(db, keys, "", nil)
	s.Readiness = readiness.New(scheduler.New(scheduler.Config{DB: db}))
	s.Runtimes = runtimes.New(runtimes.Config{DB: db, Jobs: s.Jobs})
	s.handler = New(s.Config)
	must(s.Access.Bootstrap(t.Context(), password, "host"))
	s.admin = s.signIn("admin")
	must(s.Pools.Change(t.Context(), s.admin.caller, "local", client.PoolChange{AllowUnisolated: new(true)}))
	return s
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (s *site) member(username string, roles ...string) *visitor {
	must(s.Access.CreateUser(s.t.Context(), s.admin.caller, client.NewUser{Username: username, Password: password}))
	if len(roles) > 0 {
		must(s.Access.SetMember(s.t.Context(), s.admin.caller, "default", username, roles))
	}
	return s.signIn(username)
}

// storedJobs returns every job, newest first.
func (s *site) storedJobs() []client.Job {
	return must(s.Jobs.List(s.t.Context(), s.admin.caller, "default", client.JobFilter{})).Jobs
}

// epoch is when the first line of every source was printed. Each later one takes a second.
var epoch = time.Date(2026, 1, 5, 8, 0, 0, 0, time.UTC)

func (s *site) print(job client.Job, instance string, texts ...string) {
	intake := must(s.Logs.Open(s.t.Context(), job.ID, 1, instance))
	defer intake.Close()
	batch := logs.Batch{First: intake.Next()}
	for _, text := range texts {
		at := epoch.Add(time.Duration(batch.Next()-1) * time.Second)
		batch.Lines = append(batch.Lines, logs.Line{Time: at.UnixMicro(), Stream: logs.Stdout, Text: []byte(text)})
	}
	must(intake.Append(s.t.Context(), batch.Append(nil)))
}

// visitor is a browser without scripts, which keeps cookies and follows no redirect.
type visitor struct {
	*site
	cookies map[string]*http.Cookie
	caller  rbac.Caller
	csrf    string
}

func (s *site) stranger() *visitor {
	v := &visitor{site: s, cookies: map[string]*http.Cookie{}}
	v.csrf = v.get("/login").input(csrfField)
	return v
}

func (s *site) signIn(username string) *visitor {
	v := s.stranger()
	v.post("/login", "username", username, "password", password).expect(http.StatusSeeOther)
	v.caller = must(s.Access.Authenticate(s.t.Context(), v.cookies[sessionCookie].Value, ""))
	v.csrf = v.get("/workspaces").input(csrfField)
	return v
}

func (v *visitor) submit(spec jobspec.Spec) client.Job {
	return must(v.Jobs.Submit(v.t.Context(), v.caller, "default", spec, ""))
}

func (v *visitor) send(request *http.Request) page {
	for _, cookie := range v.cookies {
		request.AddCookie(cookie)
	}
	recorder := httptest.NewRecorder()
	v.handler.ServeHTTP(recorder, request)
	for _, cookie := range recorder.Result().Cookies() {
		if v.cookies[cookie.Name] = cookie; cookie.MaxAge < 0 {
			delete(v.cookies, cookie.Name)
		}
	}
	return page{v.t, request.Method + " " + request.URL.String(), recorder.Code, recorder.Header(), recorder.Body.String()}
}

func (v *visitor) get(path string) page { return v.send(httptest.NewRequest("GET", path, nil)) }

// post sends pairs of an input and its value.
func (v *visitor) post(path string, inputs ...string) page {
	return v.send(v.formRequest(path, inputs...))
}

func (v *visitor) formRequest(path string, inputs ...string) *http.Request {
	values := url.Values{csrfField: {v.csrf}}
	for i := 0; i < len(inputs); i += 2 {
		values.Add(inputs[i], inputs[i+1])
	}
	request := httptest.NewRequest("POST", path, strings.NewReader(values.Encode()))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	return request
}

// createTask is post for that form. An input written INPUT:NAME is a file.
func (v *visitor) createTask(inputs ...string) page { return v.send(v.taskRequest(inputs...)) }

func (v *visitor) taskRequest(inputs ...string) *http.Request {
	var body bytes.Buffer
	parts := multipart.NewWriter(&body)
	inputs = append([]string{csrfField, v.csrf}, inputs...)
	for i := 0; i < len(inputs); i += 2 {
		if input, name, isFile := strings.Cut(inputs[i], ":"); isFile {
			must(io.WriteString(must(parts.CreateFormFile(input, name)), inputs[i+1]))
		} else {
			must(0, parts.WriteField(input, inputs[i+1]))
		}
	}
	must(0, parts.Close())
	request := httptest.NewRequest("POST", home+"/jobs/new", &body)
	request.Header.Set("Content-Type", parts.FormDataContentType())
	return request
}

type page struct {
	t       *testing.T
	request string
	status  int
	header  http.Header
	body    string
}

func (p page) main() string {
	_, main, found := strings.Cut(p.body, "<main")
	if !found {
		return p.body
	}
	return main
}

func (p page) expect(status int) page {
	p.t.Helper()
	if p.status != status {
		p.t.Fatalf("%.200s: got status %d, want %d\n%.1500s", p.request, p.status, status, p.main())
	}
	return p
}

func (p page) has(texts ...string) page {
	p.t.Helper()
	for _, text := range texts {
		if !strings.Contains(p.body, text) {
			p.t.Errorf("%s lacks %q\n%.3000s", p.request, text, p.main())
		}
	}
	return p
}

func (p page) lacks(texts ...string) page {
	p.t.Helper()
	for _, text := range texts {
		if strings.Contains(p.body, text) {
			p.t.Errorf("%s has %q", p.request, text)
		}
	}
	return p
}

// all returns the first group of each match, unescaped.
func (p page) all(pattern string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(p.body, -1) {
		found = append(found, html.UnescapeString(match[1]))
	}
	return found
}

func (p page) first(pattern string) string {
	p.t.Helper()
	found := p.all(pattern)
	if len(found) == 0 {
		p.t.Fatalf("%s has nothing like %s\n%.3000s", p.request, pattern, p.main())
	}
	return found[0]
}

func (p page) input(name string) string {
	p.t.Helper()
	return p.first(`<input[^>]* name="` + regexp.QuoteMeta(name) + `"[^>]* value="([^"]*)"`)
}

func (p page) link(label string) string {
	p.t.Helper()
	return p.first(`<a [^>]*href="([^"]*)"[^>]*>` + label + `</a>`)
}
