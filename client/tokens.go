package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
)

const tokensPath = apiPath + "/tokens"

// APITokens lists the user's personal tokens.
func (c *Client) APITokens(ctx context.Context) (APITokenList, error) {
	return call[APITokenList](ctx, c, request{method: http.MethodGet, path: tokensPath})
}

// CreateAPIToken makes a personal token.
func (c *Client) CreateAPIToken(ctx context.Context, token NewAPIToken) (CreatedAPIToken, error) {
	return call[CreatedAPIToken](ctx, c, request{method: http.MethodPost, path: tokensPath, body: token})
}

// RevokeAPIToken revokes a personal token.
func (c *Client) RevokeAPIToken(ctx context.Context, id int64) error {
	return c.do(ctx, request{method: http.MethodDelete, path: tokensPath + "/" + strconv.FormatInt(id, 10)})
}

// ServiceAccounts lists a workspace's service accounts, with their tokens.
func (c *Client) ServiceAccounts(ctx context.Context, workspace string) (ServiceAccountList, error) {
	return call[ServiceAccountList](ctx, c, request{method: http.MethodGet, path: serviceAccountsPath(workspace)})
}

// CreateServiceAccount adds a service account. SetMember changes its roles.
func (c *Client) CreateServiceAccount(ctx context.Context, workspace string, account NewServiceAccount) (ServiceAccount, error) {
	return call[ServiceAccount](ctx, c, request{method: http.MethodPost, path: serviceAccountsPath(workspace), body: account})
}

// DeleteServiceAccount deletes a service account and its tokens. Its jobs stay.
func (c *Client) DeleteServiceAccount(ctx context.Context, workspace, name string) error {
	return c.do(ctx, request{method: http.MethodDelete, path: serviceAccountPath(workspace, name)})
}

// CreateServiceToken makes a token for a service account.
func (c *Client) CreateServiceToken(ctx context.Context, workspace, name string, token NewAPIToken) (CreatedAPIToken, error) {
	return call[CreatedAPIToken](ctx, c, request{method: http.MethodPost, path: serviceAccountPath(workspace, name) + "/tokens", body: token})
}

// RevokeServiceToken revokes a service account's token.
func (c *Client) RevokeServiceToken(ctx context.Context, workspace, name string, id int64) error {
	return c.do(ctx, request{method: http.MethodDelete, path: serviceAccountPath(workspace, name) + "/tokens/" + strconv.FormatInt(id, 10)})
}

func serviceAccountsPath(workspace string) string {
	return workspacePath(workspace) + "/service-accounts"
}

func serviceAccountPath(workspace, name string) string {
	return serviceAccountsPath(workspace) + "/" + url.PathEscape(name)
}
