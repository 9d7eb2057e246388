package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/models/blob/s3/s3test"
	"github.com/trainyard/trainyard/models/modelstest"
)

// operate runs a command with the server's data folder and variables, and checks its status and words.
func (s *server) operate(status int, words string, args ...string) {
	s.t.Helper()
	cmd := exec.Command(binary(s.t), append(args, "--data-dir", s.dataDir)...)
	cmd.Env = append(cleanEnv(s.home), s.env...)
	if run := startProgram(s.t, cmd); run.wait() != status || !strings.Contains(run.output(), words) {
		s.t.Fatalf("%v exited with %d, want %d and %q:\n%s", args, run.wait(), status, words, run.output())
	}
}

func fromBackup(file string) serverOption {
	return func(s *server) { s.operate(0, "Restored", "restore", file) }
}

// shown is all that the API shows of a job.
func (u *user) shown(id int64) map[string]string {
	replies := map[string]string{}
	for _, route := range []string{"", "/events", "/logs/download", "/logs?q=77777", "/logs/count?q=last", "/outputs"} {
		replies[route] = u.call("GET", job{u, id}.path()+route, "").expect(200).body
	}
	return replies
}

func (u *user) expectShown(id int64, want map[string]string) {
	u.t.Helper()
	for route, got := range u.shown(id) {
		if got != want[route] {
			u.t.Errorf("the job's route %q shows\n%.2000s\nwant\n%.2000s", route, got, want[route])
		}
	}
}

// The job has code in several blobs, logs in several blocks, and an output.
func (s *server) runFullJob() {
	d := s.admin.desk()
	d.write("weights=" + randomText(1, 3<<20))
	d.exits(0, "run", "--", `sha256sum weights; echo kept >$TRAINYARD_OUTPUT_DIR/model; seq 150000; echo last`)
}

func TestARestoredBackupShowsTheSameJobsAndLogs(t *testing.T) {
	t.Parallel()
	first, file := startServer(t), filepath.Join(t.TempDir(), "backup.tar.zst")
	first.runFullJob()
	want := first.admin.shown(1)
	flood := first.admin.submit(shell("i=0; while echo $((++i)); do sleep 0.001; done", 1))
	flood.awaitLine("10")
	first.operate(0, "Jobs: 2", "backup", file)
	first.operate(1, "exists", "backup", file)
	first.operate(1, "another server", "restore", file, "--replace")
	first.operate(0, "A sound backup", "restore", file, "--check")
	flood.stop()

	expectRestored := func(s *server) {
		t.Helper()
		// The first server's token works, since its session and key came along.
		u := s.anonymous()
		u.token, u.workspace = first.admin.token, "default"
		u.expectShown(1, want)
		s.admin.desk().exits(0, "job", "clone", "1", "--follow")
	}
	second := startServer(t, withEnv("TRAINYARD_DATABASE="+modelstest.PostgresURL(t)), fromBackup(file))
	expectRestored(second)
	// The job that was running has its lines up to the backup, and then runs again.
	flood = job{second.admin, flood.id}
	flood.await("a second attempt", func(now client.Job) bool { return now.Attempt == 2 })
	lines := slices.DeleteFunc(flood.lines(), func(line client.LogLine) bool { return line.Attempt != 1 })
	if len(lines) < 10 || lines[len(lines)-1].Text != fmt.Sprint(len(lines)) {
		t.Errorf("the running job has %d lines: %v", len(lines), lines)
	}
	flood.stop()
	flood.awaitState(client.Stopped)

	second.operate(0, "Jobs: 3", "backup", file, "--overwrite")
	third := startServer(t, fromBackup(file))
	expectRestored(third)
	third.shutDown()
	third.operate(1, "--replace", "restore", file)
	check(t, os.Truncate(file, 1<<20))
	third.operate(1, "nothing was restored", "restore", file, "--replace")
	third.start()
	job{third.admin, 4}.awaitState(client.Succeeded)
}

func TestAJobRunsOnWhileItsServerMovesToPostgres(t *testing.T) {
	t.Parallel()
	database := "TRAINYARD_DATABASE=" + modelstest.PostgresURL(t)
	s, g := startServer(t), newGate(t)
	j := s.admin.submit(shell("echo before; "+g.wait+"; echo after", 1))
	j.awaitLine("before")
	s.shutDown()
	g.open()
	move := exec.Command("bash", "-o", "pipefail", "-c", `"$0" backup --no-outputs - | env "$1" "$0" restore -`, binary(t), database)
	move.Env = append(cleanEnv(s.home), "TRAINYARD_DATA_DIR="+s.dataDir)
	if run := startProgram(t, move); run.wait() != 0 {
		t.Fatal(run.output())
	}
	check(t, os.Remove(filepath.Join(s.dataDir, "trainyard.db")))
	s.env = append(s.env, database)
	s.start()
	j.awaitState(client.Succeeded)
	j.expectTexts("worker-0", "before", "after")
}

func TestAnInstallationSwitchesToS3(t *testing.T) {
	t.Parallel()
	s, file := startServer(t), filepath.Join(t.TempDir(), "backup.tar.zst")
	storage := s3test.Start(t)
	s.runFullJob()
	want := s.admin.shown(1)
	s.shutDown()

	folder := storage.NewFolder()
	settings := func(address, key string) []string {
		return []string{"TRAINYARD_S3_URL=" + address, "TRAINYARD_S3_ACCESS_KEY=" + folder.AccessKey, "TRAINYARD_S3_SECRET_KEY=" + key}
	}
	refused := func(words string, env []string) {
		t.Helper()
		s.env = env
		s.operate(1, words, "serve", "--listen", "127.0.0.1:0")
	}
	refused("cannot use", settings(folder.URL, "wrong"))
	s.env = settings(folder.URL, folder.SecretKey)
	s.start()
	eventually(t, "old code and logs to move", func() bool {
		names := strings.Join(storage.Objects(t, folder), " ")
		return strings.Count(names, "blobs/") == 3 && strings.Contains(names, "log_bodies/")
	})
	s.admin.desk().exits(0, "job", "clone", "1", "--follow")
	s.admin.expectShown(1, want)
	s.operate(0, "Jobs: 2", "backup", file)
	s.shutDown()
	refused("give its --s3-url", nil)
	s.operate(1, "give its --s3-url", "backup", file, "--overwrite")
	refused("lacks this installation's objects", settings(storage.NewFolder().URL, folder.SecretKey))
	s.operate(1, "not complete", "backup", file+".partial")

	restored := startServer(t, fromBackup(file))
	restored.admin.desk().exits(0, "job", "clone", "1", "--follow")
	restored.admin.expectShown(1, want)
}
