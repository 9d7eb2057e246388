package backup

import (
	"bytes"
	"database/sql"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/trainyard/trainyard/migrations"
	"github.com/trainyard/trainyard/models"
)

func TestEveryTableGoesToPostgresAndBack(t *testing.T) {
	t.Parallel()
	from := filledSite(t, migrations.Latest())
	want := from.rows()
	if len(want) < 100 || !slices.Contains(want, "last id of jobs 40") {
		t.Fatalf("the fixture is thin: %q", want)
	}
	for _, kind := range []string{"postgres", "postgres", "sqlite", "sqlite"} {
		backup, _ := from.backUp()
		from = newSite(t, kind)
		check(t, from.restore(backup))
		expectSame(t, from.rows(), want)
		expectSame(t, from.keys(), []string{firstKey})
	}
}

// The file was made from filledSite at schema version 2, with one output. It is never made again.
func TestAnOldBackupIsBroughtUpToDate(t *testing.T) {
	eachKind(t, func(t *testing.T, kind string) {
		backup, err := os.ReadFile("testdata/schema2.tar.zst")
		check(t, err)
		s := newSite(t, kind)
		check(t, s.restore(backup))
		_, again := s.backUp()
		if again.Schema.Version != migrations.Latest() || again.Jobs != 2 || again.OutputFiles != 1 {
			t.Errorf("got %+v", again)
		}
		db := s.open()
		job := &models.Job{WorkspaceID: 1, OwnerID: 1, PoolID: 1}
		check(t, db.Write(t.Context(), func(tx *models.Tx) error { return tx.CreateJob(job) }))
		if body, _, err := db.LogStore().Body(t.Context(), nil, 1, 1); job.ID != 41 || err != nil || string(body) != "\x00\xff" {
			t.Errorf("the next job is %d, and a block %q, %v", job.ID, body, err)
		}
		if err := db.Write(t.Context(), func(tx *models.Tx) error { return tx.CreateJob(&models.Job{WorkspaceID: 9}) }); err == nil {
			t.Error("foreign keys are no longer checked")
		}
	})
}

func (s *site) open() *models.DB {
	open, address := models.OpenPostgres, s.Database.Postgres
	if address == "" {
		open, address = models.OpenSQLite, s.Database.SQLite
	}
	db, err := open(s.t.Context(), address)
	check(s.t, err)
	s.t.Cleanup(func() { _ = db.Close() })
	return db
}

func TestABackupMigratesNothing(t *testing.T) {
	t.Parallel()
	s := filledSite(t, 1)
	s.backUp()
	if _, summary := s.backUp(); summary.Schema.Version != 1 {
		t.Errorf("the database went to version %d", summary.Schema.Version)
	}
}

func repack(t *testing.T, backup []byte, old, changed string) []byte {
	unpacker, err := zstd.NewReader(bytes.NewReader(backup))
	check(t, err)
	defer unpacker.Close()
	plain, err := io.ReadAll(unpacker)
	check(t, err)
	return zstd.EncodeTo(nil, bytes.Replace(plain, []byte(old), []byte(changed), 1))
}

func TestADamagedBackupChangesNothing(t *testing.T) {
	eachKind(t, func(t *testing.T, kind string) {
		from := filledSite(t, 2)
		weights := make([]byte, 400<<10)
		_, _ = rand.NewChaCha8([32]byte{}).Read(weights)
		from.write("outputs/1/1/weights", "head"+string(weights))
		sound, _ := from.backUp()
		flipped := slices.Clone(sound)
		flipped[len(flipped)/2] ^= 1
		backups := [][]byte{
			nil, sound[:100], sound[:len(sound)/2], sound[:len(sound)-1], flipped, slices.Concat(sound, sound),
			repack(t, sound, "head", "HEAD"), repack(t, sound, "\n2", "\n1"),
		}
		empty, used := newSite(t, kind), newSite(t, kind)
		other, _ := filledSite(t, 1).backUp(func(s *Source) { s.Keys = []string{otherKey} })
		check(t, used.restore(other))
		used.write("outputs/1/1/weights", "another installation's")
		used.Replace = true
		for _, s := range []*site{empty, used} {
			before := append(s.rows(), s.files("")...)
			for _, backup := range backups {
				expectError(t, s.restore(backup), "damaged")
			}
			expectSame(t, append(s.rows(), s.files("")...), before)
		}
		for _, backup := range backups {
			_, err := Check(t.Context(), bytes.NewReader(backup))
			expectError(t, err, "damaged")
		}
		expectError(t, empty.restore(repack(t, sound, `{"version":2,`, `{"version":0,`)), "newer Trainyard")
		check(t, empty.restore(sound))
	})
}

