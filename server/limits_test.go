package server

import (
	"database/sql"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http/httptest"
	"net/mail"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/libtnb/sqlite"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/models/modelstest"
	"github.com/trainyard/trainyard/rbac/auth"
	"github.com/trainyard/trainyard/scheduler"
	"github.com/trainyard/trainyard/service/access"
	"github.com/trainyard/trainyard/service/assets"
	"github.com/trainyard/trainyard/service/care"
	"github.com/trainyard/trainyard/service/care/send"
	"github.com/trainyard/trainyard/service/files"
	"github.com/trainyard/trainyard/service/joblogs"
	"github.com/trainyard/trainyard/service/jobs"
	"github.com/trainyard/trainyard/service/pools"
	"github.com/trainyard/trainyard/service/readiness"
	"github.com/trainyard/trainyard/service/runtimes"
)

// The values here are written out, as in docs/limits.md, so that lowering a constant fails a test.

// idleSite has the services and none of their loops, so nothing runs and nothing is sent.
// It has the node n1, the storage disk, the dataset data and job 1.
func idleSite(t *testing.T, db *models.DB) *site {
	keys := auth.RandomKeyring()
	dispatcher := scheduler.New(scheduler.Config{DB: db, Keys: keys})
	services := Services{
		Access: access.New(db, keys), Assets: assets.New(db, keys), Files: files.New(db, dispatcher), Logs: joblogs.New(db),
		Pools: pools.NewWith(dispatcher), Readiness: readiness.New(dispatcher),
		Notifications: care.NewNotifications(db, keys, "", &send.MailServer{From: &mail.Address{}}),
	}
	services.Jobs = jobs.New(db, services.Files, services.Logs)
	services.Runtimes = runtimes.New(runtimes.Config{DB: db, Jobs: services.Jobs})
	_, err := services.Access.Bootstrap(t.Context(), "pw", "host")
	stopAt(t, err)
	session, err := services.Access.Login(t.Context(), client.Credentials{Username: "admin", Password: "pw"}, "")
	stopAt(t, err)
	stopAt(t, db.Write(t.Context(), func(tx *models.Tx) error {
		return tx.SetNodes(1, []models.Node{{PoolID: 1, Name: "n1", CPUs: 4096 * jobspec.One, Memory: 16 * jobspec.TiB}})
	}))
	s := &site{t: t, db: db, token: session.Token}
	s.handler, err = New(Config{Services: services, Log: slog.New(slog.DiscardHandler)})
	stopAt(t, err)
	s.expectAccepted(`POST /storage {"name": "disk", "kind": "host", "mount_path": "/nonexistent/disk"}`)
	s.expectAccepted(`PUT W/storage/disk {"open": true}`)
	s.expectAccepted(`POST W/assets/datasets {"name": "data", "storage": "disk", "path": "data"}`)
	s.expectAccepted(`POST W/jobs {"name": "a", "command": "b"}`)
	return s
}

