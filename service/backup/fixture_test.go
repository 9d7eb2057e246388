package backup

import (
	"bytes"
	"database/sql"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/libtnb/sqlite"

	"github.com/trainyard/trainyard/migrations"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/models/modelstest"
)

var firstKey, otherKey = strings.Repeat("k", 32), strings.Repeat("o", 32)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// site is the folder and database of an installation, which may be empty.
type site struct {
	t *testing.T
	Target
}

func newSite(t *testing.T, kind string) *site {
	dir := t.TempDir()
	s := &site{t, Target{DataDir: dir, KeyFile: filepath.Join(dir, "secret.key"), Host: "here"}}
	if s.Database.SQLite = filepath.Join(dir, "trainyard.db"); kind == "postgres" {
		s.Database.Postgres = modelstest.PostgresURL(t)
	}
	return s
}

func eachKind(t *testing.T, test func(t *testing.T, kind string)) {
	t.Parallel()
	for _, kind := range []string{"sqlite", "postgres"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			test(t, kind)
		})
	}
}

// filledSite has two rows in every table of a schema version, whatever the tables are.
// All numbers in a row are its id, and all texts alike, so every reference holds.
func filledSite(t *testing.T, version int64) *site {
	s := newSite(t, "sqlite")
	db, err := sql.Open(sqlite.DriverName, s.Database.SQLite+"?_time_format=sqlite")
	check(t, err)
	conn, err := db.Conn(t.Context())
	check(t, err)
	run := func(statement string, args ...any) {
		_, err := conn.ExecContext(t.Context(), statement, args...)
		check(t, err)
	}
	run("BEGIN")
	check(t, migrations.Replay(t.Context(), conn, false, 0, version))
	tables, err := migrations.Tables(t.Context(), version)
	check(t, err)
	for _, table := range slices.DeleteFunc(tables, func(table migrations.Table) bool { return table.Name == "objects" || table.Name == "leases" }) {
		run("DELETE FROM " + table.Name)
		for id := int64(1); id <= 2; id++ {
			var row []any
			for _, column := range table.Columns {
				var kind string
				var required bool
				check(t, conn.QueryRowContext(t.Context(), `SELECT type, "notnull" OR pk FROM pragma_table_info(?) WHERE name = ?`, table.Name, column).Scan(&kind, &required))
				if row = append(row, sample(kind, id)); !required && (id == 2 || column == "object") {
					row[len(row)-1] = nil
				}
			}
			run("INSERT OR IGNORE INTO "+table.Name+" VALUES (?"+strings.Repeat(", ?", len(row)-1)+")", row...)
		}
	}
	run("UPDATE sqlite_sequence SET seq = 40 WHERE name = 'jobs'") // as if later ones were deleted
	run("COMMIT")
	check(t, conn.Close())
	check(t, db.Close())
	s.write("secret.key", firstKey+"\n")
	return s
}

func sample(kind string, id int64) any {
	switch kind {
	case "TEXT":
		return fmt.Sprintf("'ü\"\\\t\n%d", id)
	case "BLOB":
		return [][]byte{{0, 0xff}, {}}[id-1]
	case "BOOLEAN":
		return id == 1
	case "DATETIME":
		return time.Date(2026, 3, 29, 1, 59, int(id), 123456000*int(id-1), time.UTC)
	case "REAL", "DOUBLE PRECISION":
		return 1.5 * float64(id)
	}
	return id
}

func (s *site) write(name, text string) {
	path := filepath.Join(s.DataDir, name)
	check(s.t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(s.t, os.WriteFile(path, []byte(text), 0o644))
}

func (s *site) keys() []string {
	text, _ := os.ReadFile(filepath.Join(s.DataDir, "secret.key"))
	return strings.Fields(string(text))
}

func (s *site) backUp(changes ...func(*Source)) ([]byte, *Summary) {
	s.t.Helper()
	source := Source{Database: s.Database, DataDir: s.DataDir, Keys: s.keys(), Program: "test"}
	for _, change := range changes {
		change(&source)
	}
	var out bytes.Buffer
	summary, err := Write(s.t.Context(), source, &out)
	check(s.t, err)
	return out.Bytes(), summary
}

func (s *site) restore(backup []byte) error {
	target := s.Target
	target.Keys = append(target.Keys, s.keys()...)
	_, err := Restore(s.t.Context(), bytes.NewReader(backup), target)
	return err
}

// rows describes every row and counter, alike on both databases. It is empty without an installation.
func (s *site) rows() (rows []string) {
	s.t.Helper()
	if _, err := os.Stat(s.Database.SQLite); s.Database.Postgres == "" && err != nil {
		return nil
	}
	export, err := models.OpenExport(s.t.Context(), s.Database, nil)
	if err != nil && strings.Contains(err.Error(), "holds no installation") {
		return nil
	}
	check(s.t, err)
	defer func() { check(s.t, export.Close()) }()
	for _, table := range export.Tables {
		rows = append(rows, fmt.Sprint("last id of ", table.Name, " ", export.Counters[table.Name]))
		check(s.t, export.Rows(s.t.Context(), table, func(page [][]any) error {
			for _, row := range page {
				for i, value := range row {
					if truth, ok := value.(bool); ok {
						row[i] = map[bool]int{true: 1}[truth]
					}
				}
				rows = append(rows, fmt.Sprintf("%s %v", table.Name, row))
			}
			return nil
		}))
	}
	slices.Sort(rows)
	return rows
}

// files describes the files and links below a folder of the site, but for the database.
func (s *site) files(folder string) (files []string) {
	dir := filepath.Join(s.DataDir, folder)
	check(s.t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasPrefix(entry.Name(), "trainyard.db") {
			return err
		}
		content, _ := os.Readlink(path)
		if entry.Type().IsRegular() {
			data, _ := os.ReadFile(path)
			content = string(data)
		}
		info, err := entry.Info()
		files = append(files, fmt.Sprintf("%s %v %s", path[len(dir)+1:], info.Mode(), content))
		return err
	}))
	return files
}

func expectSame(t *testing.T, got, want []string) {
	t.Helper()
	for _, line := range slices.Concat(got, want) {
		if inGot := slices.Contains(got, line); inGot != slices.Contains(want, line) {
			t.Errorf("%s %.300q", map[bool]string{true: "extra", false: "missing"}[inGot], line)
		}
	}
}

func expectError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %v, want %q", err, words)
	}
}
