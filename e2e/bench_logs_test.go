package e2e

import (
	"bytes"
	"cmp"
	"database/sql"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/internal/testenv"
	"github.com/trainyard/trainyard/internal/trainlog"
	"github.com/trainyard/trainyard/models/modelstest"
)

var logLines = flag.Int("log-lines", 10_000_000, "lines in BenchmarkLogs's corpus")

const logRanks = 8

// BenchmarkLogs has 8 instances print a training log from files, then times
// searches over HTTP beside ripgrep on the files. Every count must be ripgrep's.
func BenchmarkLogs(b *testing.B) {
	testenv.Program(b, "rg")
	corpus := writeCorpus(b, *logLines/logRanks)
	b.Run("sqlite", func(b *testing.B) {
		server := startServer(b, withFlags("--mount", corpus.dir))
		corpus.measure(b, server, func() (size int64) {
			server.shutDown() // which empties the write-ahead log into the file
			files, err := filepath.Glob(filepath.Join(server.dataDir, "*.db*"))
			check(b, err)
			for _, file := range files {
				info, err := os.Stat(file)
				check(b, err)
				size += info.Size()
			}
			return size
		})
	})
	b.Run("postgres", func(b *testing.B) {
		address := modelstest.PostgresURL(b)
		corpus.measure(b, startServer(b, withFlags("--mount", corpus.dir, "--database", address)), func() (size int64) {
			db, err := sql.Open("pgx", address)
			check(b, err)
			check(b, db.QueryRowContext(b.Context(), `SELECT SUM(pg_total_relation_size(oid)) FROM pg_class
				WHERE relkind = 'r' AND relnamespace = current_schema()::regnamespace`).Scan(&size))
			check(b, db.Close())
			return size
		})
	})
}

type logCorpus struct {
	dir   string
	lines int
	bytes int64
	// sampleID is in one line, in the middle of a rank.
	sampleID string
}

func writeCorpus(b *testing.B, linesPerRank int) logCorpus {
	c := logCorpus{dir: b.TempDir(), lines: linesPerRank * logRanks}
	for rank := range logRanks {
		file, err := os.Create(filepath.Join(c.dir, fmt.Sprintf("rank%d.log", rank)))
		check(b, err)
		check(b, trainlog.Write(file, rank, linesPerRank))
		info, err := file.Stat()
		check(b, err)
		c.bytes += info.Size()
		middle := make([]byte, min(info.Size()/2, 64<<10))
		_, err = file.ReadAt(middle, info.Size()/2)
		check(b, err)
		_, rest, _ := strings.Cut(string(middle), "sample_id=")
		c.sampleID, _, _ = strings.Cut(rest, " ")
		check(b, file.Sync()) // or its writing would slow the intake's
		check(b, file.Close())
	}
	return c
}

// logSearch is a query, and ripgrep's arguments for the same lines.
type logSearch struct {
	mode, query string
	ripgrep     []string
}

func (c logCorpus) searches() []logSearch {
	return []logSearch{
		{"words", "uncorrectable", []string{"-i", "uncorrectable"}},
		{"words", c.sampleID, []string{"-i", c.sampleID}},
		{"words", "uncorr*", []string{"-i", "uncorr"}},
		{"words", "saved checkpoint", []string{"-i", "saved checkpoint"}},
		{"words", "loss", []string{"-i", "loss"}},
		{"text", "timeErr", []string{"-i", "timeErr"}},
		// The index helps these little or not at all.
		{"words", "2048", []string{`[ =:]2048([ ,/]|$)`}},
		{"text", "7777", []string{"7777"}},
		{"regex", `grad norm: 1\.39\d`, []string{`grad norm: 1\.39\d`}},
		{"regex", `[1-4][0-9][5-9].*7.*3 `, []string{`[1-4][0-9][5-9].*7.*3 `}},
		{"regex", `[13579].{12}[2468] `, []string{`[13579].{12}[2468] `}},
	}
}

