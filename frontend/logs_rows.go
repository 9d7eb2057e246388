package frontend

import (
	"cmp"
	"hash/crc32"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/frontend/terminal"
	"github.com/trainyard/trainyard/internal/lazy"
)

const (
	// foldWindow is how far apart ranks may print a line for it to count as the same.
	foldWindow = 10 * time.Second
	// maxFolded bounds what a feed that is open for days remembers.
	maxFolded = 20_000
	// instanceHues is the number of hue-N classes in logs.css.
	instanceHues = 6
)

// logRow is a line as the page shows it.
type logRow struct {
	client.LogLine
	ID    string
	Spans []terminal.Span
	// Link leads to this line, and Around to it among its instance's other lines.
	Link, Around string
	// Others are the instances whose same line is folded into this one.
	Others []string
	// Target marks the line that the address names.
	Target bool
}

// Hue tells neighbouring instances apart by colour.
func (r logRow) Hue() int {
	cut := strings.LastIndexByte(r.Instance, '-') + 1
	index, _ := strconv.Atoi(r.Instance[cut:])
	return (int(crc32.ChecksumIEEE([]byte(r.Instance[:cut]))%instanceHues) + index) % instanceHues
}

// rowMaker turns lines into rows. It remembers earlier rows, so that a live
// feed can fold a line into one that it has already sent.
type rowMaker struct {
	// path is that of the job's Logs tab.
	path   string
	filter logFilter
	target string

	groups map[foldKey]*foldGroup
	folded int
}

type foldKey struct {
	attempt int
	text    string
}

// foldGroup is the rows of one text. An instance's next line of that text
// joins the first row that it is not yet in.
type foldGroup struct {
	rows []*logRow
	next map[string]int
}

// rankMark is how torchrun and common loggers say which rank printed a line.
var rankMark = lazy.Pattern(`(?i)\[(?:rank|default) ?\d+\]`)

// rows returns the rows that the lines add or change.
func (m *rowMaker) rows(lines []client.LogLine) (rows []*logRow) {
	listed := map[*logRow]bool{}
	for _, line := range lines {
		row := m.fold(line)
		if !listed[row] {
			listed[row], rows = true, append(rows, row)
		}
	}
	return rows
}

func (m *rowMaker) row(line client.LogLine) *logRow {
	id := lineID(line)
	row := &logRow{LogLine: line, ID: id, Spans: terminal.Draw(line.Text, line.Matches), Target: id == m.target}
	if line.Open {
		return row
	}
	row.Link = m.filter.link(m.path, "line", id, "last", "")
	if m.filter.Query != "" {
		row.Around = withQuery(m.path, url.Values{"instance": {line.Instance}, "line": {id}})
	}
	return row
}

// fold returns the row that shows the line: an earlier one, or its own.
func (m *rowMaker) fold(line client.LogLine) *logRow {
	if !m.filter.Fold || line.Open || line.MissingBefore > 0 || lineID(line) == m.target {
		return m.row(line)
	}
	if m.folded++; m.groups == nil || m.folded > maxFolded {
		m.groups, m.folded = map[foldKey]*foldGroup{}, 0
	}
	key := foldKey{line.Attempt, rankMark().ReplaceAllString(line.Text, "")}
	if m.groups[key] == nil {
		m.groups[key] = &foldGroup{next: map[string]int{}}
	}
	group := m.groups[key]
	at := group.next[line.Instance]
	for at < len(group.rows) && line.Time.Sub(group.rows[at].Time) > foldWindow {
		at++
	}
	group.next[line.Instance] = at + 1
	if at == len(group.rows) {
		group.rows = append(group.rows, m.row(line))
	} else {
		group.rows[at].Others = append(group.rows[at].Others, line.Instance)
	}
	return group.rows[at]
}

// logChunk is a run of rows with the cursors on either side. The page's script
// adds and drops whole chunks, and so always knows how to go on.
type logChunk struct {
	Rows []*logRow
	// Open are the unfinished lines, such as progress bars.
	Open []*logRow
	// Older is empty at the start of the log.
	Older, Newer string
	// AtEnd says that no newer line existed when the chunk was read.
	AtEnd  bool
	Notice string
}

// chunk takes a page whose lines are oldest first.
func (m *rowMaker) chunk(page client.LogPage) logChunk {
	chunk := logChunk{Older: page.PrevCursor, Newer: cmp.Or(page.NextCursor, page.FollowCursor), Notice: page.Notice}
	for _, row := range m.rows(page.Lines) {
		if row.Open {
			chunk.Open = append(chunk.Open, row)
		} else {
			chunk.Rows = append(chunk.Rows, row)
		}
	}
	return chunk
}

// oldestFirst turns a page in descending order around.
func oldestFirst(page client.LogPage) client.LogPage {
	slices.Reverse(page.Lines)
	page.NextCursor, page.PrevCursor = page.PrevCursor, page.NextCursor
	return page
}
