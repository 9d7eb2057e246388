package jobspec

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/trainyard/trainyard/internal/lazy"
)

// YAML writes the spec so that Parse reads back the same one.
func (s Spec) YAML() string { return strings.Join(yamlLines(reflect.ValueOf(s)), "\n") + "\n" }

// yamlLines writes a value without indentation.
func yamlLines(value reflect.Value) []string {
	var lines []string
	switch value.Kind() {
	case reflect.String:
		return yamlText(value.String())
	case reflect.Pointer:
		return yamlLines(value.Elem())
	case reflect.Struct:
		for i, key := range keysOf(value.Type()) {
			if field := value.Field(i); !field.IsZero() {
				lines = append(lines, yamlEntry(key, field)...)
			}
		}
	case reflect.Map:
		keys := value.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
		for _, key := range keys {
			lines = append(lines, yamlEntry(yamlWord(key.String()), value.MapIndex(key))...)
		}
	case reflect.Slice:
		for i := range value.Len() {
			item := yamlLines(value.Index(i))
			if len(item) == 0 {
				item = []string{"{}"}
			}
			lines = append(append(lines, "- "+item[0]), indented(item[1:])...)
		}
	default:
		return []string{fmt.Sprint(value.Interface())}
	}
	return lines
}

func yamlEntry(key string, value reflect.Value) []string {
	lines := yamlLines(value)
	switch kind := value.Kind(); {
	case len(lines) == 0 && kind == reflect.Pointer:
		return []string{key + ": {}"}
	case len(lines) == 0:
		return nil
	case kind == reflect.Pointer || kind == reflect.Struct || kind == reflect.Map || kind == reflect.Slice:
		return append([]string{key + ":"}, indented(lines)...)
	default:
		return append([]string{key + ": " + lines[0]}, indented(lines[1:])...)
	}
}

func indented(lines []string) []string {
	for i, line := range lines {
		if line != "" {
			lines[i] = "  " + line
		}
	}
	return lines
}

// yamlText writes a script as a block where that is exact, and all else on one line.
func yamlText(text string) []string {
	body, endsLine := strings.CutSuffix(text, "\n")
	lines := strings.Split(body, "\n")
	inexact := func(line string) bool { return !printable(line) || strings.TrimRight(line, " ") != line }
	switch {
	case !strings.Contains(text, "\n") || body == "" || strings.TrimSpace(body) != body || slices.ContainsFunc(lines, inexact):
		return []string{yamlWord(text)}
	case endsLine:
		return append([]string{"|"}, lines...)
	default:
		return append([]string{"|-"}, lines...)
	}
}

var plainPattern = lazy.Pattern(`^[A-Za-z_/$]([\w ./=$+,@-]*[\w./=])?$`)

// yamlWord quotes whatever any YAML reader might take for something other than text.
func yamlWord(text string) string {
	reserved := []string{"true", "false", "null", "yes", "no", "on", "off", "y", "n"}
	if plainPattern().MatchString(text) && !slices.Contains(reserved, strings.ToLower(text)) {
		return text
	}
	return strconv.Quote(text)
}
