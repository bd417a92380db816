package spec

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"keelson.dev/keelson/spec/internal/document"
)

// jsonValue is what encoding/json can write: nil, a scalar, a []jsonValue or a jsonObject.
type (
	jsonValue  = any
	jsonObject = map[string]jsonValue
)

const missingKey = "this key is missing"

// walker reads the node tree beside the Go types. It notes the line of every
// key, and gives nil for a value that is absent or that it has rejected.
type walker struct {
	*report
	structs map[reflect.Type]fields
}

func newWalker(r *report) walker { return walker{r, map[reflect.Type]fields{}} }

func (w walker) fields(t reflect.Type) fields {
	known, ok := w.structs[t]
	if !ok {
		known = fieldsOf(t)
		w.structs[t] = known
	}
	return known
}

func (w walker) value(node *yaml.Node, t reflect.Type, at keyPath) jsonValue {
	if !w.legible(node, at) {
		return nil
	}
	switch {
	case t == reflect.TypeFor[json.RawMessage]():
		return w.untyped(node, at)
	case t == reflect.TypeFor[Value]() && node.Kind == yaml.MappingNode:
		return w.object(node, reflect.TypeFor[Secret](), at)
	case t == reflect.TypeFor[Values]() && node.Kind == yaml.MappingNode:
		return w.untyped(node, at)
	case t == reflect.TypeFor[Packages]() && node.Kind != yaml.MappingNode:
		return w.packagesForAll(node, at)
	case t == reflect.TypeFor[Ranges]():
		return w.ranges(node, t, at)
	case t.Kind() == reflect.Pointer:
		return w.value(node, t.Elem(), at)
	case isScalar(t):
		return w.scalar(node, t, at)
	case t.Kind() == reflect.Slice:
		return w.list(node, t, at)
	case t.Kind() == reflect.Map:
		return w.mapping(node, t, at)
	}
	return w.object(node, t, at)
}

// legible rejects what would be read as something else than its author meant.
func (w walker) legible(node *yaml.Node, at keyPath) bool {
	if fault := document.Illegible(node); fault != nil {
		w.reject(at, fault.Message, fault.Remedy)
		return false
	}
	return true
}

func (w walker) mismatch(node *yaml.Node, want string, t reflect.Type, at keyPath) jsonValue {
	// The value is not shown: it may be a secret in the wrong place.
	w.reject(at, "expected "+want+", found "+document.Describe(node), howToWrite(t))
	return nil
}

// entries lists a map's keys, less those that it rejects.
func (w walker) entries(node *yaml.Node, at keyPath) []document.Entry {
	return slices.DeleteFunc(document.Entries(node), func(entry document.Entry) bool {
		key := entry.Key
		from, merged := w.origins[key]
		if merged {
			w.moved[at.key(key.Value)] = move{from.file, at, from.section}
		}
		if fault := document.Mistyped(key); fault != nil {
			w.addAt(key.Line, at.key(key.Value), fault.Message, fault.Remedy)
			w.unread[at.key(document.Retyped(key.Value))] = true
			return true
		}
		faulty, fault := keyFault(entry, at)
		if fault != nil {
			w.addAt(fault.Line, faulty, fault.Message, fault.Remedy)
		}
		return fault != nil
	})
}

// keyFault says why an entry of the map at a path can be neither merged nor walked.
func keyFault(entry document.Entry, at keyPath) (keyPath, *document.Fault) {
	var message, remedy string
	switch key := entry.Key; {
	case key.Kind != yaml.ScalarNode:
		return at, &document.Fault{
			Line: key.Line, Message: "a key is " + document.Describe(key),
			Remedy: "use plain keys, and fill in any {{ template }} first",
		}
	case document.IsMerge(key):
		message, remedy = "only maps can be merged", "write <<: *ANCHOR, with the anchor on a map"
	case len(key.Value) > maxKeyLength:
		message, remedy = pastLimit(len(key.Value), "bytes in a key", maxKeyLength), "shorten it"
	case entry.Repeats != 0:
		message, remedy = fmt.Sprintf("this key is repeated from line %d", entry.Repeats), "keep one of the two"
	default:
		return at, nil
	}
	return at.key(entry.Key.Value), &document.Fault{Line: entry.Key.Line, Message: message, Remedy: remedy}
}

func (w walker) object(node *yaml.Node, t reflect.Type, at keyPath) jsonValue {
	if node.Kind != yaml.MappingNode {
		return w.shortObject(node, t, at)
	}
	known := w.fields(t)
	object := jsonObject{}
	var unknown []*yaml.Node
	for _, entry := range w.entries(node, at) {
		name := entry.Key.Value
		fieldType, ok := known.types[name]
		switch {
		case !ok && t == reflect.TypeFor[hostPool]() && w.fields(reflect.TypeFor[Host]()).types[name] != nil:
			w.addAt(entry.Key.Line, at.key(name), "only a host can have this key", "move it from the pool to a host")
		case !ok:
			unknown = append(unknown, entry.Key)
		case w.removes(entry):
		case fieldType.Kind() == reflect.Pointer && !isScalar(fieldType.Elem()) && isBlank(entry.Value):
			// The key alone turns a feature on, so silence could mean either.
			w.lines[at.key(name)] = entry.Key.Line
			w.reject(at.key(name), "nothing follows this key", howToFill(fieldType.Elem()))
		case !isAbsent(entry.Value, fieldType):
			w.lines[at.key(name)] = entry.Key.Line
			object[name] = w.value(entry.Value, fieldType, at.key(name))
		case slices.Contains(known.required, name):
			w.lines[at.key(name)] = entry.Key.Line
			w.reject(at.key(name), "this key is required, and is empty", howToAdd(at.key(name), fieldType))
		}
	}
	for _, key := range unknown {
		w.unknownKey(key, known.names, at)
	}
	for _, name := range known.required {
		if !w.given(at.key(name)) {
			w.reject(at.key(name), missingKey, howToAdd(at.key(name), known.types[name]))
		}
	}
	return object
}

