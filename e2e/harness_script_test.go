package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// followed is a job file that the CLI has been given, in a folder of its own.
type followed struct {
	job
	dir string
	cli *program
}

// folderWith returns a new folder with files, each a name and its text.
func (u *user) folderWith(files ...string) string {
	dir := u.t.TempDir()
	for i := 0; i < len(files); i += 2 {
		path := filepath.Join(dir, files[i])
		check(u.t, os.MkdirAll(filepath.Dir(path), 0o755))
		check(u.t, os.WriteFile(path, []byte(files[i+1]), 0o644))
	}
	return dir
}

// example returns a copy of one of the examples' folders.
func (u *user) example(name string) string {
	dir := u.t.TempDir()
	check(u.t, os.CopyFS(dir, os.DirFS(filepath.Join("..", "examples", name))))
	return dir
}

var submittedID = regexp.MustCompile(`Submitted (?:job |array-)(\d+)`)

// follow submits a job file from its folder, and follows it.
func (u *user) follow(dir, file string, args ...string) followed {
	u.t.Helper()
	cmd := u.command(append([]string{"job", "submit", file, "--follow"}, args...)...)
	cmd.Dir = dir
	s := followed{job: job{user: u}, dir: dir, cli: startProgram(u.t, cmd)}
	eventually(u.t, "the job's id", func() bool {
		ended := s.cli.hasExited()
		match := submittedID.FindStringSubmatch(s.cli.output())
		if match == nil && ended {
			u.t.Fatalf("nothing was submitted:\n%s", s.cli.output())
		} else if match != nil {
			s.id, _ = strconv.ParseInt(match[1], 10, 64)
		}
		return match != nil
	})
	return s
}

// followSlurm follows a Slurm script with these options, which writes its output to the file out.
func (u *user) followSlurm(options, text string, args ...string) followed {
	u.t.Helper()
	return u.follow(u.folderWith("job.sh", "#!/bin/bash\n#SBATCH -o out "+options+"\n"+text), "job.sh", args...)
}

func (s followed) succeeds() followed {
	s.user.t.Helper()
	if status := s.cli.wait(); status != 0 {
		s.user.t.Fatalf("the CLI exited with %d:\n%s", status, tail(s.cli.output(), 40))
	}
	return s
}

// fileLines returns the lines of a file in the submitted folder.
func (s followed) fileLines(name string) []string {
	s.user.t.Helper()
	text, err := os.ReadFile(filepath.Join(s.dir, name))
	check(s.user.t, err)
	return strings.Split(strings.TrimSuffix(string(text), "\n"), "\n")
}

// expectSorted is expectTexts for lines that come in any order.
func (j job) expectSorted(instance string, want ...string) {
	j.user.t.Helper()
	if got := slices.Sorted(slices.Values(j.texts(instance))); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		j.user.t.Errorf("%s of job %d printed %.200q, want %.200q", instance, j.id, got, want)
	}
}

// expectFileLikeLog fails the test unless a file has each of the log's lines, once.
func (s followed) expectFileLikeLog(name string) {
	s.user.t.Helper()
	if file, log := slices.Sorted(slices.Values(s.fileLines(name))), slices.Sorted(slices.Values(s.texts())); !slices.Equal(file, log) {
		s.user.t.Errorf("%s has %d lines, %.2000s, and the log %d, %.2000s", name, len(file), strings.Join(file, "|"), len(log), strings.Join(log, "|"))
	}
}
