package releases

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/trainyard/trainyard/docs"
)

func loadSpec(t *testing.T, data []byte) *openapi3.T {
	spec, err := openapi3.NewLoader().LoadFromData(data)
	if err != nil || spec.Paths.Len() == 0 {
		t.Fatalf("the spec has no paths: %v", err)
	}
	return spec
}

func TestPromisedOpenAPI(t *testing.T) {
	const name = "openapi.json"
	Each(t, func(t *testing.T, f Folder) { f.Write(t, name, docs.OpenAPI) }, func(t *testing.T, f Folder) {
		for _, fault := range breaches(loadSpec(t, f.Read(t, name)), loadSpec(t, docs.OpenAPI)) {
			t.Error(fault)
		}
	})
}

// comparison collects the ways in which today's spec would break a client of an earlier one.
type comparison struct {
	faults []string
	seen   map[visit]bool
}

// visit is two schemas, compared as what a client sends or as what it gets.
type visit struct {
	then, today *openapi3.Schema
	sent        bool
}

func (c *comparison) demand(kept bool, place, fault string) bool {
	if !kept {
		c.faults = append(c.faults, place+" "+fault)
	}
	return kept
}

func breaches(then, today *openapi3.T) []string {
	c := &comparison{seen: map[visit]bool{}}
	for _, path := range slices.Sorted(maps.Keys(then.Paths.Map())) {
		for method, old := range then.Paths.Value(path).Operations() {
			var now *openapi3.Operation
			if item := today.Paths.Value(path); item != nil {
				now = item.GetOperation(method)
			}
			if c.demand(now != nil && now.OperationID == old.OperationID, old.OperationID, "is gone") {
				c.request(old.OperationID, old, now)
				c.responses(old.OperationID, old.Responses, now.Responses)
			}
		}
	}
	return c.faults
}

func (c *comparison) request(id string, then, today *openapi3.Operation) {
	c.demand(then.Security == nil || today.Security != nil, id, "now needs a token")
	for _, old := range then.Parameters {
		place, now := id+" parameter "+old.Value.Name, today.Parameters.GetByInAndName(old.Value.In, old.Value.Name)
		if c.demand(now != nil, place, "is gone") {
			c.schema(place, old.Value.Schema, now.Schema, true)
		}
	}
	for _, now := range today.Parameters {
		old := then.Parameters.GetByInAndName(now.Value.In, now.Value.Name)
		c.demand(!now.Value.Required || old != nil && old.Required, id+" parameter "+now.Value.Name, "is now required")
	}
	body := func(operation *openapi3.Operation) openapi3.RequestBody {
		if operation.RequestBody == nil {
			return openapi3.RequestBody{}
		}
		return *operation.RequestBody.Value
	}
	c.demand(body(then).Required || !body(today).Required, id+" body", "is now required")
	c.content(id+" body", body(then).Content, body(today).Content, true)
}

func (c *comparison) responses(id string, then, today *openapi3.Responses) {
	for status, old := range then.Map() {
		now := today.Value(status)
		if status >= "400" && now == nil {
			now = today.Default() // an error may stop happening
		}
		if place := id + " " + status; c.demand(now != nil, place, "is gone") {
			c.content(place, old.Value.Content, now.Value.Content, false)
		}
	}
}

func (c *comparison) content(place string, then, today openapi3.Content, sent bool) {
	for mediaType, old := range then {
		if c.demand(today[mediaType] != nil, place+" "+mediaType, "is gone") {
			c.schema(place, old.Schema, today[mediaType].Schema, sent)
		}
	}
}

// resolve sees through the allOf in which the generator wraps a reference that has notes of its own.
func resolve(ref *openapi3.SchemaRef) (schema *openapi3.Schema, nullable bool) {
	if len(ref.Value.AllOf) == 1 {
		schema, nullable = resolve(ref.Value.AllOf[0])
		return schema, nullable || ref.Value.Nullable
	}
	return ref.Value, ref.Value.Nullable
}

