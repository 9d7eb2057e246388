package files

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/models/modelstest"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service"
)

// lab is a workspace with two developers and a visitor.
type lab struct {
	*Service
	t                                 *testing.T
	workspace                         models.Workspace
	pool                              models.Pool
	author, colleague, visitor, other rbac.Caller
	outputDirs                        string
}

func (l *lab) OutputDir(_ context.Context, job *models.Job) (string, error) {
	return filepath.Join(l.outputDirs, fmt.Sprint(job.ID)), nil
}

func eachLab(t *testing.T, test func(*testing.T, *lab)) {
	t.Parallel()
	modelstest.Each(t, func(t *testing.T, db *models.DB) { test(t, newLab(t, db)) })
}

func newLab(t *testing.T, db *models.DB) *lab {
	l := &lab{t: t, pool: models.Pool{Name: "local"}, outputDirs: t.TempDir()}
	l.Service = New(db, l)
	check(t, db.Write(t.Context(), func(tx *models.Tx) error {
		var owner rbac.Caller
		for name, caller := range map[string]*rbac.Caller{"owner": &owner, "author": &l.author, "colleague": &l.colleague, "visitor": &l.visitor, "other": &l.other} {
			user := models.User{Username: name}
			check(t, tx.CreateUser(&user))
			*caller = rbac.Caller{UserID: user.ID, Username: name}
		}
		l.workspace = models.Workspace{Name: "lab", OwnerID: owner.UserID}
		return errors.Join(tx.CreateWorkspace(&l.workspace), tx.CreatePool(&l.pool),
			tx.SetRoles(l.workspace.ID, l.author.UserID, []string{rbac.RoleDeveloper}),
			tx.SetRoles(l.workspace.ID, l.colleague.UserID, []string{rbac.RoleDeveloper}),
			tx.SetRoles(l.workspace.ID, l.visitor.UserID, []string{rbac.RoleVisitor}))
	}))
	return l
}

func (l *lab) newJob(owner rbac.Caller, uploadID string) *models.Job {
	job := &models.Job{WorkspaceID: l.workspace.ID, OwnerID: owner.UserID, PoolID: l.pool.ID, UploadID: uploadID, State: client.Succeeded}
	check(l.t, l.db.Write(l.t.Context(), func(tx *models.Tx) error { return tx.CreateJob(job) }))
	return job
}

func (l *lab) upload(archive []byte) (client.Upload, error) {
	return l.UploadArchive(l.t.Context(), l.author, "lab", bytes.NewReader(archive))
}

func (l *lab) mustUpload(entries ...entry) string {
	l.t.Helper()
	upload, err := l.upload(tarOf(l.t, entries...))
	check(l.t, err)
	return upload.ID
}

func (l *lab) expectCode(id string, want map[string]string) {
	l.t.Helper()
	var code bytes.Buffer
	check(l.t, l.WriteCode(l.t.Context(), l.workspace.ID, id, &code))
	expectTar(l.t, &code, want)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectRefusal(t *testing.T, err error, status int, words string) {
	t.Helper()
	if err == nil {
		t.Fatalf("got no error, want %d %q", status, words)
	}
	if problem := service.Explain(err); problem.Status != status || !strings.Contains(problem.Error(), words) {
		t.Errorf("got %d %v, want %d %q", problem.Status, err, status, words)
	}
}

func noise(seed byte, size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return string(data)
}

// entry is one member of an archive. A link's content is its target.
type entry struct {
	tar.Header
	content string
}

func file(name, content string) entry {
	return entry{tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o600, Size: int64(len(content))}, content}
}

func program(name, content string) entry {
	e := file(name, content)
	e.Mode = 0o4777
	return e
}

func dir(name string) entry { return entry{Header: tar.Header{Typeflag: tar.TypeDir, Name: name}} }

func link(name, target string) entry {
	return entry{tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target}, target}
}

func tarOf(t testing.TB, entries ...entry) []byte {
	var data bytes.Buffer
	archive := tar.NewWriter(&data)
	for _, e := range entries {
		check(t, archive.WriteHeader(&e.Header))
		_, err := io.WriteString(archive, e.content[:e.Size])
		check(t, err)
	}
	check(t, archive.Close())
	return data.Bytes()
}

func tarGzOf(t testing.TB, entries ...entry) []byte {
	var data bytes.Buffer
	zipped := gzip.NewWriter(&data)
	_, err := zipped.Write(tarOf(t, entries...))
	check(t, errors.Join(err, zipped.Close()))
	return data.Bytes()
}

func zipOf(t testing.TB, entries ...entry) []byte {
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	for _, e := range entries {
		header := &zip.FileHeader{Name: e.Name}
		header.SetMode(e.FileInfo().Mode())
		w, err := archive.CreateHeader(header)
		check(t, err)
		_, err = io.WriteString(w, e.content)
		check(t, err)
	}
	check(t, archive.Close())
	return data.Bytes()
}

var formats = map[string]func(testing.TB, ...entry) []byte{"tar": tarOf, "tar.gz": tarGzOf, "zip": zipOf}

// readEntries returns "MODE CONTENT" for a file, "-> TARGET" for a link and "" for a folder.
func readEntries(t *testing.T, r io.Reader) map[string]string {
	t.Helper()
	got := map[string]string{}
	for archive := tar.NewReader(r); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return got
		}
		check(t, err)
		content, err := io.ReadAll(archive)
		check(t, err)
		got[header.Name] = map[byte]string{tar.TypeReg: fmt.Sprintf("%o %s", header.Mode, content), tar.TypeSymlink: "-> " + header.Linkname}[header.Typeflag]
	}
}

func expectTar(t *testing.T, r io.Reader, want map[string]string) {
	t.Helper()
	if got := readEntries(t, r); !maps.Equal(got, want) {
		t.Errorf("got  %.80q\nwant %.80q", got, want)
	}
}
