package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/client"
)

func TestSearchingLogsFromTheCommandLine(t *testing.T) {
	t.Parallel()
	admin := startServer(t).admin
	job := admin.submit(shell(`seq -f "step %g of rank $RANK" 1500; [ $RANK = 0 ] || echo OutOfMemoryError`, 2))
	job.awaitState(client.Succeeded)
	logs := "job logs " + job.arg()

	for call, want := range map[string]string{
		logs + " --count":                          "3001\n",
		logs + " -q outofmemory*":                  "[worker-1] OutOfMemoryError\n",
		logs + " -q memory":                        "",
		logs + " -q memory --mode text -n":         "[worker-1:1501] OutOfMemoryError\n",
		logs + " -i worker-0 --tail 1":             "step 1500 of rank 0\n",
		logs + " -i worker-0 --tail 1 --follow":    "step 1500 of rank 0\n",
		logs + " -i worker-1 --line 1501 -C 1":     "step 1500 of rank 1\nOutOfMemoryError\n",
		logs + " -i worker-0 -q 1234 --raw":        "step 1234 of rank 0\n",
		logs + " --from 1h --stream stderr -c":     "0\n",
		"search 1234 NOT 0":                        "[job " + job.arg() + " worker-1] step 1234 of rank 1\n",
		`search --mode regex ^step.14\d\d\b -c`:    "200\n",
		"workspace retention --days 30 --json":     `{"retention_days":30,"max_job_size":"16Gi"}` + "\n",
		"job events " + job.arg() + " -q x --json": `{"events":[],"next_cursor":""}` + "\n",
	} {
		if got := admin.cli(strings.Fields(call)...); got != want {
			t.Errorf("trainyard %s: got %q, want %q", call, got, want)
		}
	}
	if lines := strings.Count(admin.cli(strings.Fields(logs)...), "\n"); lines != 3001 {
		t.Errorf("printed %d lines over several pages", lines)
	}
	if events := decodeJSON[client.EventList](t, admin.cli("job", "events", job.arg(), "-q", "succeed*", "--json")).Events; len(events) == 0 {
		t.Error("no event says that the job succeeded")
	}

	admin.call("GET", job.path()+"/logs?mode=regex&q=%28", "").expect(http.StatusBadRequest)
	admin.call("GET", job.path()+"/logs/follow?cursor=x", "").expect(http.StatusBadRequest)
	admin.call("GET", job.path()+"/events?mode=regex&q=%28", "").expect(http.StatusBadRequest)
	// One query serves all the routes, whichever of its keys each needs.
	for _, route := range []string{"", "/count", "/histogram", "/download", "/follow"} {
		admin.call("GET", job.path()+"/logs"+route+"?q=step&order=desc&limit=5&instance=worker-0&attempt=1", "").expect(http.StatusOK)
	}
}
