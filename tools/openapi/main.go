// Openapi writes the API's OpenAPI 3 file from the swag notes on the handlers.
// It is in a module of its own, so that its libraries stay out of the product's.
//
//	openapi ROOT OUTPUT
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"

	"github.com/getkin/kin-openapi/openapi2"
	"github.com/getkin/kin-openapi/openapi2conv"
	"github.com/getkin/kin-openapi/openapi3"
	"github.com/swaggo/swag"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: openapi ROOT OUTPUT")
	}
	if err := generate(os.Args[1], os.Args[2]); err != nil {
		log.Fatal("openapi: ", err)
	}
}

func generate(root, output string) error {
	swagger, err := readNotes(root)
	if err != nil {
		return fmt.Errorf("read the swag notes: %w", err)
	}
	document, err := openapi2conv.ToV3(swagger)
	if err != nil {
		return fmt.Errorf("convert to OpenAPI 3: %w", err)
	}
	if err := refine(document); err != nil {
		return err
	}
	data, err := json.MarshalIndent(document, "", "  ")
	if err != nil {
		return err
	}
	// What is checked is what a reader will load.
	loaded, err := openapi3.NewLoader().LoadFromData(data)
	if err == nil {
		err = loaded.Validate(context.Background())
	}
	if err != nil {
		return fmt.Errorf("the result is not valid: %w", err)
	}
	return os.WriteFile(output, append(data, '\n'), 0o644)
}

func readNotes(root string) (*openapi2.T, error) {
	parser := swag.New(swag.SetStrict(true), swag.SetUseStructName(true), swag.SetDebugger(log.New(io.Discard, "", 0)))
	parser.RequiredByDefault = true // but for omitempty
	var folders []string
	for _, name := range []string{"server", "client", "jobspec"} {
		folders = append(folders, filepath.Join(root, name))
	}
	if err := parser.ParseAPIMultiSearchDir(folders, "openapi.go", 0); err != nil {
		return nil, err
	}
	data, err := json.Marshal(parser.GetSwagger())
	if err != nil {
		return nil, err
	}
	var swagger openapi2.T
	return &swagger, json.Unmarshal(data, &swagger)
}
