package jobspec

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

const (
	// MaxArrayJobs is ten times the default of LSF and of Slurm. All are stored in one transaction.
	MaxArrayJobs = 10_000
	// MaxArrayIndex fits the integers of every database and language.
	MaxArrayIndex = math.MaxInt32
)

// Array is what a spec's array field says.
type Array struct {
	// Indexes rise, and each becomes a job.
	Indexes []int
	// MaxRunning is how many of the jobs run at once; 0 is any number.
	MaxRunning int
}

var errArrayForm = errors.New("must list indexes such as 0-9,15,20-30:2, and may end in a cap such as %4")

// ParseArray reads indexes and ranges FIRST-LAST:STEP between commas, and a cap
// after %, as LSF and Slurm write them.
func ParseArray(text string) (array Array, err error) {
	list, limit, capped := strings.Cut(text, "%")
	if capped {
		if array.MaxRunning, err = arrayNumber(limit); err != nil {
			return Array{}, err
		}
		if array.MaxRunning == 0 {
			return Array{}, errors.New("must have a cap of 1 or more after %, or none")
		}
	}
	for item := range strings.SplitSeq(list, ",") {
		first, last, step, err := arrayRange(item)
		if err != nil {
			return Array{}, err
		}
		if len(array.Indexes)+(last-first)/step >= MaxArrayJobs {
			return Array{}, fmt.Errorf("has more indexes than the limit of %d; split it into several arrays", MaxArrayJobs)
		}
		for index := first; index <= last; index += step {
			array.Indexes = append(array.Indexes, index)
		}
	}
	slices.Sort(array.Indexes)
	for i, index := range array.Indexes[1:] {
		if index == array.Indexes[i] {
			return Array{}, fmt.Errorf("lists the index %d twice", index)
		}
	}
	return array, nil
}

func arrayRange(text string) (first, last, step int, err error) {
	bounds, stride, stepped := strings.Cut(text, ":")
	from, to, ranged := strings.Cut(bounds, "-")
	if stepped && !ranged {
		return 0, 0, 0, errArrayForm
	}
	if !ranged {
		to = from
	}
	if !stepped {
		stride = "1"
	}
	var numbers [3]int
	for i, word := range []string{from, to, stride} {
		if numbers[i], err = arrayNumber(word); err != nil {
			return 0, 0, 0, err
		}
	}
	switch first, last, step = numbers[0], numbers[1], numbers[2]; {
	case last < first:
		err = fmt.Errorf("has the range %d-%d, which must rise", first, last)
	case step == 0:
		err = errors.New("must have a step of 1 or more")
	}
	return first, last, step, err
}

func arrayNumber(text string) (int, error) {
	if text = strings.TrimSpace(text); text == "" || strings.Trim(text, digits) != "" {
		return 0, errArrayForm
	}
	number, err := strconv.Atoi(text)
	if err != nil || number > MaxArrayIndex {
		return 0, fmt.Errorf("must have numbers of at most %d", MaxArrayIndex)
	}
	return number, nil
}

func (p *Problems) checkArray(text string) {
	if text == "" {
		return
	}
	if _, err := ParseArray(text); err != nil {
		p.Add("array", "%v", err)
	}
}
