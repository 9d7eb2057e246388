package server

import (
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

// onlyInTheConsole gives the reason why the API does without a use case.
var onlyInTheConsole = map[string]string{
	"Access.BeginSSO":        "needs a browser; its users make an API token",
	"Access.FinishSSO":       "needs a browser; its users make an API token",
	"Access.GrantableLevels": "greys out choices that createRole would refuse",
	"Files.NewDraft":         "takes a form's files; the API has createUpload and uploadArchive",
	"Jobs.Check":             "dryRunJob does this and more",
	"Jobs.CloneOfDeleted":    "saves a form whose job was deleted meanwhile; a client still has the spec for submitJob",
	"Jobs.Get":               "getJob, which can also wait",
	"Pools.Announcements":    "the banner of maintenance, which listWorkspacePools has for each pool",
	"Pools.Visible":          "listWorkspacePools, for all of one's workspaces together",
}

// useCasesCalledIn finds each x.Service.Method in a package's code.
func useCasesCalledIn(t *testing.T, folder string) map[string]bool {
	names, err := filepath.Glob(filepath.Join(folder, "*.go"))
	if err != nil {
		t.Fatal(err)
	}
	called := map[string]bool{}
	for _, name := range names {
		if strings.HasSuffix(name, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			method, ok := node.(*ast.SelectorExpr)
			if !ok {
				continue
			}
			if service, ok := method.X.(*ast.SelectorExpr); ok && isUseCase(service.Sel.Name, method.Sel.Name) {
				called[service.Sel.Name+"."+method.Sel.Name] = true
			}
		}
	}
	return called
}

func isUseCase(service, method string) bool {
	_, found := reflect.TypeFor[Services]().FieldByName(service)
	return found && ast.IsExported(method)
}

// The console and the API reach data only through the services, with the same types for filters and forms.
func TestTheAPIHasEveryUseCaseOfTheConsole(t *testing.T) {
	inAPI, excused := useCasesCalledIn(t, "."), maps.Clone(onlyInTheConsole)
	for useCase := range useCasesCalledIn(t, "../frontend") {
		if inAPI[useCase] {
			continue
		}
		if excused[useCase] == "" {
			t.Errorf("the console calls %s, and no operation of the API does; add one, and a command for it", useCase)
		}
		delete(excused, useCase)
	}
	for useCase := range excused {
		t.Errorf("%s needs no excuse any more", useCase)
	}
}
