package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/client"
)

func TestAdminSharesOutAPool(t *testing.T) {
	t.Parallel()
	s := startServer(t, withFlags("--simulate", "2x8"))
	admin, stranger, gate := s.signIn("admin", "default"), s.member("stranger", "other", "developer"), newGate(t)
	contains := func(text string, wanted ...string) {
		t.Helper()
		for _, want := range wanted {
			if !strings.Contains(text, want) {
				t.Errorf("no %q in:\n%s", want, text)
			}
		}
	}

	admin.call("PUT", "/api/v1/workspaces/default/quotas/local", `{"gpus": 4, "max_gpus": 2}`).expect(http.StatusUnprocessableEntity)
	stranger.call("PUT", "/api/v1/workspaces/other/quotas/local", `{}`).expect(http.StatusForbidden)
	admin.cli("quota", "set", "local", "--gpus", "8", "--max-gpus", "8")
	node := decodeJSON[client.Pool](t, admin.cli("pool", "show", "local", "--json")).Nodes[1].Name
	admin.cli("pool", "label", "local", node, "--set", "rack=b")

	spec := withGPUs(6, shell(gate.wait, 1))
	spec.Name, spec.NodeLabels = "confidential", map[string]string{"rack": "b"}
	if placed := admin.submit(spec).awaitState(client.Running).Instances[0].Node; placed != node {
		t.Errorf("the job is on %s, and the label on %s", placed, node)
	}
	admin.submit(spec).await("the quota's turn", func(job client.Job) bool { return job.Waiting != nil && job.Waiting.Reason == "quota" })
	contains(admin.cli("quota", "list"), "6 / 8 / 8")
	contains(admin.cli("pool", "map", "local"), "confidential #1 of admin in default: 6")
	contains(admin.cli("pool", "queue", "local"), "confidential #2")
	contains(admin.cli("gpu-hours", "--all", "--csv"), ",default,admin,local,")
	admin.call("GET", "/api/v1/workspaces/default/gpu-hours/export?by=week", "").expect(http.StatusBadRequest)
	for _, view := range []string{"map", "queue"} {
		seen := stranger.cli("pool", view, "local", "--json")
		if contains(seen, `"hidden":true`); strings.Contains(seen, "confidential") || strings.Contains(seen, "default") || strings.Contains(seen, `"id"`) {
			t.Errorf("a stranger sees %s", seen)
		}
	}

	b := openBrowser(t, s)
	b.signInAt("/pools")
	b.follow("local")
	b.awaitText("#map", "confidential")
	b.follow("Settings")
	b.fill("Minimum run time", "5m")
	b.follow("Save")
	contains(admin.cli("pool", "show", "local"), "5m")
	b.follow("Queue")
	b.awaitText("#queue", "confidential")
	b.visit("/gpu-hours?by=hour")
	b.awaitText("#hours", "admin")
	b.visit("/pools/local/quotas?workspace=default")
	b.fill("Guaranteed GPUs", "20")
	b.fill("Most GPUs", "20")
	b.follow("Save")
	b.awaitText("#quotas", "add up to 20 GPUs")
	b.visit("/workspaces/default")
	b.awaitText("#overview", "20 guaranteed")
}
