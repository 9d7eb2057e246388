package frontend

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service"
)

func rolesPath(workspace string) string { return workspacePath(workspace) + "/roles" }

type rolesView struct {
	frame
	Roles  []client.Role
	Rights []rbac.Right
}

// Scopes returns whose things a role's right covers.
func (rolesView) Scopes(role client.Role, right rbac.Right) []string {
	return role.Rights[string(right)]
}

func (c *console) showRoles(v *visit) error {
	frame, err := v.workspaceFrame("Roles", "roles")
	if err != nil {
		return err
	}
	list, err := c.Access.Roles(v.ctx, v.caller, v.workspaceName())
	if err != nil {
		return err
	}
	return v.show("roles", rolesView{frame, list.Roles, rbac.Rights})
}

type roleView struct {
	frame
	// Role is the zero value for a new one.
	Role      client.Role
	Form      form
	grantable map[rbac.Module][]rbac.Level
}

type moduleRow struct {
	Module rbac.Module
	Input  string
	Cells  []levelCell
}

type levelCell struct {
	Level                      rbac.Level
	Meaning                    string
	Offered, Grantable, Chosen bool
}

// Matrix has a row for each module and a cell for each level.
func (r roleView) Matrix() (rows []moduleRow) {
	for _, module := range rbac.Modules {
		row := moduleRow{Module: module, Input: levelInput(module)}
		chosen := rbac.Level(cmp.Or(r.Form.text(row.Input), string(rbac.LevelNone)))
		for _, level := range rbac.AllLevels {
			row.Cells = append(row.Cells, levelCell{
				level, levelMeaning(module, level), module.Offers(level), slices.Contains(r.grantable[module], level), level == chosen,
			})
		}
		rows = append(rows, row)
	}
	return rows
}

func levelInput(module rbac.Module) string { return "levels." + string(module) }

func levelMeaning(module rbac.Module, level rbac.Level) string {
	meanings := []string{"Nothing", "See and use own and shared", "Also create, and change own", "Everyone's, private too"}
	switch module {
	case rbac.Jobs:
		meanings[1], meanings[2] = "Read own and shared", "Also create, and stop own"
	case rbac.Members:
		meanings = []string{"See who they are", "Also read the audit log", "", "Also change members, roles, settings"}
	}
	return meanings[slices.Index(rbac.AllLevels, level)]
}

// Priorities offers those that the caller may grant.
func (r roleView) Priorities() []option {
	var options []option
	if r.Role.Name == "" {
		options = append(options, option{"", "As a developer, if it creates jobs"})
	}
	if !r.Role.BuiltIn || r.Role.Rights[string(rbac.CreateJobs)] == nil {
		options = append(options, option{"0", "None"})
	}
	for priority := 1; priority <= r.Workspace.MaxPriority; priority++ {
		options = append(options, option{strconv.Itoa(priority), strconv.Itoa(priority)})
	}
	return options
}

// showRole is the editor of the role in the path, or of a new one.
func (c *console) showRole(v *visit) error { return c.renderRole(v, form{}) }

func (c *console) renderRole(v *visit, f form) (err error) {
	name := v.r.PathValue("role")
	view := roleView{Form: f}
	if view.grantable, err = c.Access.GrantableLevels(v.ctx, v.caller, v.workspaceName()); err != nil {
		return err
	}
	if view.frame, err = v.workspaceFrame(cmp.Or(name, "New role"), "roles"); err != nil {
		return err
	}
	if name != "" {
		list, err := c.Access.Roles(v.ctx, v.caller, v.workspaceName())
		if err != nil {
			return err
		}
		i := slices.IndexFunc(list.Roles, func(role client.Role) bool { return role.Name == name })
		if i < 0 {
			return service.NotFound("role")
		}
		view.Role = list.Roles[i]
	}
	if name != "" && f.Values == nil {
		view.Form.Values = url.Values{"description": {view.Role.Description}, "max_priority": {strconv.Itoa(view.Role.MaxPriority)}}
		for module, level := range view.Role.Levels {
			view.Form.Values.Set(levelInput(rbac.Module(module)), level)
		}
	}
	return v.render(f.status(), "role", view)
}

// saveRole changes the role in the path, or creates one.
func (c *console) saveRole(v *visit) error {
	f, name := v.form(), v.r.PathValue("role")
	change := client.RoleChange{Levels: map[string]string{}}
	for _, module := range rbac.Modules {
		if level := f.text(levelInput(module)); level != "" {
			change.Levels[string(module)] = level
		}
	}
	if f.Values.Has("description") {
		change.Description = new(f.text("description"))
	}
	var problems jobspec.Problems
	if f.text("max_priority") != "" {
		change.MaxPriority = new(parsed(f, "max_priority", &problems, wholeNumber(0)))
	}
	var role client.Role
	err := problems.Err()
	if err == nil && name == "" {
		role, err = c.Access.CreateRole(v.ctx, v.caller, v.workspaceName(),
			client.NewRole{Name: f.text("name"), Description: f.text("description"), Levels: change.Levels, MaxPriority: change.MaxPriority})
	} else if err == nil {
		role, err = c.Access.ChangeRole(v.ctx, v.caller, v.workspaceName(), name, change)
	}
	if err != nil {
		return c.renderRole(v, f.refused(v.explain(err)))
	}
	return v.done(rolesPath(v.workspaceName()), "Saved the role "+role.Name+".")
}

func (c *console) deleteRole(v *visit) error {
	name := v.r.PathValue("role")
	if err := c.Access.DeleteRole(v.ctx, v.caller, v.workspaceName(), name); err != nil {
		return err
	}
	return v.done(rolesPath(v.workspaceName()), "Deleted the role "+name+".")
}
