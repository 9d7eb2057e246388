package jobs

import (
	"fmt"
	"strings"

	"github.com/trainyard/trainyard/jobspec"
)

// runtimes checks that those which the spec names exist. The job's first start settles their versions.
func (b *binder) runtimes() {
	for i, reference := range b.job.Spec.Runtimes {
		field := fmt.Sprintf("runtimes[%d]", i)
		if b.flagged(field) {
			continue
		}
		if _, err := b.q.Runtime(reference); b.found(err) {
			continue
		}
		all, err := b.q.RuntimeVersions()
		b.found(err)
		name, _ := jobspec.SplitRuntime(reference)
		var names, versions []string
		for _, version := range all {
			if names = append(names, version.Name); version.Name == name {
				versions = append(versions, version.Version)
			}
		}
		if len(versions) > 0 {
			b.problems.Add(field, "names no version of %s, which has %s", name, strings.Join(versions, ", "))
		} else if nearest := jobspec.Nearest(name, names); nearest != "" {
			b.problems.Add(field, "names no runtime: did you mean %s?", nearest)
		} else {
			b.problems.Add(field, "names no runtime; an account admin can add it")
		}
	}
}
