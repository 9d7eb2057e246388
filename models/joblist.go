package models

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"gorm.io/gorm"

	"github.com/trainyard/trainyard/client"
)

// A page of a list must not cost more as the workspace's past grows. So its ids are
// found in indexes alone, in one of two ways: a walk goes back from the newest job
// until the page is full, and a gathering sorts all that a narrow index has.

// JobQuery selects a page of a workspace's jobs.
type JobQuery struct {
	WorkspaceID int64
	Reach       Reach
	States      []client.JobState
	NamePart    string
	Tags        []string
	Owner       string
	Pool        string
	ArrayID     int64
	BeforeID    int64
	Limit       int
}

const (
	// firstNameWalk is how many jobs a search by name walks through first, which does for a common name.
	firstNameWalk = 500
	// nameWalk is how many it takes at a time after those, in about a millisecond.
	nameWalk = 4000
	// furtherWalks is how many more are worth a page. A rarer name has few jobs to gather.
	furtherWalks = 5
)

// Jobs returns a page of jobs, newest first.
func (q Queries) Jobs(want JobQuery) ([]Job, error) {
	list := jobList{orm: q.orm, JobQuery: want, newest: math.MaxInt64}
	if want.BeforeID > 0 {
		list.newest = want.BeforeID - 1
	}
	ids, err := list.page()
	if err != nil {
		return nil, err
	}
	slices.Reverse(ids)
	jobs, err := q.JobsByID(ids)
	slices.Reverse(jobs)
	return jobs, err
}

type jobList struct {
	orm *gorm.DB
	JobQuery
	// The page's ids are above floor, and at most newest.
	floor, newest   int64
	ownerID, poolID int64
}

func (l jobList) page() ([]int64, error) {
	if found, err := l.resolveNames(); err != nil || !found || len(l.strands()) == 0 {
		return nil, err
	}
	if l.ArrayID != 0 {
		return l.gather(inArray(l.jobs(), l.ArrayID))
	}
	if l.NamePart == "" || l.orm.Name() != "postgres" {
		return l.walk()
	}
	return l.search()
}

// search walks for as long as that finds the name often enough, and gathers the rest.
func (l jobList) search() (ids []int64, err error) {
	for length, often := firstNameWalk, true; often; length, l.floor, l.newest = nameWalk, 0, l.floor {
		if l.floor, err = l.endOfWalk(length); err != nil {
			return nil, err
		}
		found, err := l.walk()
		if ids, l.Limit = append(ids, found...), l.Limit-len(found); err != nil || l.floor == 0 || l.Limit == 0 {
			return ids, err
		}
		often = length == firstNameWalk || len(found)*furtherWalks >= l.Limit
	}
	older, err := l.gather(l.jobs().Where("job_name_pieces(workspace_id, folded_name) @@ CAST(? AS tsquery)", piecesOf(l.WorkspaceID, l.NamePart)))
	return append(ids, older...), err
}

// resolveNames finds the owner's and the pool's ids, since the planner cannot tell how common a subquery's value is.
func (l *jobList) resolveNames() (found bool, err error) {
	if l.Owner != "" {
		if err := l.orm.Raw("SELECT id FROM users WHERE username = ?", l.Owner).Scan(&l.ownerID).Error; err != nil || l.ownerID == 0 {
			return false, err
		}
	}
	if l.Pool != "" {
		if err := l.orm.Raw("SELECT id FROM pools WHERE name = ?", l.Pool).Scan(&l.poolID).Error; err != nil || l.poolID == 0 {
			return false, err
		}
	}
	return true, nil
}

