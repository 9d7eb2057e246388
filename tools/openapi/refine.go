package main

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
)

const (
	bearerScheme = "bearer"
	// publicMark is set by the note "@x-public true" on a route that needs no token.
	publicMark = "x-public"
)

// refine adds what Swagger 2.0 cannot say, and what holds for every route.
func refine(document *openapi3.T) error {
	document.Servers = openapi3.Servers{{URL: "/"}}
	document.Info.Contact = nil
	document.Components.SecuritySchemes = openapi3.SecuritySchemes{bearerScheme: {Value: openapi3.NewJWTSecurityScheme().
		WithDescription("The token from POST /api/v1/login.")}}
	document.Security = openapi3.SecurityRequirements{{bearerScheme: {}}}
	for path, item := range document.Paths.Map() {
		for method, operation := range item.Operations() {
			if operation.OperationID == "" || operation.Summary == "" || len(operation.Tags) != 1 {
				return fmt.Errorf("%s %s needs @ID, @Summary and one of @Tags", method, path)
			}
			refineOperation(operation, method, path)
		}
	}
	for _, schema := range document.Components.Schemas {
		refineSchema(schema.Value)
	}
	return nil
}

func refineOperation(operation *openapi3.Operation, method, path string) {
	_, public := operation.Extensions[publicMark]
	delete(operation.Extensions, publicMark)
	operation.Security = nil
	if public {
		operation.Security = &openapi3.SecurityRequirements{}
	}
	hasBody := operation.RequestBody != nil
	if hasBody {
		delete(operation.RequestBody.Value.Extensions, "x-originalParamName")
		// Without the format, a generated client would send a file as text.
		if raw := operation.RequestBody.Value.Content["application/octet-stream"]; raw != nil {
			raw.Schema = openapi3.NewStringSchema().WithFormat("binary").NewRef()
		}
	}
	hasQuery := false
	for _, parameter := range operation.Parameters {
		hasQuery = hasQuery || parameter.Value.In == openapi3.ParameterInQuery
		// An id in a path must take the type that it has in a reply.
		if schema := parameter.Value.Schema.Value; parameter.Value.In == openapi3.ParameterInPath && schema.Type.Is(openapi3.TypeInteger) {
			schema.Format = "int64"
		}
	}

	for _, common := range []struct {
		when         bool
		status, text string
	}{
		{hasBody || hasQuery, "400", "The request cannot be read"},
		{!public, "401", "The token is missing, expired or revoked"},
		{!public && method != http.MethodGet, "403", "The caller lacks the right"},
		{strings.Contains(path, "{"), "404", "It does not exist, or the caller may not see it"},
		{hasBody, "413", "The body is too large"},
		{hasBody, "422", "Fields are wrong; errors lists each"},
		{true, "default", "Any other problem"},
	} {
		if common.when && operation.Responses.Value(common.status) == nil {
			operation.Responses.Set(common.status, &openapi3.ResponseRef{Value: openapi3.NewResponse().WithDescription(common.text)})
		}
	}
	// swag gives one schema to all of a route's media types.
	if success := operation.Responses.Status(http.StatusOK); success != nil && success.Value.Content["text/csv"] != nil {
		success.Value.Content["text/csv"] = openapi3.NewMediaType().WithSchema(openapi3.NewStringSchema())
	}
	// swag gives errors the media type of the route's success.
	for key, response := range operation.Responses.Map() {
		if status, err := strconv.Atoi(key); err != nil || status >= http.StatusBadRequest {
			response.Value.Content = openapi3.NewContentWithSchemaRef(
				openapi3.NewSchemaRef("#/components/schemas/Problem", nil), []string{"application/problem+json"})
		}
	}
}

func refineSchema(schema *openapi3.Schema) {
	// Generators would take these Go names for the values' names.
	for _, key := range []string{"x-enum-varnames", "x-enum-comments", "x-enum-descriptions"} {
		delete(schema.Extensions, key)
	}
	for name, property := range schema.Properties {
		if property.Ref != "" {
			continue
		}
		value := property.Value
		value.Description = strings.Join(strings.Fields(value.Description), " ")
		if value.Type.Is(openapi3.TypeString) && namesTime(name) {
			value.Format = "date-time"
		}
		// Without a format, generators pick 32 bits, which ids and sizes outgrow.
		if value.Type.Is(openapi3.TypeInteger) {
			value.Format = "int64"
		}
		// In OpenAPI 3.0, nullable counts only beside a type.
		if value.Nullable && len(value.AllOf) > 0 {
			value.Type = &openapi3.Types{openapi3.TypeObject}
		}
	}
}

// namesTime stands in for swag, which gives time.Time no format. A time with
// another name takes the tag format:"date-time".
func namesTime(name string) bool {
	return strings.HasSuffix(name, "_at") || slices.Contains([]string{"time", "from", "to", "estimated_start"}, name)
}