func stopAt(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// ask sends "METHOD PATH BODY". The path is below /api/v1, W is the workspace's, and KEY= in place of a body is a header's.
func (s *site) ask(request string) (status int, body string) {
	parts := append(strings.SplitN(request, " ", 3), "")
	var headers []string
	if key, isKey := strings.CutPrefix(parts[2], "KEY="); isKey {
		parts[2], headers = `{"name": "a", "command": "b"}`, []string{"Idempotency-Key", key}
	}
	if below, inWorkspace := strings.CutPrefix(parts[1], "W"); inWorkspace {
		parts[1] = "/workspaces/default" + below
	}
	reply := s.send(parts[0], v1+parts[1], parts[2], headers...)
	return reply.Code, reply.Body.String()
}

func (s *site) expectAccepted(request string) {
	s.t.Helper()
	if status, body := s.ask(request); status >= 300 {
		s.t.Errorf("%.90s: got %d %.300s", request, status, body)
	}
}

// expectRefused goes by the audit log, which every change enters, to see that nothing was stored.
func (s *site) expectRefused(request string, want int, words string) {
	s.t.Helper()
	const lastChange = "GET /audit?outcome=done&limit=1"
	_, before := s.ask(lastChange)
	status, body := s.ask(request)
	if status != want || !strings.Contains(body, words) {
		s.t.Errorf("%.90s: got %d %.300s, want %d with %q", request, status, body, want, words)
	}
	if _, after := s.ask(lastChange); after != before {
		s.t.Errorf("%.90s was refused, and left %s", request, after)
	}
}

// Each of these makes the text that stands for # in a request, from a size.
func numeral(n int) string { return fmt.Sprint(n) }

func letters(n int) string { return strings.Repeat("a", n) }

// ideographs take four bytes each and do not compress, which is the worst case for Postgres's indexes.
func ideographs(n int) string {
	random, text := rand.New(rand.NewPCG(1, 2)), make([]rune, n)
	for i := range text {
		text[i] = 0x20000 + random.Int32N(0xA6D0)
	}
	return string(text)
}

func items(item, separator string) func(int) string {
	return func(n int) string {
		list := make([]string, n)
		for i := range list {
			list[i] = strings.ReplaceAll(item, "#", numeral(i))
		}
		return strings.Join(list, separator)
	}
}

// inDays is a minute short, for the time between its making and its check.
func inDays(n int) string {
	return time.Now().UTC().AddDate(0, 0, n).Add(-time.Minute).Format(time.RFC3339)
}

var sizeLimits = []struct {
	request string
	text    func(int) string
	edge    int
	status  int
	// words name the limit, and are the edge's number by default.
	words string
}{
	{`POST /workspaces {"name": "padded"#}`, func(n int) string { return strings.Repeat(" ", n-18) }, 1 << 20, 413, "1 MiB"},
	{`POST /users {"username": "#", "password": "long enough"}`, letters, 128, 422, ""},
	{`POST /users {"username": "long", "password": "#"}`, ideographs, 1024, 422, ""},
	{`POST /users {"username": "short", "password": "#"}`, func(n int) string { return letters(16 - n) }, 8, 422, ""},
	{`POST /workspaces {"name": "#"}`, letters, 63, 422, ""},
	{`POST /workspaces {"name": "w", "description": "#"}`, ideographs, 1000, 422, ""},
	{`POST W/roles {"name": "#"}`, letters, 40, 422, ""},
	{`POST W/service-accounts {"name": "#", "roles": ["visitor"]}`, letters, 63, 422, ""},
	{`POST /tokens {"name": "#"}`, ideographs, 100, 422, ""},
	{`POST /tokens {"name": "long", "expires_at": "#"}`, inDays, 3650, 422, "3650 days"},
	{`GET /audit?limit=#`, numeral, 1000, 400, ""},
	{`GET /audit?text=#`, letters, 1000, 400, ""},

	{`POST W/jobs {"name": "#", "command": "b"}`, ideographs, 255, 422, ""},
	{`POST W/jobs {"name": "a", "command": "b", "tags": ["#"]}`, ideographs, 64, 422, ""},
	{`POST W/jobs {"name": "a", "command": "b", "roles": [{"replicas": #}]}`, numeral, 4096, 422, ""},
	{`POST W/jobs KEY=#`, letters, 255, 400, ""},
	{`POST W/templates {"name": "#", "spec": {"name": "a", "command": "b"}}`, ideographs, 255, 422, ""},
	{`PUT /mappings {"kind": "queue", "name": "#", "target": "local"}`, ideographs, 256, 422, "1024"},
	{`PUT /mappings {"kind": "accelerator", "name": "a", "target": "#"}`, letters, 1024, 422, ""},
	{`GET W/jobs?limit=#`, numeral, 1000, 400, ""},
	{`GET W/jobs?#`, items("tag=t#", "&"), 32, 400, ""},
	{`GET W/jobs/1/events?limit=#`, numeral, 1000, 400, ""},

	{`GET W/jobs/1/logs?limit=#`, numeral, 1000, 400, ""},
	{`GET W/jobs/1/logs?mode=text&q=#`, letters, 4096, 400, ""},
	{`GET W/jobs/1/logs?q=#`, items("w#", "+"), 256, 400, ""},
	{`GET W/jobs/1/logs/histogram?buckets=#`, numeral, 1000, 400, ""},
	{`PATCH W/log-settings {"retention_days": #}`, numeral, 36_500, 422, ""},
	{`PATCH W/log-settings {"max_job_size": "#Ki"}`, func(n int) string { return numeral(8192 - n) }, 4096, 422, "4Mi"},

	{`POST W/uploads {"files": [{"path": "#", "kind": "folder"}]}`, letters, 255, 422, ""},
	{`POST W/uploads {"files": [{"path": "#", "kind": "folder"}]}`, func(n int) string { return strings.Repeat("a/", 500) + letters(n-1000) }, 1024, 422, ""},
	{`POST W/assets/secrets {"name": "#", "value": "b"}`, letters, 128, 422, ""},
	{`POST W/assets/secrets {"name": "large", "value": "#"}`, letters, 32 << 10, 422, ""},
	{`POST W/assets/images {"name": "i", "image": "python:3", "description": "#"}`, ideographs, 1000, 422, ""},
	{`POST /runtimes/#/versions {"version": "1", "kind": "folder", "path": "/opt/a"}`, letters, 64, 422, ""},
	{`POST /runtimes/r/versions {"version": "#", "kind": "folder", "path": "/opt/a"}`, letters, 64, 422, ""},
	{`POST /runtimes/r/versions {"version": "1", "kind": "folder", "path": "/opt/a", "env": {#}}`, items(`"V#": "b"`, ","), 200, 422, ""},
	{`POST /runtimes/r/versions {"version": "2", "kind": "folder", "path": "/opt/a", "env": {"V": "#"}}`, letters, 16 << 10, 422, ""},
	{`POST /runtimes/r/versions {"version": "3", "kind": "folder", "path": "/opt/a", "description": "#"}`, ideographs, 500, 422, ""},
	{`GET /storage-plan?within=1m&checkpoint=#Ti`, numeral, 1024, 422, "1024 TiB"},
	{`GET /storage-plan?within=1m&checkpoint=1Gi&#`, items("tier=1#", "&"), 16, 422, ""},

	{`PATCH /pools/local {"min_run_time": "#s"}`, numeral, 7 * 86_400, 422, "168h"},
	{`PATCH /pools/local {"max_preempt_grace": "#s"}`, numeral, 3600, 422, "1h"},
	{`PATCH /pools/local {"start_timeout": "#s"}`, numeral, 86_400, 422, "24h"},
	{`PATCH /pools/local/labels {"nodes": ["n1"], "set": {#}}`, items(`"l#": "b"`, ","), 64, 422, ""},
	{`PATCH /pools/local/labels {"nodes": ["n1"], "set": {"l0": "#"}}`, ideographs, 317, 422, ""},
	{`GET /pools/local/map?limit=#`, numeral, 1000, 400, ""},
	{`GET /pools/local/queue?limit=#`, numeral, 1000, 400, ""},
	{`PUT W/quotas/local {"max_gpus": #}`, numeral, 100_000_000, 422, ""},
	{`PUT W/quotas/local {"max_memory": "#Ti"}`, numeral, 16_384, 422, ""},
	{`PUT W/quotas/local {"max_run_time": "#d"}`, numeral, 3650, 422, ""},
	{`GET /gpu-hours?by=day&from=2020-01-01&to=#`, func(n int) string { return time.Date(2020, 1, n, 0, 0, 0, 0, time.UTC).Format(time.DateOnly) }, 1100, 400, ""},
	{`POST /pools/local/maintenance {"kind": "cordon", "reason": "#"}`, ideographs, 200, 422, ""},
	{`POST /pools/local/maintenance {"kind": "cordon", "ends_at": "#"}`, inDays, 366, 422, "a year"},
	{`PUT /pools/local/check-settings {"wait": "#s"}`, numeral, 3600, 422, "1h"},
	{`PUT /pools/local/check-settings {"gpus_per_node": #}`, numeral, 64, 422, ""},
	{`PUT /pools/local/check-settings {"accelerator": "a", "accelerator_command": "#"}`, letters, 2000, 422, ""},

	{`POST /me/channels {"name": "#", "kind": "email", "target": "a@example.com"}`, letters, 63, 422, ""},
	{`POST /me/channels {"name": "many", "kind": "email", "target": "#"}`, items("a#@example.com", ","), 10, 422, ""},
	{`POST /me/channels {"name": "long", "kind": "email", "target": "#@example.com"}`, func(n int) string { return letters(n - 12) }, 254, 422, ""},
	{`POST /me/channels {"name": "hook", "kind": "webhook", "target": "https://example.invalid/#"}`, func(n int) string { return letters(n - 24) }, 4096, 422, ""},
	{`PUT /webhook-networks {"networks": [#]}`, items(`"192.0.2.#"`, ","), 200, 422, ""},
}

func TestLimitsOfSize(t *testing.T) {
	t.Parallel()
	modelstest.Each(t, func(t *testing.T, db *models.DB) {
		s := idleSite(t, db)
		for _, c := range sizeLimits {
			if c.words == "" {
				c.words = numeral(c.edge)
			}
			s.expectRefused(strings.Replace(c.request, "#", c.text(c.edge+1), 1), c.status, c.words)
			s.expectAccepted(strings.Replace(c.request, "#", c.text(c.edge), 1))
		}
	})
}

func TestLimitsOfNumber(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "trainyard.db")
	db, err := models.OpenSQLite(t.Context(), path)
	stopAt(t, err)
	raw, err := sql.Open(sqlite.DriverName, path)
	stopAt(t, err)
	t.Cleanup(func() { _, _ = raw.Close(), db.Close() })
	s := idleSite(t, db)
	for _, c := range []struct {
		request string
		edge    int
		status  int
		// table has the things, which differ in the column unique. All but the first and the last are copied there.
		table, unique string
	}{
		{`POST /tokens {"name": "t#"}`, 500, 409, "api_tokens", "hash"},
		{`POST W/roles {"name": "r#"}`, 100, 409, "roles", "name"},
		{`POST W/templates {"name": "t#", "spec": {"name": "a", "command": "b"}}`, 200, 409, "job_templates", "name"},
		{`PUT /mappings {"kind": "queue", "name": "q#", "target": "local"}`, 1000, 409, "mappings", "name"},
		{`POST /me/channels {"name": "c#", "kind": "email", "target": "a@example.com"}`, 20, 409, "channels", "name"},
		{`POST W/assets/datasets/data/versions {"path": "data"}`, 10_000, 409, "dataset_versions", "number"},
		{`POST W/assets/secrets {"name": "S#", "value": "b", "visibility": "workspace"}`, 5000, 409, "assets", "name"},
		{`POST /pools/local/maintenance {"kind": "cordon", "reason": "#", "starts_at": "` + inDays(30) + `"}`, 64, 422, "maintenances", "reason"},
	} {
		s.expectAccepted(strings.Replace(c.request, "#", "first", 1))
		copyLastRow(t, raw, c.table, c.unique, c.edge-1)
		s.expectAccepted(strings.Replace(c.request, "#", "last", 1))
		s.expectRefused(strings.Replace(c.request, "#", "past", 1), c.status, numeral(c.edge))
	}

	secrets := func(n int) string {
		return `PATCH W/defaults {"secrets": [` + items(`"Sfirst_1#0"`, ",")(n) + `]}`
	}
	s.expectRefused(secrets(51), 422, "50")
	s.expectAccepted(secrets(50))
}

