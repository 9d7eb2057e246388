package e2e

import (
	"strings"
	"testing"

	"github.com/trainyard/trainyard/client"
)

func TestAssetsInATerminal(t *testing.T) {
	t.Parallel()
	server := startServer(t, withStorage)
	needNamespaces(t, server)
	server.putOnStorage("vision/v1/a", "one")
	server.putOnStorage("vision/v2/a", "two")
	ann, bob := server.member("ann", "vision", "developer").desk(), server.member("bob", "vision", "developer").desk()
	admin := server.signIn("admin", "vision").desk()

	ann.exits(1, "storage", "add", "disk", server.storagePath()).says("only an account admin")
	admin.exits(0, "storage", "add", "disk", server.storagePath())
	admin.exits(0, "storage", "grant", "disk", "--folder", "vision").says("only their datasets")
	ann.exits(0, "storage", "list").hasRow("disk host " + server.storagePath("vision") + " no only their datasets")

	ann.exits(0, "dataset", "create", "faces", "--path", "v1")
	ann.exits(0, "dataset", "add-version", "faces", "v2", "--note", "cleaned")
	ann.exits(0, "dataset", "get", "faces").hasRow("Version 2: " + server.storagePath("vision/v2") + " cleaned")
	ann.exits(0, "image", "create", "torch", "--image", "pytorch/pytorch:2.10", "--visibility", "workspace")
	ann.typing("barracuda").exits(0, "code", "create", "repo", "--url", "http://127.0.0.1:1/repo.git", "--token-file", "-")
	ann.exits(2, "secret", "create", "TOKEN", "swordfish").says("never an argument")
	ann.typing("swordfish").exits(0, "secret", "create", "TOKEN")
	for name, args := range map[string][]string{"repo": {"code", "get", "repo", "--json"}, "TOKEN": {"secret", "list"}} {
		if text := ann.exits(0, args...).output(); !strings.Contains(text, name) || strings.Contains(text, "barracuda") || strings.Contains(text, "swordfish") {
			t.Errorf("%q printed %s", args, text)
		}
	}
	admin.exits(0, "workspace", "defaults", "--secrets", "TOKEN", "--image", "torch").hasRow("Secrets: TOKEN")
	ann.exits(0, "run", "--dataset", "faces@1:/d", "--", "sh", "-c", `cat /d/a; echo ${#TOKEN} $TOKEN`).prints("one\n9 ***\n")

	// Until it is shared, bob has no way to it.
	readInPlace := []string{"run", "--", "cat", server.storagePath("vision/v2/a")}
	bob.exits(1, "dataset", "get", "faces")
	bob.exits(1, "dataset", "create", "mine", "--path", "v2").says("overlaps another member's dataset")
	bob.exits(1, readInPlace...)
	bob.exits(0, "run", "--", "sh", "-c", `echo weights > "$TRAINYARD_OUTPUT_DIR/model"`)
	bob.exits(0, "job", "save", "3", "--dataset", "model")
	bob.exits(0, "run", "--dataset", "model", "--", "cat", "/mnt/data/model/model").prints("weights\n")
	bob.exits(0, "dataset", "delete", "model")
	ann.exits(0, "dataset", "set", "faces", "--visibility", "workspace")
	bob.exits(0, "run", "--dataset", "faces", "--", "cat", "/mnt/data/faces/a").prints("two\n")
	bob.exits(1, "dataset", "delete", "faces").says("datasets.manage")
	admin.exits(0, "storage", "grant", "disk", "--folder", "vision", "--open").says("all of it")
	bob.exits(0, readInPlace...).prints("two\n")

	ann.exits(1, "image", "delete", "torch").says("default image")
	ann.exits(0, "image", "delete", "torch", "--force")
	admin.exits(1, "storage", "revoke", "disk").says("the dataset faces")
	ann.exits(0, "dataset", "delete", "faces")
	admin.exits(0, "storage", "revoke", "disk")
	admin.exits(0, "storage", "remove", "disk")
}

func TestAnAdminsTokenForOneWorkspaceSeesItsPools(t *testing.T) {
	t.Parallel()
	server := startServer(t)
	_, err := server.admin.CreateUser(t.Context(), client.NewUser{Username: "second", Password: password, Admin: true})
	check(t, err)
	second := server.signIn("second", "default") // who is no member
	second.token = second.call("POST", "/api/v1/tokens", `{"name": "ci", "workspace": "default"}`).expect(201).object()["token"].(string)
	second.call("GET", "/api/v1/pools/local/queue", "").expect(200)
	second.call("GET", "/api/v1/storage", "").expect(403)
}