func (w walker) shortObject(node *yaml.Node, t reflect.Type, at keyPath) jsonValue {
	short, ok := reflect.Zero(t).Interface().(shorthand)
	if !ok || node.Kind != yaml.ScalarNode || node.Value == "" {
		return w.mismatch(node, "a map", t, at)
	}
	object := jsonObject{}
	for _, key := range short.shorthandKeys() {
		object[key] = node.Value
	}
	return object
}

// removes reports whether the entry is a null that stands for a key which is left out.
func (w walker) removes(entry document.Entry) bool { return w.origins[entry.Key].removes }

func isBlank(node *yaml.Node) bool { return document.IsNull(node) && node.Value == "" }

// isAbsent reports whether a field's value says as much as leaving the key out.
func isAbsent(node *yaml.Node, t reflect.Type) bool {
	switch node.Kind {
	case yaml.ScalarNode:
		return node.Value == "" || document.IsNull(node)
	case yaml.SequenceNode:
		return len(node.Content) == 0 && (t.Kind() == reflect.Slice || t == reflect.TypeFor[Ranges]())
	}
	return false
}

func (w walker) unknownKey(key *yaml.Node, known []string, at keyPath) {
	message, remedy := "unknown key", "use "+oneOf(known)
	if strings.Contains(key.Value, ":") {
		name, _, _ := strings.Cut(key.Value, ":")
		w.addSqueezed(key.Line, at, key.Value)
		w.unread[at.key(name)] = true
		return
	}
	if meant, ok := closest(key.Value, known); ok {
		remedy = "did you mean " + quote(meant) + "?"
		if strings.EqualFold(meant, key.Value) {
			message = "unknown key, since letter case matters"
		}
		if !w.given(at.key(meant)) {
			w.unread[at.key(meant)] = true
		}
	} else if owner, ok := nestedKey(key.Value, known); ok {
		remedy = "put it under " + owner + ":"
	}
	w.addAt(key.Line, at.key(key.Value), message, remedy)
}

// nestedKey finds the section for a login setting that was written beside it.
func nestedKey(name string, known []string) (string, bool) {
	return "ssh", slices.Contains(known, "ssh") && slices.Contains(fieldsOf(reflect.TypeFor[SSH]()).names, name)
}

func (w walker) mapping(node *yaml.Node, t reflect.Type, at keyPath) jsonValue {
	if node.Kind != yaml.MappingNode {
		return w.mismatch(node, "a map", t, at)
	}
	keys, restricted := reflect.Zero(t.Key()).Interface().(enum)
	object := jsonObject{}
	for _, entry := range w.entries(node, at) {
		name := entry.Key.Value
		switch {
		case restricted && !slices.Contains(keys.choices(), name):
			w.unknownKey(entry.Key, keys.choices(), at)
		case restricted && document.IsNull(entry.Value), w.removes(entry):
		case t == reflect.TypeFor[Sysctls]() && isBlank(entry.Value):
			w.addSysctlWithoutValue(entry.Key, at)
		case t == reflect.TypeFor[Sysctls]() && document.IsNull(entry.Value):
		default:
			w.lines[at.key(name)] = entry.Key.Line
			object[name] = w.value(entry.Value, t.Elem(), at.key(name))
		}
	}
	if len(object) == 0 {
		return nil
	}
	return object
}

func (w walker) addSysctlWithoutValue(key *yaml.Node, at keyPath) {
	if strings.ContainsAny(key.Value, ":=") {
		w.addAt(key.Line, at.key(key.Value), "this is no NAME: VALUE pair", howToWrite(reflect.TypeFor[Sysctls]()))
		return
	}
	w.addAt(key.Line, at.key(key.Value), "this key has no value", `give it one, or write "" for an empty one`)
}

// packagesForAll reads a list in the place of Packages, which stands for its key all.
func (w walker) packagesForAll(node *yaml.Node, at keyPath) jsonValue {
	all, written := at.key("all"), w.placeOf(at)
	w.lines[all], w.moved[all] = written.line, move{written.file, all, written.key}
	if isAbsent(node, reflect.TypeFor[[]Package]()) {
		return nil
	}
	return jsonObject{"all": w.list(node, reflect.TypeFor[[]Package](), all)}
}

func (w walker) list(node *yaml.Node, t reflect.Type, at keyPath) jsonValue {
	_, short := reflect.Zero(t.Elem()).Interface().(shorthand)
	switch {
	case document.IsNull(node), node.Kind == yaml.SequenceNode && len(node.Content) == 0:
		w.reject(at, "this key has no value", howToWrite(t))
		return nil
	case node.Kind == yaml.ScalarNode && (short || isScalar(t.Elem())):
		return []jsonValue{w.value(node, t.Elem(), at)}
	case node.Kind == yaml.MappingNode && t.Elem() == reflect.TypeFor[Values]():
		return []jsonValue{w.value(node, t.Elem(), at)}
	case node.Kind != yaml.SequenceNode:
		return w.mismatch(node, "a list", t, at)
	}
	items := make([]jsonValue, len(node.Content))
	for i, item := range node.Content {
		w.lines[at.index(i)] = item.Line
		item = document.Resolve(item)
		if document.IsNull(item) {
			w.reject(at.index(i), "this item is empty", "fill it in or delete it")
			continue
		}
		items[i] = w.value(item, t.Elem(), at.index(i))
	}
	return items
}

func pastLimit(count int, what string, limit int) string {
	return fmt.Sprintf("%d %s are more than the limit of %d", count, what, limit)
}