func (c *comparison) schema(place string, thenRef, todayRef *openapi3.SchemaRef, sent bool) {
	if thenRef == nil || !c.demand(todayRef != nil, place, "is gone") {
		return
	}
	then, wasNullable := resolve(thenRef)
	today, isNullable := resolve(todayRef)
	c.demand(wasNullable == isNullable || sent == isNullable, place, "differs in whether it may be null")
	if c.seen[visit{then, today, sent}] {
		return
	}
	c.seen[visit{then, today, sent}] = true
	c.demand(len(then.AllOf)+len(then.OneOf)+len(then.AnyOf) == 0, place, "combines schemas, which this check cannot compare")
	c.demand(slices.Equal(then.Type.Slice(), today.Type.Slice()) && then.Format == today.Format, place, "has another type")
	for _, value := range then.Enum {
		c.demand(today.Enum == nil || slices.Contains(today.Enum, value), place, fmt.Sprint("lacks the value ", value))
	}
	if sent {
		c.accepts(place, then, today)
	}
	for name, old := range then.Properties {
		c.schema(place+" "+name, old, today.Properties[name], sent)
		c.demand(sent || !slices.Contains(then.Required, name) || slices.Contains(today.Required, name), place+" "+name, "may now be absent")
	}
	c.schema(place+"[]", then.Items, today.Items, sent)
	c.schema(place+"{}", then.AdditionalProperties.Schema, today.AdditionalProperties.Schema, sent)
}

// accepts demands that what a client could send is still taken, and means the same.
func (c *comparison) accepts(place string, then, today *openapi3.Schema) {
	for _, name := range today.Required {
		c.demand(slices.Contains(then.Required, name), place+" "+name, "is now required")
	}
	c.demand(then.Default == nil || fmt.Sprint(then.Default) == fmt.Sprint(today.Default), place, "has another default")
	c.demand((today.Enum == nil || then.Enum != nil) &&
		(today.Min == nil || then.Min != nil && *then.Min >= *today.Min) &&
		(today.Max == nil || then.Max != nil && *then.Max <= *today.Max), place, "takes fewer values")
}

func TestBreachesOfTheSpecAreFound(t *testing.T) {
	const jobs = "/api/v1/workspaces/{workspace}/jobs"
	then, today := loadSpec(t, docs.OpenAPI), loadSpec(t, docs.OpenAPI)
	list, text := today.Paths.Value(jobs).Get, openapi3.NewStringSchema
	model := func(name string) *openapi3.Schema { return today.Components.Schemas[name].Value }

	today.Paths.Set("/new", &openapi3.PathItem{Get: list})
	list.AddParameter(openapi3.NewQueryParameter("optional").WithSchema(text()))
	model("Job").WithProperty("new", text()).Required = append(model("Job").Required, "new")
	model("NewUser").WithProperty("optional", text())
	model("JobState").Enum = append(model("JobState").Enum, "paused")
	if faults := breaches(then, today); faults != nil {
		t.Fatalf("additions count as breaches: %q", faults)
	}

	// Each change stays, and must add its own fault to the earlier ones.
	for want, change := range map[string]func(){
		"stopJob is gone":                         func() { today.Paths.Delete(jobs + "/{id}/stop") },
		"getMe is gone":                           func() { today.Paths.Value("/api/v1/me").Get.OperationID = "whoAmI" },
		"login now needs a token":                 func() { today.Paths.Value("/api/v1/login").Post.Security = nil },
		"listJobs parameter cursor is gone":       func() { list.Parameters.GetByInAndName("query", "cursor").Name = "after" },
		"listJobs parameter page is now required": func() { list.AddParameter(openapi3.NewQueryParameter("page").WithRequired(true)) },
		"parameter limit takes fewer values":      func() { list.Parameters.GetByInAndName("query", "limit").Schema.Value.WithMax(10) },
		"submitJob 201 is gone":                   func() { today.Paths.Value(jobs).Post.Responses.Delete("201") },
		"body admin is now required":              func() { model("NewUser").Required = append(model("NewUser").Required, "admin") },
		"exit_code is gone":                       func() { delete(model("Instance").Properties, "exit_code") },
		"attempt has another type":                func() { model("Job").WithProperty("attempt", text()) },
		"lacks the value queued":                  func() { model("JobState").Enum = model("JobState").Enum[1:] },
		"owner differs in whether it may be null": func() { model("Job").Properties["owner"].Value.Nullable = true },
		"reason may now be absent":                func() { model("Waiting").Required = nil },
	} {
		found := func() bool { return strings.Contains(strings.Join(breaches(then, today), "\n"), want) }
		before := found()
		if change(); before || !found() {
			t.Errorf("%q is not what the change adds to %q", want, breaches(then, today))
		}
	}
}
