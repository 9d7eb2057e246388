package server

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/gin-gonic/gin"
	"github.com/gin-gonic/gin/binding"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/service"
)

// maxProblems keeps the reply to a huge wrong body small.
const maxProblems = 100

// readBody returns the whole body, within the route's limit.
func readBody(c *gin.Context) ([]byte, error) {
	data, err := io.ReadAll(c.Request.Body)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, err
	} else if err != nil {
		return nil, service.BadRequest("the body did not arrive whole; send it again")
	}
	return data, nil
}

// bindJSON fills a struct from the body, whatever its declared type. It reports
// every unknown, repeated, mistyped and missing key at once.
func bindJSON(c *gin.Context, target any) error {
	data, err := readBody(c)
	if err != nil {
		return err
	}
	data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff")))
	if !utf8.Valid(data) {
		return service.BadRequest("the body must be UTF-8 text")
	}
	if !bytes.HasPrefix(data, []byte("{")) {
		return service.BadRequest("the body must be a JSON object")
	}
	if err := json.Unmarshal(data, new(json.RawMessage)); err != nil {
		return service.BadRequest("the body is not valid JSON: %v", err)
	}
	var problems jobspec.Problems
	if bindValue(&problems, "", data, reflect.ValueOf(target).Elem()); len(problems) > 0 {
		return service.Invalid(problems)
	}
	return nil
}

// bindValue fills target from data, which is valid JSON.
func bindValue(problems *jobspec.Problems, path string, data []byte, target reflect.Value) {
	_, readsItself := target.Addr().Interface().(json.Unmarshaler)
	switch kind := target.Kind(); {
	case len(*problems) >= maxProblems:
	case kind == reflect.Pointer && string(data) != "null":
		target.Set(reflect.New(target.Type().Elem()))
		bindValue(problems, path, data, target.Elem())
	case kind == reflect.Struct && data[0] == '{' && !readsItself:
		bindObject(problems, path, data, target)
	case kind == reflect.Slice && data[0] == '[' && !readsItself:
		var items []json.RawMessage
		_ = json.Unmarshal(data, &items)
		target.Set(reflect.MakeSlice(target.Type(), len(items), len(items)))
		for i, item := range items {
			bindValue(problems, fmt.Sprintf("%s[%d]", path, i), item, target.Index(i))
		}
	default:
		err := json.Unmarshal(data, target.Addr().Interface())
		if err != nil && readsItself {
			problems.Add(path, "cannot be read: %v", err)
		} else if err != nil {
			problems.Add(path, "must be %s", describe(target.Type()))
		}
	}
}

func bindObject(problems *jobspec.Problems, path string, data []byte, target reflect.Value) {
	if path != "" {
		path += "."
	}
	fields := taggedFields(target.Type(), "json")
	given := map[string]bool{}
	decoder := json.NewDecoder(bytes.NewReader(data))
	_, _ = decoder.Token() // the opening brace
	for decoder.More() && len(*problems) < maxProblems {
		token, _ := decoder.Token()
		key, _ := token.(string)
		var value json.RawMessage
		_ = decoder.Decode(&value)
		switch field, known := fields[key]; {
		case !known:
			addUnknown(problems, path, key, fields)
		case given[key]:
			problems.Add(path+key, "is given twice")
		default:
			given[key] = string(value) != "null"
			bindValue(problems, path+key, value, target.FieldByIndex(field.Index))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if !given[key] && fields[key].Tag.Get("binding") == "required" && !decoder.More() {
			problems.Add(path+key, "is required")
		}
	}
}

// bindQuery fills a struct from the query by its form tags, and reports every
// bad value at once. An unknown key is refused only if it looks like a slip for
// a known one, so that one query can be sent to related routes.
func bindQuery(c *gin.Context, target any) error {
	query, err := url.ParseQuery(c.Request.URL.RawQuery)
	if err != nil {
		return service.BadRequest("the query cannot be read; percent-encode its values: %v", err)
	}
	fields := taggedFields(reflect.TypeOf(target).Elem(), "form")
	var problems jobspec.Problems
	for _, key := range slices.Sorted(maps.Keys(query)) {
		switch field, known := fields[key]; {
		case len(problems) >= maxProblems:
		case !known:
			if jobspec.Nearest(key, slices.Sorted(maps.Keys(fields))) != "" {
				addUnknown(&problems, "", key, fields)
			}
		case len(query[key]) > 1 && field.Type.Kind() != reflect.Slice:
			problems.Add(key, "is given twice")
		case binding.MapFormWithTag(target, url.Values{key: query[key]}, "form") != nil:
			problems.Add(key, "must be %s", describe(field.Type))
		}
	}
	if len(problems) == 0 {
		return nil
	}
	problem := service.BadRequest("the query is not valid")
	problem.Errors = problems
	return problem
}

func taggedFields(t reflect.Type, tag string) map[string]reflect.StructField {
	fields := map[string]reflect.StructField{}
	for _, field := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(field.Tag.Get(tag), ","); name != "" && name != "-" {
			fields[name] = field
		}
	}
	return fields
}

func addUnknown(problems *jobspec.Problems, path, key string, fields map[string]reflect.StructField) {
	key = fmt.Sprintf("%.100s", key)
	valid := slices.Sorted(maps.Keys(fields))
	if nearest := jobspec.Nearest(key, valid); nearest != "" {
		problems.Add(path+key, "is not a known key; did you mean %s?", nearest)
	} else {
		problems.Add(path+key, "is not a known key; the keys are %s", strings.Join(valid, ", "))
	}
}

// describe names a type as someone who writes JSON knows it.
func describe(t reflect.Type) string {
	switch value := reflect.Zero(t); {
	case t == reflect.TypeFor[time.Time]():
		return "a time such as 2026-01-31T09:30:00Z"
	case t == reflect.TypeFor[time.Duration]():
		return "a duration such as 30s"
	case t.Kind() == reflect.Pointer:
		return describe(t.Elem())
	case t.Kind() == reflect.String:
		return "a string"
	case t.Kind() == reflect.Bool:
		return "true or false"
	case value.CanInt() || value.CanUint():
		return "a whole number"
	case value.CanFloat():
		return "a number"
	case t.Kind() == reflect.Slice:
		return "a list, each item " + describe(t.Elem())
	case t.Kind() == reflect.Map:
		return "an object, each value " + describe(t.Elem())
	}
	return "an object"
}
