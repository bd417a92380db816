package spec

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"keelson.dev/keelson/spec/internal/document"
)

// Text writes the cluster as a person would, with short lists and items on one line each.
func (c *Cluster) Text() ([]byte, error) {
	data, err := json.Marshal(c)
	if err != nil {
		return nil, err
	}
	var root yaml.Node
	if err := yaml.Unmarshal(data, &root); err != nil {
		return nil, err
	}
	restyle(&root, "")
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := encoder.Encode(&root); err != nil {
		return nil, err
	}
	return text.Bytes(), nil
}

// oneLine is the most text that a list or an item may have on one line.
const oneLine = 70

// blockText is what a literal block gives back unchanged.
var blockText = regexp.MustCompile(`^\S.*\n`)

// restyle takes JSON's brackets and quotes off a node, and returns the length of its text.
func restyle(node *yaml.Node, key string) (length int) {
	node.Style = 0
	if node.Kind == yaml.ScalarNode {
		_, likeBool := document.ParseBool(node.Value)
		switch {
		case blockText.MatchString(node.Value):
			node.Style = yaml.LiteralStyle
			return oneLine
		case node.Tag == "!!str" && (likeBool || strings.Contains(node.Value, "\n")):
			node.Style = yaml.DoubleQuotedStyle
		}
		return len(node.Value)
	}
	for i, child := range node.Content {
		childKey := ""
		if node.Kind == yaml.MappingNode && i%2 == 1 {
			childKey = node.Content[i-1].Value
		}
		if key == "extraArgs" && len(child.Content) == 1 {
			*child = *child.Content[0]
		}
		childLength := restyle(child, childKey)
		length += childLength
		if node.Kind == yaml.SequenceNode && childLength < oneLine && !hasMap(child.Content) {
			child.Style |= yaml.FlowStyle
		}
	}
	if node.Kind == yaml.SequenceNode && length < oneLine && !hasMap(node.Content) {
		node.Style = yaml.FlowStyle
	}
	return length
}

func hasMap(nodes []*yaml.Node) bool {
	return slices.ContainsFunc(nodes, func(node *yaml.Node) bool {
		return node.Kind == yaml.MappingNode || hasMap(node.Content)
	})
}
