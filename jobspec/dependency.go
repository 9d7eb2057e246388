package jobspec

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"
)

// MaxDependencies bounds what one job waits for. More are better run as an array.
const MaxDependencies = 1000

// Dependency holds a job back until another job, or a whole array, has ended.
type Dependency struct {
	// Exactly one of Job and Array is set, to an id in the same workspace.
	Job   int64  `json:"job,omitempty"`
	Array int64  `json:"array,omitempty"`
	After Ending `json:"after,omitempty"`
}

// Ending is how the other job must end.
type Ending string

// The endings.
const (
	AfterSuccess Ending = "success" // the default; in an array, of every job
	AfterFailure Ending = "failure" // failed or stopped; in an array, all ended and one or more of them so
	AfterEnd     Ending = "end"
)

var endings = []Ending{AfterSuccess, AfterFailure, AfterEnd}

// ArrayPrefix sets an array's id apart from a job's where people type either: array-40.
const ArrayPrefix = "array-"

// ParseDependency reads the short form of flags and forms: 12, failure:12 or end:array-40.
func ParseDependency(text string) (Dependency, error) {
	after, target, found := strings.Cut(text, ":")
	if !found {
		after, target = string(AfterSuccess), text
	}
	number, isArray := strings.CutPrefix(target, ArrayPrefix)
	id, err := strconv.ParseInt(number, 10, 64)
	switch ending := Ending(after); {
	case err != nil || id < 1 || !slices.Contains(endings, ending):
		return Dependency{}, errors.New("must name a job or an array, and may start with success:, failure: or end:, such as 12, failure:12 or end:array-40")
	case isArray:
		return Dependency{Array: id, After: ending}, nil
	default:
		return Dependency{Job: id, After: ending}, nil
	}
}

// String writes the short form.
func (d Dependency) String() string {
	target := strconv.FormatInt(d.Job, 10)
	if d.Array != 0 {
		target = ArrayPrefix + strconv.FormatInt(d.Array, 10)
	}
	if d.Ending() == AfterSuccess {
		return target
	}
	return string(d.After) + ":" + target
}

// Ending returns After with its default.
func (d Dependency) Ending() Ending { return cmp.Or(d.After, AfterSuccess) }

// Target names what is waited for: "job 12" or "array 40".
func (d Dependency) Target() string {
	if d.Array != 0 {
		return "array " + strconv.FormatInt(d.Array, 10)
	}
	return "job " + strconv.FormatInt(d.Job, 10)
}

// Need says what must happen: "job 12 to succeed".
func (d Dependency) Need() string {
	switch d.Ending() {
	case AfterFailure:
		return d.Target() + " to fail"
	case AfterEnd:
		return d.Target() + " to end"
	default:
		return d.Target() + " to succeed"
	}
}

func (p *Problems) checkDependencies(list []Dependency) {
	if len(list) > MaxDependencies {
		p.Add("depends_on", "has %d items, and the limit is %d; depend on an array instead", len(list), MaxDependencies)
		return
	}
	for i, d := range list {
		path := indexPath("depends_on", i)
		if min(d.Job, d.Array) != 0 || max(d.Job, d.Array) == 0 {
			p.Add(path, "must have either job or array, with its id")
		}
		checkChoice(p, path+".after", d.Ending(), endings...)
	}
}
