package source

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	kubeyaml "sigs.k8s.io/yaml"

	"keelson.dev/keelson/spec/internal/document"
)

// maxText limits a value that is read, since one may be used once for each host. Keys and manifests are never read.
const maxText = 8 << 10

// Value is a place in the file. One that the file lacks reads as empty, and one
// of the wrong shape reads as empty and leaves a fault.
type Value struct {
	file   *File
	parent *Value
	// name is empty for an item of a list, which has an index.
	name        string
	index, line int
	node        *yaml.Node
	// earlier holds the maps that the same key had before this one.
	earlier                []*yaml.Node
	children               []*Value
	byName                 map[string]*Value
	opened, taken, refused bool
}

// Name is the last part of the key, as typed.
func (v *Value) Name() string { return v.name }

// Line is zero where the file does not have the key.
func (v *Value) Line() int { return v.line }

// plainName stops where a value may have slipped into a key, as in --token=abc.
var plainName = regexp.MustCompile(`^[-\w./]{0,80}`)

// Key is the path from the top of the file, fit to be shown.
func (v *Value) Key() string {
	switch {
	case v.parent == nil:
		return ""
	case v.name == "":
		return v.parent.Key() + "[" + strconv.Itoa(v.index) + "]"
	}
	name := plainName.FindString(v.name)
	if name != v.name {
		name += "…"
	}
	if above := v.parent.Key(); above != "" {
		return above + "." + name
	}
	return name
}

// Refuse records why the file cannot be converted. Only a value's first fault counts.
func (v *Value) Refuse(message, remedy string) {
	line := 0
	for at := v; at != nil; at = at.parent {
		if at.refused && (at == v || v.node == nil) {
			return
		}
		if line == 0 {
			line = at.line
		}
	}
	v.refused = true
	v.file.Faults = append(v.file.Faults, Remark{line, v.Key(), message, remedy})
}

// Note tells the user something about the value, which then counts as read.
func (v *Value) Note(message, remedy string) {
	v.taken = true
	v.note(message, remedy)
}

func (v *Value) note(message, remedy string) {
	v.file.notes = append(v.file.notes, Remark{v.line, v.Key(), message, remedy})
}

// Take counts the value as read, with all that it holds.
func (v *Value) Take() { v.taken = true }

// Blank reports whether the value holds only what generated files write for "the default".
func (v *Value) Blank() bool {
	return v.node == nil || blank(v.node) && !slices.ContainsFunc(v.earlier, saysSomething)
}

func saysSomething(node *yaml.Node) bool { return !blank(node) }

func blank(node *yaml.Node) bool {
	switch node = document.Resolve(node); node.Kind {
	case yaml.MappingNode:
		return !slices.ContainsFunc(document.Entries(node), func(entry document.Entry) bool {
			return saysSomething(entry.Value)
		})
	case yaml.SequenceNode:
		return !slices.ContainsFunc(node.Content, saysSomething)
	}
	return document.IsNull(node) || slices.Contains([]string{"", "0", "false"}, strings.ToLower(node.Value))
}

func (v *Value) absent() bool {
	return v.node == nil || v.node.Kind == yaml.ScalarNode && v.node.Style&yaml.TaggedStyle == 0 &&
		(v.node.Value == "" || document.IsNull(v.node))
}

// is reports whether the value has the shape, and refuses one that has another.
func (v *Value) is(kind yaml.Kind, shape string) bool {
	if v.absent() {
		return false
	}
	switch fault := document.Illegible(v.node); {
	case fault != nil:
		v.Refuse(fault.Message, fault.Remedy)
	case len(v.node.Value) > maxText:
		v.Refuse(fmt.Sprintf("this is longer than the limit of %d KiB for one value", maxText>>10),
			"check that its quotes are closed")
	case v.node.Kind == yaml.ScalarNode && v.node.Style == 0 && strings.Contains(" "+v.node.Value, " // "):
		v.Refuse("// does not start a comment", "use #, or delete the rest of the line")
	case v.node.Kind != kind:
		v.Refuse("expected "+shape+", found "+document.Describe(v.node),
			"check the indentation, and fill in any {{ template }} first")
	default:
		return true
	}
	return false
}

// Text reads a scalar as it was typed, without spaces round it. A null is empty.
func (v *Value) Text() string {
	v.taken = true
	if !v.is(yaml.ScalarNode, "a single value") {
		return ""
	}
	return strings.TrimSpace(v.node.Value)
}

