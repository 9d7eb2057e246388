package examples_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/trainyard/trainyard/examples"
	"github.com/trainyard/trainyard/jobspec/jobfile"
	"github.com/trainyard/trainyard/jobspec/reading"
)

func TestEveryJobFileIsValid(t *testing.T) {
	paths, err := filepath.Glob("*/*.[yls][asb]*") // yaml, lsf and sbatch
	if err != nil || len(paths) == 0 {
		t.Fatalf("found %v, %v", paths, err)
	}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err == nil {
			_, err = jobfile.Read(data, reading.Options{})
		}
		if err != nil {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestFirstJobHasItsFilesAtTheTop(t *testing.T) {
	spec, files := examples.FirstJob()
	names, err := fs.Glob(files, "*")
	if instances, gpus := spec.Totals(); instances != 2 || gpus != 0 {
		t.Errorf("it asks for %d instances and %v GPUs", instances, gpus)
	}
	if err != nil || !slices.Equal(names, []string{"gang.py", "train.py"}) {
		t.Errorf("it has the files %v, %v", names, err)
	}
}
