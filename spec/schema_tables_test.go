package spec

import (
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"testing"
)

// keyTable is a mark and the table below it. A key goes to the mark that
// matches most of its path, or else to ".". A mark that ends in a dot is left out of its keys' names.
var keyTable = regexp.MustCompile(`<!-- keys: (\S+) -->\n\n(\|.*\n)+`)

func TestTheReferencesTablesAreCurrent(t *testing.T) {
	keys := readFieldComments(t).everyKey()
	isCurrent(t, "../docs/cluster-file.md", func(page string) string {
		var marks []string
		for _, found := range keyTable.FindAllStringSubmatch(page, -1) {
			marks = append(marks, found[1])
		}
		rows := map[string]string{}
		for i, key := range keys {
			// The rows of a plain section's keys stand for it.
			opened := i+1 < len(keys) && strings.HasPrefix(keys[i+1].path, key.path+".")
			if opened && key.shape.Kind() == reflect.Struct && key.shape != reflect.TypeFor[Secret]() ||
				key.id == "Secret.FromEnv" {
				continue
			}
			mark := markFor(key.path, marks)
			rows[mark] += key.row(mark)
		}
		if len(rows) != len(marks) {
			t.Fatalf("the page has the marks %q, and keys for %d tables", marks, len(rows))
		}
		return keyTable.ReplaceAllStringFunc(page, func(table string) string {
			mark := keyTable.FindStringSubmatch(table)[1]
			return "<!-- keys: " + mark + " -->\n\n| Key | Type | Default | Meaning |\n|---|---|---|---|\n" + rows[mark]
		})
	})
}

func markFor(path string, marks []string) string {
	best := "."
	for _, mark := range marks {
		if strings.HasPrefix(path, strings.TrimSuffix(mark, ".")+".") && len(mark) > len(best) {
			best = mark
		}
	}
	return best
}

func (k placedKey) row(mark string) string {
	if strings.HasSuffix(mark, ".") {
		k.path = strings.TrimPrefix(k.path, mark)
	}
	if k.required {
		k.absent = "required"
	}
	return strings.ReplaceAll(fmt.Sprintf("| `%s` | %s | %s | %s |\n",
		k.path, typeInWords(k.shape), k.absent, k.meaning), "|  |", "| |")
}

func typeInWords(shape reflect.Type) string {
	if form, known := scalarForms[shape]; known {
		return form.word
	}
	choices := choicesOf(shape)
	switch last := len(choices) - 1; {
	case shape == reflect.TypeFor[Secret]():
		return "`{fromEnv: NAME}`"
	case shape == reflect.TypeFor[Value]():
		return "text or `{fromEnv: NAME}`"
	case choices != nil:
		return "`" + strings.Join(choices[:last], "`, `") + "` or `" + choices[last] + "`"
	case shape.Kind() == reflect.Pointer:
		return typeInWords(shape.Elem())
	case shape.Kind() == reflect.Slice && choicesOf(shape.Elem()) != nil:
		return "list of " + typeInWords(shape.Elem())
	case shape.Kind() == reflect.Slice:
		return "list"
	}
	return "map"
}
