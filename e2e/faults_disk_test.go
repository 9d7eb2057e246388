package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/internal/testenv"
)

// withSmallDisk puts the data folder on a tmpfs that only the server's mount namespace has.
func withSmallDisk() serverOption {
	return func(s *server) {
		mounts := exec.Command("unshare", "--mount", "mount", "-t", "tmpfs", "tmpfs", s.home).Run() == nil
		testenv.Need(s.t, mounts, "only root on Linux can mount a small disk")
		program, err := os.Stat(binary(s.t)) // the server keeps a copy
		check(s.t, err)
		check(s.t, os.Mkdir(s.dataDir, 0o700))
		s.program = filepath.Join(s.home, "on-a-small-disk")
		script := fmt.Sprintf("#!/bin/sh\nexec unshare --mount sh -c 'mount -t tmpfs -o size=%d,mode=700 tmpfs %q && exec %q \"$@\"' sh \"$@\"\n",
			program.Size()+96<<20, s.dataDir, binary(s.t))
		// A child forked meanwhile would hold the script open, and make it a busy text file.
		syscall.ForkLock.RLock()
		defer syscall.ForkLock.RUnlock()
		check(s.t, os.WriteFile(s.program, []byte(script), 0o700))
	}
}

// smallDisk returns the data folder as the server sees it.
func (s *server) smallDisk() string { return fmt.Sprintf("/proc/%d/root%s", s.pid(), s.dataDir) }

// fillDisk takes all the room on a small disk, and can wait to take the server's reserve too.
func (s *server) fillDisk(name string, awaitReserve bool) (makeRoom func()) {
	disk := s.smallDisk()
	filler, err := os.Create(filepath.Join(disk, name))
	check(s.t, err)
	eventually(s.t, "the disk to be full", func() bool {
		_, reserve := os.Stat(filepath.Join(disk, "local", "reserve"))
		var err error
		for block := make([]byte, 1<<20); err == nil; {
			_, err = filler.Write(block)
		}
		if !errors.Is(err, syscall.ENOSPC) {
			s.t.Fatal(err)
		}
		return reserve != nil || !awaitReserve
	})
	return func() { check(s.t, errors.Join(filler.Close(), os.Remove(filler.Name()))) }
}

var refusedRunner = regexp.MustCompile(`runner.*disk is full`)

func TestAFullDiskLosesNothingThatWasAccepted(t *testing.T) {
	t.Parallel()
	eachDatabase(t, func(t *testing.T, database serverOption) {
		server := startServer(t, database, withSmallDisk())
		needNamespaces(t, server) // or the job's /tmp would be this machine's
		admin := server.admin

		// With nobody's help: the end of the job that filled the disk is recorded, which frees its folders.
		if verdict := admin.submit(shell("cat /dev/zero > /tmp/zeros", 1)).awaitState(client.Failed).Verdict; verdict.Cause != "disk_full" {
			t.Errorf("a job that filled the disk got %+v", verdict)
		}
		eventually(t, "its folders to go, and the reserve to be back", func() bool {
			trash, _ := filepath.Glob(server.smallDisk() + "/local/trash/*")
			_, err := os.Stat(server.smallDisk() + "/local/reserve")
			return len(trash) == 0 && err == nil
		})

		const flood = 100_000
		full, printed := newGate(t), newGate(t)
		quiet := admin.submit(shell("seq 100; "+full.wait+"; seq 101 200", 1))
		loud := admin.submit(shell(fmt.Sprintf("%s; seq %d; %s", full.wait, flood, printed.wait), 1))
		full.awaitArrivals(2)
		makeRoom := server.fillDisk("filler", true)

		accepted := []job{quiet, loud}
		if strings.HasSuffix(t.Name(), "sqlite") {
			accepted = slices.Concat(accepted, submitUntilFull(admin, 60_000), submitUntilFull(admin, 0))
		} else {
			eventually(t, "the pool to know", func() bool {
				return strings.Contains(admin.call("GET", "/api/v1/pools", "").expect(200).body, "data folder is full")
			})
			waiting := admin.submit(shell("true", 1))
			waiting.await("its reason", func(now client.Job) bool { return now.Waiting != nil && now.Waiting.Reason == "capacity" })
			accepted = append(accepted, waiting)
		}
		quiet.awaitState(client.Running) // reads go on

		// With the server paused, the runner has only its spool, on the same disk.
		check(t, server.current().cmd.Process.Signal(syscall.SIGSTOP))
		makeMoreRoom := server.fillDisk("more", false) // the kernel may have been slow to free a deleted file
		full.open()
		printed.awaitArrivals(1)
		check(t, server.current().cmd.Process.Signal(syscall.SIGCONT))
		printed.open()
		eventually(t, "the server to store the lines, or fail to", func() bool {
			return loud.get().State.Final() || refusedRunner.MatchString(server.current().output())
		})

		makeRoom()
		makeMoreRoom()
		for _, j := range accepted {
			if ended := j.awaitState(client.Succeeded); ended.Attempt != 1 {
				t.Errorf("job %d took %d attempts", j.id, ended.Attempt)
			}
		}
		if stored := countJobs(admin); stored != 1+len(accepted) {
			t.Errorf("%d jobs were accepted, and %d are stored", 1+len(accepted), stored)
		}
		if counts := countNumbered(quiet, quiet.lines()); counts[logSource{1, "worker-0"}] != 200 {
			t.Errorf("of 200 lines, %v are stored", counts)
		}
		texts, dropped := strings.Fields(admin.call("GET", loud.path()+"/logs/download?instance=worker-0", "").expect(200).body), droppedLines(loud)
		t.Log(dropped, "lines were dropped")
		if len(texts)+dropped != flood || texts[len(texts)-1] != strconv.Itoa(flood) {
			t.Errorf("of %d lines, %d are stored, up to %s, and events own up to %d", flood, len(texts), texts[len(texts)-1], dropped)
		}
	})
}

// submitUntilFull returns the jobs that still fitted into the database's files.
func submitUntilFull(u *user, padding int) (accepted []job) {
	spec := shell("true #"+strings.Repeat("x", padding), 1)
	eventually(u.t, "a refusal", func() bool {
		created, err := u.Submit(u.t.Context(), u.workspace, spec)
		if err == nil {
			accepted = append(accepted, job{u, created.ID})
		} else if !client.HasStatus(err, http.StatusInsufficientStorage) || !strings.Contains(err.Error(), "free some space") {
			u.t.Fatal(err)
		}
		return err != nil
	})
	return accepted
}

func droppedLines(j job) (total int) {
	events, err := j.user.Events(j.user.t.Context(), j.user.workspace, j.id, client.EventFilter{})
	check(j.user.t, err)
	for _, event := range events.Events {
		var count int
		if _, err := fmt.Sscanf(event.Message, "%d lines of output were dropped", &count); err == nil {
			total += count
		}
	}
	return total
}
