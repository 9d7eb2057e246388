package e2e

import (
	"archive/zip"
	"bytes"
	"database/sql"
	"encoding/json"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/libtnb/sqlite"

	"github.com/trainyard/trainyard/internal/releases"
	"github.com/trainyard/trainyard/internal/testenv"
	"github.com/trainyard/trainyard/migrations"
	"github.com/trainyard/trainyard/models/modelstest"
)

// emptyTables are those that a data set cannot fill, with the reason.
var emptyTables = map[string]string{
	"tunnels":        "rows last as long as a connection",
	"tunnel_chunks":  "rows last as long as a connection",
	"probes":         "rows last as long as a readiness check",
	"objects":        "needs an S3 bucket",
	"stored_outputs": "needs a cluster",
	"mapped_roles":   "needs an identity provider",
}

// writeDataSets has today's binary make the data sets of a release.
func writeDataSets(t *testing.T, f releases.Folder) {
	t.Run("sqlite", func(t *testing.T) {
		t.Parallel()
		s := startServer(t, asReleased)
		db := openSQL(t, sqlite.DriverName, filepath.Join(s.dataDir, "trainyard.db")+"?_pragma=busy_timeout(60000)")
		s.writeRecord(f, "sqlite.json", db)
		// Free pages would keep what has been deleted.
		_, err := db.Exec("VACUUM")
		check(t, err)
		check(t, db.Close())
		s.operate(0, "Jobs:", "backup", f.Path("sqlite-backup.tar.zst"), "--overwrite")
		f.Write(t, "sqlite.zip", s.zipDataFolder())
	})
	t.Run("postgres", func(t *testing.T) {
		t.Parallel()
		address := modelstest.PostgresURL(t)
		s := startServer(t, asReleased, withDatabase(address))
		s.writeRecord(f, "postgres.json", openSQL(t, "pgx", address))
		f.Write(t, "postgres.sql", s.impersonal("the dump", dumpSchema(t, address)))
		f.Write(t, "postgres.zip", s.zipDataFolder())
	})
}

func openSQL(t *testing.T, driver, source string) *sql.DB {
	db, err := sql.Open(driver, source)
	check(t, err)
	t.Cleanup(func() { check(t, db.Close()) })
	return db
}

// writeRecord fills the server, records its answers, and leaves it shut down.
func (s *server) writeRecord(f releases.Folder, name string, db *sql.DB) {
	then, routes := s.fillDataSet()
	s.makeTimeless(db)
	then.Answers = map[string]any{}
	for _, route := range routes {
		then.Answers[route] = s.bearer(then.AdminToken, "").answer(route)
	}
	delete(then.Answers["/pools/lab"].(map[string]any), "error") // each server finds out anew that it is unreachable
	then.Caught = s.catchJobs()
	s.shutDown()
	for _, p := range s.orphans {
		_ = p.Kill() // it may have died with its runner
	}
	s.makeTimeless(db)
	_, err := db.Exec("UPDATE leases SET expires_at = $1", time.Unix(0, 0).UTC())
	check(s.t, err)
	s.expectRowsInEveryTable(db)
	text, err := json.Marshal(then)
	check(s.t, err)
	s.impersonal(name, text)
	f.WriteJSON(s.t, name, then)
}

// makeTimeless moves on the times at which rows expire, and moves GPU hours back, since a report leaves out
// the future. With the leases' ends, they are all that the binary has not written itself.
func (s *server) makeTimeless(db *sql.DB) {
	farAhead := time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)
	for table, column := range map[string]string{"sessions": "expires_at", "api_tokens": "expires_at", "deliveries": "queued_at"} {
		_, err := db.Exec("UPDATE "+table+" SET "+column+" = $1", farAhead)
		check(s.t, err)
	}
	_, err := db.Exec("DELETE FROM gpu_hours WHERE hour > (SELECT MIN(hour) FROM gpu_hours)")
	check(s.t, err)
	_, err = db.Exec("UPDATE gpu_hours SET hour = $1", time.Date(2020, 1, 1, 12, 0, 0, 0, time.UTC))
	check(s.t, err)
}

func (s *server) expectRowsInEveryTable(db *sql.DB) {
	tables, err := migrations.Tables(s.t.Context(), migrations.Latest())
	check(s.t, err)
	for _, table := range tables {
		var rows int
		check(s.t, db.QueryRow("SELECT COUNT(*) FROM "+table.Name).Scan(&rows))
		if rows == 0 && emptyTables[table.Name] == "" {
			s.t.Errorf("the table %s is empty: fill it in fillDataSet, or give the reason in emptyTables", table.Name)
		}
	}
}

// impersonal fails the test if data tells of the machine that wrote it.
func (s *server) impersonal(what string, data []byte) []byte {
	host, _ := os.Hostname()
	home, _ := os.UserHomeDir()
	for _, private := range []string{scratch, testenv.ModuleRoot(s.t), home + "/", `"` + host + `"`, `'` + host + `'`, " " + host + " "} {
		if at := bytes.Index(data, []byte(private)); at >= 0 {
			s.t.Errorf("%s has %q, in %q", what, private, data[max(0, at-200):min(len(data), at+200)])
		}
	}
	return data
}

// zipDataFolder leaves out local/, which has copies of the program and the runners' folders.
func (s *server) zipDataFolder() []byte {
	folder, kept := os.DirFS(s.dataDir), fstest.MapFS{}
	check(s.t, fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case name == "local":
			return fs.SkipDir
		case err != nil || entry.IsDir() || slices.Contains([]string{"server.lock", "trainyard.db-shm"}, name):
			return err
		}
		data, err := fs.ReadFile(folder, name)
		kept[name] = &fstest.MapFile{Data: s.impersonal(name, data), Mode: 0o600}
		return err
	}))
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	check(s.t, archive.AddFS(kept))
	check(s.t, archive.Close())
	return packed.Bytes()
}

// dumpSchema returns plain SQL that builds the schema's tables wherever the search path leads.
func dumpSchema(t *testing.T, address string) []byte {
	parsed, err := url.Parse(address)
	check(t, err)
	query := parsed.Query()
	schema := query.Get("search_path")
	query.Del("search_path")
	parsed.RawQuery = query.Encode()
	cmd := exec.Command(testenv.Program(t, "pg_dump"), "--schema", schema, "--rows-per-insert", "100", "--no-owner", "--no-privileges", parsed.String())
	cmd.Stderr = os.Stderr
	dump, err := cmd.Output()
	check(t, err)
	_, body, _ := strings.Cut(string(dump), "CREATE SCHEMA "+schema+";")
	body = regexp.MustCompile(`(?m)^(--\n-- .*\n--|\\unrestrict .*|SET default_table.*)\n+`).ReplaceAllString(body, "")
	return []byte(strings.TrimSpace(strings.ReplaceAll(body, schema+".", "")) + "\n")
}
