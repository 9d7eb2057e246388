package e2e

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
)

// withStorage makes a folder beside the data folder, for registerStorage.
func withStorage(s *server) { check(s.t, os.Mkdir(s.storagePath(), 0o755)) }

func (s *server) storagePath(parts ...string) string {
	return filepath.Join(append([]string{s.home, "disk"}, parts...)...)
}

// putOnStorage writes a file that any user may change, in folders of the same kind.
func (s *server) putOnStorage(name, text string) {
	path := s.storagePath(name)
	check(s.t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(s.t, os.WriteFile(path, []byte(text+"\n"), 0o644))
	for ; path != s.home; path = filepath.Dir(path) {
		check(s.t, os.Chmod(path, 0o777))
	}
}

// registerStorage registers the folder, and grants a workspace the part that has its name.
func (s *server) registerStorage(workspace string) {
	_, err := s.admin.CreateStorage(s.t.Context(), client.NewStorage{Name: "disk", Kind: client.HostPath, MountPath: s.storagePath()})
	check(s.t, err)
	_, err = s.admin.GrantStorage(s.t.Context(), workspace, "disk", client.StorageTerms{Folder: workspace}, false)
	check(s.t, err)
}

func (u *user) createAsset(kind client.AssetKind, fields client.AssetFields) {
	u.t.Helper()
	_, err := u.CreateAsset(u.t.Context(), u.workspace, kind, fields)
	check(u.t, err)
}

// expectFailedStart checks that the command never ran, and that the verdict says why.
func (j job) expectFailedStart(why string) client.Job {
	j.user.t.Helper()
	ended := j.awaitState(client.Failed)
	if v := ended.Verdict; v.Cause != "environment" || !strings.Contains(v.Message, why) || ended.Attempt != 1 || len(j.texts()) > 0 {
		j.user.t.Errorf("attempt %d has the verdict %+v and the lines %q; want %q and none", ended.Attempt, v, j.texts(), why)
	}
	return ended
}

// expectRefused checks that a spec is refused for exactly these fields.
func (u *user) expectRefused(spec jobspec.Spec, fields string) {
	u.t.Helper()
	refusal := decodeJSON[client.Problem](u.t, u.call("POST", "/api/v1/workspaces/"+u.workspace+"/jobs", spec.YAML()).expect(422).body)
	var got []string
	for _, problem := range refusal.Errors {
		got = append(got, problem.Field)
	}
	if strings.Join(got, " ") != fields {
		u.t.Errorf("the problems are %v; want those of %s", refusal.Errors, fields)
	}
}

// expectUntold checks that a text is in nothing that the server says about a job, or keeps in the clear.
func (j job) expectUntold(text string) {
	u := j.user
	u.t.Helper()
	told := map[string]string{"the server's log": u.server.current().output()}
	for _, path := range []string{j.path(), j.path() + "/events", j.path() + "/logs/download", "/api/v1/workspaces/" + u.workspace + "/audit"} {
		told[path] = u.server.admin.call("GET", path, "").expect(200).body
	}
	files, err := filepath.Glob(filepath.Join(u.server.dataDir, "*.db*")) // none on Postgres
	check(u.t, err)
	for _, file := range files {
		data, err := os.ReadFile(file)
		check(u.t, err)
		told[file] = string(data)
	}
	for place, words := range told {
		if strings.Contains(words, text) {
			u.t.Errorf("%s has %q", place, text)
		}
	}
}
