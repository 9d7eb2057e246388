package backup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac/auth"
)

// Source is an installation to back up. Its servers may be running.
type Source struct {
	Database models.Address
	Bucket   models.Bucket
	DataDir  string
	// Keys are the current secret key, and then the previous ones.
	Keys              []string
	Program           string
	NoKeys, NoOutputs bool
}

// Write writes a backup. After an error, what it has written is no backup.
func Write(ctx context.Context, from Source, out io.Writer) (*Summary, error) {
	s := &Summary{Manifest: Manifest{Format: format, Program: from.Program, Time: models.Now(), KeyID: keyID(from.Keys[0])}}
	if !from.NoKeys {
		s.Keys = from.Keys
	}
	w, err := newWriter(out, s.Time)
	if err != nil {
		return nil, err
	}
	// Outputs come second, so that no job in the backup is ahead of its files.
	if err := writeDatabase(ctx, w, from, s); err != nil {
		return nil, err
	}
	if !from.NoOutputs {
		if err := writeOutputs(ctx, w, filepath.Join(from.DataDir, outputsFolder), s); err != nil {
			return nil, err
		}
	}
	return s, w.finish()
}

func keyID(secret string) string {
	keys, err := auth.NewKeyring(secret)
	if err != nil {
		return ""
	}
	return keys.ID()
}

func writeDatabase(ctx context.Context, w *writer, from Source, s *Summary) (err error) {
	export, err := models.OpenExport(ctx, from.Database, from.Bucket)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, export.Close()) }()
	s.Schema = export.Schema
	page, err := json.Marshal(s.Manifest)
	if err != nil {
		return err
	}
	if err := w.add(manifestName, page); err != nil {
		return err
	}
	for _, table := range export.Tables {
		pages := 0
		err := export.Rows(ctx, table, func(rows [][]any) (err error) {
			if page, err = appendPage(page[:0], rows); err != nil {
				return err
			}
			s.countRows(table.Name, len(rows))
			pages++
			return w.add(fmt.Sprintf("%s/%s/%d", tablesFolder, table.Name, pages), page)
		})
		if err != nil {
			return fmt.Errorf("back up the table %s: %w", table.Name, err)
		}
	}
	if lost := export.Lost.Load(); lost > 0 {
		s.Faults = append(s.Faults, fmt.Sprintf("The bucket has lost or damaged %d objects, so some logs or code are missing. Is --s3-url the server's?", lost))
	}
	return nil
}