func TestLimitsOfLargeRequests(t *testing.T) {
	t.Parallel()
	s := idleSite(t, modelstest.SQLite(t))
	s.expectRefused(`POST W/jobs {"name": "a", "array": "1-10000", "command": "`+letters(13_500)+`"}`, 422, "indexes with a spec of")

	// These bodies only declare their size. At the edge they are read, and refused for what they hold.
	for _, c := range []struct {
		path, words string
		edge        int64
	}{
		{"/workspaces/default/uploads/archive", "1 GiB", 1 << 30},
		{"/workspaces/default/uploads", "32 MiB", 32 << 20},
		{"/workspaces/default/uploads/chunks", "64 MiB", 64 << 20},
		{"/runtimes/r/archives?version=1&sha256=" + letters(64), "64 GiB", 64 << 30},
	} {
		for _, size := range []int64{c.edge, c.edge + 1} {
			request, reply := httptest.NewRequest("POST", v1+c.path, strings.NewReader("text")), httptest.NewRecorder()
			request.ContentLength = size
			request.Header.Set("Authorization", "Bearer "+s.token)
			s.handler.ServeHTTP(reply, request)
			if tooLarge := reply.Code == 413 && strings.Contains(reply.Body.String(), c.words); tooLarge != (size > c.edge) || reply.Code/100 != 4 {
				t.Errorf("%s with %d bytes: got %d %s", c.path, size, reply.Code, reply.Body)
			}
		}
	}
}

// copyLastRow fills a table up to so many rows, which by requests would take minutes.
func copyLastRow(t *testing.T, db *sql.DB, table, unique string, rows int) {
	var columns string
	var present int
	stopAt(t, db.QueryRow(`SELECT group_concat(name), (SELECT COUNT(*) FROM `+table+`) FROM pragma_table_info($1) WHERE name NOT IN ('id', $2)`, table, unique).Scan(&columns, &present))
	_, err := db.Exec(fmt.Sprintf(`WITH RECURSIVE copy(n) AS (SELECT %[4]d + 1 UNION ALL SELECT n + 1 FROM copy WHERE n < %[5]d)
		INSERT INTO %[1]s (%[2]s, %[3]s) SELECT iif(typeof(%[2]s) = 'text', %[2]s || '_' || n, n), %[3]s
		FROM copy, (SELECT * FROM %[1]s ORDER BY rowid DESC LIMIT 1)`, table, unique, columns, present, rows))
	stopAt(t, err)
}
