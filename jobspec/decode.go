package jobspec

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// decoder fills a struct from nodes, by its json tags, and goes on after a fault.
type decoder struct {
	problems Problems
	// lines and unreadable are by field path.
	lines      map[string]int
	unreadable map[string]bool
}

func (d *decoder) report(path string, line int, format string, args ...any) {
	if len(d.problems) <= maxProblems {
		d.problems = append(d.problems, Problem{Field: path, Line: line, Message: fmt.Sprintf(format, args...)})
	}
}

// reject reports a value that could not be read, and of which no more need be said.
func (d *decoder) reject(path, message string) {
	d.unreadable[path] = true
	d.report(path, d.lines[path], "%s", message)
}

func (d *decoder) rejected(path string) bool {
	return path != "" && (d.unreadable[path] || d.rejected(parentPath(path)))
}

// lineOf returns the line of a field, or of what should have held it.
func (d *decoder) lineOf(path string) int {
	if line, ok := d.lines[path]; ok || path == "" {
		return line
	}
	return d.lineOf(parentPath(path))
}

func (d *decoder) value(path string, n *Node, into reflect.Value) {
	switch into.Kind() {
	case reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		d.value(path, n, into.Elem())
	case reflect.Struct:
		d.fields(path, n, into)
	case reflect.Map:
		for _, e := range d.entries(path, n) {
			if into.IsNil() {
				into.Set(reflect.MakeMap(into.Type()))
			}
			item := reflect.New(into.Type().Elem()).Elem()
			d.value(keyPath(path, e.key), e.value, item)
			into.SetMapIndex(reflect.ValueOf(e.key).Convert(into.Type().Key()), item)
		}
	case reflect.Slice:
		d.items(path, n, into)
	default:
		if err := setScalar(n, into); err != nil {
			d.reject(path, err.Error())
		}
	}
}

func (d *decoder) items(path string, n *Node, into reflect.Value) {
	switch {
	case n.kind != list:
		d.reject(path, "must be a list")
	case len(n.items) > MaxArgs: // no list may be longer
		d.reject(path, fmt.Sprintf("has %d items, and no list may have more than %d", len(n.items), MaxArgs))
	default:
		for i, item := range n.items {
			into.Set(reflect.Append(into, reflect.Zero(into.Type().Elem())))
			d.lines[indexPath(path, i)] = item.line
			d.value(indexPath(path, i), item, into.Index(i))
		}
	}
}

// entries returns a mapping's entries, each key once.
func (d *decoder) entries(path string, n *Node) []entry {
	if n.kind != mapping {
		d.reject(path, "must be a set of keys and values")
		return nil
	}
	var entries []entry
	firstLine := map[string]int{}
	for _, e := range n.entries {
		if line, seen := firstLine[e.key]; seen {
			d.report(keyPath(path, e.key), e.line, "is given twice, first on line %d", line)
			continue
		}
		firstLine[e.key], d.lines[keyPath(path, e.key)] = e.line, e.line
		entries = append(entries, e)
	}
	return entries
}

func (d *decoder) fields(path string, n *Node, into reflect.Value) {
	keys := keysOf(into.Type())
	for _, e := range d.entries(path, n) {
		index, fieldPath := slices.Index(keys, e.key), keyPath(path, e.key)
		switch {
		case len(d.problems) > maxProblems && index < 0: // spare the search for a hint
		case index < 0:
			d.report(fieldPath, e.line, "is not a known key: %s", keyHint(e.key, into.Type()))
		case e.value.kind != null:
			field := into.Field(index)
			d.value(fieldPath, e.value, field)
			// Past this point a written 0 would pass for the default.
			if least := into.Type().Field(index).Tag.Get("minimum"); least != "" && field.IsZero() && !d.rejected(fieldPath) {
				d.reject(fieldPath, "must be at least "+least)
			}
		}
	}
}

// keysOf returns a struct's keys in the order of its fields.
func keysOf(t reflect.Type) []string {
	keys := make([]string, t.NumField())
	for i := range keys {
		keys[i], _, _ = strings.Cut(t.Field(i).Tag.Get("json"), ",")
	}
	return keys
}

func keyHint(key string, in reflect.Type) string {
	keys := keysOf(in)
	if nearest := Nearest(key, keys); nearest != "" {
		return "did you mean " + nearest + "?"
	}
	if nearest := Nearest(key, keysOf(reflect.TypeFor[Role]())); nearest != "" && in == reflect.TypeFor[Spec]() {
		return nearest + " belongs to a role, under roles"
	}
	if nearest := Nearest(key, keysOf(reflect.TypeFor[Spec]())); nearest != "" && in == reflect.TypeFor[Role]() {
		return nearest + " belongs to the job, outside roles"
	}
	return "the keys are " + strings.Join(keys, ", ")
}

func setScalar(n *Node, into reflect.Value) (err error) {
	if n.kind == list || n.kind == mapping {
		if into.Kind() == reflect.String {
			return errors.New("must be text: put it in quotes if it has brackets or a colon")
		}
		return errors.New("must be a single value")
	}
	switch target := into.Addr().Interface().(type) {
	case *Decimal:
		*target, err = ParseDecimal(n.text)
	case *Size:
		*target, err = ParseSize(n.text)
	case *Duration:
		*target, err = ParseDuration(n.text)
	case *bool:
		*target, err = parseBool(n.text)
	default:
		if into.CanInt() {
			return setInteger(n.text, into)
		}
		into.SetString(n.text)
	}
	return err
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true":
		return true, nil
	case "false":
		return false, nil
	}
	return false, errors.New("must be true or false")
}

func setInteger(text string, into reflect.Value) error {
	whole, fraction, _ := strings.Cut(text, ".")
	value, err := strconv.ParseInt(whole, 10, into.Type().Bits())
	if errors.Is(err, strconv.ErrRange) {
		return errors.New("is too large")
	}
	if err != nil || strings.Trim(fraction, "0") != "" {
		return errors.New("must be a whole number")
	}
	into.SetInt(value)
	return nil
}