// YAML reads a map as a document of its own, with its aliases resolved and its keys sorted.
func (v *Value) YAML() string {
	v.taken = true
	if !v.is(yaml.MappingNode, "a map") || len(v.node.Content) == 0 {
		return ""
	}
	var tree map[string]any
	err := v.node.Decode(&tree)
	text, unfit := kubeyaml.Marshal(tree)
	if err != nil || unfit != nil {
		// The errors may quote a value.
		v.Refuse("Kubernetes could not read this", "give each key once, and as plain text")
		return ""
	}
	return string(text)
}

// IsMap tells the shape, and reads nothing.
func (v *Value) IsMap() bool { return v.node != nil && v.node.Kind == yaml.MappingNode }

// Int reads a whole number that is not negative.
func (v *Value) Int() int {
	text := v.Text()
	number, err := strconv.ParseUint(text, 10, 31)
	if err != nil && text != "" {
		v.Refuse("this is not a whole number of a usable size", "write it in digits alone")
		return 0
	}
	return int(number)
}

// Bool reads true or false.
func (v *Value) Bool(otherwise bool) bool {
	text := v.Text()
	truth, ok := document.ParseBool(text)
	if !ok && text != "" {
		v.Refuse("this is neither true nor false", "write one of the two")
	}
	return truth || !ok && otherwise
}

// Items reads a list. A single value stands for a list of one, and empty items are left out.
func (v *Value) Items() []*Value {
	if !v.absent() && v.node.Kind == yaml.ScalarNode {
		return []*Value{v}
	}
	if !v.opened && v.is(yaml.SequenceNode, "a list") {
		for i, node := range v.node.Content {
			item := (&Value{file: v.file, parent: v, index: i, line: node.Line, node: document.Resolve(node)})
			if !item.absent() {
				v.children = append(v.children, item)
			}
		}
	}
	v.opened = true
	return v.children
}

// Get descends through maps.
func (v *Value) Get(names ...string) *Value {
	for _, name := range names {
		v.Fields()
		child := v.byName[name]
		if child == nil {
			child = &Value{file: v.file, parent: v, name: name}
		}
		v = child
	}
	return v
}

// Fields reads a map, in the file's order.
func (v *Value) Fields() []*Value {
	if !v.opened && v.is(yaml.MappingNode, "a map") {
		v.byName = map[string]*Value{}
		for _, node := range append(v.earlier, v.node) {
			firstLines := map[string]int{}
			for _, entry := range document.Entries(node) {
				if entry.Repeats == 0 {
					firstLines[entry.Key.Value] = entry.Key.Line
				}
				// A repeat inside an anchor is void where the map overrides that key.
				if entry.Repeats == 0 || entry.Repeats == firstLines[entry.Key.Value] {
					v.addField(entry)
				}
			}
		}
	}
	v.opened = true
	return v.children
}

// addField treats a repeated key as the installers' YAML readers do: maps are merged, and otherwise the last value
// counts.
func (v *Value) addField(entry document.Entry) {
	key := entry.Key
	field := &Value{file: v.file, parent: v, name: key.Value, line: key.Line, node: entry.Value}
	if fault := keyFault(entry); fault != nil {
		v.refused = true
		v.file.Faults = append(v.file.Faults, Remark{key.Line, v.Key(), fault.Message, fault.Remedy})
		return
	}
	first := v.byName[key.Value]
	if first == nil {
		v.byName[key.Value] = field
		v.children = append(v.children, field)
		return
	}
	message := fmt.Sprintf("this key is repeated, and its value on line %d is not carried", first.line)
	if first.node.Kind == yaml.MappingNode && field.node.Kind == yaml.MappingNode {
		message = fmt.Sprintf("this key is repeated, and was merged with the one on line %d", first.line)
		field.earlier = first.earlier
		field.earlier = append(field.earlier, first.node)
	}
	*first = *field
	first.note(message, "check that the result is what you meant")
}

func keyFault(entry document.Entry) *document.Fault {
	switch key := entry.Key; {
	case key.Kind != yaml.ScalarNode || key.Value == "":
		return &document.Fault{
			Message: "a key is not plain text", Remedy: "use plain keys, and fill in any {{ template }} first",
		}
	case document.IsMerge(key):
		return &document.Fault{
			Message: "only maps can be merged", Remedy: "write <<: *ANCHOR, with the anchor on a map",
		}
	// An inventory's range of hosts, such as node[1:9], has one.
	case strings.Contains(key.Value, ":") && !strings.Contains(key.Value, "[") && document.IsNull(entry.Value):
		return &document.Fault{Message: "no space follows a colon", Remedy: "add one"}
	}
	return document.Mistyped(entry.Key)
}
