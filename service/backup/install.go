package backup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/trainyard/trainyard/models"
)

// moves is renames that can be undone. After a failure it does no more.
type moves struct {
	done [][2]string
	// asideSuffix marks what a restore has replaced.
	asideSuffix string
	aside       []string
	err         error
}

func (m *moves) rename(from, to string) {
	if m.err == nil {
		m.err = os.MkdirAll(filepath.Dir(to), 0o755)
	}
	if m.err == nil {
		if m.err = os.Rename(from, to); m.err == nil {
			m.done = append(m.done, [2]string{from, to})
		}
	}
}

// setAside renames a path if it exists. The tail stays last, for SQLite to find a database's log.
func (m *moves) setAside(path, tail string) {
	if _, err := os.Lstat(path + tail); !errors.Is(err, fs.ErrNotExist) {
		m.rename(path+tail, path+m.asideSuffix+tail)
		m.aside = append(m.aside, path+m.asideSuffix+tail)
	}
}

func (m *moves) undo() error {
	for _, move := range slices.Backward(m.done) {
		m.err = errors.Join(m.err, os.Rename(move[1], move[0]))
	}
	return m.err
}

// install puts the staged files in place, and the database last. After a crash in
// between there is no new installation yet, and the restore can be run again.
func (t *restoration) install(ctx context.Context, database *models.Import, s *Summary) error {
	onSQLite := t.Database.Postgres == ""
	if onSQLite {
		if err := errors.Join(database.Commit(ctx), database.Close()); err != nil {
			return err
		}
		migrated, err := models.OpenSQLite(ctx, t.stagedDatabase())
		if err != nil {
			return err
		}
		if err := migrated.Close(); err != nil {
			return err
		}
	}
	m := &moves{asideSuffix: ".replaced-" + models.Now().Format("20060102T150405.000")}
	if t.foreign {
		var workspaces []int64
		workspaces, m.err = numbered(t.outputs)
		for _, id := range workspaces {
			m.setAside(filepath.Join(t.outputs, fmt.Sprint(id)), "")
		}
	}
	if t.keys != nil {
		draft := t.KeyFile + stagingName
		defer func() { _ = os.Remove(draft) }() // it is gone, unless something failed
		m.err = errors.Join(m.err, writeSynced(draft, strings.Join(t.keys, "\n")+"\n"))
		m.setAside(t.KeyFile, "")
		m.rename(draft, t.KeyFile)
	}
	folders, _, err := jobFolders(filepath.Join(t.outputs, stagingName))
	m.err = errors.Join(m.err, err)
	for _, folder := range folders {
		m.rename(filepath.Join(t.outputs, stagingName, folder), filepath.Join(t.outputs, folder))
	}
	if onSQLite {
		for _, tail := range []string{"", "-wal", "-shm"} {
			m.setAside(t.Database.SQLite, tail)
		}
		m.rename(t.stagedDatabase(), t.Database.SQLite)
	} else if m.err == nil {
		m.err = database.Commit(context.WithoutCancel(ctx))
	}
	if m.err != nil {
		return m.undo()
	}
	if len(m.aside) > 0 {
		s.Notes = append(s.Notes, "What was replaced is kept. Delete it once all is well:\n  "+strings.Join(m.aside, "\n  "))
	}
	if t.keys != nil {
		s.Notes = append(s.Notes, "The secret key is in "+t.KeyFile+". Every replica needs it.")
	}
	return syncFolder(t.DataDir)
}

func writeSynced(path, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|syscall.O_NOFOLLOW, 0o600)
	if err != nil {
		return fmt.Errorf("write the secret key: %w", err)
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Sync(), file.Close())
}

func syncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
