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
	Form    form
}

// roleChoice is a built-in role as a checkbox.
type roleChoice struct {
	rbac.Role
	Summary string
	Held    bool
}

// RoleChoices lists every role, and marks those held.
func (membersView) RoleChoices(held []string) []roleChoice {
	summaries := map[string]string{
		rbac.RoleAdmin:     "Everything in the workspace, members and settings included.",
		rbac.RoleOperator:  "Creates jobs; reads, stops and deletes anyone's.",
		rbac.RoleDeveloper: "Creates and manages own jobs; reads shared ones.",
		rbac.RoleLabeler:   "Sees the workspace, and no jobs.",
		rbac.RoleVisitor:   "Reads shared jobs.",
	}
	choices := make([]roleChoice, len(rbac.BuiltInRoles))
	for i, role := range rbac.BuiltInRoles {
		choices[i] = roleChoice{role, summaries[role.Name], slices.Contains(held, role.Name)}
	}
	return choices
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
	return v.render(f.status(), "members", membersView{frame, list.Members, f})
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
