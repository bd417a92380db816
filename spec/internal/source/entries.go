package source

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"keelson.dev/keelson/spec/internal/document"
)

// Entry is a key with a single value, and where it stands.
type Entry struct {
	Line      int
	Key, Text string
	// Top is the top-level key above it, fit to be shown. Parent is the nearest key above it.
	Top, Parent string
	// Beside has the keys of its map, and InList is set where that is an item of a list.
	Beside []string
	InList bool
}

// Entries finds keys by name, in any letter case and at any depth, also where a repeated key hides them.
func (f *File) Entries(names ...string) (found []Entry) {
	var visit func(node *yaml.Node, at Entry)
	visit = func(node *yaml.Node, at Entry) {
		if node.Kind == yaml.SequenceNode {
			at.InList = true
			for _, item := range node.Content {
				visit(item, at)
			}
		}
		if node.Kind != yaml.MappingNode {
			return
		}
		for i := 0; i < len(node.Content); i += 2 {
			at.Beside = append(at.Beside, node.Content[i].Value)
		}
		for i, key := range at.Beside {
			below, value := Entry{Top: at.Top, Parent: key}, node.Content[2*i+1]
			if at.Top == "" {
				below.Top = plainName.FindString(key)
			}
			if slices.Contains(names, strings.ToLower(key)) && !document.IsNull(value) {
				at.Line, at.Key = node.Content[2*i].Line, key
				at.Text = strings.TrimSpace(document.Resolve(value).Value)
				found = append(found, at)
			}
			visit(value, below)
		}
	}
	visit(f.Root.node, Entry{})
	return found
}
