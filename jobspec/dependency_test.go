package jobspec_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/trainyard/trainyard/jobspec"
)

func TestDependenciesSurviveTheirShortForm(t *testing.T) {
	list := []jobspec.Dependency{
		{Singleton: true}, {Job: 3, After: jobspec.AfterStart, Delay: jobspec.Duration(time.Minute)},
		{Array: 4, Indexes: "1,3-5:2", After: jobspec.AfterSuccess}, {Name: "a b,c|d:e&[f]+*", Indexes: jobspec.SameIndex, After: jobspec.AfterSuccess},
		{Job: 5, After: jobspec.AfterFailure, Alternative: 1}, {Job: 6, After: jobspec.AfterSuccess, Alternative: 2}, {Array: 7, After: jobspec.AfterEnd, Alternative: 2},
	}
	text := jobspec.FormatDependencies(list)
	if again, err := jobspec.ParseDependencies(strings.Split(text, ",")); err != nil || !slices.Equal(again, list) {
		t.Errorf("%s came back as %v, %v", text, again, err)
	}
	a, _ := jobspec.ParseDependencies([]string{"1", "2|3"})
	b, _ := jobspec.ParseDependencies([]string{"4|5"})
	if got := jobspec.FormatDependencies(jobspec.BothOf(a, b)); got != "1, 2&4|2&5|3&4|3&5" {
		t.Errorf("two choices are %s", got)
	}
}
