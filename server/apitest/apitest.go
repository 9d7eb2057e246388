// Package apitest holds the server's replies to docs/openapi.json, in tests.
package apitest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strings"
	"sync"
	"testing/iotest"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/trainyard/trainyard/docs"
)

// operation is a handler only so that a ServeMux can find it.
type operation struct {
	http.Handler
	*openapi3.Operation
}

var operations = sync.OnceValues(func() (*http.ServeMux, error) {
	spec, err := openapi3.NewLoader().LoadFromData(docs.OpenAPI)
	if err != nil {
		return nil, err
	}
	// The published spec lets replies gain fields. Here, one that it lacks is a fault.
	for _, schema := range spec.Components.Schemas {
		if len(schema.Value.Properties) > 0 {
			schema.Value.AdditionalProperties.Has = new(false)
		}
	}
	mux := http.NewServeMux()
	for path, item := range spec.Paths.Map() {
		for method, described := range item.Operations() {
			mux.Handle(method+" "+path, operation{Operation: described})
		}
	}
	return mux, nil
})

// Check reports how a reply departs from the spec: in its status, its media type
// or, if it is JSON, its body, which stays readable. Other routes' replies pass.
func Check(request *http.Request, reply *http.Response) error {
	mux, err := operations()
	if err != nil {
		return err
	}
	handler, _ := mux.Handler(request)
	described, found := handler.(operation)
	if !found || request.Method == http.MethodHead {
		return nil
	}
	if err := check(described.Responses, reply); err != nil {
		return fmt.Errorf("%s answered %d against the OpenAPI file: %w", described.OperationID, reply.StatusCode, err)
	}
	return nil
}

func check(responses *openapi3.Responses, reply *http.Response) error {
	described := responses.Status(reply.StatusCode)
	if described == nil && reply.StatusCode >= http.StatusBadRequest {
		described = responses.Default()
	}
	if described == nil {
		return errors.New("the status is not described")
	}
	mediaType, _, _ := mime.ParseMediaType(reply.Header.Get("Content-Type"))
	if mediaType == "" && len(described.Value.Content) == 0 {
		return nil
	}
	content := described.Value.Content[mediaType]
	if content == nil {
		return fmt.Errorf("the media type %q is not described", mediaType)
	}
	if !strings.HasSuffix(mediaType, "json") {
		return nil
	}
	body, err := io.ReadAll(reply.Body)
	if err != nil {
		reply.Body = io.NopCloser(iotest.ErrReader(err)) // a broken connection is for the reader to find
		return nil
	}
	_ = reply.Body.Close() // it has been read whole
	reply.Body = io.NopCloser(bytes.NewReader(body))
	var value any
	if err := json.Unmarshal(body, &value); err != nil {
		return err
	}
	return content.Schema.Value.VisitJSON(value, openapi3.VisitAsResponse(), openapi3.EnableFormatValidation())
}
