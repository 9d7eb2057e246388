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
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/internal/testenv"
	"github.com/trainyard/trainyard/internal/trainlog"
	"github.com/trainyard/trainyard/models/modelstest"
)

const (
	logRanks       = 8
	targetLogLines = 10_000_000
)

var logLines = flag.Int("log-lines", targetLogLines, "lines in BenchmarkLogs's corpus")

// BenchmarkLogs has 8 instances print a training log from files, then times
// searches over HTTP beside ripgrep on the files. Every count must be ripgrep's.
// Another server first does the same with a tenth, to show how memory grows.
func BenchmarkLogs(b *testing.B) {
	testenv.Program(b, "rg")
	tenth, whole := writeCorpus(b, *logLines/logRanks/10), writeCorpus(b, *logLines/logRanks)
	run := func(name string, measure func(logCorpus, *testing.B) logFigures) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				tenthPeak := measure(tenth, b).peakMB
				figures := measure(whole, b)
				figures.tenthPeak = tenthPeak
				figures.print(b, whole)
			}
		})
	}
	run("sqlite", logCorpus.measureOnSQLite)
	run("postgres", logCorpus.measureOnPostgres)
}

func (c logCorpus) measureOnSQLite(b *testing.B) logFigures {
	server := startServer(b, withFlags("--mount", c.dir))
	figures := c.measure(b, server)
	server.shutDown() // which empties the write-ahead log into the file
	files, err := filepath.Glob(filepath.Join(server.dataDir, "*.db*"))
	check(b, err)
	var size int64
	for _, file := range files {
		info, err := os.Stat(file)
		check(b, err)
		size += info.Size()
	}
	figures.rawPerStored = float64(c.bytes) / float64(size)
	return figures
}

func (c logCorpus) measureOnPostgres(b *testing.B) logFigures {
	address := modelstest.PostgresURL(b)
	server := startServer(b, withFlags("--mount", c.dir, "--database", address))
	figures := c.measure(b, server)
	server.shutDown()
	db, err := sql.Open("pgx", address)
	check(b, err)
	var size int64
	check(b, db.QueryRowContext(b.Context(), `SELECT SUM(pg_total_relation_size(oid)) FROM pg_class
		WHERE relkind = 'r' AND relnamespace = current_schema()::regnamespace`).Scan(&size))
	check(b, db.Close())
	figures.rawPerStored = float64(c.bytes) / float64(size)
	return figures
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
	kind        searchKind
	mode, query string
	ripgrep     []string
}

func (c logCorpus) searches() []logSearch {
	return []logSearch{
		{rareSearch, "words", "uncorrectable", []string{"-i", "uncorrectable"}},
		{rareSearch, "words", c.sampleID, []string{"-i", c.sampleID}},
		{rareSearch, "words", "uncorr*", []string{"-i", "uncorr"}},
		{pairSearch, "words", "saved checkpoint", []string{"-i", "saved checkpoint"}},
		{broadSearch, "words", "loss", []string{"-i", "loss"}},
		{broadSearch, "text", "timeErr", []string{"-i", "timeErr"}},
		// The index helps these little or not at all.
		{unindexedSearch, "words", "2048", []string{`[ =:]2048([ ,/]|$)`}},
		{unindexedSearch, "text", "7777", []string{"7777"}},
		{unindexedSearch, "regex", `grad norm: 1\.39\d`, []string{`grad norm: 1\.39\d`}},
		{unindexedSearch, "regex", `[1-4][0-9][5-9].*7.*3 `, []string{`[1-4][0-9][5-9].*7.*3 `}},
		{unindexedSearch, "regex", `[13579].{12}[2468] `, []string{`[13579].{12}[2468] `}},
	}
}

func (c logCorpus) measure(b *testing.B, server *server) (figures logFigures) {
	admin, ctx := server.admin, b.Context()
	began := time.Now()
	job := admin.submit(shell(fmt.Sprintf(`cat '%s'/rank$RANK.log`, c.dir), logRanks))
	ended, err := admin.Wait(ctx, admin.workspace, job.id)
	figures.linesPerSecond = float64(c.lines) / time.Since(began).Seconds()
	check(b, err)
	all, err := admin.CountLogs(ctx, admin.workspace, job.id, client.LogFilter{})
	if err != nil || ended.State != client.Succeeded || all.Count != int64(c.lines) {
		b.Fatalf("the job is %s with %d lines of %d: %v", ended.State, all.Count, c.lines, err)
	}

	timePage := func(query client.LogQuery, matching int64) float64 {
		return medianMilliseconds(func() {
			page, err := admin.Logs(ctx, admin.workspace, job.id, query)
			if err != nil || page.Partial || int64(len(page.Lines)) != min(matching, int64(cmp.Or(query.Limit, 100))) {
				b.Fatalf("%q: a page of %d lines: %v %s", query.Query, len(page.Lines), err, page.Notice)
			}
		})
	}
	for _, search := range c.searches() {
		filter, s := client.LogFilter{Query: search.query, Mode: search.mode}, searchFigures{logSearch: search}
		s.theirs = medianMilliseconds(func() { s.lines = c.ripgrep(b, search.ripgrep) })
		s.count = medianMilliseconds(func() {
			if got, err := admin.CountLogs(ctx, admin.workspace, job.id, filter); err != nil || got.Count != s.lines {
				b.Fatalf("%q: counted %+v, and ripgrep %d: %v", search.query, got, s.lines, err)
			}
		})
		s.page, s.largePage = timePage(client.LogQuery{LogFilter: filter}, s.lines), timePage(client.LogQuery{LogFilter: filter, Limit: 1000}, s.lines)
		figures.searches = append(figures.searches, s)
	}
	figures.lastPage = timePage(client.LogQuery{Order: "desc", Limit: 1000}, all.Count)
	figures.histogram = medianMilliseconds(func() {
		_, err := admin.LogHistogram(ctx, admin.workspace, job.id, client.LogHistogramQuery{LogFilter: client.LogFilter{Query: "loss"}})
		check(b, err)
	})
	figures.downloadMBs = c.timeDownload(b, job)
	figures.peakMB = peakMegabytes(b, server.pid())
	return figures
}

func (c logCorpus) timeDownload(b *testing.B, job job) (megabytesPerSecond float64) {
	want, err := os.ReadFile(filepath.Join(c.dir, "rank3.log"))
	check(b, err)
	got := bytes.NewBuffer(make([]byte, 0, len(want)+bytes.MinRead))
	began := time.Now()
	check(b, job.user.DownloadLogs(b.Context(), job.user.workspace, job.id, client.LogFilter{Instances: []string{"worker-3"}}, got))
	took := time.Since(began)
	if !bytes.Equal(got.Bytes(), want) {
		b.Fatal("the download of worker-3 is not the file that it printed")
	}
	return float64(len(want)) / 1e6 / took.Seconds()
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
