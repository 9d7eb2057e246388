package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
)

func TestTemplates(t *testing.T) {
	eachDatabase(t, func(t *testing.T, database serverOption) {
		server := startServer(t, database)
		ann, bob := server.member("ann", "vision", "developer"), server.member("bob", "vision", "developer")
		ann.createAsset(client.Secrets, client.AssetFields{Name: "TOKEN", Value: new("swordfish")})
		file := filepath.Join(t.TempDir(), "job.yaml")
		check(t, os.WriteFile(file, []byte("name: base\ncommand: echo $WORD${TOKEN+ and a secret}\nsecrets: [TOKEN]\nroles: [{cpus: 0.5, memory: 1Gi}]\n"), 0o644))
		private := decodeJSON[client.Template](t, ann.cli("template", "save", "base", file, "--json"))
		if _, err := bob.Template(t.Context(), "vision", private.ID); !client.HasStatus(err, 404) {
			t.Errorf("another's private template gave %v", err)
		}
		if shared := decodeJSON[client.Template](t, ann.cli("template", "save", "base", file, "--share", "--json")); shared.ID != private.ID {
			t.Errorf("saving again made template %d beside %d", shared.ID, private.ID)
		}
		for who, want := range map[*user]string{ann: "hi and a secret\n", bob: "hi\n"} {
			if got := who.cli("template", "submit", "base", "-e", "WORD=hi", "--follow"); got != want {
				t.Errorf("the job printed %q, want %q", got, want)
			}
		}
		if err := bob.DeleteTemplate(t.Context(), "vision", private.ID); !client.HasStatus(err, 403) {
			t.Errorf("deleting another's template gave %v", err)
		}
		ann.cli("template", "delete", "base")
		if list, err := ann.Templates(t.Context(), "vision"); err != nil || len(list.Templates) > 0 {
			t.Errorf("after the delete there are %+v (%v)", list, err)
		}
	})
}

func TestBrowserCreatesTaskWithAssets(t *testing.T) {
	t.Parallel()
	server := startServer(t, withStorage)
	needNamespaces(t, server)
	server.putOnStorage("default/faces/a", "one")
	server.registerStorage("default")
	server.admin.createAsset(client.Datasets, client.AssetFields{Name: "faces", Path: new("faces")})
	server.admin.createAsset(client.Secrets, client.AssetFields{Name: "TOKEN", Value: new("swordfish")})

	b := openBrowser(t, server)
	b.signInAt("/workspaces/default/jobs/new")
	b.fill("Name", "with assets")
	b.fill("Tags", "paper, v2")
	b.fill("Command", "cat /mnt/faces/a; echo $TOKEN")
	for _, fold := range []string{"more-datasets", "more-environment", "as-file", "as-template"} {
		b.clickOn(`document.querySelector("#` + fold + ` > summary")`)
	}
	b.click("Add a dataset")
	b.await(`document.activeElement.value = "faces"`)
	b.fill("Mount path", "/mnt/faces")
	b.clickOn(`document.querySelector("[name=secrets]")`)
	b.awaitText("#yaml", "- TOKEN")
	b.awaitText("#yaml", "mount_path: /mnt/faces")
	b.fill("Template's name", "base")
	b.click("Save template")
	b.awaitText("[data-saved]", "Saved the template base")

	b.visit("/workspaces/default/jobs/new?template=1")
	b.follow("OK")
	submitted := job{server.admin, 1}
	ended := submitted.awaitState(client.Succeeded)
	submitted.expectTexts("worker-0", "one", "***")
	if !slices.Equal(ended.Spec.Tags, []string{"paper", "v2"}) || ended.Spec.Visibility != jobspec.Private {
		t.Errorf("the job's spec is %+v", ended.Spec)
	}
	b.awaitText(".details", "faces, version 1")
}
