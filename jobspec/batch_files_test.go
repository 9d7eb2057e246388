package jobspec

import "testing"

func TestFileNames(t *testing.T) {
	alone := FileFacts{JobID: 12, Name: "fit", User: "ada", Host: "worker-0"}
	element := FileFacts{JobID: 15, ArrayID: 12, Index: 13, Step: "2", Task: 3}
	for _, c := range []struct {
		dialect       Dialect
		facts         FileFacts
		pattern, want string
	}{
		{Slurm, alone, "%x-%j_%n.%u.%N.%s", "fit-12_0.ada.worker-0.batch"},
		{Slurm, alone, "%4j %010A %99t %a %%j %q %", "0012 0000000012 0000000000 4294967294 %j %q %"},
		{Slurm, alone, `a\%j`, "a%j"},
		{Slurm, element, "%A_%a %b %J %t", "12_13 3 15.2 3"},
		{LSF, alone, "job#%J.%I %j", "job#12.0 %j"},
		{LSF, element, "%J.%I", "12.13"},
	} {
		if got := c.dialect.FileName(c.pattern, c.facts); got != c.want {
			t.Errorf("%s %q is %q, want %q", c.dialect, c.pattern, got, c.want)
		}
	}
}

func TestOutputFilesAreFoundFromTheSubmittedFolder(t *testing.T) {
	for _, c := range []struct{ workDir, output, path, stored string }{
		{"", "logs/%J", "logs/7", "logs/7"},
		{"run", "out", "run/out", "run/out"},
		{"/home/ada/fit/run", "out", "run/out", "run/out"},
		{"", "/home/ada/fit/out", "out", "out"},
		{"", "/home/ada/fitter/out", "/home/ada/fitter/out", "out"},
		{"/scratch", "logs/", "/scratch/logs/7.out", "7.out"},
		{"", "../out", "../out", "out"},
		{"", "/dev/null", "", ""},
	} {
		batch := Batch{Dialect: LSF, SubmitDir: "/home/ada/fit", WorkDir: c.workDir, Output: c.output}
		files := batch.Files(FileFacts{JobID: 7}, func(string) bool { return false })
		if files[0].Path != c.path || files[0].Stored() != c.stored || files[1] != files[0] {
			t.Errorf("%+v gives %+v", c, files)
		}
	}
}
