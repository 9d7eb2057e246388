package backup

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/trainyard/trainyard/migrations"
	"github.com/trainyard/trainyard/models"
)

// stagingName is where files wait until the whole backup has proved sound.
const stagingName = ".restoring"

// ErrOccupied is a target that holds an installation which was not to be replaced.
var ErrOccupied = errors.New("there is an installation here already")

// Target is where a backup goes. The caller keeps servers out of its data folder.
type Target struct {
	Database models.Address
	DataDir  string
	// Host becomes that of the local pool.
	Host string
	// Keys are the secret keys that the target has now, the current one first.
	Keys []string
	// KeyFile is where the backup's keys may be written. It is empty if settings give the keys.
	KeyFile string
	Replace bool
	// SkipIDs is added to the ids of jobs and attempts to come.
	SkipIDs int64
}

// Check reads a backup to its end, and changes nothing.
func Check(ctx context.Context, in io.Reader) (*Summary, error) {
	r, err := newReader(in)
	if err != nil {
		return nil, err
	}
	defer r.unpacker.Close()
	return r.walk(ctx, func(migrations.Table, [][]any) error { return nil }, func(string, *tar.Header) error { return nil })
}

// walk passes on each page of rows and each entry of the outputs.
func (r *reader) walk(ctx context.Context, onRows func(migrations.Table, [][]any) error, onOutput func(string, *tar.Header) error) (*Summary, error) {
	s := &Summary{Manifest: r.manifest}
	for ctx.Err() == nil {
		header, err := r.next()
		if header == nil {
			return s, err
		}
		folder, name, _ := strings.Cut(header.Name, "/")
		if folder == outputsFolder {
			if header.Typeflag == tar.TypeReg {
				s.OutputFiles, s.OutputBytes = s.OutputFiles+1, s.OutputBytes+header.Size
			}
			if err := onOutput(name, header); err != nil {
				return nil, err
			}
			continue
		}
		at := slices.IndexFunc(s.Schema.Tables, func(table migrations.Table) bool { return strings.HasPrefix(name, table.Name+"/") })
		if folder != tablesFolder || at < 0 {
			return nil, damaged(fmt.Errorf("%q is unknown", header.Name))
		}
		page, err := r.content(header)
		if err != nil {
			return nil, err
		}
		table := s.Schema.Tables[at]
		rows, err := parsePage(page, len(table.Columns))
		if err != nil {
			return nil, damaged(err)
		}
		s.countRows(table.Name, len(rows))
		if err := onRows(table, rows); err != nil {
			return nil, fmt.Errorf("restore the table %s: %w", table.Name, err)
		}
	}
	return nil, ctx.Err()
}

type restoration struct {
	Target
	outputs string
	// keys are to be written, unless nil.
	keys []string
	// foreign says that the data folder's outputs are another installation's.
	foreign bool
}

// Restore puts a backup in place, or fails and leaves the target as it was.
func Restore(ctx context.Context, in io.Reader, into Target) (_ *Summary, err error) {
	r, err := newReader(in)
	if err != nil {
		return nil, err
	}
	defer r.unpacker.Close()
	t := &restoration{Target: into, outputs: filepath.Join(into.DataDir, outputsFolder)}
	if err := t.decide(r.manifest); err != nil {
		return nil, err
	}
	// Outputs may be a link to another disk, and a rename cannot cross disks.
	for _, dir := range []string{t.DataDir, t.outputs} {
		staging := filepath.Join(dir, stagingName)
		if err := errors.Join(os.RemoveAll(staging), os.MkdirAll(staging, 0o700)); err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, os.RemoveAll(staging)) }()
	}
	staged := models.Address{Postgres: t.Database.Postgres, SQLite: t.stagedDatabase()}
	database, err := models.OpenImport(ctx, staged, r.manifest.Schema.Version, t.Replace)
	if errors.Is(err, models.ErrOccupied) {
		return nil, fmt.Errorf("%w, in the database", ErrOccupied)
	} else if err != nil {
		return nil, err
	}
	defer func() { _ = database.Close() }() // it has been committed, or is to be undone
	s, err := t.stage(ctx, r, database)
	if err != nil {
		return nil, err
	}
	return s, t.install(ctx, database, s)
}

func (t *restoration) stagedDatabase() string {
	return filepath.Join(t.DataDir, stagingName, "database")
}

