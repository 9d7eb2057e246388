package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/client"
)

// standInSMI has eight GPUs, of which the last does little.
const standInSMI = `#!/bin/sh
case $1 in
--query-gpu=index*) for i in 0 1 2 3 4 5 6 7; do echo "$i, GPU-abc$i, Stand-in, 81559"; done ;;
--query-gpu=uuid*) case $3 in *7) load=20 ;; *) load=97 ;; esac; echo "${3#--id=}, $load, 2048" ;;
esac`

func TestMetrics(t *testing.T) {
	t.Parallel()
	tools, err := os.MkdirTemp(scratch, "")
	check(t, err)
	check(t, os.WriteFile(filepath.Join(tools, "nvidia-smi"), []byte(standInSMI), 0o755))
	s := startServer(t, withEnv("PATH="+tools+":"+os.Getenv("PATH")))
	earlier := s.admin.submit(shell(`awk 'BEGIN { for (i = 1; i <= 3000; i++) print "step " i / 10 - i % 10 / 10 " loss " (i == 900 ? "nan" : 0.2 + 90 / (i + 9) + rand() / 9) }'`, 1))
	earlier.awaitState(client.Succeeded)
	if got := s.admin.cli("job", "metrics", earlier.arg()); !strings.Contains(got, "loss") || !strings.Contains(got, "!") {
		t.Errorf("an ended job shows:\n%s", got)
	}

	running := s.admin.submit(withGPUs(1, shell(`i=0; while i=$((i+10)); do echo "step $i loss=$((9000/i)).5e-2 lr=$i.0e-6"; sleep 1; done`, 8)))
	var metrics client.Metrics
	eventually(t, "three samples of every instance", func() bool {
		metrics = decodeJSON[client.Metrics](t, s.admin.call("GET", running.path()+"/metrics", "").expect(200).body)
		return len(metrics.Resources) == 4*8 && metrics.Resources[0].Readings >= 3
	})
	if odd := metrics.Outliers; len(odd) != 1 || odd[0].Name != client.MetricGPULoad || odd[0].Value != 20 || odd[0].Median != 97 {
		t.Errorf("the outliers are %+v", odd)
	}
	s.admin.call("GET", running.path()+"/metrics?kind=heat", "").expect(400)

	s.admin.submit(withGPUs(1, shell("true", 1)))
	eventually(t, "a waiting job in the scrape", func() bool {
		return strings.Contains(s.admin.call("GET", "/metrics", "").body, `trainyard_queue_waiting_jobs{pool="local",reason="capacity"} 1`)
	})
	scrape := s.admin.call("GET", "/metrics", "").expect(200).body
	for _, want := range []string{
		`trainyard_jobs{pool="local",state="running"} 1`, `trainyard_pool_gpus{pool="local"} 8`, `trainyard_pool_free_gpus{pool="local"} 0`,
		`trainyard_runners_connected 8`, `trainyard_http_requests_total{code="400",route="GET /api/v1/workspaces/:workspace/jobs/:id/metrics"} 1`,
	} {
		if !strings.Contains(scrape, want+"\n") {
			t.Errorf("the scrape lacks %s", want)
		}
	}
	s.anonymous().call("GET", "/metrics", "").expect(401)
	s.member("dev", "default", "developer").call("GET", "/metrics", "").expect(403)

	t.Run("in a browser", func(t *testing.T) {
		b := openBrowser(t, s)
		b.signInAt(running.consolePath() + "/metrics?scale=log&compare=" + earlier.arg() + "&compare=999")
		b.awaitText("#outliers", "GPU load 20%")
		b.awaitText("main", "Job 999 is left out")
		b.await(`$$("#value-loss .line").length === 2 && $$("#resource-gpu_load .line").length === 2`)
		b.await(`(window.drawn ??= $("#value-lr .legend").textContent) !== $("#value-lr .legend").textContent`)
		b.disableScripts()
		b.visit(running.consolePath() + "/metrics?x=time&instance=worker-2")
		b.awaitText("#resource-cpu .legend", "worker-2")
	})
}
