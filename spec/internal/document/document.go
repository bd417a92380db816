// Package document reads one YAML or JSON document, as people save it, into a
// node tree that is safe to walk. It knows nothing of what the keys mean.
package document

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"
)

// The limits of a document. Values and text are counted with aliases expanded.
const (
	MaxBytes        = 8 << 20
	MaxDepth        = 64
	MaxValues       = 1_000_000
	MaxExpandedText = 32 << 20
)

// Fault is a reason why a file cannot be read at all.
type Fault struct {
	// Line is zero when the fault is the whole file's.
	Line            int
	Message, Remedy string
}

// Read returns the root of the file's only document. A walk of the tree that
// follows aliases ends within the limits.
func Read(data []byte) (*yaml.Node, *Fault) {
	text, fault := PlainText(data)
	if fault != nil {
		return nil, fault
	}
	// A node takes a hundred times the room of its text, so the count is
	// estimated before the tree is built.
	if separators(text) > MaxValues {
		return nil, tooManyValues(0)
	}
	root, fault := onlyDocument(text)
	if fault != nil {
		return nil, fault
	}
	if fault := new(Budget).spend(root, 1, 0); fault != nil {
		return nil, fault
	}
	return root, nil
}

func separators(text []byte) (count int) {
	for _, mark := range []string{",", "\n", "[", "{", "- ", "? "} {
		count += bytes.Count(text, []byte(mark))
	}
	return count
}

func onlyDocument(text []byte) (*yaml.Node, *Fault) {
	var root *yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var next yaml.Node
		err := decoder.Decode(&next)
		switch {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, &Fault{1, "the file is empty, or holds only comments", "check that it was saved and committed"}
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, syntaxFault(text, err)
		case len(next.Content) == 0 || IsNull(next.Content[0]):
			// A --- before or after the document makes an empty one.
		case root != nil:
			return nil, &Fault{next.Line, "a second document starts here", "keep one document in a file"}
		default:
			root = next.Content[0]
		}
	}
}

// Budget holds trees that are put together from others to the limits of one document.
type Budget struct{ values, text int }

// Spend counts a tree, and reports whether all so far are within the limits.
func (b *Budget) Spend(node *yaml.Node) bool { return b.spend(node, 1, 0) == nil }

// spend walks the tree with aliases expanded. via is the line of the outermost
// alias on the way, which is the one to blame.
func (b *Budget) spend(node *yaml.Node, depth, via int) *Fault {
	if node.Kind == yaml.AliasNode && via == 0 {
		via = node.Line
	}
	node = Resolve(node)
	line := node.Line
	if via != 0 {
		line = via
	}
	b.values++
	b.text += len(node.Value)
	switch {
	case depth > MaxDepth:
		return tooDeep(line)
	case b.values > MaxValues:
		return tooManyValues(line)
	case b.text > MaxExpandedText:
		return &Fault{
			line,
			fmt.Sprintf("aliases expand to more than the limit of %d MiB", MaxExpandedText>>20),
			"repeat less through aliases",
		}
	}
	for _, child := range node.Content {
		if fault := b.spend(child, depth+1, via); fault != nil {
			return fault
		}
	}
	return nil
}

func tooDeep(line int) *Fault {
	return &Fault{
		line,
		fmt.Sprintf("nesting goes past the limit of %d levels", MaxDepth),
		"flatten it, and check that no alias stands inside its own anchor",
	}
}

func tooManyValues(line int) *Fault {
	return &Fault{
		line,
		fmt.Sprintf("the file holds more than the limit of %d values, with aliases expanded", MaxValues),
		"shorten it, or repeat less through aliases",
	}
}
