package access

import (
	"context"
	"errors"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/rbac/auth"
	"github.com/trainyard/trainyard/service"
)

// What the first start creates.
const (
	FirstAdmin     = "admin"
	FirstWorkspace = "default"
)

// operator stands in the audit log for whoever controls the server's machine.
// No user can have this name.
var operator = rbac.Caller{Username: "(server)"}

// Bootstrap prepares the account at every start. The first creates the admin,
// with this password of any length, the first workspace and the local pool on
// host. Of replicas that start at once, exactly one is told that it was first.
func (s *Service) Bootstrap(ctx context.Context, password, host string) (first bool, err error) {
	_, err = s.db.Read(ctx).UserNamed(FirstAdmin)
	if err == nil {
		return false, s.followHost(ctx, host)
	} else if !errors.Is(err, models.ErrNotFound) {
		return false, err
	}
	hash, err := auth.HashPassword(ctx, password)
	if err != nil {
		return false, err
	}
	err = s.db.Write(ctx, func(tx *models.Tx) error {
		if err := tx.LockUsers(); err != nil {
			return err
		}
		if _, err := tx.UserNamed(FirstAdmin); !errors.Is(err, models.ErrNotFound) {
			return err
		}
		first = true
		return createAccount(tx, hash, host)
	})
	return first && err == nil, err
}

func createAccount(tx *models.Tx, hash, host string) error {
	admin := &models.User{Username: FirstAdmin, PasswordHash: hash, Admin: true}
	if err := createUser(tx, operator, admin); err != nil {
		return err
	}
	if err := tx.CreatePool(&models.Pool{Name: models.LocalPool, Engine: models.LocalPool, Host: host}); err != nil {
		return err
	}
	if err := service.Audit(tx, operator, "pool.create", "pool/"+models.LocalPool, "host="+host); err != nil {
		return err
	}
	return createWorkspace(tx, operator, &models.Workspace{Name: FirstWorkspace, OwnerID: admin.ID})
}

// followHost keeps the local pool with a SQLite database, which only one
// server can use, when a laptop or container gets a new name. On Postgres
// another name is another replica.
func (s *Service) followHost(ctx context.Context, host string) error {
	if s.db.IsPostgres() {
		return nil
	}
	return s.db.Write(ctx, func(tx *models.Tx) error {
		pool, err := tx.PoolNamed(models.LocalPool)
		if errors.Is(err, models.ErrNotFound) {
			return nil
		} else if err != nil || pool.Host == host {
			return err
		}
		pool.Host = host
		if err := tx.SavePoolSettings(pool); err != nil {
			return err
		}
		return service.Audit(tx, operator, "pool.change", "pool/"+pool.Name, "host="+host)
	})
}

// ResetPassword sets a user's password and signs them out everywhere. It asks
// for no right: it is for whoever controls the server's machine.
func (s *Service) ResetPassword(ctx context.Context, username, password string) (client.User, error) {
	var problems jobspec.Problems
	if checkPassword(&problems, password); len(problems) > 0 {
		return client.User{}, service.Invalid(problems)
	}
	asAdmin := operator
	asAdmin.Admin = true
	return s.ChangeUser(ctx, asAdmin, username, client.UserChange{Password: &password})
}
