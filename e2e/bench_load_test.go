package e2e

import (
	"context"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models/modelstest"
	"github.com/trainyard/trainyard/rbac/auth"
)

var (
	loadJobs    = flag.Int("load.jobs", 1_000_000, "finished jobs in BenchmarkLoad")
	loadRunners = flag.Int("load.runners", 1000, "connected runners in BenchmarkLoad")
	loadSamples = flag.Int("load.samples", 200, "times that BenchmarkLoad asks for each page")
	loadKeep    = flag.String("load.keep", "", "a Postgres `URL` with a query, where BenchmarkLoad keeps its seeded schemas for the next run")
)

// The targets.
const (
	slowestPage    = 50 * time.Millisecond
	mostGrowth     = 2.0
	readsPerSecond = 2000
	mostMegabytes  = 500
)

// loadResult is what one size of the past comes to.
type loadResult struct {
	pages     map[string]latency
	reads     throughput
	megabytes float64
}

// BenchmarkLoad measures a server on Postgres with a long past, many workspaces and many
// simulated runners, and again with a tenth of the past. Its Postgres user must be a superuser.
//
//	go test ./e2e -run '^$' -bench 'Load$' -benchtime 1x -timeout 1h
func BenchmarkLoad(b *testing.B) {
	var tenth, whole loadResult
	b.Run("tenth", func(b *testing.B) { tenth = measureLoad(b, *loadJobs/10) })
	b.Run("whole", func(b *testing.B) { whole = measureLoad(b, *loadJobs) })
	if whole.pages != nil {
		printLoad(tenth, whole)
	}
}

func loadToken(username string) string { return auth.APITokenPrefix + "load-" + username }

func measureLoad(b *testing.B, jobs int) (result loadResult) {
	began := time.Now()
	done := func(what string) {
		fmt.Printf("%d jobs: %s in %.0f s\n", jobs, what, time.Since(began).Seconds())
		began = time.Now()
	}
	database := newSeeder(b, loadDatabase(b, jobs))
	server := startServer(b, withFlags("--database", database.url, "--simulate", fmt.Sprint(*loadRunners/8, "x8")))
	if column[int](database, "SELECT COUNT(*) FROM workspaces")[0] < loadWorkspaces {
		writeOriginals(server)
		server.shutDown()
		database.seedAccount()
		database.seedJobs(jobs)
		server.start()
		done("seeded")
	}
	running := occupy(server)
	done("started the runners")

	for b.Loop() {
		result.pages = timePages(b, server, loadPages(jobs, running))
		done("timed the pages")
		result.reads = countReads(b, server, database)
	}
	expectRunners(server)
	result.megabytes = peakMegabytes(b, server.pid())
	report(b, result.reads.perSecond, "reads/s")
	report(b, result.megabytes, "peak-MB")
	return result
}

func loadDatabase(b *testing.B, jobs int) string {
	if *loadKeep == "" {
		return modelstest.PostgresURL(b)
	}
	schema := fmt.Sprint("load_", jobs)
	newSeeder(b, *loadKeep).exec("CREATE SCHEMA IF NOT EXISTS " + schema)
	return *loadKeep + "&search_path=" + schema
}

// occupy fills every GPU with gangs of eight, queues a
// hundred jobs behind them, and returns a running job of w1 that its members may read.
func occupy(server *server) job {
	const queued = 100
	server.simulateRunners()
	spec := withGPUs(1, shell("python train.py", 8))
	spec.Name, spec.Visibility = "busy", jobspec.Shared
	var jobs []job
	for i := range *loadRunners/8 + queued {
		submitter := *server.admin
		if submitter.workspace = "w1"; i%2 == 1 {
			submitter.workspace = fmt.Sprint("w", 3+i)
		}
		if jobs = append(jobs, submitter.submit(spec)); i < *loadRunners/8 {
			jobs[i].awaitState(client.Running)
		}
	}
	// The queue goes first, or it would start as the others end.
	server.t.Cleanup(func() {
		for _, job := range jobs[*loadRunners/8:] {
			_, err := job.user.Stop(context.Background(), job.user.workspace, job.id)
			check(server.t, err)
		}
	})
	expectRunners(server)
	return jobs[0]
}

func expectRunners(server *server) {
	want := fmt.Sprintf("trainyard_runners_connected %d\n", *loadRunners/8*8)
	if metrics := server.admin.call("GET", "/metrics", "").expect(200).body; !strings.Contains(metrics, want) {
		server.t.Fatalf("the server's metrics lack %q", want)
	}
}

func printLoad(tenth, whole loadResult) {
	verdict := map[bool]string{true: "pass", false: "MISS"}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	row := func(format string, cells ...any) { _, _ = fmt.Fprintf(table, format+"\n", cells...) }
	row("\nms: median, p99 (p99 with a tenth)\tAPI\t< %v\t≤ %v×\tconsole\t< %[1]v\t≤ %[2]v×", slowestPage, mostGrowth)
	for _, page := range loadPages(*loadJobs, job{}) {
		cells := page.name
		for _, surface := range surfaces {
			now, measured := whole.pages[surface+page.name]
			if before := tenth.pages[surface+page.name]; measured {
				cells += fmt.Sprintf("\t%4.1f, %4.1f (%4.1f)\t%s\t%s", now.median.Seconds()*1000, now.p99.Seconds()*1000, before.p99.Seconds()*1000,
					verdict[now.p99 < slowestPage], verdict[now.p99.Seconds() <= mostGrowth*before.p99.Seconds()])
			} else {
				cells += "\t\t\t"
			}
		}
		row("%s", cells)
	}
	_ = table.Flush()
	reads := whole.reads
	fmt.Printf("\n%s: %.0f authenticated reads of a job a second; the target is %d\n", verdict[reads.perSecond >= readsPerSecond], reads.perSecond, readsPerSecond)
	fmt.Printf("      CPU for each: server %v, Postgres %v, clients %v, runners %v\n", reads.server, reads.postgres, reads.clients, reads.runners)
	fmt.Printf("%s: the server's memory peaked at %.0f MB; the target is under %d\n", verdict[whole.megabytes < mostMegabytes], whole.megabytes, mostMegabytes)
}