// jobs selects the ids that pass every filter but for reach, state and name.
func (l jobList) jobs() *gorm.DB {
	query := l.orm.Table("jobs").Select("id").Where("workspace_id = ? AND id > ?", l.WorkspaceID, l.floor)
	if l.ownerID != 0 {
		query = query.Where("owner_id = ?", l.ownerID)
	}
	if l.poolID != 0 {
		query = query.Where("pool_id = ?", l.poolID)
	}
	if len(l.Tags) == 0 {
		return query.Where("id <= ?", l.newest)
	}
	// The tag's own bounds keep a walk from passing the jobs before and after its time.
	const tagged = " FROM job_tags WHERE job_tags.workspace_id = @workspace AND tag = @tag AND job_id <= @newest)"
	for _, tag := range l.Tags {
		query = query.Where("id IN (SELECT job_id"+tagged+" AND id BETWEEN (SELECT MIN(job_id)"+tagged+" AND (SELECT MAX(job_id)"+tagged,
			map[string]any{"workspace": l.WorkspaceID, "tag": Storable(tag), "newest": l.newest})
	}
	return query
}

// strands splits the jobs by reach and state, so that an index has each part in order.
// With OR, a walk would pass every job that the caller may not see, or that has ended.
func (l jobList) strands() (strands []*gorm.DB) {
	for _, reach := range l.Reach.parts() {
		if len(l.States) == 0 {
			strands = append(strands, reach.filter(l.jobs()))
		}
		for _, state := range slices.Compact(slices.Sorted(slices.Values(l.States))) {
			strands = append(strands, reach.filter(l.jobs()).Where("state = ?", state))
		}
	}
	return strands
}

// newestOf returns the highest ids that any of the queries find.
func (l jobList) newestOf(limit int, queries ...*gorm.DB) (ids []int64, err error) {
	parts, arguments := make([]string, len(queries)), make([]any, len(queries))
	for i, query := range queries {
		parts[i], arguments[i] = "SELECT id FROM (?) AS part", query
	}
	err = plannedAfresh(l.orm, "jobs").Raw(strings.Join(parts, " UNION ")+" ORDER BY id DESC LIMIT ?", append(arguments, limit)...).Scan(&ids).Error
	return ids, err
}

func (l jobList) walk() ([]int64, error) {
	strands := l.strands()
	for i, strand := range strands {
		strands[i] = l.named(strand).Order("id DESC").Limit(l.Limit)
	}
	return l.newestOf(l.Limit, strands...)
}

// endOfWalk returns the newest id that a walk through so many jobs does not reach, or 0.
func (l jobList) endOfWalk(length int) (int64, error) {
	strands := l.strands()
	for i, strand := range strands {
		strands[i] = strand.Order("id DESC").Offset(length / len(strands)).Limit(1)
	}
	ends, err := l.newestOf(1, strands...)
	if len(ends) == 0 {
		return 0, err
	}
	return ends[0], err
}

func (l jobList) gather(query *gorm.DB) ([]int64, error) {
	if query = l.named(l.Reach.filter(query)); len(l.States) > 0 {
		query = query.Where("state IN ?", l.States)
	}
	// No index has this order, so the planner cannot turn it into a walk.
	return l.newestOf(l.Limit, query.Order("id + 0 DESC").Limit(l.Limit))
}

var likeEscaper = strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`)

// foldCase goes through upper case, since some letters have two lower ones, as Σ has.
func foldCase(text string) string { return strings.ToLower(strings.ToUpper(text)) }

func (l jobList) named(query *gorm.DB) *gorm.DB {
	if l.NamePart == "" {
		return query
	}
	return query.Where(`folded_name LIKE ? ESCAPE '\'`, "%"+likeEscaper.Replace(foldCase(l.NamePart))+"%")
}

var pieceEscaper = strings.NewReplacer(`\`, `\\`, `'`, `''`)

// piecesOf returns a tsquery for what job_name_pieces has of every name that contains the part.
func piecesOf(workspaceID int64, part string) string {
	const pieceLength, mostPieces = 3, 64 // more would narrow nothing further
	query, letters := fmt.Sprint("WORKSPACE", workspaceID), []rune(foldCase(part))
	if len(letters) < pieceLength {
		return query + " & '" + pieceEscaper.Replace(string(letters)) + "':*"
	}
	for i := range min(len(letters)-pieceLength+1, mostPieces) {
		query += " & '" + pieceEscaper.Replace(string(letters[i:i+pieceLength])) + "'"
	}
	return query
}
