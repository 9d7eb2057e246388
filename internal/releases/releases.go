// Package releases keeps what each release promised, in testdata/VERSION, and holds
// today's code to it. Only tests use it; docs/compatibility.md says how.
package releases

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/internal/testenv"
)

var writing = flag.String("release", "", "write the folder of this `version`, such as v1.2.0, from today's code")

// Folder is the path of one release's files.
type Folder string

// Path returns the path of a file of the release.
func (f Folder) Path(name string) string { return filepath.Join(string(f), name) }

// Read returns a file of the release.
func (f Folder) Read(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(f.Path(name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// Write stores a file of the release.
func (f Folder) Write(t testing.TB, name string, data []byte) {
	t.Helper()
	if err := os.WriteFile(f.Path(name), data, 0o644); err != nil {
		t.Fatal(err)
	}
}

// WriteJSON stores a value as JSON.
func (f Folder) WriteJSON(t testing.TB, name string, value any) {
	t.Helper()
	data, err := json.MarshalIndent(value, "", "\t")
	if err != nil {
		t.Fatal(err)
	}
	f.Write(t, name, append(data, '\n'))
}

// Each runs check on every release. Under -release it first runs write on that one's folder.
func Each(t *testing.T, write, check func(*testing.T, Folder)) {
	t.Helper()
	data := filepath.Join(testenv.ModuleRoot(t), "internal", "releases", "testdata")
	if *writing != "" {
		if !regexp.MustCompile(`^v\d+\.\d+\.\d+$`).MatchString(*writing) {
			t.Fatalf("-release takes a version such as v1.2.0, not %q", *writing)
		}
		folder := filepath.Join(data, *writing)
		if err := os.MkdirAll(folder, 0o755); err != nil {
			t.Fatal(err)
		}
		if !t.Run("write", func(t *testing.T) { write(t, Folder(folder)) }) {
			return
		}
	}
	entries, err := os.ReadDir(data)
	if len(entries) == 0 {
		t.Fatalf("%s has no release: %v", data, err)
	}
	for _, entry := range entries {
		t.Run(entry.Name(), func(t *testing.T) { check(t, Folder(filepath.Join(data, entry.Name()))) })
	}
}

// KeepLines fails unless today's lines include all that each release has in the named file.
func KeepLines(t *testing.T, name string, today []string) {
	t.Helper()
	Each(t, func(t *testing.T, f Folder) { f.WriteLines(t, name, today) }, func(t *testing.T, f Folder) { f.ExpectLines(t, name, today) })
}

// WriteLines stores a set of lines.
func (f Folder) WriteLines(t testing.TB, name string, lines []string) {
	t.Helper()
	f.Write(t, name, []byte(strings.Join(slices.Compact(slices.Sorted(slices.Values(lines))), "\n")+"\n"))
}

// ExpectLines fails for each line of the file that today's lack. An empty file fails too.
func (f Folder) ExpectLines(t testing.TB, name string, today []string) {
	t.Helper()
	for line := range strings.SplitSeq(strings.TrimSuffix(string(f.Read(t, name)), "\n"), "\n") {
		if !slices.Contains(today, line) {
			t.Errorf("%s promises what has changed or gone: %s", name, line)
		}
	}
}
