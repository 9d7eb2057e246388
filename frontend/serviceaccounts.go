package frontend

import (
	"net/url"
	"slices"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/rbac"
)

type serviceAccountsView struct {
	frame
	Accounts []client.ServiceAccount
	// Roles are those that the caller may give.
	Roles   []client.Role
	Created *client.CreatedAPIToken
	// Form makes an account, and Token a token.
	Form, Token form
}

func serviceAccountsPath(workspace string) string {
	return workspacePath(workspace) + "/service-accounts"
}

// PathOf is where an account's forms go.
func (s serviceAccountsView) PathOf(account client.ServiceAccount) string {
	return serviceAccountsPath(s.Workspace.Name) + "/" + url.PathEscape(account.Name)
}

// TokensOf returns an account's tokens for the "tokens" partial.
func (s serviceAccountsView) TokensOf(account client.ServiceAccount) tokenTable {
	table := tokenTable{Tokens: account.Tokens, CSRF: s.CSRF}
	if s.MayChange(account) {
		table.Path = s.PathOf(account) + "/tokens"
	}
	return table
}

// MayChange reports whether the caller may give every role that the account has.
func (s serviceAccountsView) MayChange(account client.ServiceAccount) bool {
	return !slices.ContainsFunc(account.Roles, func(held string) bool {
		return !slices.ContainsFunc(s.Roles, func(role client.Role) bool { return role.Name == held })
	})
}

func (c *console) showServiceAccounts(v *visit) error {
	return c.renderServiceAccounts(v, serviceAccountsView{})
}

func (c *console) renderServiceAccounts(v *visit, view serviceAccountsView) (err error) {
	if view.frame, err = v.workspaceFrame("Service Accounts", "service-accounts"); err != nil {
		return err
	}
	list, err := c.Access.ServiceAccounts(v.ctx, v.caller, v.workspaceName())
	if err != nil {
		return err
	}
	roles, err := c.Access.Roles(v.ctx, v.caller, v.workspaceName())
	if err != nil {
		return err
	}
	view.Accounts = list.ServiceAccounts
	view.Roles = slices.DeleteFunc(roles.Roles, func(role client.Role) bool { return !role.Grantable })
	if view.Form.Values == nil {
		view.Form.Values = url.Values{"roles": {rbac.RoleDeveloper}}
	}
	return v.render(max(view.Form.status(), view.Token.status()), "service-accounts", view)
}

func (c *console) createServiceAccount(v *visit) error {
	f := v.form()
	account, err := c.Access.CreateServiceAccount(v.ctx, v.caller, v.workspaceName(), client.NewServiceAccount{Name: f.text("name"), Roles: f.Values["roles"]})
	if err != nil {
		return c.renderServiceAccounts(v, serviceAccountsView{Form: f.refused(v.explain(err))})
	}
	return v.done(serviceAccountsPath(v.workspaceName()), "Created "+account.Name+". Give it a token next.")
}

func (c *console) deleteServiceAccount(v *visit) error {
	name := v.r.PathValue("account")
	if err := c.Access.DeleteServiceAccount(v.ctx, v.caller, v.workspaceName(), name); err != nil {
		return err
	}
	return v.done(serviceAccountsPath(v.workspaceName()), "Deleted "+name+".")
}

func (c *console) createServiceToken(v *visit) error {
	f := v.form()
	var created client.CreatedAPIToken
	request, err := f.newToken()
	if err == nil {
		created, err = c.Access.CreateServiceToken(v.ctx, v.caller, v.workspaceName(), v.r.PathValue("account"), request)
	}
	if err != nil {
		return c.renderServiceAccounts(v, serviceAccountsView{Token: f.refused(v.explain(err))})
	}
	return c.renderServiceAccounts(v, serviceAccountsView{Created: &created})
}

func (c *console) revokeServiceToken(v *visit) error {
	if err := c.Access.RevokeServiceToken(v.ctx, v.caller, v.workspaceName(), v.r.PathValue("account"), parseID(v.r.PathValue("token"))); err != nil {
		return err
	}
	return v.done(serviceAccountsPath(v.workspaceName()), "Revoked the token.")
}
