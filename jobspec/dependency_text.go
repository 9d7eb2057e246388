package jobspec

import (
	"errors"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// The short form of dependencies, for flags and forms.

// ArrayPrefix sets an array's id apart from a job's where people type either: array-40.
const ArrayPrefix = "array-"

const (
	namePrefix = "name="
	singleton  = "singleton"
)

var errDependencyForm = errors.New("must name a job or an array, and may start with success:, failure:, end: or start:, such as 12, failure:12, end:array-40 or name=train")

// ParseDependency reads one: 12, failure:12, end:array-40, start+10m:12, array-40[same], name=train* or singleton.
func ParseDependency(text string) (d Dependency, err error) {
	if text == singleton {
		return Dependency{Singleton: true}, nil
	}
	after, target, found := strings.Cut(text, ":")
	if !found || strings.HasPrefix(text, namePrefix) {
		after, target = string(AfterSuccess), text
	}
	after, delay, delayed := strings.Cut(after, "+")
	if delayed {
		if d.Delay, err = ParseDuration(delay); err != nil {
			return Dependency{}, errDependencyForm
		}
	}
	if before, indexes, found := strings.Cut(target, "["); found && strings.HasSuffix(indexes, "]") {
		target, d.Indexes = before, unescape(strings.TrimSuffix(indexes, "]"))
	}
	number, isArray := strings.CutPrefix(target, ArrayPrefix)
	id, err := strconv.ParseInt(number, 10, 64)
	name, named := strings.CutPrefix(target, namePrefix)
	switch d.After = Ending(after); {
	case !slices.Contains(endings, d.After) || named && name == "" || !named && (err != nil || id < 1):
		return Dependency{}, errDependencyForm
	case named:
		d.Name = unescape(name)
	case isArray:
		d.Array = id
	default:
		d.Job = id
	}
	return d, nil
}

// ParseDependencies reads a list of items. One of them may be a choice, such as
// 12|13&14, which is met by job 12, or by both 13 and 14.
func ParseDependencies(items []string) (list []Dependency, err error) {
	chosen := false
	for _, item := range items {
		groups := strings.Split(item, "|")
		if len(groups) > 1 && chosen {
			return nil, errors.New("may have only one choice with |")
		}
		chosen = chosen || len(groups) > 1
		for i, group := range groups {
			for word := range strings.SplitSeq(group, "&") {
				d, err := ParseDependency(strings.TrimSpace(word))
				if err != nil {
					return nil, err
				}
				if len(groups) > 1 {
					d.Alternative = i + 1
				}
				list = append(list, d)
			}
		}
	}
	return list, nil
}

// FormatDependencies writes the items that ParseDependencies reads, between commas.
func FormatDependencies(list []Dependency) string {
	words := func(list []Dependency) (words []string) {
		for _, d := range list {
			words = append(words, d.String())
		}
		return words
	}
	always, groups := Alternatives(list)
	items := words(always)
	var choice []string
	for _, group := range groups {
		choice = append(choice, strings.Join(words(group), "&"))
	}
	if len(choice) > 0 {
		items = append(items, strings.Join(choice, "|"))
	}
	return strings.Join(items, ", ")
}

// String writes what ParseDependency reads.
func (d Dependency) String() string {
	target := strconv.FormatInt(d.Job, 10)
	switch {
	case d.Singleton:
		return singleton
	case d.Name != "":
		target = namePrefix + escape(d.Name)
	case d.Array != 0:
		target = ArrayPrefix + strconv.FormatInt(d.Array, 10)
	}
	if d.Indexes != "" {
		target += "[" + escape(d.Indexes) + "]"
	}
	switch {
	case d.Delay != 0:
		return string(d.After) + "+" + d.Delay.String() + ":" + target
	case d.Ending() != AfterSuccess:
		return string(d.After) + ":" + target
	}
	return target
}

// escape keeps text clear of the marks between items, as in a URL.
func escape(text string) string {
	return strings.NewReplacer("+", "%20", "%2A", "*").Replace(url.QueryEscape(text))
}

func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}
