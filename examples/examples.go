// Package examples holds jobs that run, and embeds the one that the console offers.
package examples

import (
	"embed"
	"errors"
	"io/fs"

	"github.com/trainyard/trainyard/jobspec"
)

var (
	//go:embed first-job/job.yaml
	firstJobSpec []byte
	//go:embed first-job/*.py
	firstJobFiles embed.FS
)

// FirstJob returns a job that trains a small network on two instances and needs
// only python3: its spec, which lacks Code, and the files to upload.
func FirstJob() (jobspec.Spec, fs.FS) {
	spec, specErr := jobspec.Parse(firstJobSpec)
	files, filesErr := fs.Sub(firstJobFiles, "first-job")
	if err := errors.Join(specErr, filesErr); err != nil {
		panic(err) // both are compiled in
	}
	return spec, files
}