func (c logCorpus) measure(b *testing.B, server *server, storedBytes func() int64) {
	admin, ctx := server.admin, b.Context()
	for b.Loop() {
		began := time.Now()
		job := admin.submit(shell(fmt.Sprintf(`cat '%s'/rank$RANK.log`, c.dir), logRanks))
		ended, err := admin.Wait(ctx, admin.workspace, job.id)
		intake := time.Since(began)
		check(b, err)
		all, err := admin.CountLogs(ctx, admin.workspace, job.id, client.LogFilter{})
		if err != nil || ended.State != client.Succeeded || all.Count != int64(c.lines) {
			b.Fatalf("the job is %s with %d lines of %d: %v", ended.State, all.Count, c.lines, err)
		}

		table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
		row := func(format string, args ...any) { _, _ = fmt.Fprintf(table, format+"\n", args...) } // Flush reports a failure
		row("\n%s, %d lines, %.0f MB; medians in ms", b.Name(), c.lines, float64(c.bytes)/1e6)
		row("mode\tquery\tlines\tcount\tripgrep\tfirst 100\tfirst 1,000")
		timePage := func(query client.LogQuery, matching int64) float64 {
			return medianMilliseconds(func() {
				page, err := admin.Logs(ctx, admin.workspace, job.id, query)
				if err != nil || page.Partial || int64(len(page.Lines)) != min(matching, int64(cmp.Or(query.Limit, 100))) {
					b.Fatalf("%q: a page of %d lines: %v %s", query.Query, len(page.Lines), err, page.Notice)
				}
			})
		}
		for _, search := range c.searches() {
			filter := client.LogFilter{Query: search.query, Mode: search.mode}
			var want int64
			theirs := medianMilliseconds(func() { want = c.ripgrep(b, search.ripgrep) })
			ours := medianMilliseconds(func() {
				if got, err := admin.CountLogs(ctx, admin.workspace, job.id, filter); err != nil || got.Count != want {
					b.Fatalf("%q: counted %+v, and ripgrep %d: %v", search.query, got, want, err)
				}
			})
			row("%s\t%s\t%d\t%.0f\t%.0f\t%.0f\t%.0f", search.mode, search.query, want, ours, theirs,
				timePage(client.LogQuery{LogFilter: filter}, want), timePage(client.LogQuery{LogFilter: filter, Limit: 1000}, want))
		}
		check(b, table.Flush())

		report(b, timePage(client.LogQuery{Order: "desc", Limit: 1000}, all.Count), "last-1000-ms")
		report(b, medianMilliseconds(func() {
			_, err := admin.LogHistogram(ctx, admin.workspace, job.id, client.LogHistogramQuery{LogFilter: client.LogFilter{Query: "loss"}})
			check(b, err)
		}), "histogram-ms")
		c.expectDownload(b, job)
		report(b, float64(c.lines)/intake.Seconds(), "lines/s")
		report(b, peakMegabytes(b, server.pid()), "peak-MB")
		report(b, float64(c.bytes)/float64(storedBytes()), "raw/stored")
	}
}

func (c logCorpus) expectDownload(b *testing.B, job job) {
	want, err := os.ReadFile(filepath.Join(c.dir, "rank3.log"))
	check(b, err)
	got := bytes.NewBuffer(make([]byte, 0, len(want)+bytes.MinRead))
	began := time.Now()
	check(b, job.user.DownloadLogs(b.Context(), job.user.workspace, job.id, client.LogFilter{Instances: []string{"worker-3"}}, got))
	report(b, float64(len(want))/1e6/time.Since(began).Seconds(), "download-MB/s")
	if !bytes.Equal(got.Bytes(), want) {
		b.Fatal("the download of worker-3 is not the file that it printed")
	}
}

func (c logCorpus) ripgrep(b *testing.B, args []string) (total int64) {
	cmd := exec.CommandContext(b.Context(), "rg", slices.Concat([]string{"--no-config", "--count", "--no-filename"}, args, []string{c.dir})...)
	counts, err := cmd.Output()
	if err != nil && cmd.ProcessState.ExitCode() != 1 { // 1 is no match
		b.Fatal(err)
	}
	for field := range strings.FieldsSeq(string(counts)) {
		count, err := strconv.ParseInt(field, 10, 64)
		check(b, err)
		total += count
	}
	return total
}

// medianMilliseconds runs a step five times, or three if it is slow.
func medianMilliseconds(step func()) float64 {
	var times []time.Duration
	for len(times) < 3 || len(times) < 5 && times[0] < time.Second {
		began := time.Now()
		step()
		times = append(times, time.Since(began))
	}
	slices.Sort(times)
	return times[len(times)/2].Seconds() * 1000
}

func peakMegabytes(b *testing.B, pid int32) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		b.Skipf("this needs Linux: %v", err)
	}
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes float64
	_, err = fmt.Sscan(rest, &kibibytes)
	check(b, err)
	return kibibytes * 1024 / 1e6
}
