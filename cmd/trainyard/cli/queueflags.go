package cli

import (
	"maps"
	"strings"

	"github.com/trainyard/trainyard/jobspec"
)

// addQueueFlags adds the flags that say where and when a job may start.
func (f *specFlags) addQueueFlags() {
	type spec = jobspec.Spec
	list := func(text string) ([]string, error) { return jobspec.SplitList(text), nil }
	override(f.cmd, &f.job, "node-labels", "`NAME=VALUE` pairs that each node must have, between commas", jobspec.ParseLabels, func(s *spec, v map[string]string) {
		if s.NodeLabels == nil {
			s.NodeLabels = map[string]string{}
		}
		maps.Copy(s.NodeLabels, v)
	})
	override(f.cmd, &f.job, "exclude-nodes", "`nodes` to keep off, between commas", list, func(s *spec, v []string) { s.ExcludeNodes = append(s.ExcludeNodes, v...) })
	override(f.cmd, &f.job, "array", "one job for each of these `indexes`, such as 0-9,15; %4 at the end runs four at once", asText, func(s *spec, v string) { s.Array = v })
	override(f.cmd, &f.job, "after", "start after these `jobs` succeed, or as in failure:12, end:array-40, start:12, name=train or 12|13; repeats", parseDependencies, func(s *spec, v []jobspec.Dependency) {
		s.DependsOn = jobspec.BothOf(s.DependsOn, v)
	})
}

// parseDependencies refuses an empty item: in a script it is a submission that failed.
func parseDependencies(text string) ([]jobspec.Dependency, error) {
	return jobspec.ParseDependencies(strings.Split(text, ","))
}
