package spec

import (
	"encoding/json"
	"net/netip"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// rule is the part of JSON Schema, draft 7, that the cluster file needs. Editors know that draft best.
type rule struct {
	Draft       string          `json:"$schema,omitempty"`
	Ref         string          `json:"$ref,omitempty"`
	Title       string          `json:"title,omitempty"`
	Description string          `json:"description,omitempty"`
	Default     json.RawMessage `json:"default,omitempty"`
	Type        []string        `json:"type,omitempty"`
	Enum        []string        `json:"enum,omitempty"`
	Pattern     string          `json:"pattern,omitempty"`
	MaxLength   *int            `json:"maxLength,omitempty"`
	Minimum     int             `json:"minimum,omitempty"`
	Maximum     int             `json:"maximum,omitempty"`
	Items       *rule           `json:"items,omitempty"`
	MinItems    int             `json:"minItems,omitempty"`
	MaxItems    int             `json:"maxItems,omitempty"`
	Required    []string        `json:"required,omitempty"`
	Properties  map[string]rule `json:"properties,omitempty"`
	ByPattern   map[string]rule `json:"patternProperties,omitempty"`
	// Others is a rule, or false.
	Others      json.RawMessage `json:"additionalProperties,omitempty"`
	Not         *rule           `json:"not,omitempty"`
	If          *rule           `json:"if,omitempty"`
	Then        *rule           `json:"then,omitempty"`
	AllOf       []rule          `json:"allOf,omitempty"`
	AnyOf       []rule          `json:"anyOf,omitempty"`
	Definitions map[string]rule `json:"definitions,omitempty"`
}

func ofType(types ...string) rule  { return rule{Type: types} }
func matching(pattern string) rule { return rule{Type: []string{"string"}, Pattern: pattern} }
func definedAs(name string) rule   { return rule{Ref: "#/definitions/" + name} }

func either(rules ...rule) (joined rule) {
	for _, one := range rules {
		if one.AnyOf == nil {
			one.AnyOf = []rule{one}
		}
		joined.AnyOf = append(joined.AnyOf, one.AnyOf...)
	}
	return joined
}

func wholeNumber(most int, quoted string) rule {
	return either(rule{Type: []string{"integer"}, Minimum: 1, Maximum: most}, matching(quoted))
}

// inAnyCase spells both cases out, since a schema's patterns have no flags.
func inAnyCase(words ...string) rule {
	return matching("^(" + regexp.MustCompile(`\pL`).ReplaceAllStringFunc(strings.Join(words, "|"),
		func(letter string) string {
			return "[" + strings.ToLower(letter) + strings.ToUpper(letter) + "]"
		}) + ")$")
}

const quotedNumber = `^\+?[0-9]+$`

// plainText allows what YAML takes for a number or a boolean, which Parse keeps as typed.
func plainText(pattern string) rule {
	return rule{Type: []string{"string", "number", "boolean"}, Pattern: pattern}
}

// scalarForm is a type that is written as one value: its word in the reference, and its rule.
type scalarForm struct {
	word string
	rule rule
}

var scalarForms = map[reflect.Type]scalarForm{
	reflect.TypeFor[string](): {"text", plainText("")},
	reflect.TypeFor[int]():    {"number", wholeNumber(0, quotedNumber)},
	reflect.TypeFor[bool](): {
		"boolean", either(ofType("boolean"), inAnyCase("true", "false", "yes", "no", "on", "off")),
	},
	reflect.TypeFor[Version]():    {"version", matching(`^[vV]?[0-9]+\.[0-9]+\.[0-9]+$`)},
	reflect.TypeFor[Duration]():   {"duration", matching(`^\+?([0-9.]+(ns|us|µs|μs|ms|s|m|h))+$`)},
	reflect.TypeFor[Share]():      {"share", wholeNumber(0, `^\+?[0-9]+%?$`)},
	reflect.TypeFor[TimeOfDay]():  {"time", matching(`^([01]?[0-9]|2[0-3]):[0-5][0-9]$`)},
	reflect.TypeFor[netip.Addr](): {"address", matching(`^([0-9]+(\.[0-9]+){3}|.*:.*)$`)},
	reflect.TypeFor[Ranges](): {"ranges", either(
		matching(`^ *[0-9]+(\.[0-9]+){3}/[0-9]+ *(,.*:.*/[0-9]+ *)?$`),
		rule{Type: []string{"array"}, Items: new(matching(`^.*[.:].*/[0-9]+ *$`)), MaxItems: 2},
	)},
}

// narrowerRules are for keys that take less than their type does.
var narrowerRules = map[string]rule{
	"Cluster.APIVersion": {Enum: []string{APIVersion}},
	"Cluster.Kind":       {Enum: []string{Kind}},
	"Cluster.Name":       plainText(strings.ReplaceAll(dnsLabel.String(), "a-z", "A-Za-z")),
	"Host.Name":          plainText(`^[A-Za-z0-9]([-.A-Za-z0-9]{0,61}[A-Za-z0-9])?$`),
	"SSH.Port":           wholeNumber(65535, quotedNumber),
	"API.Port":           wholeNumber(65535, quotedNumber),
	"Secret.FromEnv":     matching("^" + SecretPrefix + `\w+$`),
	"File.FromEnv":       matching("^" + SecretPrefix + `\w+$`),
}

// alternativeKeys are those of which a section needs one.
var alternativeKeys = map[string][]string{
	"File": {"source", "content", "fromEnv"},
	"Hook": {"run", "script"}, "Proxy": {"http", "https"}, "Package": {"debian", "rhel"},
	"Addon": {"path", "chart"}, "Host": {"roles", "pool"},
}

// schemaMaker follows the walker, type by type.
type schemaMaker struct {
	*testing.T
	comments    fieldComments
	definitions map[string]rule
	// inheritable has the sections whose keys may come from several files.
	inheritable map[reflect.Type]bool
}

func (m schemaMaker) value(shape reflect.Type) rule {
	if form, known := scalarForms[shape]; known {
		return m.define(form.word, form.rule)
	}
	switch {
	case shape == reflect.TypeFor[Value]():
		return either(m.value(reflect.TypeFor[string]()), m.value(reflect.TypeFor[Secret]()))
	case shape == reflect.TypeFor[Values]():
		return either(m.value(reflect.TypeFor[string]()), ofType("object"))
	case shape == reflect.TypeFor[Packages]():
		return either(m.define(shape.Name(), m.section(shape)), m.list(reflect.TypeFor[Package](), 0))
	case shape.Kind() == reflect.Pointer:
		return m.value(shape.Elem())
	case choicesOf(shape) != nil:
		return m.define(shape.Name(), either(rule{Enum: choicesOf(shape)}, inAnyCase(choicesOf(shape)...)))
	case isScalar(shape):
		m.Fatalf("the schema does not know how a %s is written; add it to scalarForms", shape)
	case shape.Kind() == reflect.Slice:
		return m.list(shape.Elem(), 1)
	case shape.Kind() == reflect.Map:
		return m.mapping(shape)
	}
	return m.define(shape.Name(), m.section(shape))
}

func (m schemaMaker) define(name string, defined rule) rule {
	m.definitions[name] = defined
	return definedAs(name)
}

func isShorthand(shape reflect.Type) bool { return shape.Implements(reflect.TypeFor[shorthand]()) }

// list lets a single value stand without brackets.
func (m schemaMaker) list(item reflect.Type, least int) rule {
	each := m.value(item)
	if isShorthand(item) {
		each = either(each, definedAs("text"))
	}
	list := rule{Type: []string{"array"}, Items: &each, MinItems: least}
	switch {
	case isShorthand(item):
		return either(list, definedAs("text"))
	case isScalar(item):
		return either(list, each)
	}
	return list
}

func (m schemaMaker) mapping(shape reflect.Type) rule {
	mapping := ofType("object")
	if shape.Elem() == reflect.TypeFor[json.RawMessage]() {
		return mapping
	}
	each := either(m.value(shape.Elem()), ofType("null"))
	if choicesOf(shape.Key()) == nil {
		mapping.Others = m.encode(each)
		return mapping
	}
	mapping.Properties, mapping.Others = map[string]rule{}, m.encode(false)
	for _, name := range choicesOf(shape.Key()) {
		each.Description = "Settings for " + name + "."
		mapping.Properties[name] = each
	}
	return m.define(shape.Name(), mapping)
}

func (m schemaMaker) section(shape reflect.Type) rule {
	section := rule{Type: []string{"object"}, Properties: map[string]rule{}, Others: m.encode(false)}
	for _, key := range m.comments.keysOf(shape) {
		section.Properties[key.name] = m.property(key, m.inheritable[shape] || key.id == "Host.Roles")
	}
	if !m.inheritable[shape] {
		needs := m.needs(shape)
		section.Required, section.AnyOf = needs.Required, needs.AnyOf
	}
	return section
}

// needs has the keys that a section cannot do without.
func (m schemaMaker) needs(shape reflect.Type) (needs rule) {
	alternatives := alternativeKeys[shape.Name()]
	for _, key := range keysOf(shape) {
		if key.required && !slices.Contains(alternatives, key.name) {
			needs.Required = append(needs.Required, key.name)
		}
	}
	for _, name := range alternatives {
		needs.AnyOf = append(needs.AnyOf, rule{Required: []string{name}})
	}
	return needs
}

// whole has the needs of a section and of those in it, which a file that shares keys with another may leave to that.
func (m schemaMaker) whole(shape reflect.Type) rule {
	m.inheritable[shape] = true
	whole := m.needs(shape)
	whole.Properties = map[string]rule{}
	for _, key := range keysOf(shape) {
		inner := key.field.Type
		if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		if inner.Kind() != reflect.Struct || isScalar(inner) || inner == reflect.TypeFor[Secret]() {
			continue
		}
		if needs := m.whole(inner); len(needs.Required)+len(needs.AnyOf)+len(needs.Properties) > 0 {
			whole.Properties[key.name] = needs
		}
	}
	return whole
}

func (m schemaMaker) property(key describedKey, mayInherit bool) rule {
	property, narrower := narrowerRules[key.id]
	switch {
	case narrower:
	case key.shape.Kind() == reflect.Slice && !key.required:
		property = m.list(key.shape.Elem(), 0)
	default:
		property = m.value(key.shape)
	}
	// A blank key inherits.
	if !key.required || mayInherit {
		property = either(property, m.define("blank", rule{Type: []string{"null", "string"}, MaxLength: new(0)}))
	} else if property.Ref != "" {
		// Draft 7 ignores what stands beside a reference.
		property = rule{AllOf: []rule{property}}
	}
	property.Description = key.meaning
	if key.absent != "" {
		property.Description += " Default: " + key.absent + "."
	}
	if text, literal := key.literalDefault(); literal {
		property.Default = json.RawMessage(text)
		if !json.Valid(property.Default) {
			property.Default = m.encode(text)
		}
	}
	return property
}

func (m schemaMaker) encode(value jsonValue) json.RawMessage {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		m.Fatal(err)
	}
	return data
}

func TestTheSchemaIsCurrent(t *testing.T) {
	m := schemaMaker{t, readFieldComments(t), map[string]rule{}, map[reflect.Type]bool{}}
	whole := m.whole(reflect.TypeFor[Cluster]())
	top := m.section(reflect.TypeFor[Cluster]())
	// A file without a name may be a base.
	top.If, top.Then = &rule{Required: []string{"name"}, Not: &rule{Required: []string{"extends"}}}, &whole
	top.Draft, top.Title = "http://json-schema.org/draft-07/schema#", "Keelson's cluster file"
	top.ByPattern = map[string]rule{"^x-": {Description: "Ignored. A place for YAML anchors."}}
	top.Definitions = m.definitions
	isCurrent(t, "cluster.schema.json", func(string) string { return string(m.encode(top)) + "\n" })
}
