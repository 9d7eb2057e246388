package client

import (
	"context"
	"net/http"
	"net/url"
)

// Info describes the server.
func (c *Client) Info(ctx context.Context) (ServerInfo, error) {
	return call[ServerInfo](ctx, c, request{method: http.MethodGet, path: apiPath + "/info"})
}

// Login trades a password for a session, with which to make a new Client: see WithSession.
func (c *Client) Login(ctx context.Context, credentials Credentials) (Session, error) {
	return call[Session](ctx, c, request{method: http.MethodPost, path: apiPath + "/login", body: credentials, anonymous: true})
}

// Logout revokes the client's token.
func (c *Client) Logout(ctx context.Context) error {
	return c.do(ctx, request{method: http.MethodPost, path: apiPath + "/logout"})
}

// Me returns the user whom the token belongs to.
func (c *Client) Me(ctx context.Context) (User, error) {
	return call[User](ctx, c, request{method: http.MethodGet, path: apiPath + "/me"})
}

// Users lists the account's users.
func (c *Client) Users(ctx context.Context) (UserList, error) {
	return call[UserList](ctx, c, request{method: http.MethodGet, path: apiPath + "/users"})
}

// CreateUser adds a user to the account.
func (c *Client) CreateUser(ctx context.Context, user NewUser) (User, error) {
	return call[User](ctx, c, request{method: http.MethodPost, path: apiPath + "/users", body: user})
}

// ChangeUser changes the fields that are set.
func (c *Client) ChangeUser(ctx context.Context, username string, change UserChange) (User, error) {
	return call[User](ctx, c, request{method: http.MethodPatch, path: apiPath + "/users/" + url.PathEscape(username), body: change})
}

// Workspaces lists the workspaces that the user may see.
func (c *Client) Workspaces(ctx context.Context) (WorkspaceList, error) {
	return call[WorkspaceList](ctx, c, request{method: http.MethodGet, path: apiPath + "/workspaces"})
}

// Workspace returns one workspace, with the user's rights in it.
func (c *Client) Workspace(ctx context.Context, name string) (Workspace, error) {
	return call[Workspace](ctx, c, request{method: http.MethodGet, path: workspacePath(name)})
}

// CreateWorkspace adds a workspace, which the user then owns.
func (c *Client) CreateWorkspace(ctx context.Context, workspace NewWorkspace) (Workspace, error) {
	return call[Workspace](ctx, c, request{method: http.MethodPost, path: apiPath + "/workspaces", body: workspace})
}

// DeleteWorkspace deletes a workspace.
func (c *Client) DeleteWorkspace(ctx context.Context, name string) error {
	return c.do(ctx, request{method: http.MethodDelete, path: workspacePath(name)})
}

// Members lists a workspace's members.
func (c *Client) Members(ctx context.Context, workspace string) (MemberList, error) {
	return call[MemberList](ctx, c, request{method: http.MethodGet, path: workspacePath(workspace) + "/members"})
}

// SetMember adds a member, or replaces a member's roles.
func (c *Client) SetMember(ctx context.Context, workspace, username string, roles []string) (Member, error) {
	return call[Member](ctx, c, request{method: http.MethodPut, path: memberPath(workspace, username), body: MemberRoles{Roles: roles}})
}

// RemoveMember takes away all of a member's roles.
func (c *Client) RemoveMember(ctx context.Context, workspace, username string) error {
	return c.do(ctx, request{method: http.MethodDelete, path: memberPath(workspace, username)})
}

func memberPath(workspace, username string) string {
	return workspacePath(workspace) + "/members/" + url.PathEscape(username)
}
