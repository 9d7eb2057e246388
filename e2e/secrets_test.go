package e2e

import (
	"archive/zip"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/internal/testenv"
	"github.com/trainyard/trainyard/jobspec"
)

func TestSecretsAreMasked(t *testing.T) {
	eachDatabase(t, func(t *testing.T, database serverOption) {
		server := startServer(t, database)
		ann, bob := server.member("ann", "vision", "developer"), server.member("bob", "vision", "developer")
		ann.createAsset(client.Secrets, client.AssetFields{Name: "TOKEN", Value: new("swordfish-0123")})
		ann.createAsset(client.Secrets, client.AssetFields{Name: "KEY", Value: new("marlin's first line\nmarlin's second line"), Visibility: new(jobspec.Shared)})
		_, err := server.admin.ChangeDefaults(t.Context(), "vision", client.WorkspaceDefaultsChange{Secrets: &[]string{"KEY"}, Visibility: new(jobspec.Shared)})
		check(t, err)

		gate := newGate(t)
		spec := shell(`echo ${#TOKEN}; (set -x; echo "$TOKEN" "$KEY") 2>&1; echo "$KEY" | sed 's/^/> /'
			printf 'open %s' "${TOKEN:0:9}"; `+gate.wait+`; echo "${TOKEN:9}"; printf "RuntimeError: $TOKEN"; exit 3`, 1)
		spec.Secrets, spec.Tags, spec.Array = []string{"TOKEN"}, []string{"a", "b"}, "0-1"
		first := ann.submit(spec)
		first.awaitLine("open")
		first.expectUntold("swordfish")
		gate.open()
		for _, j := range []job{first, {ann, first.id + 1}} {
			j.awaitState(client.Failed)
			j.expectTexts("worker-0", "14", "+ echo *** '***'", "*** ***", "> ***", "> ***", "open ***", "RuntimeError: ***")
			j.expectUntold("swordfish")
			j.expectUntold("marlin")
		}

		for who, want := range map[*user][]string{ann: {"TOKEN", "KEY"}, bob: {"KEY"}, server.admin: {"KEY"}} {
			clone, err := who.Clone(t.Context(), "vision", first.id)
			if check(t, err); !slices.Equal(clone.Spec.Secrets, want) {
				t.Errorf("%s's clone has the secrets %q, want %q", clone.Owner, clone.Spec.Secrets, want)
			}
		}
		bob.expectRefused(spec, "secrets[0]")
		for tags, want := range map[string]int{"a": 5, "a,b": 5, "a,c": 0} {
			if list := decodeJSON[client.JobList](t, ann.cli("job", "list", "--json", "--tag", tags)); len(list.Jobs) != want {
				t.Errorf("%d jobs have the tags %s, want %d", len(list.Jobs), tags, want)
			}
		}
	})
}

func TestPipInstallsBeforeTheCommand(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "python3")
	server := startServer(t)
	ann := server.member("ann", "vision", "developer")
	code := t.TempDir()
	writeWheel(t, code, "alpha")
	writeWheel(t, code, "beta")
	check(t, os.WriteFile(filepath.Join(code, "needs.txt"), []byte("beta==1.0\n"), 0o644))
	run := func(flags ...string) job {
		args := slices.Concat([]string{"run", "-d", "--json", "--code", code, "-e", "PIP_NO_INDEX=1", "-e", "PIP_FIND_LINKS=."}, flags,
			[]string{"--", "python3", "-c", "import alpha, beta; print(alpha.NAME, beta.NAME)"})
		return job{ann, decodeJSON[client.Job](t, ann.cli(args...)).ID}
	}
	installed, missing := run("--pip", "alpha", "--requirements", "needs.txt"), run("--pip", "gamma")
	installed.awaitState(client.Succeeded)
	installed.expectTexts("worker-0", "alpha beta")
	missing.expectFailedStart("No matching distribution found for gamma")

	later := run()
	if later.awaitState(client.Failed); !strings.Contains(strings.Join(later.texts(), "\n"), "No module named 'alpha'") {
		t.Errorf("a later job printed %q", later.texts())
	}
}

func writeWheel(t *testing.T, dir, name string) {
	file, err := os.Create(filepath.Join(dir, name+"-1.0-py3-none-any.whl"))
	check(t, err)
	wheel, info := zip.NewWriter(file), name+"-1.0.dist-info/"
	for path, text := range map[string]string{
		name + ".py": "NAME = '" + name + "'\n", info + "RECORD": "",
		info + "METADATA": "Metadata-Version: 2.1\nName: " + name + "\nVersion: 1.0\n",
		info + "WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
	} {
		entry, err := wheel.Create(path)
		check(t, err)
		_, err = io.WriteString(entry, text)
		check(t, err)
	}
	check(t, wheel.Close())
	check(t, file.Close())
}
