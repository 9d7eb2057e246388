package e2e

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/trainyard/trainyard/client"
)

func randomText(seed byte, size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return string(data)
}

func TestAFolderArrivesAndOnlyChangesAreSent(t *testing.T) {
	t.Parallel()
	eachDatabase(t, func(t *testing.T, database serverOption) {
		d := startServer(t, database).admin.desk()
		weights := randomText(1, 20<<20)
		d.write("weights="+weights, "bin/go=#!/bin/sh\nfind . ! -type d | LC_ALL=C sort; sha256sum <alias; test -d empty && test ! -x weights",
			".gitignore=*.log", "bin/.gitignore=!kept.log", "bin/kept.log", "dropped.log", ".git/HEAD", "venv/pyvenv.cfg")
		check(t, errors.Join(os.Symlink("weights", d.dir+"/alias"), os.Symlink("..", d.dir+"/outside"),
			os.Mkdir(d.dir+"/empty", 0o755), os.Chmod(d.dir+"/weights", 0o600)))
		want := func() string {
			return fmt.Sprintf("./.gitignore\n./alias\n./bin/.gitignore\n./bin/go\n./bin/kept.log\n./weights\n%x  -\n", sha256.Sum256([]byte(weights)))
		}
		d.exits(0, "run", "bin/go", "--log=dropped.log").prints(want()).says("sent 20 MiB", `Left out "outside"`, `names "dropped.log"`)
		d.exits(0, "run", "bin/go").prints(want()).says("sent 0 B")
		weights = "X" + weights[1:]
		d.write("weights=" + weights)
		d.exits(0, "run", "bin/go").prints(want()).says("sent 1 MiB")
		d.exits(0, "job", "clone", "3", "--follow").prints(want())
	})
}

func TestAnUploadedArchiveIsItsSendersAlone(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	s.admin.cli("pool", "set", "local", "--allow-unisolated")
	author, colleague := s.member("author", "lab", "developer"), s.member("colleague", "lab", "developer")
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	check(t, errors.Join(archive.AddFS(fstest.MapFS{"project-main/note": {Data: []byte("private\n")}}), archive.Close()))

	const route = "/api/v1/workspaces/lab/uploads/archive"
	spec := shell("cat note", 1)
	spec.Code = decodeJSON[client.Upload](t, author.call("POST", route, data.String()).expect(201).body).ID
	if _, err := colleague.Submit(t.Context(), "lab", spec); !client.HasStatus(err, http.StatusUnprocessableEntity) {
		t.Errorf("a colleague's submit with the id gave %v", err)
	}
	job := author.submit(spec)
	job.awaitState(client.Succeeded)
	job.expectTexts("worker-0", "private")
	colleague.call("GET", job.path()+"/outputs", "").expect(404)

	d := author.desk()
	d.write("code.zip="+data.String(), "train.py=print(1)")
	d.exits(0, "run", "--code", "code.zip", "cat", "note").prints("private\n")
	d.exits(1, "run", "--code", "train.py", "true").says("zip, tar or tar.gz")
}

func TestOutputsAreListedDownloadedAndDeleted(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	job := s.admin.submit(shell(`cd "$TRAINYARD_OUTPUT_DIR" && mkdir -p ckpt/empty && printf 0123456789 >ckpt/last.pt && ln -s ckpt/last.pt best &&
		echo '<script>' >page.html && echo odd >$'\e[2J"\n\xff' && mkfifo pipe && ln -s .. up`, 1))
	job.awaitState(client.Succeeded)

	file := job.path() + "/outputs/file?path="
	page := s.admin.call("GET", file+"page.html", "").expect(200).header
	if page.Get("Content-Type") != "application/octet-stream" || page.Get("Content-Disposition") != "attachment; filename=page.html" ||
		page.Get("X-Content-Type-Options") != "nosniff" || !strings.Contains(page.Get("Content-Security-Policy"), "sandbox") {
		t.Errorf("a browser might render this: %v", page)
	}
	if part := s.admin.call("GET", file+"best", "", "Range", "bytes=2-4").expect(206).body; part != "234" {
		t.Errorf("the range gave %q", part)
	}
	for name, status := range map[string]int{"%1B%5B2J%22%0A%FF": 200, "pipe": 409, "up/x": 409, "../x": 400, "%00": 400, "none": 404} {
		s.admin.call("GET", file+name, "").expect(status)
	}
	s.admin.call("GET", job.path()+"/outputs/archive?path=none", "").expect(404).object()

	d := s.admin.desk()
	if list := d.exits(0, "job", "outputs", job.arg()).stdout.String(); !strings.Contains(list, "best -> ckpt/last.pt") || !strings.Contains(list, `\x1b[2J"\n`) {
		t.Errorf("got %q", list)
	}
	d.exits(0, "__complete", "job", "download", job.arg(), "ckpt/").hasRow("ckpt/last.pt")
	d.exits(0, "job", "download", job.arg(), "best", "-o", "-").prints("0123456789")
	d.exits(0, "job", "download", job.arg(), "ckpt/last.pt").prints("")
	d.exits(1, "job", "download", job.arg(), "ckpt/last.pt").says("--force")
	d.exits(0, "job", "download", job.arg(), "ckpt")
	d.exits(0, "job", "download", job.arg()).says(client.LeftOutFile)
	d.exits(1, "job", "download", job.arg()).says("--force")
	d.exits(0, "job", "download", job.arg(), "--force")
	d.exits(0, "job", "download", job.arg(), "--archive").says("job-1.tar.gz")
	for _, name := range []string{"last.pt", "ckpt/last.pt", "job-1/ckpt/last.pt", "job-1/best"} {
		if content, err := os.ReadFile(filepath.Join(d.dir, name)); string(content) != "0123456789" {
			t.Errorf("%s has %q, %v", name, content, err)
		}
	}

	copies := func() (count int) {
		// Runners' folders may vanish under the walk.
		_ = filepath.WalkDir(s.dataDir, func(name string, _ fs.DirEntry, _ error) error {
			count += strings.Count(name, "last.pt")
			return nil
		})
		return count
	}
	before := copies()
	d.exits(0, "job", "delete", job.arg())
	if after := copies(); before != 1 || after != 0 {
		t.Errorf("the server had %d copies of the checkpoint, and has %d after the delete", before, after)
	}
}

// BenchmarkUpload times `run --detach` on a folder of 5,000 small files and 100 MiB that do not compress.
func BenchmarkUpload(b *testing.B) {
	s := startServer(b)
	d := s.admin.desk()
	for i := range 5000 {
		d.write(fmt.Sprintf("src/%d/%d.py=%s", i%50, i, strings.Repeat(fmt.Sprintln("value =", i), 300)))
	}
	d.write("weights=" + randomText(1, 100<<20))
	start := time.Now()
	d.exits(0, "run", "--detach", "true")
	first := time.Since(start)
	for id := 1; b.Loop(); id++ {
		b.StopTimer()
		d.exits(0, "job", "wait", fmt.Sprint(id))
		d.write(fmt.Sprint("src/0/0.py=", id))
		b.StartTimer()
		d.exits(0, "run", "--detach", "true")
	}
	b.ReportMetric(first.Seconds(), "s/first-upload")
}
