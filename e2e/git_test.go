package e2e

import (
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/internal/testenv"
	"github.com/trainyard/trainyard/jobspec"
)

const gitToken = "barracuda-token"

// repository is real Git behind a loopback server that asks for gitToken.
type repository struct {
	t        *testing.T
	dir, url string
}

func serveRepository(t *testing.T) repository {
	root := t.TempDir()
	backend := &cgi.Handler{Path: testenv.Program(t, "git"), Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1"}}
	host := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if to := r.URL.Query().Get("service"); to != "" && strings.HasPrefix(r.URL.Path, "/to-file/") {
			http.Redirect(w, r, "file://"+root+"/repo/.git/info/refs?service="+to, http.StatusFound)
		} else if _, token, _ := r.BasicAuth(); token != gitToken {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
		} else {
			backend.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(host.Close)
	r := repository{t: t, dir: filepath.Join(root, "repo"), url: host.URL + "/repo"}
	check(t, os.Mkdir(r.dir, 0o755))
	r.git("init", "--initial-branch=main")
	return r
}

func (r repository) git(args ...string) string {
	r.t.Helper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=Test", "-c", "user.email=test@example.com"}, args...)...)
	cmd.Dir, cmd.Env = r.dir, cleanEnv(r.t.TempDir())
	words, err := cmd.CombinedOutput()
	if err != nil {
		r.t.Fatalf("git %s: %v: %s", args, err, words)
	}
	return strings.TrimSpace(string(words))
}

func (r repository) commit(name, text string) string {
	check(r.t, os.WriteFile(filepath.Join(r.dir, name), []byte(text+"\n"), 0o644))
	r.git("add", name)
	r.git("commit", "-m", "Change "+name)
	return r.git("rev-parse", "HEAD")
}

func fromGit(source, ref, command string, replicas int) jobspec.Spec {
	spec := shell(command, replicas)
	spec.CodeSource, spec.CodeRef = source, ref
	return spec
}

func TestGitRunsOneCommit(t *testing.T) {
	t.Parallel()
	repo, server := serveRepository(t), startServer(t)
	ann := server.member("ann", "vision", "developer")
	old := repo.commit("file", "old")
	repo.git("tag", "-a", "v1", "-m", "v1")
	tip := repo.commit("file", "tip")
	ann.createAsset(client.CodeSources, client.AssetFields{Name: "repo", URL: &repo.url, Token: new(gitToken)})

	gate := newGate(t)
	spec := fromGit("repo", "", `cat file; { env; cat /proc/[0-9]*/cmdline; grep -r '' . "$TMPDIR" ~; } 2>&1 | grep -ac 'barra[c]uda'
		`+gate.wait+`; [ $TRAINYARD_ATTEMPT = 2 ]`, 2)
	spec.Restarts, spec.RestartOn = 1, jobspec.RestartOnAny
	restarted := ann.submit(spec)
	gate.awaitArrivals(2)
	repo.commit("file", "newer")
	gate.open()
	if ended := restarted.awaitState(client.Succeeded); ended.Commit != tip {
		t.Errorf("the job records %q, want %s", ended.Commit, tip)
	}
	for _, instance := range []string{"worker-0", "worker-1"} {
		restarted.expectTexts(instance, "tip", "0", "tip", "0")
	}
	restarted.expectUntold(gitToken)

	for ref, want := range map[string]string{"main": "newer", "v1": "old", old: "old", tip[:8]: "tip"} {
		j := ann.submit(fromGit("repo", ref, "cat file", 1))
		j.awaitState(client.Succeeded)
		j.expectTexts("worker-0", want)
	}
	ann.submit(fromGit("repo", "nowhere", "echo ran", 1)).expectFailedStart("couldn't find remote ref nowhere")
	ann.createAsset(client.CodeSources, client.AssetFields{Name: "stale", URL: &repo.url, Token: new("expired-token")})
	ann.submit(fromGit("stale", "", "echo ran", 1)).expectFailedStart("Authentication failed")
}

func TestGitReadsNoLocalFilesAndTakesNoOptions(t *testing.T) {
	t.Parallel()
	// The admin's jobs see the repository's folder, so only Git's own limits keep them from it.
	repo, admin := serveRepository(t), startServer(t).admin
	first := repo.commit("file", "local")
	for _, url := range []string{repo.dir, "file://" + repo.dir, "ext::true", "--upload-pack=true", "ssh://-oProxyCommand=true/repo"} {
		if _, err := admin.CreateAsset(t.Context(), "default", client.CodeSources, client.AssetFields{Name: "bad", URL: &url}); !client.HasStatus(err, 422) {
			t.Errorf("the URL %s gave %v", url, err)
		}
	}
	admin.createAsset(client.CodeSources, client.AssetFields{Name: "repo", URL: &repo.url, Token: new(gitToken)})
	for _, ref := range []string{"--upload-pack=true", "main:refs/heads/other"} {
		admin.expectRefused(fromGit("repo", ref, "true", 1), "code_ref")
	}
	admin.createAsset(client.CodeSources, client.AssetFields{Name: "moved", URL: new(strings.TrimSuffix(repo.url, "repo") + "to-file/repo")})
	admin.submit(fromGit("moved", "", "echo ran", 1)).expectFailedStart("Protocol")

	var asked, given atomic.Bool
	stranger := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked.Store(true)
		given.CompareAndSwap(false, r.Header.Get("Authorization") != "")
		w.Header().Set("WWW-Authenticate", "Basic")
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer stranger.Close()
	withSubmodule := func(url string) job {
		repo.git("update-index", "--add", "--cacheinfo", "160000,"+first+",sub")
		return admin.submit(fromGit("repo", repo.commit(".gitmodules", "[submodule \"sub\"]\npath = sub\nurl = "+url), "cat sub/file", 1))
	}
	withSubmodule(repo.dir).expectFailedStart("transport 'file' not allowed")
	if withSubmodule(stranger.URL + "/repo").expectFailedStart("could not read Username"); !asked.Load() || given.Load() {
		t.Errorf("another host was asked: %t, and given a credential: %t", asked.Load(), given.Load())
	}
	sameHost := withSubmodule(repo.url)
	sameHost.awaitState(client.Succeeded)
	sameHost.expectTexts("worker-0", "local")
}
