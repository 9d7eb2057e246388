package jobspec

import (
	"cmp"
	"errors"
	"slices"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

// yamlReader turns YAML's syntax tree into nodes. The library's own decoder
// would turn 1.10 into 1.1 and 010 into 8, and stop at the first fault.
type yamlReader struct {
	anchors map[string]*Node
	// aliased is the size of all that aliases have repeated so far.
	aliased int
}

func readYAML(text string) (root *Node, err error) {
	defer func() {
		// The library panics on some malformed input.
		if recover() != nil {
			root, err = nil, syntaxError(0, "the spec is not valid YAML or JSON")
		}
	}()
	if err := checkText(text); err != nil {
		return nil, err
	}
	tokens := lexer.Tokenize(text)
	if err := cmp.Or(checkTokens(tokens), checkScalars(tokens)); err != nil {
		return nil, err
	}
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		line, message := 0, err.Error()
		if fault, ok := errors.AsType[yaml.Error](err); ok && fault.GetToken() != nil {
			line, message = fault.GetToken().Position.Line, fault.GetMessage()
		}
		return nil, syntaxError(line, "the spec is not valid YAML or JSON: %s", Excerpt(message))
	}
	documents := slices.DeleteFunc(file.Docs, func(d *ast.DocumentNode) bool {
		return d.Body == nil || d.Body.Type() == ast.DirectiveType
	})
	switch len(documents) {
	case 0:
		return nil, syntaxError(0, "the spec is empty")
	case 1:
		return (&yamlReader{anchors: map[string]*Node{}}).value(documents[0].Body, 0)
	default:
		return nil, syntaxError(lineOf(documents[1].Body), "a second document starts here: a file holds one job")
	}
}

func lineOf(source ast.Node) int { return source.GetToken().Position.Line }

func (r *yamlReader) value(source ast.Node, depth int) (*Node, error) {
	line := lineOf(source)
	if depth > maxDepth {
		return nil, tooDeep(line)
	}
	leaf := func(kind nodeKind, text string) (*Node, error) {
		return &Node{kind: kind, line: line, text: text, size: len(text) + 1}, nil
	}
	switch source := source.(type) {
	case *ast.MappingNode:
		return r.mapping(source.Values, line, depth)
	case *ast.MappingValueNode:
		return r.mapping([]*ast.MappingValueNode{source}, line, depth)
	case *ast.SequenceNode:
		return r.list(source.Values, line, depth)
	case *ast.MappingKeyNode:
		return r.value(source.Value, depth+1)
	case *ast.AnchorNode:
		n, err := r.value(source.Value, depth+1)
		r.anchors[source.Name.GetToken().Value] = n
		return n, err
	case *ast.AliasNode:
		return r.alias(source.Value.GetToken().Value, line)
	case *ast.TagNode:
		if !slices.Contains([]string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!seq", "!!map"}, source.Start.Value) {
			return nil, syntaxError(line, "YAML reads %s as a tag: put the value in quotes", Excerpt(source.Start.Value))
		}
		return r.value(source.Value, depth+1)
	case *ast.LiteralNode:
		return leaf(scalar, source.Value.Value)
	case *ast.StringNode:
		return leaf(scalar, source.Value)
	case *ast.NullNode:
		if source.Token.Type == token.ImplicitNullType {
			return leaf(null, "")
		}
		return leaf(null, source.Token.Value)
	default:
		return leaf(scalar, source.GetToken().Value)
	}
}

func (r *yamlReader) alias(name string, line int) (*Node, error) {
	n := r.anchors[name]
	if n == nil {
		return nil, syntaxError(line, "*%s names no anchor above it: if it is text, put it in quotes", Excerpt(name))
	}
	if r.aliased += n.size; r.aliased > MaxSpecBytes {
		return nil, syntaxError(line, "the spec's aliases expand to more than %s", Size(MaxSpecBytes).Rounded())
	}
	return n, nil
}

func (r *yamlReader) list(sources []ast.Node, line, depth int) (*Node, error) {
	n := &Node{kind: list, line: line, size: 1}
	for _, source := range sources {
		item, err := r.value(source, depth+1)
		if err != nil {
			return nil, err
		}
		n.items = append(n.items, item)
		n.size += item.size
	}
	return n, nil
}

func (r *yamlReader) mapping(pairs []*ast.MappingValueNode, line, depth int) (*Node, error) {
	n := &Node{kind: mapping, line: line, size: 1}
	var merged []*Node
	for _, pair := range pairs {
		key, err := r.value(pair.Key, depth+1)
		if err != nil {
			return nil, err
		}
		value, err := r.value(pair.Value, depth+1)
		if err != nil {
			return nil, err
		}
		n.size += key.size + value.size
		switch {
		case key.kind == list || key.kind == mapping:
			return nil, syntaxError(key.line, "a key must be text: if this is a value, put it in quotes")
		case pair.Start.Type != token.MappingValueType:
			return nil, syntaxError(key.line, "%s has no colon: between braces, put a value with a comma in quotes", Excerpt(key.text))
		case !pair.Key.IsMergeKey():
			n.entries = append(n.entries, entry{key: key.text, line: key.line, value: value})
		case value.kind == list:
			merged = append(merged, value.items...)
		default:
			merged = append(merged, value)
		}
	}
	return n, n.merge(merged)
}

// merge adds the keys that n lacks, from the first source that has them.
func (n *Node) merge(sources []*Node) error {
	giver := map[string]*Node{}
	for _, e := range n.entries {
		giver[e.key] = n
	}
	for i, source := range sources {
		if source.kind != mapping {
			return syntaxError(n.line, "<< takes a set of keys and values, or a list of them")
		}
		if slices.Contains(sources[:i], source) {
			continue
		}
		for _, e := range source.entries {
			// A key that one source repeats stays repeated, to be reported.
			if giver[e.key] == nil || giver[e.key] == source {
				giver[e.key] = source
				n.entries = append(n.entries, e)
			}
		}
	}
	return nil
}
