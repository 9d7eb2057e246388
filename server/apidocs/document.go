package apidocs

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"
)

// document is as much of OpenAPI 3 as the page shows.
type document struct {
	Info       struct{ Title, Description string }
	Tags       []struct{ Name string }
	Paths      map[string]map[string]*operation
	Components struct{ Schemas map[string]*schema }
}

type operation struct {
	Method, Path string `json:"-"`

	OperationID, Summary, Description string
	Tags                              []string
	Security                          *[]any
	Parameters                        []parameter
	RequestBody                       *message
	Responses                         map[string]message
}

type parameter struct {
	Name, In, Description string
	Required              bool
	Schema                *schema
}

// message is a request's body or a reply.
type message struct {
	Description string
	Content     map[string]struct{ Schema *schema }
}

type schema struct {
	Ref                       string `json:"$ref"`
	Type, Format, Description string
	Nullable                  bool
	Enum                      []any
	Example                   any
	Required                  []string
	Properties                map[string]*schema
	AllOf                     []*schema
	Items                     *schema
	AdditionalProperties      *schema
}

// Section is the operations that share a tag.
type Section struct {
	Name       string
	Operations []*operation
}

// Sections returns the operations by tag, in the document's order of tags.
func (d *document) Sections() []Section {
	var sections []Section
	for _, tag := range d.Tags {
		sections = append(sections, Section{Name: tag.Name})
	}
	for _, route := range slices.Sorted(maps.Keys(d.Paths)) {
		for _, method := range []string{"get", "post", "put", "patch", "delete"} {
			op := d.Paths[route][method]
			if op == nil {
				continue
			}
			op.Method, op.Path = method, route
			tag := cmp.Or(append(op.Tags, "Other")...)
			index := slices.IndexFunc(sections, func(s Section) bool { return s.Name == tag })
			if index < 0 {
				index, sections = len(sections), append(sections, Section{Name: tag})
			}
			sections[index].Operations = append(sections[index].Operations, op)
		}
	}
	return slices.DeleteFunc(sections, func(s Section) bool { return len(s.Operations) == 0 })
}

// Public reports whether the operation needs no token.
func (o *operation) Public() bool { return o.Security != nil && len(*o.Security) == 0 }

// Curl returns a command line that calls the operation.
func (o *operation) Curl() string {
	command := "curl "
	if o.Method != "get" {
		command += "-X " + strings.ToUpper(o.Method) + " "
	}
	command += `"$TRAINYARD_URL` + strings.ReplaceAll(o.Path, "{", "${") + `"`
	if !o.Public() {
		command += " \\\n  -H \"Authorization: Bearer $TRAINYARD_TOKEN\""
	}
	if o.RequestBody != nil {
		command += " \\\n  --data-binary @body"
	}
	return command
}

// Name returns the name of the schema that this one refers to, if any.
func (s *schema) Name() string {
	if len(s.AllOf) == 1 {
		return s.AllOf[0].Name()
	}
	if s.Ref == "" {
		return ""
	}
	return path.Base(s.Ref)
}

// Requires reports whether a property is always present.
func (s *schema) Requires(property string) bool { return slices.Contains(s.Required, property) }
