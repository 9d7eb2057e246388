package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/internal/testenv"
	"github.com/trainyard/trainyard/jobspec"
)

// poolCheck is the result of trainyard pool check.
type poolCheck struct {
	t testing.TB
	client.Check
}

func (u *user) checkPool(result string, args ...string) poolCheck {
	u.t.Helper()
	run := startProgram(u.t, u.command(append([]string{"pool", "check", "--json"}, args...)...))
	defer func() {
		if !run.hasExited() {
			u.t.Logf("%s\nThe jobs are %s", run.output(), u.call("GET", "/api/v1/workspaces/default/jobs", "").body)
		}
	}()
	for said := ""; !run.hasExited(); said = run.output() {
		eventually(u.t, "the check's next step", func() bool { return run.hasExited() || run.output() != said })
	}
	status := run.wait()
	if run.stdout.String() == "" {
		u.t.Fatalf("the check exited with %d:\n%s", status, run.output())
	}
	c := poolCheck{u.t, decodeJSON[client.Check](u.t, run.stdout.String())}
	if !slices.Contains(strings.Fields(result), c.Result) || (status == 0) != (c.Result == "pass" || c.Result == "warn") {
		u.t.Errorf("want %s, and the check exited with %d:\n%s", result, status, run.output())
	}
	for _, f := range c.Findings {
		if f.Result != "pass" && f.Remedy == "" {
			u.t.Errorf("no remedy comes with %+v", f)
		}
	}
	return c
}

// expect wants a finding with these words in its detail or its remedy.
func (c poolCheck) expect(name, node, result, words string) {
	c.t.Helper()
	named := slices.DeleteFunc(slices.Clone(c.Findings), func(f client.Finding) bool { return f.Check != name })
	if !slices.ContainsFunc(named, func(f client.Finding) bool {
		return f.Node == node && f.Result == result && strings.Contains(f.Detail+f.Remedy, words)
	}) {
		c.t.Errorf("%s on %q is not %s with %q: %+v", name, node, result, words, named)
	}
}

// expectFailures wants these, as "CHECK on NODE", and no others.
func (c poolCheck) expectFailures(want ...string) {
	c.t.Helper()
	var got []string
	for _, f := range c.With("fail") {
		got = append(got, f.Check+" on "+f.Node)
	}
	if !slices.Equal(got, want) {
		c.t.Errorf("the failures are %+v, want %q", c.With("fail"), want)
	}
}

func TestReadinessOfTheLocalPool(t *testing.T) {
	t.Parallel()
	eachDatabase(t, func(t *testing.T, database serverOption) {
		s := startServer(t, database, withStorage, withFlags("--simulate", "3x1"))
		s.putOnStorage("default/kept", "kept")
		s.registerStorage("default")
		repository := serveRepository(t)
		repository.commit("a", "a")
		held := newGate(t)
		busy := s.admin.submit(withGPUs(1, shell(held.wait, 1)))
		held.awaitArrivals(1)

		// A check that the server's end cuts short begins anew.
		first, err := s.admin.CheckPool(t.Context(), "local", client.NewCheck{Settings: &client.CheckSettings{Skip: []string{"disk"}, Accelerator: "Ascend"}})
		check(t, err)
		eventually(t, "its jobs", func() bool {
			return strings.Contains(s.admin.call("GET", "/api/v1/workspaces/default/jobs", "").body, "readiness-1-")
		})
		s.kill()
		s.start()
		resumed := poolCheck{t, decodeJSON[client.Check](t, s.admin.cli("pool", "checks", "local", "1", "--json"))}
		node := busy.get().Instances[0].Node
		resumed.expect("accelerators", node, "not_checked", "Ascend")
		resumed.expect("storage disk", "", "not_checked", "skip")

		c := s.admin.checkPool("pass warn", "--git-url", repository.url, "--save")
		c.expect("job", node, "pass", "reached the server")
		c.expect("gpus", node, "not_checked", "declared")
		c.expect("peers", node, "pass", "2 nodes")
		c.expect("git", node, "warn", "wants credentials")
		c.expect("storage disk: shared", node, "pass", "")
		c.expect("storage disk: speed", "", "pass", "3 nodes")
		if len(c.Links) != 6 || c.Links[0].Bandwidth == 0 || c.ID == first.ID {
			t.Errorf("the check is %+v", c.Check)
		}
		if left, _ := filepath.Glob(s.storagePath(".trainyard*")); len(left) > 0 {
			t.Errorf("it has left %q", left)
		}
		if plan := s.admin.cli("storage", "plan", "--checkpoint", "1GB", "--within", "1m", "--storage", "disk"); !strings.Contains(plan, "Measured disk") {
			t.Errorf("the planner has no speed:\n%s", plan)
		}
		held.open()
		if end := busy.awaitState(client.Succeeded); end.Attempt != 1 {
			t.Errorf("the busy node's job took %d attempts", end.Attempt)
		}
		for _, bad := range []string{`{"nodes": ["none"]}`, `{"settings": {"skip": ["x"]}}`, `{"settings": {"git_url": "--upload-pack=x"}}`, `{"settings": {"image": "a"}}`} {
			s.admin.call("POST", "/api/v1/pools/local/checks", bad).expect(422)
		}
	})
}

func TestReadinessRunsAnAllReduce(t *testing.T) {
	t.Parallel()
	environment := os.Getenv("TRAINYARD_TEST_PYTORCH")
	testenv.Need(t, environment != "", "set TRAINYARD_TEST_PYTORCH to the folder of a conda environment with PyTorch")
	c := startServer(t, withFlags("--simulate", "2x1")).admin.checkPool("pass warn", "--python-env", environment)
	c.expect("all-reduce", "", "pass", "with gloo over TCP")
	c.expect("all-reduce", "", "pass", "Across 2 nodes")
}

// The stand-in for nvidia-smi has one GPU, with as many memory errors as a file says.
func TestASickGPUIsFoundBeforeAnAttemptAndByACheck(t *testing.T) {
	t.Parallel()
	bin, err := os.MkdirTemp(scratch, "bin")
	check(t, err)
	check(t, os.Chmod(bin, 0o755))
	setErrors := func(count string) { check(t, os.WriteFile(filepath.Join(bin, "errors"), []byte(count), 0o644)) }
	setErrors("2")
	check(t, os.WriteFile(filepath.Join(bin, "nvidia-smi"), []byte(`#!/bin/sh
case $1 in
*=index,*) echo "0, GPU-0, Stand-in, 1000" ;;
*ecc*) echo "GPU-0, 550.1, 0, $(cat `+bin+`/errors), [N/A], Not Active" ;;
esac`), 0o755))
	s := startServer(t, withEnv("PATH="+bin+":"+os.Getenv("PATH")))
	eventually(t, "the GPU", func() bool { nodes := s.nodesOf("local"); return len(nodes) == 1 && nodes[0].GPUs == jobspec.One })
	node := s.nodesOf("local")[0].Name
	s.admin.checkPool("fail").expect("gpus", node, "fail", "uncorrected memory errors (2)")

	spec := withGPUs(1, shell("echo ran", 1))
	spec.CheckNodes = true
	j := s.admin.submit(spec)
	j.expectVerdict("node_unfit", "uncorrected memory errors")
	setErrors("0")
	j.awaitState(client.Succeeded) // although it has no restart
	j.expectTexts("worker-0", "ran")

	b := openBrowser(t, s)
	b.signInAt("/pools/local")
	b.follow("Check readiness")
	b.awaitText("#check-2", "0 failed")
	b.visit("/pools/local/checks?id=1")
	b.awaitText("#check-1", "reset the GPU")
}
