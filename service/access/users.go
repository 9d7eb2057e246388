package access

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/rbac/auth"
	"github.com/trainyard/trainyard/service"
)

// Me returns the caller.
func (s *Service) Me(ctx context.Context, caller rbac.Caller) (client.User, error) {
	user, err := s.db.Read(ctx).User(caller.UserID)
	if err != nil {
		return client.User{}, err
	}
	return viewUser(user), nil
}

// Users returns every user, to an account admin.
func (s *Service) Users(ctx context.Context, caller rbac.Caller) (client.UserList, error) {
	if err := service.RequireAdmin(caller); err != nil {
		return client.UserList{}, err
	}
	users, err := s.db.Read(ctx).Users()
	list := client.UserList{Users: make([]client.User, len(users))}
	for i := range users {
		list.Users[i] = viewUser(&users[i])
	}
	return list, err
}

// CreateUser adds a user, who is a member of no workspace yet.
func (s *Service) CreateUser(ctx context.Context, caller rbac.Caller, request client.NewUser) (client.User, error) {
	if err := service.RequireAdmin(caller); err != nil {
		return client.User{}, err
	}
	if err := requireSession(caller, "set a password"); err != nil {
		return client.User{}, err
	}
	var problems jobspec.Problems
	service.CheckName(&problems, "username", request.Username, MaxUsername, "-_.@")
	checkPassword(&problems, request.Password)
	if len(problems) > 0 {
		return client.User{}, service.Invalid(problems)
	}
	hash, err := auth.HashPassword(ctx, request.Password)
	if err != nil {
		return client.User{}, explainBusy(err)
	}
	user := &models.User{Username: request.Username, PasswordHash: hash, Admin: request.Admin}
	if err := s.db.Write(ctx, func(tx *models.Tx) error { return createUser(tx, caller, user) }); err != nil {
		return client.User{}, err
	}
	return viewUser(user), nil
}

func createUser(tx *models.Tx, caller rbac.Caller, user *models.User) error {
	err := tx.CreateUser(user)
	if errors.Is(err, models.ErrDuplicate) {
		return service.Conflict("name_taken", "there is already a user named %s; choose another name", user.Username)
	} else if err != nil {
		return err
	}
	return service.Audit(tx, caller, "user.create", userTarget(user.Username), fmt.Sprintf("admin=%t", user.Admin))
}

// ChangeUser lets an account admin change anyone, and others their own password.
func (s *Service) ChangeUser(ctx context.Context, caller rbac.Caller, username string, change client.UserChange) (client.User, error) {
	if canonicalUsername(username) != caller.Username || change.Admin != nil || change.Disabled != nil {
		if err := service.RequireAdmin(caller); err != nil {
			return client.User{}, err
		}
	}
	if change.Password != nil || change.Admin != nil && *change.Admin {
		if err := requireSession(caller, "set a password or make an account admin"); err != nil {
			return client.User{}, err
		}
	}
	hash, err := s.hashNewPassword(ctx, caller, change)
	if err != nil {
		return client.User{}, explainBusy(err)
	}
	var user *models.User
	err = s.db.Write(ctx, func(tx *models.Tx) error {
		if err := tx.LockUsers(); err != nil {
			return err
		}
		if user, err = findUser(tx.Queries, username); err != nil {
			return err
		}
		return changeUser(tx, caller, user, hash, change)
	})
	if err != nil {
		return client.User{}, err
	}
	return viewUser(user), nil
}

// hashNewPassword returns "" if the change sets no password.
func (s *Service) hashNewPassword(ctx context.Context, caller rbac.Caller, change client.UserChange) (string, error) {
	if change.Password == nil {
		return "", nil
	}
	var problems jobspec.Problems
	// A stolen token must not be enough to take a user over. Asking an account
	// admin would protect nothing: they can create another admin.
	if !caller.Admin || change.CurrentPassword != "" {
		user, err := s.db.Read(ctx).User(caller.UserID)
		if err != nil {
			return "", err
		}
		matches, err := s.tryPassword(ctx, user, auth.Guess{Username: user.Username, Address: caller.Address, Device: caller.SessionID}, change.CurrentPassword)
		if err != nil {
			return "", err
		}
		if !matches {
			problems.Add("current_password", "must be the password that you have now")
		}
	}
	checkPassword(&problems, *change.Password)
	if len(problems) > 0 {
		return "", service.Invalid(problems)
	}
	return auth.HashPassword(ctx, *change.Password)
}

// changeUser needs LockUsers, or two admins could each remove the other.
func changeUser(tx *models.Tx, caller rbac.Caller, user *models.User, hash string, change client.UserChange) error {
	if user.WorkspaceID != nil {
		return service.Conflict("service_account", "%s is a service account, which has only roles and tokens in its workspace", user.Username)
	}
	if hash != "" && user.Issuer != "" {
		return service.Conflict("sso_user", "%s signs in through the identity provider, and has no password here; change it there", user.Username)
	}
	var changed []string
	if hash != "" {
		user.PasswordHash = hash
		changed = append(changed, "password")
	}
	if change.Admin != nil && *change.Admin != user.Admin {
		user.Admin = *change.Admin
		changed = append(changed, fmt.Sprintf("admin=%t", user.Admin))
	}
	if change.Disabled != nil && *change.Disabled != user.Disabled {
		user.Disabled = *change.Disabled
		changed = append(changed, fmt.Sprintf("disabled=%t", user.Disabled))
	}
	if len(changed) == 0 {
		return nil
	}
	if err := tx.SaveUser(user); err != nil {
		return err
	}
	if admins, err := tx.ActiveAdmins(); err != nil {
		return err
	} else if admins == 0 {
		return service.Conflict("last_admin", "%s is the last account admin; make another user an admin first", user.Username)
	}
	if hash != "" || user.Disabled {
		if err := tx.DeleteSessionsOf(user.ID); err != nil {
			return err
		}
	}
	// A reset by someone else must also shut out whoever had the old password and made a token.
	if hash != "" && caller.UserID != user.ID {
		if err := tx.DeleteAPITokensOf(user.ID); err != nil {
			return err
		}
	}
	return service.Audit(tx, caller, "user.change", userTarget(user.Username), strings.Join(changed, " "))
}

func userTarget(username string) string { return "user/" + username }

func viewUser(user *models.User) client.User {
	return client.User{Username: user.Username, Admin: user.Admin, Disabled: user.Disabled, SSO: user.Issuer != "", CreatedAt: user.CreatedAt}
}
