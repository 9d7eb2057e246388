package client

import (
	"context"
	"net/http"
	"sync"
	"time"
)

// renewalMargin renews a token before an upload could be refused half sent.
const renewalMargin = 10 * time.Second

// credential is the token in use, and the means to replace it.
type credential struct {
	refreshToken string
	renewed      func(Session)

	mu      sync.Mutex
	token   string
	expires time.Time
}

// WithSession keeps the client signed in for as long as the session lasts, by
// renewing its token. Each new token is passed to renewed, unless that is nil.
// Any number of clients and processes may share one session.
func WithSession(session Session, renewed func(Session)) Option {
	return func(c *Client) {
		c.credential = &credential{refreshToken: session.RefreshToken, renewed: renewed, token: session.Token, expires: session.ExpiresAt}
	}
}

// Refresh trades a refresh token for a new token. WithSession does so by itself.
func (c *Client) Refresh(ctx context.Context, refreshToken string) (Session, error) {
	return call[Session](ctx, c, request{
		method: http.MethodPost, path: apiPath + "/refresh", body: Refresh{refreshToken}, repeatable: true, anonymous: true,
	})
}

// sendSignedIn makes one try, and a second with a new token if the first is refused.
func (c *Client) sendSignedIn(ctx context.Context, r request) (*http.Response, error) {
	if r.anonymous {
		return c.send(ctx, r, "")
	}
	// A token that cannot be renewed early may still work.
	token, _ := c.currentToken(ctx, "")
	response, err := c.send(ctx, r, token)
	if !c.mayRenew(err) {
		return response, err
	}
	if token, err = c.currentToken(ctx, token); err != nil {
		return nil, err
	}
	return c.send(ctx, r, token)
}

func (c *Client) mayRenew(refusal error) bool {
	return c.credential.refreshToken != "" && HasStatus(refusal, http.StatusUnauthorized)
}

// currentToken renews a token that is about to expire, or that is the refused one.
func (c *Client) currentToken(ctx context.Context, refused string) (string, error) {
	held := c.credential
	held.mu.Lock()
	defer held.mu.Unlock()
	expiring := !held.expires.IsZero() && time.Until(held.expires) < renewalMargin
	if held.refreshToken == "" || !expiring && held.token != refused {
		return held.token, nil
	}
	session, err := c.Refresh(ctx, held.refreshToken)
	if err != nil {
		return held.token, err
	}
	held.token, held.expires = session.Token, session.ExpiresAt
	if held.renewed != nil {
		held.renewed(session)
	}
	return held.token, nil
}
