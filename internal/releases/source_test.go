package releases

import (
	"crypto/sha256"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/internal/testenv"
)

// read returns the files of the module that match a pattern, by their paths.
func read(t *testing.T, pattern string) map[string][]byte {
	module, files := os.DirFS(testenv.ModuleRoot(t)), map[string][]byte{}
	names, err := fs.Glob(module, pattern)
	for _, name := range names {
		if err == nil {
			files[name], err = fs.ReadFile(module, name)
		}
	}
	if err != nil || len(files) == 0 {
		t.Fatalf("%s: %d files, %v", pattern, len(files), err)
	}
	return files
}

func TestPromisedMigrationsAreNotEdited(t *testing.T) {
	var sums []string
	for name, text := range read(t, "migrations/*/*.sql") {
		sums = append(sums, fmt.Sprintf("%s %x", name, sha256.Sum256(text)))
	}
	KeepLines(t, "migrations.txt", sums)
}

func TestPromisedGoAPI(t *testing.T) {
	for _, folder := range []string{"client", "jobspec"} {
		var lines []string
		for name, text := range read(t, filepath.Join(folder, "*.go")) {
			if !strings.HasSuffix(name, "_test.go") {
				lines = append(lines, exported(t, text)...)
			}
		}
		KeepLines(t, "go-"+folder+".txt", lines)
	}
}

// exported has a line for each thing that another package can name. Parameters' names are no part of it.
func exported(t *testing.T, source []byte) (lines []string) {
	file, err := parser.ParseFile(token.NewFileSet(), "", source, parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	add := func(name, format string, args ...any) {
		if ast.IsExported(name) {
			lines = append(lines, strings.TrimSpace(fmt.Sprintf(format, args...)))
		}
	}
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.FuncDecl:
			if name := node.Name.Name; node.Recv == nil {
				add(name, "func %s%s", name, signature(node.Type))
			} else if receiver := types.ExprString(node.Recv.List[0].Type); ast.IsExported(strings.TrimPrefix(receiver, "*")) {
				add(name, "func (%s) %s%s", receiver, name, signature(node.Type))
			}
		case *ast.TypeSpec:
			name := node.Name.Name
			structure, isStruct := node.Type.(*ast.StructType)
			if !isStruct {
				add(name, "type %s %s", name, typeText(node.Type))
				break
			}
			add(name, "type %s struct", name)
			for _, field := range structure.Fields.List {
				if len(field.Names) == 0 {
					add(name, "type %s embeds %s", name, typeText(field.Type))
				}
				for _, key := range field.Names {
					if key.IsExported() {
						add(name, "type %s has %s %s", name, key, typeText(field.Type))
					}
				}
			}
		case *ast.ValueSpec:
			for _, name := range node.Names {
				add(name.Name, "value %s %s", name, typeText(node.Type))
			}
		default:
			return true
		}
		return false
	})
	return lines
}

func typeText(expression ast.Expr) string {
	switch expression := expression.(type) {
	case nil:
		return ""
	case *ast.FuncType:
		return "func" + signature(expression)
	}
	return types.ExprString(expression)
}

func signature(function *ast.FuncType) string {
	list := func(fields *ast.FieldList) string {
		var kinds []string
		for i := 0; fields != nil && i < len(fields.List); i++ {
			kinds = append(kinds, slices.Repeat([]string{typeText(fields.List[i].Type)}, max(1, len(fields.List[i].Names)))...)
		}
		return "(" + strings.Join(kinds, ", ") + ")"
	}
	return list(function.Params) + strings.TrimSuffix(" "+list(function.Results), " ()")
}

func TestExportedListsWhatCallersDependOn(t *testing.T) {
	got := exported(t, []byte(`package p
const Limit, hidden Size = 1, 2
type Job struct { Base; ID, Owner int64; secret string }
type local struct { ID int }
func (j *Job) Wait(a, b int, seen func(job Job)) (err error) { var Inner int }
func (local) Wait() {}`))
	want := []string{"value Limit Size", "type Job struct", "type Job embeds Base", "type Job has ID int64", "type Job has Owner int64",
		"func (*Job) Wait(int, int, func(Job)) (error)"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
