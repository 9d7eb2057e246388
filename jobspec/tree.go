package jobspec

import "iter"

// These let the readers of other formats walk what ReadTree returns.

// Line is where the value starts.
func (n *Node) Line() int { return n.line }

// Text is a scalar's source text.
func (n *Node) Text() string { return n.text }

// IsNull reports whether the value was left empty, or written as null.
func (n *Node) IsNull() bool { return n.kind == null }

// IsList reports whether the value has Items.
func (n *Node) IsList() bool { return n.kind == list }

// IsMapping reports whether the value has Entries.
func (n *Node) IsMapping() bool { return n.kind == mapping }

// Items are a list's values.
func (n *Node) Items() []*Node { return n.items }

// Key is a key of a mapping, and where it stands.
type Key struct {
	Name string
	Line int
}

// Entries yields a mapping's keys and values as written, repeated keys included.
func (n *Node) Entries() iter.Seq2[Key, *Node] {
	return func(yield func(Key, *Node) bool) {
		for _, e := range n.entries {
			if !yield(Key{Name: e.key, Line: e.line}, e.value) {
				return
			}
		}
	}
}
