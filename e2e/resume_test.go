package e2e

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
)

// countsRuns adds a line to its checkpoint, and fails if it found none.
const countsRuns = `cd "$TRAINYARD_OUTPUT_DIR"; mkdir -p best; echo run >> best/steps; grep -c run best/steps | grep -v '^1$'`

// printedJob runs a command that prints a new job's id.
func (u *user) printedJob(args ...string) job {
	u.t.Helper()
	id, err := strconv.ParseInt(strings.TrimSpace(u.cli(args...)), 10, 64)
	check(u.t, err)
	return job{u, id}
}

func (s *server) grantFolder(workspace string) {
	s.admin.cli("storage", "add", "shared", s.t.TempDir())
	s.admin.cli("storage", "grant", "shared", "-w", workspace, "--folder", "ours")
}

func TestResumeAndMountTheOutput(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	needNamespaces(t, s)
	alice := s.member("alice", "team", "developer")
	first := alice.submit(shell(countsRuns, 1))
	first.awaitState(client.Failed)
	second := alice.printedJob("job", "resume", first.arg())
	second.awaitState(client.Succeeded)
	second.expectTexts("worker-0", "2")
	if details := alice.cli("job", "get", first.arg()); !strings.Contains(details, "Resumed by") || first.get().Verdict == nil {
		t.Errorf("the first job lacks its link or its verdict:\n%s", details)
	}

	alice.cli("job", "delete", first.arg())
	code := t.TempDir()
	check(t, os.WriteFile(filepath.Join(code, "new.sh"), []byte(countsRuns), 0o644))
	third := alice.printedJob("job", "resume", second.arg(), "--code", code, "--command", "sh new.sh", "--max-duration", "1h")
	if now := third.awaitState(client.Succeeded); now.Resumes != second.id || now.Spec.MaxDuration == 0 {
		t.Errorf("got %+v", now)
	}
	third.expectTexts("worker-0", "3")

	if refusal := alice.call("POST", third.path()+"/outputs/dataset", `{"name": "steps"}`).expect(409).object(); refusal["code"] != "no_writable_storage" {
		t.Errorf("got %v", refusal)
	}
	s.grantFolder("team")
	alice.cli("job", "save", third.arg(), "best", "--dataset", "steps")
	alice.cli("job", "delete", second.arg(), third.arg())
	if left, err := filepath.Glob(s.dataDir + "/outputs/*/*"); err != nil || len(left) > 0 {
		t.Errorf("outputs are left: %q, %v", left, err)
	}
	spec := shell("grep -c run /mnt/data/steps/steps", 1)
	spec.Datasets = []jobspec.Dataset{{Name: "steps"}}
	reader := alice.submit(spec)
	reader.awaitState(client.Succeeded)
	reader.expectTexts("worker-0", "3")
}

func TestAnAdminRunsAMembersCodeConfined(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	needNamespaces(t, s)
	private := filepath.Join(s.home, "notes")
	check(t, os.WriteFile(private, nil, 0o644))
	read := shell("cat "+private, 1)
	own, members := s.admin.submit(read), s.member("alice", "default", "developer").submit(read)
	own.awaitState(client.Succeeded)
	members.awaitState(client.Failed)
	for _, verb := range []string{"clone", "resume"} {
		s.admin.printedJob("job", verb, own.arg()).awaitState(client.Succeeded)
		s.admin.printedJob("job", verb, members.arg()).awaitState(client.Failed)
	}
}

func TestBrowserResumesSavesAndClears(t *testing.T) {
	s := simulated(t, "1x8")
	s.grantFolder("default")
	first := s.admin.submit(shell(countsRuns, 1))
	first.awaitState(client.Failed)
	b := openBrowser(t, s)
	b.signInAt(first.consolePath())
	b.follow("Resume")
	b.follow("OK")
	second := job{s.admin, first.id + 1}
	second.awaitState(client.Succeeded)
	b.visit(second.consolePath())
	b.follow("job #" + first.arg())
	b.follow("job #" + second.arg())
	b.follow("Outputs")
	b.follow("Save as dataset")
	b.fill("Dataset's name", "steps")
	b.follow("Copy and save")
	b.awaitText("main", "From the output of job "+second.arg())

	s.admin.call("PATCH", "/api/v1/pools/local", `{"allow_unisolated": true}`).expect(200)
	for _, u := range []*user{s.admin, s.member("alice", "default", "developer")} {
		u.submit(shell("echo 'RuntimeError: CUDA error: uncorrectable ECC error encountered'; exit 1", 1)).awaitState(client.Failed)
	}
	if shown := s.admin.cli("pool", "show", "local"); !strings.Contains(shown, "failed 2 attempts of 2 users") {
		t.Errorf("got %s", shown)
	}
	b.visit("/pools")
	b.awaitText("#pools", "1 suspect node")
	b.follow("local")
	b.awaitText("#map", "Suspect")
	b.follow("Clear the flag")
	if shown := s.admin.cli("pool", "show", "local"); strings.Contains(shown, "Suspect") {
		t.Errorf("got %s", shown)
	}
}
