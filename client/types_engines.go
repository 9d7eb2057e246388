package client

import (
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/trainyard/trainyard/jobspec"
)

// Engine is a sort of pool that an account admin can add.
type Engine struct {
	Name     string          `json:"name"`
	Title    string          `json:"title"`
	Settings []EngineSetting `json:"settings"`
}

// EngineList is a list of engines.
type EngineList struct {
	Engines []Engine `json:"engines"`
}

// SettingType is the form of a setting's value.
type SettingType string

// The types. In JSON a list is of strings, and pairs are an object of them.
const (
	SettingText     SettingType = "text"
	SettingLines    SettingType = "lines"
	SettingSwitch   SettingType = "switch"
	SettingNumber   SettingType = "number"
	SettingDuration SettingType = "duration"
	SettingSize     SettingType = "size"
	SettingList     SettingType = "list"
	SettingPairs    SettingType = "pairs"
)

// EngineSetting describes one of an engine's settings.
type EngineSetting struct {
	Name string      `json:"name"`
	Type SettingType `json:"type"`
	Help string      `json:"help"`
	// Secret marks a credential, which is stored encrypted and never returned.
	Secret bool `json:"secret"`
	// Default is written as people would, and is empty for nothing.
	Default string `json:"default"`
}

// Setting returns one of the engine's settings by name.
func (e Engine) Setting(name string) (EngineSetting, bool) {
	if at := slices.IndexFunc(e.Settings, func(s EngineSetting) bool { return s.Name == name }); at >= 0 {
		return e.Settings[at], true
	}
	return EngineSetting{}, false
}

// Parse turns what someone typed into the setting's JSON. A list has an item a
// line, and pairs a NAME=VALUE a line. Empty text is null, which means the default.
func (s EngineSetting) Parse(text string) (json.RawMessage, error) {
	text = strings.ReplaceAll(text, "\r\n", "\n")
	trimmed := strings.TrimSpace(text)
	var items []string
	for line := range strings.Lines(trimmed) {
		if line = strings.TrimSpace(line); line != "" {
			items = append(items, line)
		}
	}
	var value any = trimmed
	var err error
	switch {
	case trimmed == "":
		value = nil
	case s.Type == SettingLines:
		value = text
	case s.Type == SettingSwitch:
		if value, err = strconv.ParseBool(trimmed); err != nil {
			return nil, errors.New("must be true or false")
		}
	case s.Type == SettingNumber:
		if value, err = strconv.ParseInt(trimmed, 10, 64); err != nil {
			return nil, errors.New("must be a whole number")
		}
	case s.Type == SettingList:
		value = items
	case s.Type == SettingPairs:
		pairs := map[string]string{}
		for _, item := range items {
			name, given, found := strings.Cut(item, "=")
			if !found {
				return nil, errors.New("must be given as NAME=VALUE, one pair at a time")
			}
			pairs[strings.TrimSpace(name)] = given
		}
		value = pairs
	}
	return json.Marshal(value)
}

// SettingAsText writes a setting's JSON as Parse reads it.
func SettingAsText(value json.RawMessage) string {
	var text string
	var list []string
	var pairs map[string]string
	switch {
	case json.Unmarshal(value, &text) == nil:
		return text
	case json.Unmarshal(value, &list) == nil:
		return strings.Join(list, "\n")
	case json.Unmarshal(value, &pairs) == nil:
		list = nil
		for name, given := range pairs {
			list = append(list, name+"="+given)
		}
		return strings.Join(slices.Sorted(slices.Values(list)), "\n")
	}
	return string(value)
}

// Settings are an engine's, by name. Null stands for the default.
type Settings map[string]json.RawMessage

// NewPool is a pool to add.
type NewPool struct {
	Name   string `json:"name" binding:"required"`
	Engine string `json:"engine" binding:"required"`
	// Settings are those that GET /api/v1/engines lists for the engine.
	Settings Settings `json:"settings,omitempty" swaggertype:"object"`
}

// PoolTrial is settings to test without saving them.
type PoolTrial struct {
	// Settings are laid over a pool's own, or over an engine's defaults.
	Settings Settings `json:"settings,omitempty" swaggertype:"object"`
}

// PoolTest is the result of a connection test.
type PoolTest struct {
	// Passed says that no step failed.
	Passed   bool      `json:"passed"`
	Findings []Finding `json:"findings"`
}

// Finding is the result of one step of a test.
type Finding struct {
	Check string `json:"check"`
	// Node is empty for the whole pool.
	Node string `json:"node,omitempty"`
	// Result is pass, warn, fail or not_checked.
	Result string `json:"result"`
	// Detail says what was seen, and Remedy what to do about it.
	Detail string `json:"detail"`
	Remedy string `json:"remedy,omitempty"`
}

// JobOutput is about an output folder on an added pool.
type JobOutput struct {
	// Warning is set where the pool has no shared storage, so that the folder ends with each attempt.
	Warning string `json:"warning,omitempty"`
	// Location is where it lies. It is empty until an attempt has started.
	Location string `json:"location,omitempty"`
	// Bytes and Files are as of MeasuredAt. AtLeast says that there were too many to count.
	Bytes      int64      `json:"bytes"`
	Files      int64      `json:"files"`
	AtLeast    bool       `json:"at_least,omitempty"`
	MeasuredAt *time.Time `json:"measured_at" extensions:"x-nullable"`
	// Retention is how long it is kept after its last job has ended. Without one, it is kept until the job is deleted.
	Retention jobspec.Duration `json:"retention,omitempty" swaggertype:"string"`
	// ExpiresAt is when it is deleted, or with Expired when it was.
	ExpiresAt *time.Time `json:"expires_at" extensions:"x-nullable"`
	Expired   bool       `json:"expired,omitempty"`
}

// Size says how much the folder holds, or is empty if that is not known.
func (o JobOutput) Size() string {
	if o.MeasuredAt == nil || o.Expired {
		return ""
	}
	size := jobspec.Size(o.Bytes).Rounded() + " in " + strconv.FormatInt(o.Files, 10) + " file"
	if o.Files != 1 {
		size += "s"
	}
	if o.AtLeast {
		return "at least " + size
	}
	return size
}

// Keeping says how long the folder is kept.
func (o JobOutput) Keeping() string {
	const layout = "2006-01-02 15:04 UTC"
	switch {
	case o.Expired:
		return "deleted on " + o.ExpiresAt.UTC().Format(layout)
	case o.ExpiresAt != nil:
		return "kept until " + o.ExpiresAt.UTC().Format(layout)
	case o.Retention > 0:
		return "kept for " + o.Retention.String() + " after the job ends"
	}
	return "kept until the job is deleted"
}
