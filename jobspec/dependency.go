package jobspec

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// MaxDependencies bounds what one job waits for. More are better run as an array.
const MaxDependencies = 1000

// Dependency holds a job back until another job, or a whole array, has ended or started.
type Dependency struct {
	// Exactly one of Job, Array, Name and Singleton is set. Ids are of the same workspace.
	Job   int64 `json:"job,omitempty"`
	Array int64 `json:"array,omitempty"`
	// Name stands for the owner's jobs of that name at submit, and may end in *.
	Name string `json:"name,omitempty"`
	// Singleton waits for every earlier job with this one's name and owner to end.
	Singleton bool `json:"singleton,omitempty"`
	// Indexes narrows an array to some of its jobs, such as 4 or 1-3; SameIndex, to the one with this job's index.
	Indexes string `json:"indexes,omitempty"`
	After   Ending `json:"after,omitempty"`
	// Delay is a further wait after a start.
	Delay Duration `json:"delay,omitempty" swaggertype:"string" example:"10m"`
	// Alternative groups dependencies from 1 up. One whole group must be met, beside those of none.
	Alternative int `json:"alternative,omitempty"`
}

// SameIndex pairs the jobs of two arrays.
const SameIndex = "same"

// Ending is how far the other job must get.
type Ending string

// The endings.
const (
	AfterSuccess Ending = "success" // the default; in an array, of every job
	AfterFailure Ending = "failure" // failed or stopped; in an array, all ended and one or more of them so
	AfterEnd     Ending = "end"
	AfterStart   Ending = "start" // started, or ended without; in an array, every job
)

var endings = []Ending{AfterSuccess, AfterFailure, AfterEnd, AfterStart}

// Ending returns After with its default.
func (d Dependency) Ending() Ending { return cmp.Or(d.After, AfterSuccess) }

// Target names what is waited for: "job 12" or "array 40".
func (d Dependency) Target() string {
	switch {
	case d.Singleton:
		return "earlier jobs of its name"
	case d.Name != "":
		return "the jobs named " + d.Name
	case d.Array != 0:
		return "array " + strconv.FormatInt(d.Array, 10)
	}
	return "job " + strconv.FormatInt(d.Job, 10)
}

// Need says what must happen: "job 12 to succeed".
func (d Dependency) Need() string {
	target := d.Target()
	if d.Indexes == SameIndex {
		target = "the job with its index in " + target
	}
	switch ending := d.Ending(); {
	case ending == AfterEnd || d.Singleton:
		return target + " to end"
	case ending == AfterFailure:
		return target + " to fail"
	case ending == AfterStart && d.Delay > 0:
		return target + " to have started " + d.Delay.String() + " ago"
	case ending == AfterStart:
		return target + " to start"
	}
	return target + " to succeed"
}

// Alternatives splits dependencies into those that are always needed, and the groups of which one is.
func Alternatives(list []Dependency) (always []Dependency, groups [][]Dependency) {
	var numbers []int
	for _, d := range list {
		switch at := slices.Index(numbers, d.Alternative); {
		case d.Alternative == 0:
			always = append(always, d)
		case at < 0:
			numbers, groups = append(numbers, d.Alternative), append(groups, []Dependency{d})
		default:
			groups[at] = append(groups[at], d)
		}
	}
	return always, groups
}

// BothOf returns the dependencies that are met when both lists are. Two choices are multiplied out.
func BothOf(a, b []Dependency) []Dependency {
	always, groups := Alternatives(a)
	also, others := Alternatives(b)
	if len(groups) == 0 || len(others) == 0 {
		return slices.Concat(a, b)
	}
	both := slices.Concat(always, also)
	for i, group := range groups {
		for j := 0; j < len(others) && len(both) <= MaxDependencies; j++ {
			for _, d := range slices.Concat(group, others[j]) {
				d.Alternative = i*len(others) + j + 1
				both = append(both, d)
			}
		}
	}
	return both
}

func (p *Problems) checkDependencies(list []Dependency) {
	if len(list) > MaxDependencies {
		p.Add("depends_on", "has %d items, and the limit is %d; depend on an array instead", len(list), MaxDependencies)
		return
	}
	for i, d := range list {
		p.checkDependency(indexPath("depends_on", i), d)
	}
}

func (p *Problems) checkDependency(path string, d Dependency) {
	targets := slices.DeleteFunc([]bool{d.Job != 0, d.Array != 0, d.Name != "", d.Singleton}, func(set bool) bool { return !set })
	if len(targets) != 1 || min(d.Job, d.Array) < 0 {
		p.Add(path, "must have either job or array, with its id; or else name, or singleton")
	}
	if p.CheckLine(path+".name", d.Name, MaxNameLength); strings.Contains(strings.TrimSuffix(d.Name, "*"), "*") {
		p.Add(path+".name", "may have a * only at its end")
	}
	checkChoice(p, path+".after", d.Ending(), endings...)
	if d.Singleton && d.After != "" && d.After != AfterEnd {
		p.Add(path+".after", "has no effect with singleton, which waits for an end")
	}
	if d.Indexes != "" && d.Array == 0 && d.Name == "" {
		p.Add(path+".indexes", "has no effect without array or name")
	} else if _, err := ParseArray(d.Indexes); err != nil && d.Indexes != "" && d.Indexes != SameIndex {
		p.Add(path+".indexes", "%v; or be %s", err, SameIndex)
	}
	if checkRange(p, path+".delay", d.Delay, 0, maxDuration); d.Delay != 0 && d.After != AfterStart {
		p.Add(path+".delay", "has no effect without after: %s", AfterStart)
	}
	checkRange(p, path+".alternative", d.Alternative, 0, MaxDependencies)
}
