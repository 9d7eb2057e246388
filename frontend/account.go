package frontend

import (
	"strconv"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/service/access"
)

const accountPath = "/account"

type accountView struct {
	frame
	User       client.User
	Tokens     tokenTable
	Workspaces []option
	// Created is shown once, in the reply to the form that made it.
	Created        *client.CreatedAPIToken
	Form, Password form
}

// tokenTable is what the "tokens" partial takes.
type tokenTable struct {
	Tokens []client.APIToken
	// Path is where the tokens are, by id.
	Path, CSRF string
}

// Expired reports whether the token has run out.
func (tokenTable) Expired(token client.APIToken) bool { return time.Now().After(token.ExpiresAt) }

// TokenScopes are the choices of a new token's scope.
func (form) TokenScopes() []option {
	return []option{{string(client.ScopeFull), "Full"}, {string(client.ScopeRead), "Read-only"}}
}

// TokenLives are the choices of a new token's life, the default first.
func (form) TokenLives() (choices []option) {
	for _, days := range []int{access.DefaultTokenDays, 1, 7, 30, 365, access.MaxTokenDays} {
		choices = append(choices, option{strconv.Itoa(days), count(days, "day")})
	}
	return choices
}

func (f form) newToken() (client.NewAPIToken, error) {
	var problems jobspec.Problems
	token := client.NewAPIToken{Name: f.text("name"), Scope: client.TokenScope(f.text("scope")), Workspace: f.text("workspace")}
	if days := parsed(f, "days", &problems, wholeNumber(1)); days > 0 {
		token.ExpiresAt = new(time.Now().UTC().AddDate(0, 0, min(days, access.MaxTokenDays+1)))
	}
	return token, problems.Err()
}

func (c *console) showAccount(v *visit) error { return c.renderAccount(v, accountView{}) }

func (c *console) renderAccount(v *visit, view accountView) (err error) {
	if view.User, err = c.Access.Me(v.ctx, v.caller); err != nil {
		return err
	}
	tokens, err := c.Access.APITokens(v.ctx, v.caller)
	if err != nil {
		return err
	}
	workspaces, err := v.workspaceOptions()
	if err != nil {
		return err
	}
	view.frame, view.Workspaces = v.frame("Account", "account"), append([]option{{"", "All of mine"}}, workspaces...)
	view.Tokens = tokenTable{tokens.Tokens, accountPath + "/tokens", view.CSRF}
	return v.render(max(view.Form.status(), view.Password.status()), "account", view)
}

func (c *console) changePassword(v *visit) error {
	f := v.form()
	password := f.Values.Get("password")
	var err error = jobspec.Problems{{Field: "again", Message: "must be the same as the new password"}}
	if password == f.Values.Get("again") {
		_, err = c.Access.ChangeUser(v.ctx, v.caller, v.caller.Username,
			client.UserChange{Password: &password, CurrentPassword: f.Values.Get("current_password")})
	}
	if err != nil {
		return c.renderAccount(v, accountView{Password: f.refused(v.explain(err))})
	}
	// The change has ended this session too.
	session, err := c.Access.Login(v.ctx, client.Credentials{Username: v.caller.Username, Password: password}, v.address())
	if err != nil {
		return v.done("/login", "Your password is changed. Sign in with the new one.")
	}
	v.keep(session)
	return v.done(accountPath, "Your password is changed, and you are signed out everywhere else.")
}

func (c *console) createToken(v *visit) error {
	f := v.form()
	var created client.CreatedAPIToken
	request, err := f.newToken()
	if err == nil {
		created, err = c.Access.CreateAPIToken(v.ctx, v.caller, request)
	}
	if err != nil {
		return c.renderAccount(v, accountView{Form: f.refused(v.explain(err))})
	}
	return c.renderAccount(v, accountView{Created: &created})
}

func (c *console) revokeToken(v *visit) error {
	if err := c.Access.RevokeAPIToken(v.ctx, v.caller, parseID(v.r.PathValue("token"))); err != nil {
		return err
	}
	return v.done(accountPath, "Revoked the token.")
}
