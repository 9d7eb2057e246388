package frontend

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
)

const shownLines = `data-line="([^"]*)"`

// countingJob has two instances. Each printed "step N" for so many steps, a second apart.
func countingJob(s *site, steps int) (logsPath string, ids []string) {
	job := s.admin.submit(jobspec.Spec{Name: "count", Command: "true", Roles: []jobspec.Role{{Replicas: 2}}})
	var texts []string
	for step := 1; step <= steps; step++ {
		texts = append(texts, fmt.Sprint("step ", step))
		ids = append(ids, fmt.Sprint("worker-0.1.", step), fmt.Sprint("worker-1.1.", step))
	}
	s.print(job, "worker-0", texts...)
	s.print(job, "worker-1", texts...)
	s.admin.post(jobPath(job) + "/stop")
	return jobPath(job) + "/logs", ids
}

func TestLogsPageBothWaysWithoutScripts(t *testing.T) {
	s := newSite(t)
	path, want := countingJob(s, linesPerPage+20)

	p := s.admin.get(path).lacks("Newer lines")
	backward := p.all(shownLines)
	for range 2 {
		p = s.admin.get(p.link("Older lines"))
		backward = append(p.all(shownLines), backward...)
	}
	p = s.admin.get(p.lacks("Older lines").link("Start"))
	forward := p.all(shownLines)
	for range 2 {
		p = s.admin.get(p.link("Newer lines"))
		forward = append(forward, p.all(shownLines)...)
	}
	if p.lacks("Newer lines"); !slices.Equal(backward, want) || !slices.Equal(forward, want) {
		t.Errorf("of %d lines, paging back gave %d and paging on %d, or another order", len(want), len(backward), len(forward))
	}
}

func TestLogFiltersComeFromTheAddress(t *testing.T) {
	s := newSite(t)
	path, _ := countingJob(s, 20)
	for query, want := range map[string][]string{
		"q=7":                              {"worker-0.1.7", "worker-1.1.7"},
		"q=7&mode=text&instance=worker-1":  {"worker-1.1.7", "worker-1.1.17"},
		"q=7&fold=1":                       {"worker-0.1.7"},
		"q=7&stream=stderr":                nil,
		"q=7&attempt=2":                    nil,
		"q=7&last=all&to=2020-01-01T00:00": {"worker-0.1.7", "worker-1.1.7"},
		"last=5m":                          nil,
		"to=2026-01-05T08:00:01&instance=worker-0":           {"worker-0.1.1"},
		"from=2026-01-05T09:00:19%2B01:00&instance=worker-0": {"worker-0.1.20"},
	} {
		p := s.admin.get(path + "?" + query).expect(http.StatusOK)
		if got := p.all(shownLines); !slices.Equal(got, want) {
			t.Errorf("%s shows %v, want %v", query, got, want)
		}
	}
	found := s.admin.get(path + "?q=7&instance=worker-1").has(`step <mark class="">7</mark>`)
	if text := s.admin.get(found.first(`href="([^"]*/download[^"]*)"`)).body; text != "step 7\n" {
		t.Errorf("the download holds %q", text)
	}
	s.admin.get(found.link("Lines around")).has(`target" data-line="worker-1.1.7"`, "worker-1.1.8").lacks("worker-0.1.7")
	s.admin.get(path + "/histogram?q=7").has("2 matching lines")
	s.admin.get(path + "?q=tep").has("Search in text mode")
	for _, query := range []string{"q=(&mode=regex", "from=yesterday", "line=7", "before=x"} {
		s.admin.get(path+"?"+query).expect(http.StatusBadRequest).has(`role="alert"`, `id="q"`)
	}
}

func TestSearchCoversOnlyJobsThatTheCallerMayRead(t *testing.T) {
	s := newSite(t)
	s.print(s.admin.submit(jobspec.Spec{Name: "hidden-job", Command: "true"}), "worker-0", "needle hidden")
	s.print(s.admin.submit(jobspec.Spec{Name: "shared-job", Command: "true", Visibility: jobspec.Shared}), "worker-0", "needle shared")
	s.admin.get(home+"/search?q=needle").has("hidden-job", "shared-job")
	s.member("dev", "developer").get(home+"/search?q=needle").has("shared-job", "</mark> shared").lacks("hidden-job", "</mark> hidden")
}

func TestFolding(t *testing.T) {
	line := func(instance string, number int64, second int, text string) client.LogLine {
		return client.LogLine{Instance: instance, Attempt: 1, Line: number, Time: epoch.Add(time.Duration(second) * time.Second), Text: text}
	}
	maker := rowMaker{filter: must(readLogFilter(map[string][]string{"fold": {"1"}}))}
	for _, update := range []struct {
		name  string
		lines []client.LogLine
		want  []string
	}{
		{"an instance's repeats stay apart", []client.LogLine{line("a-0", 1, 0, "[rank0]: hi"), line("a-0", 2, 0, "[rank0]: hi")}, []string{"a-0.1.1[]", "a-0.1.2[]"}},
		{"a row that grows comes again, once", []client.LogLine{line("a-1", 1, 1, "[rank1]: hi"), line("a-2", 1, 1, "[rank2]: hi")}, []string{"a-0.1.1[a-1 a-2]"}},
		{"a repeat joins the repeat", []client.LogLine{line("a-1", 2, 2, "[rank1]: hi")}, []string{"a-0.1.2[a-1]"}},
		{"other text and late lines stand alone", []client.LogLine{line("a-2", 2, 2, "ho"), line("a-3", 1, 60, "[rank3]: hi")}, []string{"a-2.1.2[]", "a-3.1.1[]"}},
	} {
		var got []string
		for _, row := range maker.rows(update.lines) {
			got = append(got, fmt.Sprintf("%s%v", row.ID, row.Others))
		}
		if !slices.Equal(got, update.want) {
			t.Errorf("%s: got %v, want %v", update.name, got, update.want)
		}
	}
}

func TestARangeThatHasPassedIsNotFollowed(t *testing.T) {
	s := newSite(t)
	path := jobPath(s.admin.submit(jobspec.Spec{Name: "job", Command: "true"})) + "/logs"
	s.admin.get(path + "?to=2999-01-01T00:00").has("data-follow")
	s.admin.get(path + "?to=2020-01-01T00:00").expect(http.StatusOK).lacks("data-follow")
}

func TestTheSearchPagesExampleFindsPyTorchsLine(t *testing.T) {
	s := newSite(t)
	s.print(s.admin.submit(jobspec.Spec{Name: "job", Command: "true"}), "worker-0", "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB.")
	example := s.admin.get(home + "/search").first(`<code>("out of[^<]*)</code>`)
	s.admin.get(home + "/search?q=" + url.QueryEscape(example)).has("Tried to allocate")
}
