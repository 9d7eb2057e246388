package runtimes

import (
	"archive/tar"
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/models/modelstest"
	"github.com/trainyard/trainyard/rbac"
)

var admin = rbac.Caller{UserID: 1, Username: "admin", Admin: true}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eachService(t *testing.T, test func(t *testing.T, s *Service)) {
	t.Parallel()
	modelstest.Each(t, func(t *testing.T, db *models.DB) {
		test(t, New(Config{DB: db, Unpacked: t.TempDir(), Staging: t.TempDir()}))
	})
}

// archiveOfThreeBlobs returns an archive and its version.
func archiveOfThreeBlobs(t *testing.T) ([]byte, client.NewRuntimeVersion) {
	var data bytes.Buffer
	w := tar.NewWriter(&data)
	must(t, w.WriteHeader(&tar.Header{Name: "weights", Size: 2 * chunkBytes}))
	_, err := io.CopyN(w, rand.Reader, 2*chunkBytes)
	must(t, errors.Join(err, w.Close()))
	return data.Bytes(), client.NewRuntimeVersion{Version: "1", SHA256: fmt.Sprintf("%X  fabric.tar", sha256.Sum256(data.Bytes()))}
}

func TestAnUploadThatBreaksOffIsNeverSeenAndLeavesNothing(t *testing.T) {
	eachService(t, func(t *testing.T, s *Service) {
		ctx := t.Context()
		data, wanted := archiveOfThreeBlobs(t)
		expectBlobs := func(want int) {
			t.Helper()
			must(t, s.sweepBlobs(ctx))
			stored, err := s.DB.Read(ctx).Blobs([]string{chunkKey(1, 0), chunkKey(1, 1)})
			list, listErr := s.List(ctx, admin)
			if must(t, errors.Join(err, listErr)); len(stored) != want || len(list.Runtimes) > 0 {
				t.Errorf("there are %d blobs, want %d, and the list is %+v", len(stored), want, list)
			}
		}
		midway := readerFunc(func([]byte) (int, error) { expectBlobs(1); return 0, io.EOF })
		_, err := s.Upload(ctx, admin, "fabric", wanted, io.MultiReader(bytes.NewReader(data[:chunkBytes+9]), midway, iotest.ErrReader(io.ErrUnexpectedEOF)))
		if !client.HasStatus(err, http.StatusBadRequest) {
			t.Errorf("got %v", err)
		}
		expectBlobs(0)
	})
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(into []byte) (int, error) { return f(into) }

func TestAnArchiveIsSentFromAnyByteAndNotOnceItHasRotted(t *testing.T) {
	eachService(t, func(t *testing.T, s *Service) {
		ctx := t.Context()
		data, wanted := archiveOfThreeBlobs(t)
		_, err := s.Upload(ctx, admin, "fabric", wanted, bytes.NewReader(data))
		must(t, err)
		version, err := s.DB.Read(ctx).Runtime("fabric")
		must(t, err)
		for _, offset := range []int{0, chunkBytes, chunkBytes + 7, len(data)} {
			content, err := s.Archive(ctx, &models.Job{Runtimes: []string{"fabric/1"}}, version.ID, int64(offset))
			must(t, err)
			if got, err := io.ReadAll(content); err != nil || !bytes.Equal(got, data[offset:]) {
				t.Errorf("from %d came %d bytes: %v", offset, len(got), err)
			}
		}
		must(t, s.blobs.Put(ctx, map[string][]byte{chunkKey(version.ID, 1): make([]byte, chunkBytes)}))
		shown, err := s.ForRunner(ctx, version, true)
		if unpacked, _ := os.ReadDir(s.Unpacked); err != nil || !strings.Contains(shown.Problem, "checksum") || len(unpacked) > 0 {
			t.Errorf("a runner gets %+v, with %v unpacked: %v", shown, unpacked, err)
		}
	})
}

func TestEachRollbackGoesOneFurtherBack(t *testing.T) {
	eachService(t, func(t *testing.T, s *Service) {
		ctx := t.Context()
		for _, version := range []string{"1", "2", "3", "4"} {
			_, err := s.Add(ctx, admin, "fabric", client.NewRuntimeVersion{Version: version, Kind: client.RuntimeFolder, Path: "/opt/" + version})
			must(t, err)
		}
		for _, version := range []string{"4", "2", "3"} {
			_, err := s.SetDefault(ctx, admin, "fabric", client.RuntimeDefault{Version: version})
			must(t, err)
		}
		if err := s.Delete(ctx, admin, "fabric", "3"); !client.HasStatus(err, http.StatusConflict) {
			t.Errorf("deleting the default: %v", err)
		}
		must(t, s.Delete(ctx, admin, "fabric", "2"))
		for _, want := range []string{"4", "1"} {
			runtime, err := s.RollBack(ctx, admin, "fabric")
			must(t, err)
			if loaded, err := s.DB.Read(ctx).Runtime("fabric"); err != nil || runtime.Default != want || loaded.Version != want {
				t.Errorf("the default is %s, and jobs get %+v, want %s: %v", runtime.Default, loaded, want, err)
			}
		}
		if _, err := s.RollBack(ctx, admin, "fabric"); !client.HasStatus(err, http.StatusConflict) {
			t.Errorf("a rollback too many: %v", err)
		}
	})
}

func TestEveryBadFieldIsNamed(t *testing.T) {
	_, problems := newVersion("a/b", client.NewRuntimeVersion{
		Version: "..", Kind: client.RuntimeFolder, Path: "relative", Check: "\x00", Env: map[string]string{"A;B": "", "TRAINYARD_JOB_ID": "1"},
	}, false)
	var fields []string
	for _, problem := range problems {
		fields = append(fields, problem.Field)
	}
	if got, want := strings.Join(fields, " "), "name version path check env env.TRAINYARD_JOB_ID"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
