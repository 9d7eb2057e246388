package frontend

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/service"
)

// Adding a pool, and its Connection tab. Both forms are made from what an engine says of its settings.

const (
	settingPrefix = "settings."
	removePrefix  = "remove."
	// keptInput carries typed credentials, encrypted, past a test or a refusal.
	keptInput = "kept"
)

type enginesView struct {
	frame
	Engines []client.Engine
}

func (c *console) showEngines(v *visit) error {
	list, err := c.Pools.Engines(v.caller)
	if err != nil {
		return err
	}
	return v.show("engines", enginesView{v.frame("Add a pool", "pools"), list.Engines})
}

func (v *visit) engineNamed(name string) (client.Engine, error) {
	list, err := v.console.Pools.Engines(v.caller)
	if at := slices.IndexFunc(list.Engines, func(e client.Engine) bool { return e.Name == name }); at >= 0 {
		return list.Engines[at], nil
	}
	return client.Engine{}, cmp.Or[error](err, service.NotFound("engine"))
}

// engineForm is an engine's settings as they were typed, and how their test went.
type engineForm struct {
	form
	Engine client.Engine
	// Stored names the credentials that the pool has, and typed holds those that it has yet to get.
	Stored []string
	typed  client.Settings
	Kept   string
	Test   *client.PoolTest
}

// settingInput is a setting's field, and for a stored credential the box that removes it.
type settingInput struct {
	Field  field
	Remove *field
}

func newEngineForm(engine client.Engine, pool client.Pool) engineForm {
	f := engineForm{form: form{Values: url.Values{}}, Engine: engine, Stored: pool.Credentials}
	for _, setting := range engine.Settings {
		text := client.SettingAsText(pool.Settings[setting.Name])
		if setting.Type == client.SettingSwitch && cmp.Or(text, setting.Default) != "true" {
			continue
		} else if setting.Type == client.SettingSwitch {
			text = "on"
		}
		f.Values.Set(settingPrefix+setting.Name, text)
	}
	return f
}

// Inputs returns the settings' fields. A credential's is always empty.
func (f engineForm) Inputs() (inputs []settingInput) {
	for _, setting := range f.Engine.Settings {
		input := settingInput{Field: f.Field(settingPrefix+setting.Name, setting.Name)}
		shown := &input.Field
		shown.Hint, shown.Placeholder = setting.Help, setting.Default
		switch setting.Type {
		case client.SettingSwitch:
			shown.Kind = "checkbox"
		case client.SettingLines:
			shown.Kind = "textarea"
		case client.SettingList:
			shown.Kind, shown.Hint = "textarea", shown.Hint+" One a line."
		case client.SettingPairs:
			shown.Kind, shown.Hint = "textarea", shown.Hint+" One NAME=VALUE a line."
		}
		if setting.Secret {
			shown.Value, shown.Hint = "", shown.Hint+" It is stored encrypted, and never shown again."
			if shown.Kind == "text" {
				shown.Kind, shown.Complete = "password", "new-password"
			}
			if slices.Contains(f.Stored, setting.Name) || f.typed[setting.Name] != nil {
				shown.Placeholder = "Given already. Leave this empty to keep it."
				input.Remove = new(f.Field(removePrefix+setting.Name, "Remove "+setting.Name))
			}
		}
		inputs = append(inputs, input)
	}
	return inputs
}

// readEngineForm returns the posted form, and the change that it asks for.
func (v *visit) readEngineForm(engine client.Engine, stored []string) (engineForm, client.Settings, error) {
	f := engineForm{form: v.form(), Engine: engine, Stored: stored, typed: client.Settings{}}
	binding := fmt.Sprintf("pool form/%d/%s", v.caller.UserID, v.r.URL.Path)
	if text, err := v.console.Keys.Open(f.text(keptInput), binding); err == nil {
		_ = json.Unmarshal(text, &f.typed) // sealed below
	}
	null, change := json.RawMessage("null"), client.Settings{}
	var problems jobspec.Problems
	for _, setting := range engine.Settings {
		name, text := setting.Name, f.Values.Get(settingPrefix+setting.Name)
		if setting.Type == client.SettingSwitch {
			if text = fmt.Sprint(text != ""); text == cmp.Or(setting.Default, "false") {
				text = ""
			}
		}
		value, err := setting.Parse(text)
		switch {
		case err != nil:
			problems.Add(settingPrefix+name, "%v", err)
		case !setting.Secret:
			change[name] = value
		case strings.TrimSpace(text) != "":
			change[name], f.typed[name] = value, value
		case f.text(removePrefix+name) != "":
			change[name] = null
			delete(f.typed, name)
		case f.typed[name] != nil:
			change[name] = f.typed[name]
		}
	}
	if len(f.typed) > 0 {
		text, _ := json.Marshal(f.typed) // they are JSON already
		f.Kept = v.console.Keys.Seal(text, binding)
	}
	return f, change, problems.Err()
}

