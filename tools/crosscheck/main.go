// Crosscheck type-checks a module for other platforms, in a tenth of the time
// that compiling all its libraries for each would take.
//
//	crosscheck DIR GOOS/GOARCH…
package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"log"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/tools/go/packages"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) < 3 {
		log.Fatal("usage: crosscheck DIR GOOS/GOARCH…")
	}
	dir, err := filepath.Abs(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	failed := false
	for _, platform := range os.Args[2:] {
		faults, err := check(dir, platform)
		if err != nil {
			log.Fatal(err)
		}
		for _, fault := range faults {
			fmt.Printf("%s: %s\n", platform, fault)
			failed = true
		}
	}
	if failed {
		os.Exit(1)
	}
}

// check returns the errors in the module's own packages.
func check(dir, platform string) (faults []packages.Error, err error) {
	system, arch, _ := strings.Cut(platform, "/")
	own, err := packages.Load(&packages.Config{
		Mode: packages.LoadAllSyntax &^ packages.NeedTypesInfo,
		Dir:  dir,
		Env:  append(os.Environ(), "GOOS="+system, "GOARCH="+arch, "CGO_ENABLED=0"),
		ParseFile: func(files *token.FileSet, name string, source []byte) (*ast.File, error) {
			file, err := parser.ParseFile(files, name, source, parser.SkipObjectResolution)
			if err == nil && !strings.HasPrefix(name, dir+string(filepath.Separator)) {
				dropBodies(file)
			}
			return file, err
		},
	}, "./...")
	for _, p := range own {
		faults = append(faults, p.Errors...)
	}
	return faults, err
}

// dropBodies leaves of a library only what its importers need.
func dropBodies(file *ast.File) {
	for _, declaration := range file.Decls {
		if function, ok := declaration.(*ast.FuncDecl); ok {
			function.Body = nil
		}
	}
}
