package importer

import (
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"keelson.dev/keelson/spec/internal/document"
)

var (
	iniSection = regexp.MustCompile(`(?m)^[ \t]*\[([-\w.]+)(?::(\w+))?\][ \t]*(?:[#;].*)?$`)
	// iniWord may have spaces inside quotes.
	iniWord = regexp.MustCompile(`(?:[^\s"']|"[^"]*"|'[^']*')+|["']`)
)

// readInventory gives Ansible's INI form the shape of its YAML form. No INI library knows its lines of hosts.
func readInventory(data []byte) (*yaml.Node, *document.Fault) {
	text, fault := document.PlainText(data)
	if fault != nil || !iniSection.Match(text) {
		return document.Read(data)
	}
	root := newMap(1)
	group, part, number := "ungrouped", "hosts", 0
	for line := range strings.Lines(string(text)) {
		number++
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' || line[0] == ';' {
			continue
		}
		if header := iniSection.FindStringSubmatch(line); header != nil {
			group, part = header[1], header[2]
			if part == "" {
				part = "hosts"
			}
			continue
		}
		section := mapUnder(mapUnder(root, group, number), part, number)
		if !addLine(section, part, line, number) {
			return nil, &document.Fault{
				Line: number, Message: "this is not a line of an inventory",
				Remedy: "write [GROUP], NAME=VALUE under [GROUP:vars], or a host's name and then NAME=VALUE",
			}
		}
	}
	return root, nil
}

func addLine(section *yaml.Node, part, line string, number int) bool {
	if part == "vars" {
		return addVariable(section, line, number)
	}
	words := iniWord.FindAllString(line, -1)
	if strings.Contains(words[0], "=") || strings.HasPrefix(words[0], "[") {
		return false
	}
	member := newMap(number)
	section.Content = append(section.Content, newText(words[0], number), member)
	for _, word := range words[1:] {
		if word[0] == '#' {
			break
		}
		if !addVariable(member, word, number) {
			return false
		}
	}
	return true
}

func addVariable(to *yaml.Node, text string, number int) bool {
	name, value, paired := strings.Cut(text, "=")
	value = strings.TrimSpace(value)
	if quoted := len(value) > 1 && (value[0] == '"' || value[0] == '\''); quoted && value[len(value)-1] == value[0] {
		value = value[1 : len(value)-1]
	}
	node := newText(value, number)
	// Python's lists and maps are YAML's too.
	if strings.HasPrefix(value, "[") || strings.HasPrefix(value, "{") && !isTemplate(value) {
		if parsed, fault := document.Read([]byte(value)); fault == nil {
			node = onLine(parsed, number)
		}
	}
	to.Content = append(to.Content, newText(strings.TrimSpace(name), number), node)
	return paired
}

func newMap(line int) *yaml.Node { return &yaml.Node{Kind: yaml.MappingNode, Line: line} }

func newText(text string, line int) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Tag: "!!str", Value: text, Line: line}
}

func onLine(node *yaml.Node, line int) *yaml.Node {
	node.Line = line
	for _, child := range node.Content {
		onLine(child, line)
	}
	return node
}

// mapUnder adds the map if need be. It looks from the end, where the section in hand is.
func mapUnder(parent *yaml.Node, key string, line int) *yaml.Node {
	for i := len(parent.Content) - 2; i >= 0; i -= 2 {
		if parent.Content[i].Value == key {
			return parent.Content[i+1]
		}
	}
	parent.Content = append(parent.Content, newText(key, line), newMap(line))
	return parent.Content[len(parent.Content)-1]
}
