// Package apidocs renders an OpenAPI 3 document as one page that needs no
// script and no network.
package apidocs

import (
	"bytes"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"html/template"
	"strings"
)

//go:embed page.html
var pageTemplate string

//go:embed page.css
var style string

// Policy returns the page's content security policy, which admits only its own style.
func Policy() string {
	sum := sha256.Sum256([]byte(style))
	return "default-src 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) +
		"'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
}

// Render returns the page for an OpenAPI 3 document in JSON.
func Render(openAPI []byte) ([]byte, error) {
	var doc document
	if err := json.Unmarshal(openAPI, &doc); err != nil {
		return nil, err
	}
	page, err := template.New("page").Funcs(template.FuncMap{
		"upper": strings.ToUpper,
		"style": func() template.CSS { return template.CSS(style) },
	}).Parse(pageTemplate)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = page.Execute(&out, &doc)
	return out.Bytes(), err
}
