package document

import (
	"strings"

	"go.yaml.in/yaml/v3"
)

// Resolve follows an alias to its anchor.
func Resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// IsNull reports whether the node is null, ~ or nothing.
func IsNull(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null"
}

// Describe names a node's shape, and does not show its text.
func Describe(node *yaml.Node) string {
	switch {
	case node.Kind == yaml.MappingNode:
		return "a map"
	case node.Kind == yaml.SequenceNode:
		return "a list"
	case IsNull(node):
		return "nothing"
	}
	return "a single value"
}

// ParseBool reads the words that YAML 1.1 takes for true and false, in any case.
func ParseBool(text string) (truth, ok bool) {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, true
	case "false", "no", "off":
		return false, true
	}
	return false, false
}

// Entry is a key of a map with its value, aliases resolved.
type Entry struct {
	Key, Value *yaml.Node
	// Repeats is the line at which the same map gave this key before, or zero.
	Repeats int
}

// Entries lists a map's own keys and then those that merge keys add. A merge
// key whose value is not a map, nor a list of maps, stays as an entry.
func Entries(mapping *yaml.Node) []Entry {
	var entries []Entry
	var merged []*yaml.Node
	seen := map[string]int{}
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		key, value := Resolve(mapping.Content[i]), Resolve(mapping.Content[i+1])
		if sources, ok := mergeSources(key, value); ok {
			merged = append(merged, sources...)
			continue
		}
		entries = append(entries, Entry{key, value, seen[key.Value]})
		if seen[key.Value] == 0 {
			seen[key.Value] = key.Line
		}
	}
	for _, source := range merged {
		for _, entry := range Entries(source) {
			if seen[entry.Key.Value] == 0 || entry.Repeats != 0 {
				seen[entry.Key.Value] = entry.Key.Line
				entries = append(entries, entry)
			}
		}
	}
	return entries
}

// IsMerge reports whether the key is <<.
func IsMerge(key *yaml.Node) bool {
	return key.Kind == yaml.ScalarNode && key.ShortTag() == "!!merge"
}

func mergeSources(key, value *yaml.Node) ([]*yaml.Node, bool) {
	if !IsMerge(key) {
		return nil, false
	}
	if value.Kind != yaml.SequenceNode {
		return []*yaml.Node{value}, value.Kind == yaml.MappingNode
	}
	sources := make([]*yaml.Node, len(value.Content))
	for i, item := range value.Content {
		sources[i] = Resolve(item)
		if sources[i].Kind != yaml.MappingNode {
			return nil, false
		}
	}
	return sources, true
}
