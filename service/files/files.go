// Package files holds the use cases for a job's code and its outputs.
//
// Code is stored as chunks named by their hashes, and an upload is a manifest
// of files and their chunks. Outputs are a folder that untrusted code wrote.
package files

import (
	"context"

	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/models/blob"
)

// OutputFinder knows where jobs' output folders are on the server. One that is not there is "".
type OutputFinder interface {
	OutputDir(ctx context.Context, job *models.Job) (string, error)
}

// Service holds the use cases.
type Service struct {
	db      *models.DB
	blobs   blob.Store
	outputs OutputFinder
}

// New returns the service, which keeps code in the database.
func New(db *models.DB, outputs OutputFinder) *Service {
	return &Service{db: db, blobs: blob.InDatabase(db), outputs: outputs}
}
