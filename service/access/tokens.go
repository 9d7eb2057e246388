package access

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/rbac/auth"
	"github.com/trainyard/trainyard/service"
)

const (
	day = 24 * time.Hour
	// DefaultTokenDays is the life of an API token that asks for none.
	DefaultTokenDays = 90
	// MaxTokenDays is ten years, for what nobody will be there to renew.
	MaxTokenDays = 3650
	// MaxTokenName is a short line.
	MaxTokenName = 100
	// MaxTokens is far more than one user has machines and pipelines.
	MaxTokens = 500
	// lastUseGrain keeps a busy token from turning each read into a write.
	lastUseGrain = 10 * time.Minute
)

func (s *Service) authenticateAPIToken(ctx context.Context, secret, address string) (rbac.Caller, error) {
	refuse := func(reason string) (rbac.Caller, error) {
		return rbac.Caller{}, service.Refuse(http.StatusUnauthorized, "unauthenticated", "%s", reason)
	}
	token, err := s.db.Read(ctx).BearerOf(auth.HashToken(secret))
	switch {
	case errors.Is(err, models.ErrNotFound):
		return refuse("the API token is not known, or was revoked; make a new one")
	case err != nil:
		return rbac.Caller{}, err
	case !token.ExpiresAt.After(models.Now()):
		return refuse("the API token has expired; make a new one")
	case token.Disabled:
		return refuse("the API token's user is disabled; an account admin can enable it")
	}
	if token.LastUsedAt == nil || time.Since(*token.LastUsedAt) > lastUseGrain {
		if err := s.db.Write(ctx, func(tx *models.Tx) error { return tx.MarkAPITokenUsed(token.TokenID) }); err != nil && ctx.Err() == nil {
			slog.WarnContext(ctx, "could not record a token's use", "token", token.TokenID, "error", err)
		}
	}
	caller := callerFor(&models.User{ID: token.UserID, Username: token.Username, Admin: token.Admin}, address)
	caller.TokenID, caller.Limits.ReadOnly = token.TokenID, token.ReadOnly
	if token.WorkspaceID != nil {
		caller.Limits.WorkspaceID, caller.Limits.AdminInside, caller.Admin = *token.WorkspaceID, token.Admin, false
	}
	return caller, nil
}

// requireSession keeps a token from making a way in that would outlive it.
func requireSession(caller rbac.Caller, what string) error {
	if caller.TokenID != 0 {
		return service.Forbidden("an API token may not %s; sign in as a person for that", what)
	}
	return nil
}

// ownTokens returns the caller's personal tokens. A token sees only itself and those that it made.
func ownTokens(q models.Queries, caller rbac.Caller) ([]models.APIToken, error) {
	tokens, err := q.APITokensOf(caller.UserID)
	return slices.DeleteFunc(tokens, func(token models.APIToken) bool {
		return caller.TokenID != 0 && token.ID != caller.TokenID && (token.ParentID == nil || *token.ParentID != caller.TokenID)
	}), err
}

// APITokens returns the caller's personal tokens, oldest first.
func (s *Service) APITokens(ctx context.Context, caller rbac.Caller) (list client.APITokenList, err error) {
	err = s.db.Snapshot(ctx, func(q models.Queries) error {
		tokens, err := ownTokens(q, caller)
		if err == nil {
			list.Tokens, err = viewTokens(q, tokens...)
		}
		return err
	})
	return list, err
}

// CreateAPIToken makes a personal token.
func (s *Service) CreateAPIToken(ctx context.Context, caller rbac.Caller, request client.NewAPIToken) (created client.CreatedAPIToken, err error) {
	err = s.db.Write(ctx, func(tx *models.Tx) error {
		token := &models.APIToken{UserID: caller.UserID}
		if request.Workspace != "" {
			grant, err := service.Enter(tx.Queries, caller, request.Workspace)
			if err != nil {
				return err
			}
			token.WorkspaceID = &grant.Workspace.ID
		} else if caller.Limits.Confined() {
			token.WorkspaceID = &caller.Limits.WorkspaceID
		}
		if created, err = mint(tx, caller, token, request); err != nil {
			return err
		}
		return service.Audit(tx, caller, "token.create", tokenTarget(token.ID), describeToken(caller.Username, created.APIToken))
	})
	return created, err
}

