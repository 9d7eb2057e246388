package client

import (
	"time"

	"github.com/trainyard/trainyard/jobspec"
)

// MaxLogLines is the most lines that one page holds.
const MaxLogLines = 1000

// LogFilter selects lines. Its zero value selects all of them.
type LogFilter struct {
	Query string `form:"q"`
	// Mode is words (the default), text or regex.
	Mode      string   `form:"mode"`
	Instances []string `form:"instance"`
	// Attempt 0 means every attempt.
	Attempt int `form:"attempt"`
	// Stream is stdout, stderr, or empty for both.
	Stream string `form:"stream"`
	// From is included and To is not. Both are in RFC 3339, or empty.
	From string `form:"from"`
	To   string `form:"to"`
}

// LogQuery asks for a page of lines.
type LogQuery struct {
	LogFilter
	// Order is asc (the default, from the oldest line) or desc (from the newest).
	Order string `form:"order"`
	Limit int    `form:"limit"`
	// Cursor is a page's NextCursor or PrevCursor. It knows which way it leads,
	// and Order only arranges the page.
	Cursor string `form:"cursor"`
}

// LogContext asks for one line and those around it, oldest first.
type LogContext struct {
	// LogFilter selects the neighbours, and is the filter of the page's cursors.
	LogFilter
	AtInstance string `form:"at_instance"`
	AtAttempt  int    `form:"at_attempt"`
	AtLine     int64  `form:"at_line"`
	// Lines is how many to return on each side: 20 if left out.
	Lines int `form:"lines"`
}

// LogFollow asks for lines as they arrive.
type LogFollow struct {
	LogFilter
	// Cursor is a page's FollowCursor or an update's Cursor. Without one, the
	// feed starts at the first line, or Tail lines before the end.
	Cursor string `form:"cursor"`
	Tail   *int   `form:"tail"`
}

// LogLine is one line of a command's output.
type LogLine struct {
	// Job is set in a search of a whole workspace.
	Job      int64  `json:"job,omitempty"`
	Instance string `json:"instance"`
	Attempt  int    `json:"attempt"`
	// Line counts from 1 within an instance's attempt, over both streams.
	Line   int64     `json:"line"`
	Stream string    `json:"stream"`
	Time   time.Time `json:"time"`
	// Text keeps its colour escapes. Bytes that are not UTF-8 become U+FFFD.
	Text string `json:"text"`
	// Matches are the parts of Text that the query found, in order and apart.
	Matches []LogMatch `json:"matches,omitempty"`
	// Open marks an unfinished line, such as a progress bar. It will be replaced.
	Open bool `json:"open,omitempty"`
	// MissingBefore counts the instance's lines just before this one that are
	// not stored, as when the job printed more than its workspace keeps.
	MissingBefore int64 `json:"missing_before,omitempty"`
}

// LogMatch is a range of a line's text, in bytes of UTF-8. End is not included.
type LogMatch struct {
	Start int `json:"start"`
	End   int `json:"end"`
}

// LogPage is one page of lines.
type LogPage struct {
	Lines []LogLine `json:"lines"`
	// NextCursor leads on in the page's order, and PrevCursor back. Each is
	// empty where nothing lies that way. While a job runs, a page with lines
	// always has a cursor toward newer ones.
	NextCursor string `json:"next_cursor"`
	PrevCursor string `json:"prev_cursor"`
	// FollowCursor is where to follow from, to get every line newer than this page.
	FollowCursor string `json:"follow_cursor"`
	// Partial says that time ran out or a block is damaged. Notice says which.
	Partial bool   `json:"partial"`
	Notice  string `json:"notice"`
	// SuggestedMode is a mode that Notice offers.
	SuggestedMode string `json:"suggested_mode,omitempty"`
}

// LogCount is the number of lines that a filter selects.
type LogCount struct {
	Count   int64  `json:"count"`
	Partial bool   `json:"partial"`
	Notice  string `json:"notice"`
}

// LogHistogramQuery asks for counts over time.
type LogHistogramQuery struct {
	LogFilter
	// Buckets is the most that are wanted: 60 if left out.
	Buckets int `form:"buckets"`
}

// LogHistogram counts the selected lines over time, in buckets of one round width.
type LogHistogram struct {
	LogCount
	Buckets []LogBucket `json:"buckets"`
}

// LogBucket counts lines in a range that includes From and not To.
type LogBucket struct {
	From  time.Time `json:"from"`
	To    time.Time `json:"to"`
	Count int64     `json:"count"`
}

// LogUpdate is one step of a feed of lines.
type LogUpdate struct {
	// Lines are new finished lines, oldest first.
	Lines []LogLine `json:"lines"`
	// Open is every unfinished line now. It replaces the last update's.
	Open []LogLine `json:"open"`
	// Cursor resumes the feed after this update.
	Cursor string   `json:"cursor"`
	Notice string   `json:"notice,omitempty"`
	State  JobState `json:"state"`
	// End marks the last update: the job is final, and its last line is sent.
	End bool `json:"end"`
}

// LogSettings say how much output a workspace keeps.
type LogSettings struct {
	// RetentionDays is how long logs outlast their job's end. 0 keeps them.
	RetentionDays int `json:"retention_days"`
	// MaxJobSize is how much printed text a job keeps, from its start and its end.
	MaxJobSize jobspec.Size `json:"max_job_size" swaggertype:"string" example:"16Gi"`
}

// LogSettingsChange changes the fields that are set.
type LogSettingsChange struct {
	RetentionDays *int          `json:"retention_days,omitempty"`
	MaxJobSize    *jobspec.Size `json:"max_job_size,omitempty" swaggertype:"string" example:"16Gi"`
}