func (f engineForm) testing() bool { return f.text("action") == "test" }

// after keeps a test's result, or else the refusal.
func (f engineForm) after(v *visit, test client.PoolTest, err error) engineForm {
	if err != nil {
		f.form = f.refused(v.explain(err))
	} else {
		f.Test = &test
	}
	return f
}

type newPoolView struct {
	frame
	Form engineForm
}

func (v *visit) renderNewPool(f engineForm) error {
	return v.render(f.status(), "pool-new", newPoolView{v.frame("Add a "+f.Engine.Title+" pool", "pools"), f})
}

func (c *console) showNewPool(v *visit) error {
	engine, err := v.engineNamed(v.r.PathValue("engine"))
	if err != nil {
		return err
	}
	return v.renderNewPool(newEngineForm(engine, client.Pool{}))
}

func (c *console) addPool(v *visit) error {
	engine, err := v.engineNamed(v.r.PathValue("engine"))
	if err != nil {
		return err
	}
	f, settings, err := v.readEngineForm(engine, nil)
	var test client.PoolTest
	if err == nil && f.testing() {
		test, err = c.Pools.TestEngine(v.ctx, v.caller, engine.Name, client.PoolTrial{Settings: settings})
	} else if err == nil {
		var pool client.Pool
		if pool, err = c.Pools.Add(v.ctx, v.caller, client.NewPool{Name: f.text("name"), Engine: engine.Name, Settings: settings}); err == nil {
			return v.done(poolPath(pool.Name)+"/quotas", "Added "+pool.Name+". Give a workspace a quota to let it use the pool.")
		}
	}
	return v.renderNewPool(f.after(v, test, err))
}

type poolConnectionView struct {
	poolFrame
	Form    engineForm
	Removal form
}

func (v *visit) poolConnection() (view poolConnectionView, err error) {
	if err := service.RequireAdmin(v.caller); err != nil {
		return view, err
	}
	if view.poolFrame, err = v.poolFrame("connection"); err != nil {
		return view, err
	}
	engine, err := v.engineNamed(view.Pool.Engine)
	if client.HasStatus(err, http.StatusNotFound) {
		// The local pool has no settings here, and one of an unknown engine can still be removed.
		engine, err = client.Engine{Name: view.Pool.Engine, Title: label(view.Pool.Engine)}, nil
	}
	view.Self, view.Form = view.Path+"/connection", newEngineForm(engine, view.Pool)
	return view, err
}

func (c *console) showPoolConnection(v *visit) error {
	view, err := v.poolConnection()
	if err != nil {
		return err
	}
	return v.show("pool-connection", view)
}

func (c *console) changePoolConnection(v *visit) error {
	view, err := v.poolConnection()
	if err != nil {
		return err
	}
	f, settings, err := v.readEngineForm(view.Form.Engine, view.Pool.Credentials)
	var test client.PoolTest
	if err == nil && f.testing() {
		test, err = c.Pools.Test(v.ctx, v.caller, view.Pool.Name, client.PoolTrial{Settings: settings})
	} else if err == nil {
		if _, err = c.Pools.Change(v.ctx, v.caller, view.Pool.Name, client.PoolChange{Settings: settings}); err == nil {
			return v.done(view.Self, "Saved the connection.")
		}
	}
	view.Form = f.after(v, test, err)
	return v.render(view.Form.status(), "pool-connection", view)
}

func (c *console) removePool(v *visit) error {
	view, err := v.poolConnection()
	if err != nil {
		return err
	}
	f := v.form()
	if err := c.Pools.Remove(v.ctx, v.caller, view.Pool.Name, f.text("force") != ""); err != nil {
		view.Removal = f.refused(v.explain(err))
		return v.render(view.Removal.status(), "pool-connection", view)
	}
	return v.done("/pools", "Removed the pool "+view.Pool.Name+".")
}
