package quote_test

import (
	"encoding/json"
	"flag"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"keelson.dev/keelson/internal/quote"
)

func TestMain(m *testing.M) {
	// The command line is read later, and so can choose another seed.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

// texts joins pieces that mean something to a shell, to systemd or to YAML. No argument can hold a NUL.
func texts() *rapid.Generator[string] {
	pieces := rapid.OneOf(rapid.StringN(0, 3, -1), rapid.SampledFrom([]string{
		"'", `"`, `\`, "$(echo x)", "`echo x`", "$PATH", "${PATH}", "%h",
		"\n", "\t", " ", ";", "*", "~", "#", "{a,b}", "a=b", "-n", "é",
		"\x7f", "\u0085", "\u009f", "\u2028", "\ufeff", "\uffff",
	}))
	return rapid.Map(rapid.SliceOfN(pieces, 0, 6), func(parts []string) string {
		return strings.ReplaceAll(strings.Join(parts, ""), "\x00", "")
	})
}

func TestShellWordsComeBackFromARealShell(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(r *rapid.T) {
		words := append(rapid.SliceOfN(texts(), 1, 20).Draw(r, "words"), "", "\xff")
		script := `printf '%s\0'`
		for _, word := range words {
			script += " " + quote.Shell(word)
		}
		// Scripts are also passed as one word to a second shell, as under sudo.
		for _, script := range []string{script, "sh -c " + quote.Shell(script)} {
			command := exec.CommandContext(t.Context(), "sh", "-c", script)
			command.Dir = dir
			output, err := command.Output()
			got := strings.Split(strings.TrimSuffix(string(output), "\x00"), "\x00")
			if err != nil || !slices.Equal(got, words) {
				r.Fatalf("%s gave %q (%v)", script, got, err)
			}
		}
	})
}

func TestSpelling(t *testing.T) {
	for _, c := range []struct{ text, shell, unit string }{
		{"", `''`, `""`},
		{"/var/lib/etcd", `/var/lib/etcd`, `/var/lib/etcd`},
		// Bare, a shell could take this for an assignment.
		{"a=b", `'a=b'`, `a=b`},
		// Bare, systemd would start a second command here.
		{";", `';'`, `";"`},
		{`it's "5%" $a\`, `'it'\''s "5%" $a\'`, `"it's \"5%%\" $$a\\"`},
		{"é\n", "'é\n'", `"\xc3\xa9\x0a"`},
	} {
		if shell, unit := quote.Shell(c.text), quote.Unit(c.text); shell != c.shell || unit != c.unit {
			t.Errorf("%q gave %s and %s, want %s and %s", c.text, shell, unit, c.shell, c.unit)
		}
	}
}

// systemd reads C escapes within double quotes, as Go does, and then expands % and $ unless they are doubled.
func TestUnitArgumentsComeBackBySystemdsRules(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		text := texts().Draw(r, "text")
		word := quote.Unit(text)
		if !strings.HasPrefix(word, `"`) {
			if word != text || strings.ContainsAny(word, " \t\n'\"\\%$;") {
				r.Fatalf("%q is not safe without quotes", word)
			}
			return
		}
		unquoted, err := strconv.Unquote(word)
		if err != nil || strings.ContainsAny(strings.NewReplacer("%%", "", "$$", "").Replace(unquoted), "%$") {
			r.Fatalf("%s is malformed or would be expanded (%v)", word, err)
		}
		if got := strings.NewReplacer("%%", "%", "$$", "$").Replace(unquoted); got != text {
			r.Fatalf("%s gave %q", word, got)
		}
	})
}

func TestJSONStringsComeBackFromJSONAndYAML(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		text := texts().Draw(r, "text")
		quoted := []byte(quote.JSON(text))
		var fromJSON, fromYAML string
		if err := json.Unmarshal(quoted, &fromJSON); err != nil || fromJSON != text {
			r.Fatalf("as JSON, %q gave %q (%v)", quoted, fromJSON, err)
		}
		if err := yaml.Unmarshal(quoted, &fromYAML); err != nil || fromYAML != text {
			r.Fatalf("as YAML, %q gave %q (%v)", quoted, fromYAML, err)
		}
	})
}
