package engine

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
)

// What follows from the tags of a kind's settings.

// maxSettingBytes is far above a kubeconfig with its certificates.
const maxSettingBytes = 256 << 10

var forms = map[client.SettingType]string{
	client.SettingText: "text", client.SettingLines: "text", client.SettingSwitch: "true or false", client.SettingNumber: "a whole number",
	client.SettingDuration: `a time such as "90s"`, client.SettingSize: `a size such as "8Gi"`,
	client.SettingList: "a list of texts", client.SettingPairs: "an object of texts",
}

type field struct {
	client.EngineSetting
	value reflect.Value
}

func fieldsOf(settings Settings) (fields []field) {
	holder := reflect.ValueOf(settings).Elem()
	for _, f := range reflect.VisibleFields(holder.Type()) {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		if f.Anonymous || !f.IsExported() || name == "" || name == "-" {
			continue
		}
		setting := client.EngineSetting{Name: name, Type: typeOf(f), Help: f.Tag.Get("help"), Secret: f.Tag.Get("secret") == "true"}
		fields = append(fields, field{setting, holder.FieldByIndex(f.Index)})
	}
	return fields
}

func typeOf(f reflect.StructField) client.SettingType {
	switch kind := f.Type.Kind(); {
	case f.Type == reflect.TypeFor[jobspec.Duration]():
		return client.SettingDuration
	case f.Type == reflect.TypeFor[jobspec.Size]():
		return client.SettingSize
	case kind == reflect.Bool:
		return client.SettingSwitch
	case kind == reflect.Slice:
		return client.SettingList
	case kind == reflect.Map:
		return client.SettingPairs
	case kind != reflect.String:
		return client.SettingNumber
	case f.Tag.Get("lines") == "true":
		return client.SettingLines
	}
	return client.SettingText
}

// Describe returns the kind with its settings and their defaults.
func (k Kind) Describe() client.Engine {
	described := client.Engine{Name: k.Name, Title: k.Title, Settings: []client.EngineSetting{}}
	for _, f := range fieldsOf(k.NewSettings()) {
		if !f.value.IsZero() {
			value, _ := json.Marshal(f.value.Interface()) // settings are flat
			f.Default = client.SettingAsText(value)
		}
		described.Settings = append(described.Settings, f.EngineSetting)
	}
	return described
}

// Read lays values over the defaults, and checks the result. It quotes no value.
func (k Kind) Read(values map[string]json.RawMessage) (Settings, jobspec.Problems) {
	settings := k.NewSettings()
	fields := fieldsOf(settings)
	var problems jobspec.Problems
	for _, name := range slices.Sorted(maps.Keys(values)) {
		path := fmt.Sprintf("settings.%.100s", name)
		at := slices.IndexFunc(fields, func(f field) bool { return f.Name == name })
		switch {
		case at < 0:
			problems.Add(path, "is no setting of %s; trainyard pool engines %s lists them", k.Title, k.Name)
		case len(values[name]) > maxSettingBytes:
			problems.Add(path, "must be at most %s", jobspec.Size(maxSettingBytes))
		case string(values[name]) != "null":
			// Into an empty value, or a map would be merged with its default.
			fields[at].value.SetZero()
			if json.Unmarshal(values[name], fields[at].value.Addr().Interface()) != nil {
				problems.Add(path, "must be %s", forms[fields[at].Type])
			}
		}
	}
	if len(problems) > 0 {
		return nil, problems
	}
	wrong := settings.Check()
	for _, name := range slices.Sorted(maps.Keys(wrong)) {
		problems.Add(strings.TrimSuffix("settings."+name, "."), "%s", wrong[name])
	}
	return settings, problems
}
