package jobspec

import (
	"bytes"
	"encoding/json"
	"fmt"
)

// jsonReader turns valid JSON into nodes.
type jsonReader struct {
	data   []byte
	tokens *json.Decoder
	offset int64
	line   int
}

func readJSON(data []byte) (*Node, error) {
	r := &jsonReader{data: data, tokens: json.NewDecoder(bytes.NewReader(data)), line: 1}
	r.tokens.UseNumber()
	return r.value(0)
}

func (r *jsonReader) next() (json.Token, error) {
	token, err := r.tokens.Token()
	if err != nil {
		return nil, syntaxError(r.line, "%v", err)
	}
	end := r.tokens.InputOffset()
	r.line += bytes.Count(r.data[r.offset:end], []byte("\n"))
	r.offset = end
	return token, nil
}

func (r *jsonReader) value(depth int) (*Node, error) {
	if depth > maxDepth {
		return nil, tooDeep(r.line)
	}
	token, err := r.next()
	if err != nil {
		return nil, err
	}
	n := &Node{line: r.line}
	switch token {
	case nil:
		return n, nil
	case json.Delim('['):
		n.kind = list
	case json.Delim('{'):
		n.kind = mapping
	default:
		n.kind, n.text = scalar, fmt.Sprint(token)
		return n, nil
	}
	for r.tokens.More() {
		child, err := r.value(depth + 1)
		if err != nil {
			return nil, err
		}
		if n.kind == list {
			n.items = append(n.items, child)
			continue
		}
		value, err := r.value(depth + 1)
		if err != nil {
			return nil, err
		}
		n.entries = append(n.entries, entry{key: child.text, line: child.line, value: value})
	}
	_, err = r.next()
	return n, err
}
