package cli

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
)

func TestMistakesAreMetWithWhatWasMeant(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("train.py", []byte("import os\nprint(os.name)\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for call, words := range map[string]string{
		"logs 1 -f":                     "`trainyard job logs`",
		"submit job.yaml":               "`trainyard job submit`",
		"job status 1":                  "`trainyard job get`",
		"user delete ada":               "user set USERNAME --disabled",
		"run --gpu 1 -- true":           "did you mean --gpus?",
		"run --nodes 2 -- true":         "did you mean --replicas?",
		"run python train.py --gpus 2":  "so the program gets it",
		"job submit train.py":           "trainyard run -- python3 train.py",
		"job submit .":                  "--code",
		"job submit absent.yaml":        "name a job file",
		"job wait 1 --timeout 2d":       "not signed in",
		"user add ada --password-stdin": "not signed in",
		"pool get local":                "not signed in",
	} {
		if status, _, stderr := offline(t, "", strings.Fields(call)...); status == 0 || !strings.Contains(stderr, words) {
			t.Errorf("%s: got %d, %q; want %q", call, status, stderr, words)
		}
	}
	if _, _, stderr := offline(t, "", "run", "--", "python", "train.py", "--gpus", "2"); strings.Contains(stderr, "--gpus") {
		t.Errorf("after --, got %q", stderr)
	}
	spec := jobspec.Spec{Command: "python3 train.py"}
	if without, with := (submission{spec: spec}).unsentFile(), (submission{spec: spec, code: "."}).unsentFile(); without != "train.py" || with != "" {
		t.Errorf("the file that is not sent: got %q without code, and %q with it", without, with)
	}
}

func TestWhatIsNotFoundComesWithItsList(t *testing.T) {
	for missing, words := range map[string]string{
		"job":       "`trainyard job list` shows those of the workspace \"lab\"",
		"workspace": "`trainyard workspace list`",
		"user":      "`trainyard user create`",
	} {
		if got := (&app{entered: "lab"}).explain(&client.Problem{Code: "not_found", Missing: missing}); !strings.Contains(got, words) {
			t.Errorf("%s: got %q", missing, got)
		}
	}
}

func TestAdviceNamesCommandsThatExist(t *testing.T) {
	root := Group("trainyard", "", new(app).commands()...)
	for _, advice := range []map[string]string{accountLists, workspaceLists, otherToolsCommands} {
		for _, call := range advice {
			cmd, rest, err := root.Find(strings.Fields(call))
			if err != nil || cmd.HasSubCommands() || cmd.ParseFlags(rest) != nil || cobra.MaximumNArgs(1)(cmd, cmd.Flags().Args()) != nil {
				t.Errorf("there is no `trainyard %s`", call)
			}
		}
	}
}

func TestLoginTakesAnAddressFromTheBrowser(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.URL.Path, "/api/v1/") {
			w.WriteHeader(http.StatusNotFound)
		}
		_ = json.NewEncoder(w).Encode(client.Session{Token: "t"})
	}))
	defer server.Close()
	status, _, stderr := offline(t, "password\n", "login", server.URL+"/workspaces/default/jobs?state=failed", "-u", "ada", "--password-stdin")
	if saved, err := loadLogin(); status != 0 || err != nil || saved.URL != server.URL {
		t.Errorf("got %d, %q, %q, %v", status, stderr, saved.URL, err)
	}
	_, _, stderr = offline(t, "password\n", "login", strings.Replace(server.URL, "http:", "https:", 1), "-u", "ada", "--password-stdin")
	if !strings.Contains(stderr, "with http://") {
		t.Errorf("https to a server without TLS: got %q", stderr)
	}
}
