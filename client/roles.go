package client

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
)

// Roles lists a workspace's roles.
func (c *Client) Roles(ctx context.Context, workspace string) (RoleList, error) {
	return call[RoleList](ctx, c, request{method: http.MethodGet, path: workspacePath(workspace) + "/roles"})
}

// CreateRole adds a custom role.
func (c *Client) CreateRole(ctx context.Context, workspace string, role NewRole) (Role, error) {
	return call[Role](ctx, c, request{method: http.MethodPost, path: workspacePath(workspace) + "/roles", body: role})
}

// ChangeRole changes the fields that are set.
func (c *Client) ChangeRole(ctx context.Context, workspace, name string, change RoleChange) (Role, error) {
	return call[Role](ctx, c, request{method: http.MethodPatch, path: rolePath(workspace, name), body: change})
}

// DeleteRole deletes a custom role that nobody holds.
func (c *Client) DeleteRole(ctx context.Context, workspace, name string) error {
	return c.do(ctx, request{method: http.MethodDelete, path: rolePath(workspace, name)})
}

func rolePath(workspace, name string) string {
	return workspacePath(workspace) + "/roles/" + url.PathEscape(name)
}

// MemberRights returns what a user may do in a workspace, and through which role.
func (c *Client) MemberRights(ctx context.Context, workspace, username string) (MemberRights, error) {
	return call[MemberRights](ctx, c, request{method: http.MethodGet, path: memberPath(workspace, username) + "/rights"})
}

// HandOver makes a member the workspace's owner.
func (c *Client) HandOver(ctx context.Context, workspace, username string) (Member, error) {
	return call[Member](ctx, c, request{method: http.MethodPut, path: workspacePath(workspace) + "/owner", body: NewOwner{Username: username}})
}

// Audit returns a page of a workspace's audit log, or with "" of the account's.
func (c *Client) Audit(ctx context.Context, workspace string, filter AuditFilter) (AuditPage, error) {
	return call[AuditPage](ctx, c, request{method: http.MethodGet, path: auditPath(workspace), query: filter.values()})
}

// ExportAudit writes every entry that Audit would page through, as csv or json.
func (c *Client) ExportAudit(ctx context.Context, workspace string, filter AuditFilter, format string, w io.Writer) error {
	query := filter.values()
	query.Set("format", format)
	response, err := c.open(ctx, request{method: http.MethodGet, path: auditPath(workspace) + "/export", query: query})
	if err != nil {
		return err
	}
	_, err = io.Copy(w, response.Body)
	return errors.Join(err, response.Body.Close())
}

func auditPath(workspace string) string {
	if workspace == "" {
		return apiPath + "/audit"
	}
	return workspacePath(workspace) + "/audit"
}

func (f AuditFilter) values() url.Values {
	return queryOf("workspace", f.Workspace, "actor", f.Actor, "action", f.Action, "text", f.Text, "outcome", f.Outcome,
		"from", f.From, "to", f.To, "limit", positive(f.Limit), "cursor", f.Cursor)
}
