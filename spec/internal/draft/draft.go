// Package draft is a cluster file in the making, in which each value knows
// where it came from. It leaves the judging of values to the file's real reader.
package draft

import (
	"slices"
	"strconv"

	"keelson.dev/keelson/spec/internal/source"
)

type shape int

const (
	text shape = iota
	number
	mapping
	list
)

// Node is a value of the draft. Empty text, and maps and lists with nothing in them, are not written.
type Node struct {
	shape             shape
	key, text         string
	children          []*Node
	parent            *Node
	origin            *source.Value
	comment           string
	optional, dropped bool
	keepEmpty         bool
}

// Text is a scalar that came from a place in the source.
func Text(value string, origin *source.Value) *Node { return &Node{text: value, origin: origin} }

// Copy is the source's own text.
func Copy(origin *source.Value) *Node { return Text(origin.Text(), origin) }

// Number is a whole number. Zero is not written.
func Number(value int, origin *source.Value) *Node {
	node := &Node{shape: number, origin: origin}
	if value != 0 {
		node.text = strconv.Itoa(value)
	}
	return node
}

// Real is any number, zero too.
func Real(value float64, origin *source.Value) *Node {
	return &Node{shape: number, text: strconv.FormatFloat(value, 'f', -1, 64), origin: origin}
}

// Bool is true or false, which like a number is written bare.
func Bool(value bool, origin *source.Value) *Node {
	return &Node{shape: number, text: strconv.FormatBool(value), origin: origin}
}

// Map is an empty map. Without an origin it has its parent's.
func Map(origin *source.Value) *Node { return &Node{shape: mapping, origin: origin} }

// List is an empty list. Without an origin it has its parent's.
func List(origin *source.Value) *Node { return &Node{shape: list, origin: origin} }

// Set adds a key to a map, and returns the map.
func (n *Node) Set(key string, value *Node) *Node {
	value.key = key
	return n.Add(value)
}

// Section is the map under a key of this one, which it adds if need be.
func (n *Node) Section(key string) *Node {
	for _, child := range n.children {
		if child.key == key {
			return child
		}
	}
	section := Map(nil)
	n.Set(key, section)
	return section
}

// Add adds an item to a list, and returns the list.
func (n *Node) Add(item *Node) *Node {
	item.parent = n
	n.children = append(n.children, item)
	return n
}

// Optional marks a value that the cluster can do without, should the cluster file not take it.
func (n *Node) Optional() *Node {
	n.optional = true
	return n
}

// KeepEmpty has empty text written, for places where that means something.
func (n *Node) KeepEmpty() *Node {
	n.keepEmpty = true
	return n
}

// Comment is written after a scalar. It must not come from the source.
func (n *Node) Comment(comment string) *Node {
	n.comment = comment
	return n
}

// Origin is the nearest place in the source that is known.
func (n *Node) Origin() *source.Value {
	for n.origin == nil {
		n = n.parent
	}
	return n.origin
}

// Drop takes out the smallest optional value that holds this one, and returns it. It is nil if there is none.
func (n *Node) Drop() *Node {
	for n != nil && !n.optional {
		n = n.parent
	}
	if n != nil {
		n.dropped = true
	}
	return n
}

func (n *Node) isScalar() bool { return n.shape == text || n.shape == number }

func (n *Node) isWritten() bool {
	return !n.dropped && (n.text != "" || n.keepEmpty || slices.ContainsFunc(n.children, (*Node).isWritten))
}

func (n *Node) written() []*Node {
	return slices.DeleteFunc(slices.Clone(n.children), func(child *Node) bool { return !child.isWritten() })
}
