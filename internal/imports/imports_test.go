// Package imports_test checks the direction of the module's imports.
package imports_test

import (
	"fmt"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

const module = "github.com/trainyard/trainyard/"

// layers are the top folders. Tests aside, each may import only those after it.
var layers = []string{
	"tools", "e2e", "cmd", "server", "frontend", "service", "scheduler", "runner", "rbac", "models",
	"client", "logs", "examples", "jobspec", "migrations", "docs", "internal",
}

// barred lists what a folder may not reach, even through other packages of ours.
var barred = map[string][]string{
	"runner":            {"models"},
	"scheduler/plan":    {"models", "scheduler/engine/local"},
	"scheduler/verdict": {"models"},
	// Whatever the binary links, every runner pays for at its start.
	"cmd": {"testing", "github.com/testcontainers", "github.com/chromedp", "pgregory.net", "github.com/getkin"},
}

// graph has the imports of each of our packages, with the module's prefix left off.
type graph map[string][]string

// readGraph reads the files of every platform, which go list would not.
func readGraph(t *testing.T, sources fs.FS) graph {
	g := graph{}
	err := fs.WalkDir(sources, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "testdata"):
			return fs.SkipDir
		case !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		text, err := fs.ReadFile(sources, name)
		if err != nil {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, text, parser.ImportsOnly)
		if err != nil {
			return err
		}
		imports := g[path.Dir(name)]
		for _, spec := range file.Imports {
			imports = append(imports, strings.TrimPrefix(strings.Trim(spec.Path.Value, "\"`"), module))
		}
		slices.Sort(imports)
		g[path.Dir(name)] = slices.Compact(imports)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func within(name, folder string) bool { return name == folder || strings.HasPrefix(name, folder+"/") }

func layerOf(name string) int {
	return slices.IndexFunc(layers, func(layer string) bool { return within(name, layer) })
}

// route returns a chain of imports that ends inside the folder, or "".
func (g graph) route(from, folder string, seen map[string]bool) string {
	if within(from, folder) {
		return from
	}
	if !seen[from] {
		seen[from] = true
		for _, next := range g[from] {
			if rest := g.route(next, folder, seen); rest != "" {
				return from + " → " + rest
			}
		}
	}
	return ""
}

func (g graph) faults() (faults []string) {
	for _, from := range slices.Sorted(maps.Keys(g)) {
		if layerOf(from) < 0 {
			faults = append(faults, from+" has no place in the layers")
		}
		for _, to := range g[from] {
			if layer := layerOf(to); layer >= 0 && layer < layerOf(from) {
				faults = append(faults, fmt.Sprintf("%s imports upward, %s", from, to))
			}
		}
		for folder, targets := range barred {
			for _, target := range targets {
				if route := g.route(from, target, map[string]bool{}); within(from, folder) && route != "" {
					faults = append(faults, "barred: "+route)
				}
			}
		}
	}
	return faults
}

func TestImportsRunDownward(t *testing.T) {
	g := readGraph(t, os.DirFS("../.."))
	if g.route("cmd/trainyard", "jobspec", map[string]bool{}) == "" {
		t.Fatal("the module's sources were not found")
	}
	for _, fault := range g.faults() {
		t.Error(fault)
	}
}

func TestFaultsAreFound(t *testing.T) {
	importing := func(name string) *fstest.MapFile {
		return &fstest.MapFile{Data: fmt.Appendf(nil, "package p\nimport %q", name)}
	}
	got := readGraph(t, fstest.MapFS{
		"cmd/trainyard/main.go": importing("testing"),
		"logs/up_darwin.go":     importing(module + "service/jobs"),
		"logs/up_test.go":       importing(module + "server"),
		"rbac/down.go":          importing(module + "models"),
		"runner/wire/wire.go":   importing(module + "rbac"),
		"util/util.go":          importing("fmt"),
	}).faults()
	want := []string{
		"barred: cmd/trainyard → testing",
		"logs imports upward, service/jobs",
		"barred: runner/wire → rbac → models",
		"util has no place in the layers",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
