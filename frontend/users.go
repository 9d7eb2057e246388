package frontend

import (
	"github.com/trainyard/trainyard/client"
)

const usersPath = "/users"

type usersView struct {
	frame
	Users []client.User
	Form  form
	// Change is the form of one user's row, after a refusal.
	Change form
}

// LastAdmin reports whether the user is the one account admin who can sign
// in, and so can be neither disabled nor demoted.
func (u usersView) LastAdmin(user client.User) bool {
	for _, other := range u.Users {
		if other.Admin && !other.Disabled && other.Username != user.Username {
			return false
		}
	}
	return true
}

func (c *console) showUsers(v *visit) error { return c.renderUsers(v, usersView{}) }

func (c *console) renderUsers(v *visit, view usersView) error {
	list, err := c.Access.Users(v.ctx, v.caller)
	if err != nil {
		return err
	}
	view.frame, view.Users = v.frame("Users", "users"), list.Users
	return v.render(max(view.Form.status(), view.Change.status()), "users", view)
}

func (c *console) createUser(v *visit) error {
	f := v.form()
	user, err := c.Access.CreateUser(v.ctx, v.caller, client.NewUser{
		Username: f.text("username"), Password: f.Values.Get("password"), Admin: f.Values.Has("admin"),
	})
	if err != nil {
		return c.renderUsers(v, usersView{Form: f.refused(v.explain(err))})
	}
	return v.done(usersPath, "Created "+user.Username+". Add them to a workspace on its Members page.")
}

func (c *console) changeUser(v *visit) error {
	f := v.form()
	var change client.UserChange
	if f.Values.Has("password") {
		change.Password = new(f.Values.Get("password"))
	}
	if f.Values.Has("admin") {
		change.Admin = new(f.text("admin") == "true")
	}
	if f.Values.Has("disabled") {
		change.Disabled = new(f.text("disabled") == "true")
	}
	user, err := c.Access.ChangeUser(v.ctx, v.caller, v.r.PathValue("username"), change)
	if err != nil {
		return c.renderUsers(v, usersView{Change: f.refused(v.explain(err))})
	}
	if user.Username == v.caller.Username && !user.Admin {
		return v.done(workspacesPath, "You are no longer an account admin.")
	}
	return v.done(usersPath, "Changed "+user.Username+".")
}