// decide works out what becomes of the target's own files. Installations that share a key are one.
func (t *restoration) decide(m Manifest) error {
	if _, err := os.Stat(t.Database.SQLite); t.Database.Postgres == "" && err == nil && !t.Replace {
		return fmt.Errorf("%w, in %s", ErrOccupied, t.Database.SQLite)
	}
	hasKey := slices.ContainsFunc(t.Keys, func(key string) bool { return keyID(key) == m.KeyID })
	missing := slices.DeleteFunc(slices.Clone(m.Keys), func(key string) bool { return slices.Contains(t.Keys, key) })
	folders, _, err := jobFolders(t.outputs)
	switch same := hasKey || len(missing) < len(m.Keys); {
	case err != nil:
		return err
	case !hasKey && len(m.Keys) == 0:
		return fmt.Errorf("the backup was made without its secret key (%s); give that key in TRAINYARD_SECRET_KEY or --secret-key-file", m.KeyID)
	case len(missing) > 0 && t.KeyFile == "" && !hasKey:
		return errors.New("the secret key in the settings is not the backup's, so stored secrets could not be read.\n" +
			"Restore without that setting, which writes the backup's key into the data folder, and give the server that one")
	case same && len(missing) > 0 && t.KeyFile != "":
		t.keys = slices.Concat(t.Keys, missing)
	case same:
	case !t.Replace && (len(t.Keys) > 0 || len(folders) > 0):
		return fmt.Errorf("%w: %s holds another key, or outputs", ErrOccupied, t.DataDir)
	default:
		t.keys, t.foreign = m.Keys, true
	}
	return nil
}

// stage reads the whole backup, into places that no server looks at.
func (t *restoration) stage(ctx context.Context, r *reader, database *models.Import) (*Summary, error) {
	root, err := os.OpenRoot(filepath.Join(t.outputs, stagingName))
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	s, err := r.walk(ctx,
		func(table migrations.Table, rows [][]any) error { return database.Insert(ctx, table, rows) },
		func(name string, header *tar.Header) error {
			if t.keepsOutput(name) {
				return nil
			}
			return unpackOutput(root, name, header, r)
		})
	if err != nil {
		// Damage can show first as a row that does not fit.
		for header := (&tar.Header{}); header != nil && ctx.Err() == nil && !errors.Is(err, ErrDamaged); {
			var damage error
			if header, damage = r.next(); damage != nil {
				return nil, damage
			}
		}
		return nil, err
	}
	counters, err := t.counters(ctx, s.Schema.Counters)
	if err == nil {
		err = database.Finish(ctx, counters, t.Host)
	}
	if err != nil {
		return nil, err
	}
	if s.OutputFiles > 0 {
		syscall.Sync() // once costs far less than for each file
	}
	return s, nil
}

// keepsOutput says that the entry's job has a folder here, which is as new as the backup's or newer.
func (t *restoration) keepsOutput(name string) bool {
	parts := strings.SplitN(name, "/", 3)
	if len(parts) < 2 || t.foreign {
		return false
	}
	_, err := os.Lstat(filepath.Join(t.outputs, parts[0], parts[1]))
	return err == nil
}

// counters goes past every id that is known to have been given out since the
// backup: a new job with an old one's id would get that job's output folder.
func (t *restoration) counters(ctx context.Context, saved map[string]int64) (map[string]int64, error) {
	counters := map[string]int64{}
	maps.Copy(counters, saved)
	raise := func(table string, ids ...int64) { counters[table] = slices.Max(append(ids, counters[table])) }
	if _, err := os.Stat(t.Database.SQLite); t.Database.Postgres == "" && err == nil {
		// It may be damaged, and that may be why it is replaced.
		if old, err := models.OpenExport(ctx, t.Database, nil); err == nil {
			for table, last := range old.Counters {
				raise(table, last)
			}
			_ = old.Close() // it was only read
		}
	}
	attempts, err := numbered(filepath.Join(t.DataDir, "local", "attempts"))
	raise("attempts", attempts...)
	_, highest, outputsErr := jobFolders(t.outputs)
	raise("jobs", highest)
	counters["jobs"] += t.SkipIDs
	counters["attempts"] += t.SkipIDs
	return counters, errors.Join(err, outputsErr)
}
