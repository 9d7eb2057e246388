package cli

import (
	"errors"
	"slices"
	"strings"

	"github.com/trainyard/trainyard/jobspec"
)

// addInputFlags adds the flags for what a job takes from its workspace. Those that repeat add to the file's lists.
func (f *specFlags) addInputFlags() {
	type spec = jobspec.Spec
	cmd := f.cmd
	override(cmd, &f.job, "tag", "a `tag` to find the job by; repeats", asText, func(s *spec, v string) { s.Tags = adding(s.Tags, v) })
	override(cmd, &f.job, "dataset", "a dataset as `NAME[@VERSION][:/PATH][:ro]`; repeats", parseDataset, func(s *spec, v jobspec.Dataset) {
		s.Datasets = append(s.Datasets, v)
	})
	override(cmd, &f.job, "secret", "a secret as `NAME`, or VARIABLE=NAME; repeats", asText, func(s *spec, v string) { s.Secrets = adding(s.Secrets, v) })
	override(cmd, &f.job, "code-source", "the `name` of a code source to check out, in place of an upload", asText, func(s *spec, v string) { s.CodeSource = v })
	override(cmd, &f.job, "code-ref", "the code source's `branch`, tag or commit", asText, func(s *spec, v string) { s.CodeRef = v })
	override(cmd, &f.job, "runtime", "a runtime to load, as `NAME` or NAME/VERSION; repeats", asText, func(s *spec, v string) { s.Runtimes = adding(s.Runtimes, v) })
	override(cmd, &f.job, "pip", "a `package` to install before the command; repeats", asText, func(s *spec, v string) { s.Pip = adding(s.Pip, v) })
	override(cmd, &f.job, "requirements", "a requirements `file` in the job's code", asText, func(s *spec, v string) { s.Requirements = v })
}

func adding(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

func parseDataset(text string) (dataset jobspec.Dataset, err error) {
	text, dataset.ReadOnly = strings.CutSuffix(text, ":ro")
	text, dataset.MountPath, _ = strings.Cut(text, ":")
	name, version, pinned := strings.Cut(text, "@")
	if dataset.Name = name; pinned {
		dataset.Version, err = atLeast(1)(strings.TrimPrefix(version, "v"))
	}
	if err != nil || name == "" {
		return dataset, errors.New("must be like imagenet, imagenet@3 or imagenet@3:/mnt/data:ro")
	}
	return dataset, nil
}
