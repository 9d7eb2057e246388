package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
	"github.com/spf13/pflag"

	"github.com/trainyard/trainyard/jobspec"
)

// maxConfigBytes is a thousand times a full config file.
const maxConfigBytes = 1 << 20

// readFile applies the config file to the settings that are still open. No
// problem quotes a value, since some are secret.
func (c *config) readFile() (problems jobspec.Problems) {
	entries, problem := parseConfigFile(c.file)
	if problem != nil {
		return jobspec.Problems{*problem}
	}
	var keys []string
	c.settings.VisitAll(func(flag *pflag.Flag) {
		if flag.Name != "config" {
			keys = append(keys, keyOf(flag.Name))
		}
	})
	seen := map[string]bool{}
	for _, entry := range entries {
		written := entry.Key.GetToken()
		key, message := keyOf(written.Value), ""
		switch nearest := jobspec.Nearest(key, keys); {
		case seen[key]:
			message = "is given twice"
		case slices.Contains(keys, key):
			seen[key] = true
			message = c.setFromFile(c.settings.Lookup(strings.ReplaceAll(key, "_", "-")), entry.Value)
		case nearest != "":
			message = "is not a known key; did you mean " + nearest + "?"
		default:
			message = "is not a known key; the keys are " + strings.Join(keys, ", ")
		}
		if message != "" {
			problems = append(problems, jobspec.Problem{Field: written.Value, Message: message, Line: written.Position.Line})
		}
	}
	return problems
}

// setFromFile returns what is wrong with the value, if anything.
func (c *config) setFromFile(flag *pflag.Flag, node ast.Node) (message string) {
	nodes := []ast.Node{node}
	if list, ok := node.(*ast.SequenceNode); ok && isList(flag) {
		nodes = list.Values
	}
	var values []string
	for _, node := range nodes {
		// The source text is kept: as a number, the password 0123 would be 83.
		text := node.GetToken().Value
		switch node := node.(type) {
		case *ast.NullNode:
			continue
		case *ast.LiteralNode:
			text = strings.TrimRight(node.Value.Value, "\n")
		case *ast.StringNode, *ast.IntegerNode, *ast.FloatNode, *ast.BoolNode, *ast.InfinityNode, *ast.NanNode:
		default:
			return "must be plain text; put it in quotes if it starts with a sign such as [ { & * or !"
		}
		if text != "" && slices.Contains(pathSettings, flag.Name) {
			var err error
			if text, err = absolutePath(filepath.Dir(c.file), text); err != nil {
				return "needs an absolute path: " + err.Error()
			}
		}
		values = append(values, text)
	}
	if !flag.Changed {
		set(flag, values)
	}
	return ""
}

func parseConfigFile(path string) ([]*ast.MappingValueNode, *jobspec.Problem) {
	data, err := readConfigText(path)
	if err != nil {
		return nil, &jobspec.Problem{Message: err.Error()}
	}
	file, err := parser.ParseBytes(data, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		// The parser's own text shows the lines around the fault.
		problem := &jobspec.Problem{Message: "this is not valid YAML; write key: value, indent with spaces, and quote values that hold signs"}
		if syntax, ok := errors.AsType[yaml.Error](err); ok && syntax.GetToken() != nil {
			problem.Line = syntax.GetToken().Position.Line
		}
		return nil, problem
	}
	var entries []*ast.MappingValueNode
	for _, document := range file.Docs {
		switch body := document.Body.(type) {
		case nil, *ast.DirectiveNode, *ast.NullNode:
		case *ast.MappingNode:
			entries = append(entries, body.Values...)
		default:
			return nil, &jobspec.Problem{Message: "the file must hold lines of key: value", Line: body.GetToken().Position.Line}
		}
	}
	return entries, nil
}

func readConfigText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, maxConfigBytes+1))
	switch {
	case err != nil:
		return nil, err
	case len(data) > maxConfigBytes:
		return nil, fmt.Errorf("the file is too large to be a config file: the limit is %s", jobspec.Size(maxConfigBytes).Rounded())
	case len(bytes.TrimSpace(data)) == 0:
		// With the defaults, a file that failed to be written would start a second, empty installation.
		return nil, errors.New("the file is empty; for the defaults, give no config file")
	case !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0:
		return nil, errors.New("the file must be saved as UTF-8")
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	return []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))), nil
}
