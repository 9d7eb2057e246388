package frontend

import "testing"

func TestAssetPages(t *testing.T) {
	const base = "/workspaces/default/assets/"
	s := newSite(t)
	alice, bob, guest := s.member("alice", "developer"), s.member("bob", "developer"), s.member("guest", "visitor")
	alice.get(base + "datasets").expect(200).has("Ask an account admin").lacks("Create dataset")
	alice.get("/storage").expect(403)
	alice.get(base + "models").expect(404)
	s.admin.post("/storage", "name", "nfs", "kind", "nfs", "mount_path", "/mnt/nfs").expect(422).has("SERVER:/PATH", `value="/mnt/nfs"`)
	s.admin.post("/storage", "name", "nfs", "kind", "host", "mount_path", "/mnt/nfs").expect(303)
	s.admin.post("/storage/nfs/grants", "workspace", "default", "folder", "team").expect(303)

	alice.post(base+"datasets", "name", "d", "path", "v1", "visibility", "workspace", "description", "<b>bold").expect(303)
	alice.post(base+"datasets/d/versions", "path", "..").expect(422)
	alice.post(base+"datasets/d/versions", "path", "v2").expect(303)
	alice.get(base+"datasets/d").expect(200).has("/mnt/nfs/team/v1", "/mnt/nfs/team/v2", "Add version", "Delete dataset")
	bob.get(base+"datasets/d").expect(200).has("&lt;b&gt;bold").lacks("Add version", "Delete dataset", "Save")
	bob.post(base+"datasets/d", "description", "mine").expect(403)
	guest.get(base + "datasets").expect(200).has("version 2").lacks("Create dataset")

	alice.post(base+"secrets", "name", "a b", "value", "hunter2").expect(422).lacks("hunter2")
	alice.post(base+"secrets", "name", "A", "value", "hunter2").expect(303)
	alice.post(base+"secrets/A", "value", "", "description", "kept").expect(303)
	alice.get(base + "secrets/A").expect(200).has("kept").lacks("hunter2")
	bob.get(base + "secrets/A").expect(404)
	alice.post(base+"code", "name", "repo", "url", "https://example.com/a.git", "token", "hunter2", "known_hosts", "", "deploy_key", "").expect(303)
	alice.get(base + "code/repo").expect(200).has("Remove the stored token").lacks("hunter2")

	s.admin.post("/workspaces/default/settings/defaults", "cache_path", "..").expect(422).has("Log retention")
	s.admin.post("/workspaces/default/settings/defaults", "cache_path", "cache", "visibility", "workspace").expect(303)
	s.admin.get("/workspaces/default/settings").expect(200).has("/mnt/nfs/team/cache")
	s.admin.post("/storage/nfs/grants/default/revoke").expect(409).has("the dataset d", "Force this")
	s.admin.post("/storage/nfs/grants/default/revoke", "force", "on").expect(303)
	alice.get(base + "datasets/d").expect(200).has("no longer granted")
}
