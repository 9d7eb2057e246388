package jobfile_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/jobspec/jobfile"
	"github.com/trainyard/trainyard/jobspec/reading"
	"github.com/trainyard/trainyard/jobspec/reading/readingtest"
)

func readFile(t *testing.T, parts ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(parts...))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// expectTotals checks each row of a folder's expected.tsv, in which - is any value.
func expectTotals(t *testing.T, folder string) {
	rows := strings.Split(strings.TrimSpace(readFile(t, folder, "expected.tsv")), "\n")[1:]
	if files, _ := filepath.Glob(filepath.Join(folder, "*", "*")); len(files) != len(rows) {
		t.Errorf("%d files have %d rows", len(files), len(rows))
	}
	for _, row := range rows {
		cells := append(strings.Split(row, "\t"), "")
		t.Run(cells[0], func(t *testing.T) {
			result, err := jobfile.Read([]byte(readFile(t, folder, cells[0])), reading.Options{})
			if refused := strings.HasPrefix(cells[5], "REFUSE"); refused != (err != nil) {
				t.Fatalf("got %v for %q", err, cells[5])
			} else if refused {
				return
			}
			if want := filepath.Dir(cells[0]); string(result.Format) != want {
				t.Errorf("read as %s", result.Format)
			}
			totals := result.Totals
			for i, total := range []any{totals.Instances, totals.GPUs, totals.CPUs, totals.MaxSeconds} {
				if got, _ := json.Marshal(total); cells[i+1] != "-" && string(got) != cells[i+1] {
					t.Errorf("column %d is %s, want %s", i+1, got, cells[i+1])
				}
			}
			if strings.Contains(cells[5], "warn") && len(result.Warnings) == 0 {
				t.Errorf("no warning for %q", cells[5])
			}
		})
	}
}

func TestFixturesComeToTheirTotals(t *testing.T) { expectTotals(t, "testdata") }

func TestCollectedFilesComeToTheirTotals(t *testing.T) {
	folder := os.Getenv("TRAINYARD_TEST_JOB_FILES")
	if folder == "" {
		t.Skip("TRAINYARD_TEST_JOB_FILES names no folder of other people's job files")
	}
	expectTotals(t, folder)
}

func TestHowAFileWasSavedChangesNothing(t *testing.T) {
	paths, _ := filepath.Glob("testdata/*/*")
	for _, path := range paths {
		clean := readFile(t, path)
		want, err := jobfile.Read([]byte(clean), reading.Options{})
		if err != nil {
			t.Fatal(err)
		}
		for name, text := range map[string]string{
			"a byte order mark": "\ufeff" + clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "no final newline": strings.TrimSuffix(clean, "\n"),
			"all three": "\ufeff" + strings.ReplaceAll(strings.TrimSuffix(clean, "\n"), "\n", "\r\n"),
		} {
			if got, err := jobfile.Read([]byte(text), reading.Options{}); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("%s with %s: got %+v, %v", path, name, got, err)
			}
		}
		if want.Spec.Batch != nil {
			_, body, _ := strings.Cut(strings.ReplaceAll(strings.ReplaceAll(clean, "#SBATCH ", "#SBATCH\t"), "#BSUB ", "#BSUB\t"), "\n")
			if got, err := jobfile.Read([]byte(body), reading.Options{}); err != nil || !reflect.DeepEqual(got.Spec.Roles, want.Spec.Roles) {
				t.Errorf("%s with tabs and without its first line: got %+v, %v", path, got.Spec.Roles, err)
			}
		}
		// What convert prints is a job file too, though it may hold a whole script.
		if again, err := jobfile.Read([]byte(want.Spec.YAML()), reading.Options{}); err != nil || again.Format != reading.Trainyard || again.Spec.YAML() != want.Spec.YAML() {
			t.Errorf("%s, converted: got %s, %v", path, again.Spec.YAML(), err)
		}
	}
}

func TestBadFilesAreRefusedWithTheirCause(t *testing.T) {
	bomb := "workerPoolSpecs: []\na0: &a0 [x, x, x, x, x, x, x, x]\n"
	for i := range 12 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 8))
	}
	entrypoint := reading.Options{IgnoreImage: true, Adjust: func(spec *jobspec.Spec) error {
		spec.Command = "python a.py"
		return nil
	}}
	readingtest.Run(t, jobfile.Read, []readingtest.Case{
		{Name: "an alias bomb", File: bomb, Refused: "aliases expand"},
		{Name: "deep", File: `{"workerPoolSpecs": ` + strings.Repeat("[", 50000), Refused: "nested"},
		{Name: "large", File: "#BSUB -n 1\n" + strings.Repeat("true\n", 1<<18), Refused: "larger than 1 MiB"},
		{Name: "UTF-16", File: "\xff\xfe#\x00B\x00S\x00U\x00B\x00", Refused: "save it as UTF-8"},
		{Name: "Latin-1", File: "#!/bin/sh\n#SBATCH -N 1\n# caf\xe9\n", Refused: "line 3"},
		{Name: "tabs in YAML", File: "workerPoolSpecs:\n\t- replicaCount: 1\n", Refused: "line 2: a tab"},
		{Name: "curly JSON", File: "{\n“workerPoolSpecs”: []}", Refused: "line 2: the text starts with a curly quote"},
		{Name: "a fence", File: "```bash\n#SBATCH -N 2\n```\n", Refused: "Markdown fence"},
		{Name: "a plain script", File: "#!/bin/bash\npython train.py\n", Refused: "--format slurm"},
		{Name: "a plain script that starts with a variable", File: "#!/bin/bash\nepochs=3\npython train.py\n", Refused: "--format slurm"},
		{Name: "a plain script with its format", File: "python train.py", Options: reading.Options{Format: reading.Slurm}, Has: []string{`"command":"python train.py\n"`}},
		{Name: "indented directives", File: "#!/bin/bash\n  #SBATCH -N 2\npython a.py\n", Warns: []string{"line 2: #SBATCH -N 2 is ignored"}},
		{Name: "an entrypoint", File: "workerPoolSpecs: {replicaCount: 1, containerSpec: {imageUri: a, args: [\"it's\", '']}}", Options: entrypoint,
			Has: []string{`"command":"python a.py 'it'\\''s' ''"`}, Warns: []string{"no machineType", "the image a is ignored"}},
	})
}