func TestAnInstallationIsReplacedOnlyWhenAsked(t *testing.T) {
	eachKind(t, func(t *testing.T, kind string) {
		from := filledSite(t, 2)
		from.write("outputs/1/1/model", "old")
		from.write("outputs/1/2/model", "old")
		backup, _ := from.backUp()
		s := newSite(t, kind)
		check(t, s.restore(backup))
		s.write("outputs/1/1/model", "newer")
		check(t, os.RemoveAll(filepath.Join(s.DataDir, "outputs/1/2")))
		db := s.open()
		check(t, db.Write(t.Context(), func(tx *models.Tx) error { return tx.CreateJob(&models.Job{WorkspaceID: 1, OwnerID: 1, PoolID: 1}) }))
		if err := s.restore(backup); !errors.Is(err, ErrOccupied) {
			t.Fatalf("got %v", err)
		}
		if s.Replace = true; kind == "postgres" {
			expectError(t, s.restore(backup), "stop every replica")
			raw, err := sql.Open("pgx", s.Database.Postgres)
			check(t, err)
			_, err = raw.Exec("CREATE TABLE of_another_program (id INT)")
			check(t, err)
			defer func() {
				_, err = raw.Exec("DROP TABLE of_another_program")
				check(t, errors.Join(err, raw.Close()))
			}()
		}
		check(t, db.Close())
		check(t, s.restore(backup))
		expectSame(t, s.files("outputs"), []string{"1/1/model -rw-r--r-- newer", "1/2/model -rw-r--r-- old"})
		if _, now := s.backUp(); now.Jobs != 2 || now.Schema.Counters["jobs"] != 41 {
			t.Errorf("there are %d jobs, and the last id was %d", now.Jobs, now.Schema.Counters["jobs"])
		}

		// Another installation's jobs must not inherit these outputs.
		other, _ := filledSite(t, 2).backUp(func(s *Source) { s.Keys = []string{otherKey} })
		s.SkipIDs = 100
		check(t, s.restore(other))
		if _, now := s.backUp(); now.OutputFiles != 0 || now.Schema.Counters["jobs"] < 140 || !slices.Equal(now.Keys, []string{otherKey}) {
			t.Errorf("got %+v", now)
		}
		if kept := strings.Join(s.files(""), " "); !strings.Contains(kept, "newer") || !strings.Contains(kept, firstKey) {
			t.Errorf("what was replaced is not kept: %s", kept)
		}
	})
}

func TestTheKeyMustBeTheBackups(t *testing.T) {
	t.Parallel()
	from := filledSite(t, 1)
	withKey, _ := from.backUp()
	bare, _ := from.backUp(func(s *Source) { s.NoKeys = true })
	s := newSite(t, "sqlite")
	expectError(t, s.restore(bare), "without its secret key")
	s.write("secret.key", otherKey)
	expectError(t, s.restore(withKey), "holds another key")

	s = newSite(t, "sqlite")
	s.KeyFile, s.Keys = "", []string{otherKey}
	expectError(t, s.restore(withKey), "is not the backup's")
	s.Keys = []string{otherKey, firstKey}
	check(t, s.restore(bare))
}

func TestOutputsAreCopiedAndNeverFollowed(t *testing.T) {
	t.Parallel()
	from := filledSite(t, 1)
	folder := filepath.Join(from.DataDir, "outputs/1/2")
	from.write("outputs/1/2/"+strings.Repeat("long/", 60)+"line\nbreak \xff", "odd")
	from.write("outputs/1/2/empty", "")
	from.write("outputs/1/2/run", "#!/bin/sh")
	check(t, errors.Join(os.Chmod(folder+"/run", 0o555), os.Symlink("../../../secret.key", folder+"/key"), os.Symlink("/", folder+"/all")))
	want := from.files("outputs")
	check(t, syscall.Mkfifo(folder+"/pipe", 0o600))
	backup, summary := from.backUp()
	if len(summary.Notes) != 1 || !strings.Contains(summary.Notes[0], `"outputs/1/2/pipe" is left out`) {
		t.Errorf("the notes are %q", summary.Notes)
	}
	s := newSite(t, "sqlite")
	check(t, s.restore(backup))
	expectSame(t, s.files("outputs"), want)
	if _, summary := from.backUp(func(s *Source) { s.NoOutputs = true }); summary.OutputFiles != 0 {
		t.Errorf("got %d files", summary.OutputFiles)
	}
}

// writesMeanwhile changes the database once, as soon as the backup has begun to come out.
type writesMeanwhile struct {
	bytes.Buffer
	change func()
}

func (w *writesMeanwhile) Write(data []byte) (int, error) {
	if w.Len() == 0 {
		w.change()
	}
	return w.Buffer.Write(data)
}

func TestABackupIsOfOneMoment(t *testing.T) {
	eachKind(t, func(t *testing.T, kind string) {
		seed, _ := filledSite(t, 2).backUp()
		s := newSite(t, kind)
		check(t, s.restore(seed))
		db := s.open()
		// Blobs come before jobs, and these are more than the packer holds back.
		noise := make([]byte, 3<<20)
		_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
		check(t, db.Write(t.Context(), func(tx *models.Tx) error { return tx.PutBlobs([]models.Blob{{Key: "noise", Data: noise}}) }))
		var changeErr error
		out := &writesMeanwhile{change: func() { changeErr = db.Write(t.Context(), func(tx *models.Tx) error { return tx.DeleteJob(1) }) }}
		summary, err := Write(t.Context(), Source{Database: s.Database, DataDir: s.DataDir, Keys: s.keys()}, out)
		check(t, errors.Join(err, changeErr))
		if _, after := s.backUp(); summary.Jobs != 2 || after.Jobs != 1 {
			t.Errorf("the backup has %d jobs, and the database %d", summary.Jobs, after.Jobs)
		}
		check(t, newSite(t, kind).restore(out.Bytes()))
	})
}
