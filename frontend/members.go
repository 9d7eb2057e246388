package frontend

import (
	"net/url"
	"slices"
	"strings"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/rbac"
)

type membersView struct {
	frame
	Members []client.Member
	Roles   []client.Role
	Form    form
}

// roleChoice is a role as a checkbox.
type roleChoice struct {
	client.Role
	// ID keeps a tick with its role when the page is refreshed.
	ID   string
	Held bool
}

// RoleChoices lists the roles that the caller may give, and marks those held.
func (m membersView) RoleChoices(username string, held []string) (choices []roleChoice) {
	for _, role := range m.Roles {
		if role.Grantable {
			choices = append(choices, roleChoice{role, "role-" + username + "/" + role.Name, slices.Contains(held, role.Name)})
		}
	}
	return choices
}

// RolesOf returns a member's roles.
func (m membersView) RolesOf(member client.Member) []client.Role {
	return slices.DeleteFunc(slices.Clone(m.Roles), func(role client.Role) bool { return !slices.Contains(member.Roles, role.Name) })
}

// MayChange reports whether the caller may change or remove a member.
func (m membersView) MayChange(member client.Member) bool {
	return !member.Owner && !slices.ContainsFunc(m.RolesOf(member), func(role client.Role) bool { return !role.Grantable })
}

// MayHandOver reports whether the caller may make a member the owner.
func (m membersView) MayHandOver(member client.Member) bool {
	return (m.Caller.Admin || m.Caller.Username == m.Workspace.Owner) && !member.Owner && !member.Disabled && !member.ServiceAccount
}

func (c *console) showMembers(v *visit) error {
	return c.renderMembers(v, form{Values: url.Values{"roles": {rbac.RoleDeveloper}}})
}

func (c *console) renderMembers(v *visit, f form) error {
	frame, err := v.workspaceFrame("Members", "members")
	if err != nil {
		return err
	}
	list, err := c.Access.Members(v.ctx, v.caller, v.workspaceName())
	if err != nil {
		return err
	}
	roles, err := c.Access.Roles(v.ctx, v.caller, v.workspaceName())
	if err != nil {
		return err
	}
	return v.render(f.status(), "members", membersView{frame, list.Members, roles.Roles, f})
}

type memberView struct {
	frame
	Member client.MemberRights
}

func (c *console) showMember(v *visit) error {
	member, err := c.Access.MemberRights(v.ctx, v.caller, v.workspaceName(), v.r.PathValue("username"))
	if err != nil {
		return err
	}
	frame, err := v.workspaceFrame(member.Username, "members")
	if err != nil {
		return err
	}
	return v.show("member", memberView{frame, member})
}

func (c *console) handOver(v *visit) error {
	member, err := c.Access.HandOver(v.ctx, v.caller, v.workspaceName(), v.r.PathValue("username"))
	if err != nil {
		return err
	}
	return v.done(workspacePath(v.workspaceName())+"/members", member.Username+" now owns this workspace.")
}

func (c *console) setMember(v *visit) error {
	f := v.form()
	member, err := c.Access.SetMember(v.ctx, v.caller, v.workspaceName(), f.text("username"), f.Values["roles"])
	if err != nil {
		return c.renderMembers(v, f.refused(v.explain(err)))
	}
	return v.done(workspacePath(v.workspaceName())+"/members", member.Username+" is now "+strings.Join(member.Roles, " and ")+".")
}

func (c *console) removeMember(v *visit) error {
	username := v.r.PathValue("username")
	if err := c.Access.RemoveMember(v.ctx, v.caller, v.workspaceName(), username); err != nil {
		return err
	}
	if username == v.caller.Username {
		return v.done(workspacesPath, "You have left "+v.workspaceName()+".")
	}
	return v.done(workspacePath(v.workspaceName())+"/members", "Removed "+username+".")
}
