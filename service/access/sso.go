package access

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/rbac/auth"
	"github.com/trainyard/trainyard/service"
)

// DefaultSSOSessionLife is how long the provider's word holds.
const DefaultSSOSessionLife = 7 * day

// SSO is how users sign in through an OpenID Connect provider.
type SSO struct {
	Provider *auth.Provider
	// AllowedGroups, if there are any, are the only ones whose members may sign in.
	AllowedGroups []string
	Roles         []GroupRole
	// SessionLife is not extended by use.
	SessionLife time.Duration
}

// GroupRole gives a group's members a role in a workspace.
type GroupRole struct{ Group, Workspace, Role string }

// ParseGroupRole reads GROUP=WORKSPACE:ROLE. The group may hold any sign.
func ParseGroupRole(text string) (GroupRole, error) {
	i := strings.LastIndex(text, "=")
	workspace, role, _ := strings.Cut(text[i+1:], ":")
	if i <= 0 || workspace == "" || role == "" {
		return GroupRole{}, fmt.Errorf("must be GROUP=WORKSPACE:ROLE, such as ml-team=default:developer, not %q", text)
	}
	return GroupRole{text[:i], workspace, role}, nil
}

// HasSSO reports whether single sign-on is set up.
func (s *Service) HasSSO() bool { return s.settings.SSO != nil }

// BeginSSO returns the provider's page, and what the browser must keep for FinishSSO.
func (s *Service) BeginSSO(ctx context.Context) (string, auth.Flow, error) {
	if !s.HasSSO() {
		return "", auth.Flow{}, service.NotFound("page")
	}
	address, flow, err := s.settings.SSO.Provider.Begin(ctx)
	if err != nil {
		slog.WarnContext(ctx, "single sign-on could not begin", "error", err)
		err = service.Refuse(http.StatusBadGateway, "sso_failed", "the identity provider cannot be reached; try again, or ask an admin to look at the server's log")
	}
	return address, flow, err
}

// FinishSSO signs in whom the provider vouches for, as a new user the first time.
func (s *Service) FinishSSO(ctx context.Context, flow auth.Flow, state, code, address string) (session client.Session, err error) {
	if !s.HasSSO() {
		return session, service.NotFound("page")
	}
	sso := s.settings.SSO
	identity, err := sso.Provider.Finish(ctx, flow, state, code)
	if err == nil && identity.Subject != models.Storable(identity.Subject) {
		err = errors.New("the subject is not text")
	}
	if err != nil {
		s.auditFailure(ctx, "", address, "single sign-on failed")
		if !errors.Is(err, auth.ErrOtherFlow) {
			slog.WarnContext(ctx, "single sign-on failed", "error", err)
			err = errors.New("the identity provider's answer was not accepted, and the server's log says why")
		}
		return session, service.Refuse(http.StatusUnauthorized, "sso_failed", "%v; sign in again", err)
	}
	isIn := func(group string) bool { return slices.Contains(identity.Groups, group) }
	actor := rbac.Caller{Username: "(single sign-on)", Address: models.Storable(address)}
	if len(sso.AllowedGroups) > 0 && !slices.ContainsFunc(sso.AllowedGroups, isIn) {
		if err := s.db.Write(ctx, func(tx *models.Tx) error { return shutOut(tx, actor, identity) }); err != nil {
			return session, err
		}
		s.auditFailure(ctx, "", address, fmt.Sprintf("the subject %.255q is in no allowed group", identity.Subject))
		return session, service.Forbidden("you are in no group that may use this Trainyard; ask an account admin")
	}
	wanted := slices.DeleteFunc(slices.Clone(sso.Roles), func(role GroupRole) bool { return !isIn(role.Group) })
	var user *models.User
	err = s.db.Write(ctx, func(tx *models.Tx) error {
		if err := tx.LockUsers(); err != nil {
			return err
		}
		if user, err = userOf(tx, actor, identity); err != nil || user.Disabled {
			return err
		}
		if err := applyRoles(tx, actor, user, wanted); err != nil {
			return err
		}
		session, err = s.openSession(tx, user, sso.SessionLife, address, "single sign-on")
		return err
	})
	if err == nil && user.Disabled {
		s.auditFailure(ctx, user.Username, address, "disabled")
		err = disabledUser()
	}
	return session, err
}

