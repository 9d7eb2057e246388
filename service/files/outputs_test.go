package files

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/models/modelstest"
	"github.com/trainyard/trainyard/service"
)

// plantedJob returns a job whose outputs hold links to a secret beside them, and a pipe.
func (l *lab) plantedJob() (job *models.Job, ref service.JobRef, top string) {
	job = l.newJob(l.author, "")
	top, _ = l.OutputDir(l.t.Context(), job)
	secret := filepath.Join(l.outputDirs, "secret")
	check(l.t, errors.Join(
		os.MkdirAll(top+"/runs/empty", 0o755), os.WriteFile(secret, []byte("secret"), 0o600),
		os.WriteFile(top+"/runs/model.pt", []byte("weights"), 0o600), os.WriteFile(top+"/a\n\"b\".sh", []byte("odd"), 0o700),
		os.Symlink("runs/model.pt", top+"/best"), os.Symlink(secret, top+"/absolute"), os.Symlink("..", top+"/up"),
		os.Symlink("loop", top+"/loop"), syscall.Mkfifo(top+"/pipe", 0o600),
	))
	return job, service.JobRef{Workspace: "lab", ID: job.ID}, top
}

func (l *lab) archived(ref service.JobRef, dir string) map[string]string {
	var data bytes.Buffer
	check(l.t, l.WriteOutputArchive(l.t.Context(), l.author, ref, dir, &data))
	unzipped, err := gzip.NewReader(&data)
	check(l.t, err)
	return readEntries(l.t, unzipped)
}

func TestOutputsStayInsideTheirFolder(t *testing.T) {
	eachLab(t, func(t *testing.T, l *lab) {
		ctx := t.Context()
		_, ref, _ := l.plantedJob()
		list, err := l.Outputs(ctx, l.author, ref, "")
		check(t, err)
		var got []string
		for _, output := range list.Entries {
			got = append(got, fmt.Sprint(output.Kind, " ", output.Path, " ", output.Size))
		}
		if want := []string{"folder runs 0", "file a\n\"b\".sh 3", "link absolute 0", "link best 0", "link loop 0", "other pipe 0", "link up 0"}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}

		opened, err := l.OpenOutput(ctx, l.author, ref, "best")
		check(t, err)
		if content, err := io.ReadAll(opened); errors.Join(err, opened.Close()) != nil || string(content) != "weights" {
			t.Errorf("a link inside gave %q, %v", content, err)
		}
		for name, status := range map[string]int{
			"absolute": 409, "up/secret": 409, "loop": 409, "pipe": 409, "../secret": 400, "/secret": 400, "nul\x00": 400,
			"missing": 404, "best/below": 404, strings.Repeat("n", 300): 404,
		} {
			_, err := l.OpenOutput(ctx, l.author, ref, name)
			expectRefusal(t, err, status, "")
			_, err = l.Outputs(ctx, l.author, ref, name)
			expectRefusal(t, err, status, "")
			var written bytes.Buffer
			expectRefusal(t, l.WriteOutputArchive(ctx, l.author, ref, name, &written), status, "")
			if written.Len() > 0 {
				t.Errorf("the refused archive of %q was begun", name)
			}
		}

		_, err = l.Outputs(ctx, l.colleague, ref, "")
		expectRefusal(t, err, 404, "job")
		_, err = l.OpenOutput(ctx, l.colleague, ref, "best")
		expectRefusal(t, err, 404, "job")
		expectRefusal(t, l.WriteOutputArchive(ctx, l.colleague, ref, "", io.Discard), 404, "job")
	})
}

func TestAnArchiveNamesWhatItLeavesOut(t *testing.T) {
	l := newLab(t, modelstest.SQLite(t))
	_, ref, _ := l.plantedJob()
	got := l.archived(ref, "")
	notes := got[client.LeftOutFile]
	for _, name := range []string{`"absolute"`, `"up"`, `"pipe"`} {
		if !strings.Contains(notes, name) {
			t.Errorf("the notes lack %s: %s", name, notes)
		}
	}
	want := map[string]string{"runs/": "", "runs/empty/": "", "runs/model.pt": "644 weights", "a\n\"b\".sh": "755 odd",
		"best": "-> runs/model.pt", "loop": "-> loop", client.LeftOutFile: notes}
	if !maps.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	if got := l.archived(ref, "runs/"); !maps.Equal(got, map[string]string{"empty/": "", "model.pt": "644 weights"}) {
		t.Errorf("the folder runs gave %q", got)
	}
}

func TestAFileThatShrinksKeepsTheArchiveWhole(t *testing.T) {
	name := filepath.Join(t.TempDir(), "log")
	check(t, os.WriteFile(name, []byte("abc"), 0o600))
	opened, err := os.Open(name)
	check(t, err)
	var data bytes.Buffer
	p := &packing{archive: tar.NewWriter(&data), buffer: make([]byte, 2)}
	declared := client.UploadFile{Path: "log", Size: 8}
	check(t, errors.Join(p.archive.WriteHeader(tarHeader(declared)), p.addContent(t.Context(), declared, opened), p.archive.Close(), opened.Close()))
	expectTar(t, &data, map[string]string{"log": "644 abc\x00\x00\x00\x00\x00"})
	if len(p.notes) != 1 {
		t.Errorf("got the notes %q", p.notes)
	}
}

func TestAJobWithoutAFolderHasNoOutputs(t *testing.T) {
	l := newLab(t, modelstest.SQLite(t))
	ref := service.JobRef{Workspace: "lab", ID: l.newJob(l.author, "").ID}
	if list, err := l.Outputs(t.Context(), l.author, ref, ""); err != nil || list.Entries == nil || len(list.Entries)+len(l.archived(ref, "")) > 0 {
		t.Errorf("got %+v, %v", list, err)
	}
	_, err := l.OpenOutput(t.Context(), l.author, ref, "model.pt")
	expectRefusal(t, err, 404, "output")
}

func TestOutputsGoWithTheirJob(t *testing.T) {
	l := newLab(t, modelstest.SQLite(t))
	job, _, top := l.plantedJob()
	check(t, errors.Join(os.Chmod(top+"/runs/empty", 0), os.Chmod(top+"/runs", 0o500)))
	check(t, l.JobDeleted(t.Context(), job))
	if _, err := os.Lstat(top); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the folder is still there: %v", err)
	}
	if _, err := os.Stat(filepath.Join(l.outputDirs, "secret")); err != nil {
		t.Errorf("a link's target went too: %v", err)
	}
}
