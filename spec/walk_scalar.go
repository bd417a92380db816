package spec

import (
	"encoding"
	"encoding/json"
	"math"
	"net/netip"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"keelson.dev/keelson/spec/internal/document"
)

func isScalar(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Struct:
		return t == reflect.TypeFor[Value]() || t == reflect.TypeFor[Values]() || t == reflect.TypeFor[Ranges]() ||
			reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
	case reflect.Slice, reflect.Map, reflect.Pointer:
		return false
	}
	return true
}

// scalar reads the text as it was typed, by the field's type and not by YAML's guess.
func (w walker) scalar(node *yaml.Node, t reflect.Type, at keyPath) jsonValue {
	if node.Kind != yaml.ScalarNode {
		return w.mismatch(node, "a single value", t, at)
	}
	text := node.Value
	switch target := reflect.New(t).Interface().(type) {
	case enum:
		return w.choice(text, target.choices(), at)
	case encoding.TextUnmarshaler:
		if err := target.UnmarshalText([]byte(text)); err != nil {
			w.reject(at, whyUnreadable(target, text, err), howToWriteAt(at, t))
			return nil
		}
	case *int:
		number, err := strconv.ParseInt(text, 10, 32)
		if err != nil {
			w.reject(at, quote(text)+" is not a whole number of a usable size", howToWrite(t))
			return nil
		}
		return number
	case *bool:
		truth, ok := document.ParseBool(text)
		if !ok {
			w.reject(at, quote(text)+" is neither true nor false", howToWrite(t))
			return nil
		}
		return truth
	}
	return text
}

func whyUnreadable(target encoding.TextUnmarshaler, text string, err error) string {
	if _, isAddress := target.(*netip.Addr); isAddress {
		return quote(text) + " is not an IP address"
	}
	return strings.Replace(err.Error(), strconv.Quote(text), quote(text), 1)
}

func (w walker) choice(text string, choices []string, at keyPath) jsonValue {
	for _, choice := range choices {
		if strings.EqualFold(text, choice) {
			return choice
		}
	}
	remedy := "use " + oneOf(choices)
	if strings.Contains(text, ",") {
		remedy += ", and put brackets round a list"
	} else if meant, ok := closest(text, choices); ok {
		remedy = "did you mean " + quote(meant) + "?"
	}
	w.reject(at, "unknown value "+quote(text), remedy)
	return nil
}

// untyped reads a part of a component's configuration or of a chart's values, whose types only YAML can tell.
func (w walker) untyped(node *yaml.Node, at keyPath) jsonValue {
	raw := reflect.TypeFor[json.RawMessage]()
	switch node.Kind {
	case yaml.MappingNode:
		object := jsonObject{}
		for _, entry := range slices.DeleteFunc(w.entries(node, at), w.removes) {
			w.lines[at.key(entry.Key.Value)] = entry.Key.Line
			object[entry.Key.Value] = w.value(entry.Value, raw, at.key(entry.Key.Value))
		}
		return object
	case yaml.SequenceNode:
		items := make([]jsonValue, len(node.Content))
		for i, item := range node.Content {
			w.lines[at.index(i)] = item.Line
			items[i] = w.value(document.Resolve(item), raw, at.index(i))
		}
		return items
	}
	// Kubernetes reads YAML 1.1, in which a bare yes or off is a boolean too.
	if truth, ok := document.ParseBool(node.Value); ok && node.Style == 0 {
		return truth
	}
	switch node.ShortTag() {
	case "!!null", "!!bool", "!!int", "!!float":
		var value jsonValue
		err := node.Decode(&value)
		if number, ok := value.(float64); err != nil || ok && (math.IsNaN(number) || math.IsInf(number, 0)) {
			w.reject(at, quote(node.Value)+" cannot stand in a configuration file",
				"write a finite number, or put quotes round text")
			return nil
		}
		return value
	}
	return node.Value
}