// mint completes and stores a token whose user and workspace are settled.
func mint(tx *models.Tx, caller rbac.Caller, token *models.APIToken, request client.NewAPIToken) (created client.CreatedAPIToken, err error) {
	if caller.Limits.ReadOnly {
		return created, service.ReadOnlyToken()
	}
	latest := models.Now().Add(MaxTokenDays * day)
	if caller.TokenID != 0 {
		parent, err := tx.APIToken(caller.TokenID)
		if err != nil {
			return created, orEnded(err)
		}
		token.ParentID, latest = &parent.ID, parent.ExpiresAt
	}
	if problems := fillToken(token, request, latest); len(problems) > 0 {
		return created, service.Invalid(problems)
	}
	if held, err := tx.APITokensOf(token.UserID); err != nil {
		return created, err
	} else if len(held) >= MaxTokens {
		return created, service.Conflict("too_many_tokens", "a user may have %d tokens; revoke some, the expired ones first", MaxTokens)
	}
	created.Token, token.Hash = auth.NewOpaqueToken(auth.APITokenPrefix)
	if err := tx.CreateAPIToken(token); err != nil {
		return created, err
	}
	views, err := viewTokens(tx.Queries, *token)
	if err == nil {
		created.APIToken = views[0]
	}
	return created, err
}

func fillToken(token *models.APIToken, request client.NewAPIToken, latest time.Time) (problems jobspec.Problems) {
	switch token.Name = strings.TrimSpace(request.Name); {
	case token.Name == "":
		problems.Add("name", "is required; say what the token is for")
	case !utf8.ValidString(token.Name) || strings.ContainsFunc(token.Name, unicode.IsControl):
		problems.Add("name", "must be one line of UTF-8 text")
	case utf8.RuneCountInString(token.Name) > MaxTokenName:
		problems.Add("name", "must have at most %d characters", MaxTokenName)
	}
	if token.ReadOnly = request.Scope == client.ScopeRead; !token.ReadOnly && request.Scope != "" && request.Scope != client.ScopeFull {
		problems.Add("scope", "must be %s or %s", client.ScopeFull, client.ScopeRead)
	}
	switch asked := request.ExpiresAt; {
	case asked == nil:
		token.ExpiresAt = slices.MinFunc([]time.Time{fromNow(DefaultTokenDays * day), latest}, time.Time.Compare)
	case !asked.After(models.Now()):
		problems.Add("expires_at", "must be in the future")
	case asked.After(latest) && token.ParentID != nil:
		problems.Add("expires_at", "may not be after %s, when the token that asks expires", latest.UTC().Format(time.RFC3339))
	case asked.After(latest):
		problems.Add("expires_at", "may be at most %d days from now", MaxTokenDays)
	default:
		token.ExpiresAt = asked.UTC().Truncate(time.Microsecond)
	}
	return problems
}

// RevokeAPIToken revokes a personal token, and those that it made.
func (s *Service) RevokeAPIToken(ctx context.Context, caller rbac.Caller, id int64) error {
	return s.db.Write(ctx, func(tx *models.Tx) error {
		tokens, err := ownTokens(tx.Queries, caller)
		if err != nil {
			return err
		}
		name, err := revokeAmong(tx, tokens, id)
		if err != nil {
			return err
		}
		return service.Audit(tx, caller, "token.revoke", tokenTarget(id), fmt.Sprintf("user=%s name=%q", caller.Username, name))
	})
}

func revokeAmong(tx *models.Tx, tokens []models.APIToken, id int64) (name string, err error) {
	i := slices.IndexFunc(tokens, func(token models.APIToken) bool { return token.ID == id })
	if i < 0 {
		return "", service.NotFound("token")
	}
	return tokens[i].Name, tx.DeleteAPIToken(id)
}

func tokenTarget(id int64) string { return fmt.Sprint("token/", id) }

func describeToken(username string, token client.APIToken) string {
	return fmt.Sprintf("user=%s name=%q scope=%s workspace=%s expires=%s",
		username, token.Name, token.Scope, token.Workspace, token.ExpiresAt.UTC().Format(time.RFC3339))
}

func viewTokens(q models.Queries, tokens ...models.APIToken) ([]client.APIToken, error) {
	views := make([]client.APIToken, len(tokens))
	for i, token := range tokens {
		views[i] = client.APIToken{
			ID: token.ID, Name: token.Name, Scope: client.ScopeFull, CreatedAt: token.CreatedAt, ExpiresAt: token.ExpiresAt, LastUsedAt: token.LastUsedAt,
		}
		if token.ReadOnly {
			views[i].Scope = client.ScopeRead
		}
		if token.WorkspaceID != nil {
			workspace, err := q.Workspace(*token.WorkspaceID)
			if err != nil {
				return nil, err
			}
			views[i].Workspace = workspace.Name
		}
	}
	return views, nil
}
