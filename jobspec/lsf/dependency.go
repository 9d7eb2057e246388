package lsf

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/jobspec/reading"
)

// maxNesting bounds the parentheses of an expression.
const maxNesting = 32

// choices is an expression multiplied out: it is met by all of any one of its items.
type choices [][]jobspec.Dependency

func (c choices) size() (n int) {
	for _, all := range c {
		n += len(all)
	}
	return n
}

var errTooMany = fmt.Errorf("comes to more than %d conditions; depend on an array, or on a name that ends in *", jobspec.MaxDependencies)

// expression reads -w, in which && binds closer than ||.
type expression struct {
	r    *reading.Reader
	line int
	rest string
}

func readDependencies(r *reading.Reader, s reading.Setting) {
	if !s.Given() {
		return
	}
	r.At("depends_on", s.Line)
	e := &expression{r: r, line: s.Line, rest: s.Value}
	read, err := e.anyOf(0)
	if err == nil && strings.TrimSpace(e.rest) != "" {
		err = e.unexpected()
	}
	if err != nil {
		r.Refuse(s.Line, "-w", "%v", err)
		return
	}
	for i, all := range read {
		for _, d := range all {
			if len(read) > 1 {
				d.Alternative = i + 1
			}
			r.Spec.DependsOn = append(r.Spec.DependsOn, d)
		}
	}
}

func (e *expression) take(mark string) (found bool) {
	e.rest, found = strings.CutPrefix(strings.TrimSpace(e.rest), mark)
	return found
}

func (e *expression) unexpected() error {
	return fmt.Errorf("cannot be read at %s: write conditions such as done(12) or ended(name), with && or || between them", jobspec.Excerpt(e.rest))
}

func (e *expression) anyOf(depth int) (read choices, err error) {
	for more := true; more; more = e.take("||") {
		all, err := e.allOf(depth)
		if err != nil {
			return nil, err
		}
		if read = append(read, all...); read.size() > jobspec.MaxDependencies {
			return nil, errTooMany
		}
	}
	return read, nil
}

func (e *expression) allOf(depth int) (choices, error) {
	read := choices{nil}
	for more := true; more; more = e.take("&&") {
		next, err := e.term(depth)
		if err != nil {
			return nil, err
		}
		if read.size()*len(next)+next.size()*len(read) > jobspec.MaxDependencies {
			return nil, errTooMany
		}
		var product choices
		for _, left := range read {
			for _, right := range next {
				product = append(product, slices.Concat(left, right))
			}
		}
		read = product
	}
	return read, nil
}

func (e *expression) term(depth int) (choices, error) {
	switch {
	case depth > maxNesting:
		return nil, fmt.Errorf("is nested more than %d levels deep", maxNesting)
	case e.take("!"):
		return nil, errors.New("has a !, which is met before the other job has run: write exit(JOB) for a job that must not succeed")
	case e.take("("):
		inner, err := e.anyOf(depth + 1)
		if err == nil && !e.take(")") {
			err = e.unexpected()
		}
		return inner, err
	}
	condition, test := "done", ""
	target, quoted := e.word()
	if !quoted && e.take("(") {
		condition = target
		if target, quoted = e.word(); e.take(",") {
			end := strings.IndexByte(e.rest+")", ')')
			test, e.rest = strings.Join(strings.Fields(e.rest[:end]), ""), e.rest[end:]
		}
		if !e.take(")") {
			return nil, e.unexpected()
		}
	}
	if target == "" {
		return nil, e.unexpected()
	}
	d := dependencyOn(target, quoted)
	var err error
	d.After, err = e.ending(condition, test)
	return choices{{d}}, err
}

// word reads a condition's name or a job's, with any indexes after it.
func (e *expression) word() (word string, quoted bool) {
	for _, quote := range []string{`"`, "'"} {
		if e.take(quote) {
			word, e.rest, _ = strings.Cut(e.rest, quote)
			return word, true
		}
	}
	end := strings.IndexAny(e.rest, "()&|,[ \t")
	if end < 0 {
		end = len(e.rest)
	} else if e.rest[end] == '[' {
		end += strings.IndexByte(e.rest[end:], ']') + 1
	}
	word, e.rest = e.rest[:end], e.rest[end:]
	return word, false
}

// dependencyOn takes an id for an array's, and the server one that is no array's for a job's.
func dependencyOn(target string, quoted bool) (d jobspec.Dependency) {
	target, d.Indexes, _ = strings.Cut(strings.TrimSuffix(target, "]"), "[")
	if d.Indexes == "*" {
		d.Indexes = jobspec.SameIndex
	}
	if id, err := strconv.ParseInt(target, 10, 64); err == nil && !quoted {
		d.Array = id
	} else {
		d.Name = target
	}
	return d
}

func (e *expression) ending(condition, test string) (jobspec.Ending, error) {
	switch condition + " " + test {
	case "done ", "post_done ", "numdone *", "numdone ==*":
		return jobspec.AfterSuccess, nil
	case "ended ", "numended *", "numended ==*":
		return jobspec.AfterEnd, nil
	case "started ", "numstart *", "numstart ==*":
		return jobspec.AfterStart, nil
	case "exit ", "exit >0", "exit !=0", "numexit >0", "numexit >=1":
		return jobspec.AfterFailure, nil
	}
	if condition == "exit" {
		e.r.Warn(e.line, "-w exit(…, %s) is met by any failure, whatever its exit code", jobspec.Excerpt(test))
		return jobspec.AfterFailure, nil
	}
	return "", fmt.Errorf("has the condition %s, which cannot be waited for here: use done, ended, exit or started, or for a whole array numdone(ID, *) or numended(ID, *)",
		jobspec.Excerpt(strings.TrimSpace(condition+" "+test)))
}
