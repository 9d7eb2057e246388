// Package docs holds the manual, and embeds the API's description for the server.
package docs

import _ "embed"

//go:generate go run -C ../tools ./openapi .. ../docs/openapi.json

// OpenAPI is the REST API in OpenAPI 3, as JSON.
//
//go:embed openapi.json
var OpenAPI []byte