// shutOut ends the sessions and tokens of a user whom the provider no longer admits.
// Their roles and assets stay, so that a wrong setting destroys no work.
func shutOut(tx *models.Tx, actor rbac.Caller, identity auth.Identity) error {
	user, err := tx.UserWithIdentity(identity.Issuer, identity.Subject)
	if errors.Is(err, models.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	if err := errors.Join(tx.DeleteSessionsOf(user.ID), tx.DeleteAPITokensOf(user.ID)); err != nil {
		return err
	}
	return service.Audit(tx, actor, "user.change", userTarget(user.Username), "sessions and tokens ended: in no allowed group")
}

// userOf never matches by name, which anyone may be able to choose at the provider.
func userOf(tx *models.Tx, actor rbac.Caller, identity auth.Identity) (*models.User, error) {
	user, err := tx.UserWithIdentity(identity.Issuer, identity.Subject)
	if !errors.Is(err, models.ErrNotFound) {
		return user, err
	}
	base := usernameFrom(identity.Username)
	user = &models.User{Username: base, Issuer: identity.Issuer, Subject: identity.Subject}
	for number := 2; ; number++ {
		if _, err := tx.UserNamed(user.Username); errors.Is(err, models.ErrNotFound) {
			return user, createUser(tx, actor, user)
		} else if err != nil {
			return nil, err
		}
		user.Username = fmt.Sprintf("%s-%d", base, number)
	}
}

// usernameFrom returns a valid name, with room for a number.
func usernameFrom(claimed string) string {
	const punctuation, room = "-_.@", 8
	name := strings.Trim(strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' || strings.ContainsRune(punctuation, r) {
			return r
		}
		return '-'
	}, canonicalUsername(claimed)), punctuation)
	return cmp.Or(name[:min(len(name), MaxUsername-room)], "user")
}

// applyRoles gives the wanted roles, and takes away those that it gave earlier
// and that are no longer wanted. What a person gave is left alone.
func applyRoles(tx *models.Tx, actor rbac.Caller, user *models.User, mapping []GroupRole) error {
	earlier, err := tx.MappedRolesOf(user.ID)
	if err != nil {
		return err
	}
	given, wanted := map[string][]string{}, map[string][]string{}
	for _, role := range earlier {
		workspace, err := tx.Workspace(role.WorkspaceID)
		if err != nil {
			return err
		}
		given[workspace.Name], wanted[workspace.Name] = append(given[workspace.Name], role.Role), nil
	}
	for _, role := range mapping {
		wanted[role.Workspace] = append(wanted[role.Workspace], role.Role)
	}
	var record []models.MappedRole
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		if err := tx.LockWorkspace(name); err != nil {
			return err
		}
		workspace, err := tx.WorkspaceNamed(name)
		if errors.Is(err, models.ErrNotFound) {
			slog.Warn("a group is mapped to a workspace that does not exist", "workspace", name)
			continue
		} else if err != nil {
			return err
		}
		mapped, err := applyRolesIn(tx, &rbac.Grant{Caller: actor, Workspace: workspace}, user, given[name], wanted[name])
		if err != nil {
			return err
		}
		record = append(record, mapped...)
	}
	return tx.SetMappedRoles(user.ID, record)
}

func applyRolesIn(tx *models.Tx, by *rbac.Grant, user *models.User, given, wanted []string) (mapped []models.MappedRole, err error) {
	held, err := tx.RolesOf(by.Workspace.ID, user.ID)
	if err != nil {
		return nil, err
	}
	known, err := rbac.RolesIn(tx.Queries, by.Workspace.ID)
	if err != nil {
		return nil, err
	}
	roles := slices.DeleteFunc(slices.Clone(held), func(role string) bool {
		return slices.Contains(given, role) && (role != rbac.RoleAdmin || by.Workspace.OwnerID != user.ID)
	})
	for _, role := range wanted {
		if _, exists := rbac.RoleNamed(known, role); !exists {
			slog.Warn("a group is mapped to a role that does not exist", "workspace", by.Workspace.Name, "role", role)
		} else if !slices.Contains(roles, role) {
			roles = append(roles, role)
			mapped = append(mapped, models.MappedRole{UserID: user.ID, WorkspaceID: by.Workspace.ID, Role: role})
		}
	}
	slices.Sort(roles)
	if slices.Equal(roles, slices.Sorted(slices.Values(held))) {
		return mapped, nil
	}
	if err := tx.SetRoles(by.Workspace.ID, user.ID, roles); err != nil {
		return nil, err
	}
	if len(roles) == 0 {
		if err := service.ReleaseAssets(tx, by, user); err != nil {
			return nil, err
		}
		return mapped, service.AuditIn(tx, by, "member.remove", userTarget(user.Username), "roles="+strings.Join(held, ","))
	}
	return mapped, service.AuditIn(tx, by, "member.set", userTarget(user.Username), "roles="+strings.Join(roles, ","))
}
