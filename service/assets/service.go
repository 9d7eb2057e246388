// Package assets holds the use cases for storage, for a workspace's datasets,
// images, code sources and secrets, and for its defaults. The four kinds of
// asset share every use case, and differ only in their fields.
package assets

import (
	"context"

	"github.com/trainyard/trainyard/internal/prose"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/rbac/auth"
	"github.com/trainyard/trainyard/service"
)

// Limits, each well above what a team brings.
const (
	// MaxName, in characters, leaves a name room in a folder's name.
	MaxName = 128
	// MaxDescription, in characters, is a long paragraph.
	MaxDescription = 1000
	// MaxValueBytes holds a chain of certificates, and fits a variable.
	MaxValueBytes = 32 << 10
	// MaxAssetsPerMember keeps a script that runs wild from swamping a workspace's lists.
	MaxAssetsPerMember = 5000
	// MaxVersions is one a day for 27 years.
	MaxVersions = 10_000
	// MaxDefaultSecrets bounds the look-ups that each submit makes.
	MaxDefaultSecrets = 50
	// maxListed bounds the things that a message names.
	maxListed = 10
)

// Service is the use cases.
type Service struct {
	db   *models.DB
	keys *auth.Keyring
	// private are the server's own files, which no storage may touch.
	private []string
}

// New returns the service. The private paths are the server's data folder, and
// any file with its settings or keys.
func New(db *models.DB, keys *auth.Keyring, private ...string) *Service {
	return &Service{db: db, keys: keys, private: private}
}

// write reads the caller's rights under the workspace's lock, so that a change
// cannot cross a member's removal or the end of a storage's grant.
func (s *Service) write(ctx context.Context, caller rbac.Caller, workspace string, change func(*models.Tx, *rbac.Grant) error) error {
	return s.db.Write(ctx, func(tx *models.Tx) error {
		if err := tx.LockWorkspace(workspace); err != nil {
			return err
		}
		grant, err := service.Enter(tx.Queries, caller, workspace)
		if err != nil {
			return err
		}
		return change(tx, grant)
	})
}

func checkVisibility(problems *jobspec.Problems, visibility jobspec.Visibility) {
	if visibility != jobspec.Private && visibility != jobspec.Shared {
		problems.Add("visibility", "must be %s or %s", jobspec.Private, jobspec.Shared)
	}
}

// assign changes a field if a new value was given.
func assign[T any](field, given *T) {
	if given != nil {
		*field = *given
	}
}

func valueOf[T any](given *T) (value T) {
	assign(&value, given)
	return value
}

// listed names the first few of any number of things.
func listed(names []string) string { return prose.FirstFew(names, maxListed) }
