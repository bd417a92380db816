package spec_test

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"

	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"keelson.dev/keelson/internal/expect"
)

func utf16Text(text string, bigEndian bool) string {
	var order binary.AppendByteOrder = binary.LittleEndian
	if bigEndian {
		order = binary.BigEndian
	}
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func savedForms(t *testing.T, clean string) map[string]string {
	t.Helper()
	asJSON, err := yaml.YAMLToJSON([]byte(clean))
	if err != nil {
		t.Fatal(err)
	}
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	return map[string]string{
		"byte-order mark":    "\ufeff" + clean,
		"UTF-16LE with CRLF": utf16Text("\ufeff"+crlf, false),
		"UTF-16BE":           utf16Text("\ufeff"+clean, true),
		"unmarked UTF-16LE":  utf16Text(clean, false),
		"unmarked UTF-16BE":  utf16Text(clean, true),
		"CRLF":               crlf,
		"CR":                 strings.ReplaceAll(clean, "\n", "\r"),
		"no last newline":    strings.TrimSpace(clean),
		"end-of-file mark":   crlf + "\x1a",
		"document marks":     "# above\n---\n---\n" + clean + "---\n# below\n",
		"end mark":           "---\n" + clean + "...\n",
		"indented":           "  " + strings.ReplaceAll(clean, "\n", "\n  "),
		"JSON":               string(asJSON),
		"JSON from Windows":  utf16Text("\ufeff"+strings.ReplaceAll(string(asJSON), `,"`, ",\r\n\t\""), false),
		"JSON with escapes":  strings.NewReplacer("/", `\/`, "ü", `\u00fc`).Replace(string(asJSON)),
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := read(t, "testdata/full.yaml")
	for name, text := range savedForms(t, clean) {
		t.Run(name, func(t *testing.T) { expect.Same(t, parse(t, clean), parse(t, text)) })
	}
}

func TestSpellingsWithOneMeaning(t *testing.T) {
	host := func(keys string) string { return "hosts: [{address: a, " + keys + "}]" }
	const roles = "roles: [etcd, controlplane]"
	for _, pair := range [][2]string{
		{"kubernetes: {version: 1.34.3}", "kubernetes: {version: v1.34.3}"},
		{"name: prod", "name: PROD"},
		{"ssh: {port: 22}", `ssh: {port: "22"}`},
		{"ssh: {port: 22}", `ssh: {port: 022}`},
		{"network: {kubeProxy: false}", "network: {kubeProxy: No}"},
		{"drain: {timeout: 90s}", "drain: {timeout: 1m30s}"},
		{"", "ssh:\nnetwork: {}\nhooks: []\nimage: ''\ncomponents: {kubelet: ~, etcd: {extraArgs: {}}}"},
		{"api: {extraNames: [a, b]}", "api: {extraNames: [B, a, b]}"},
		{"packages: {all: [a, b]}", "packages: {all: [b, {debian: a, rhel: a}, b]}"},
		{"addons: [{name: my-app, path: a/My_App.yml, prune: true}]", "addons: ./a/My_App.yml"},
		{
			"components: {kubelet: {extraArgs: {max-pods: ['9']}}}",
			"components: {kubelet: {extraArgs: {--max_pods: 9}}}",
		},
		{
			"hooks: [{name: a, when: pre-join, run: x, roles: [etcd]}]",
			"hooks: [{name: a, when: Pre-Join, run: x, roles: etcd}]",
		},
		{host("name: a, " + roles), host("name: A, roles: [ControlPlane, ETCD, etcd]")},
		{host("name: a, " + roles), "x-a: &a {name: b, " + roles + "}\n" + host("<<: *a, name: a")},
		{host("name: a, " + roles), "x-a: &a {name: a}\nx-b: &b {name: b, " + roles + "}\n" + host("<<: [*a, *b]")},
	} {
		t.Run(pair[1], func(t *testing.T) { expect.Same(t, parse(t, complete(pair[0])), parse(t, complete(pair[1]))) })
	}
}

func TestBareScalarsAreKeptAsTyped(t *testing.T) {
	for _, text := range []string{"no", "on", "True", "010", "1.10", "0x1F", "1e3", "1_000", "null", "2025-01-02"} {
		cluster := parse(t, complete(
			fmt.Sprintf("hosts: [{name: a, address: a, roles: [etcd, controlplane], labels: {%s: %[1]s}}]", text)))
		expect.Same(t, map[string]string{text: text}, cluster.Hosts[0].Labels)
	}
}

func TestTheOrderOfHostsMeansNothing(t *testing.T) {
	head, list, _ := strings.Cut(manyHosts(8), "hosts:\n")
	want := parse(t, manyHosts(8))
	rapid.Check(t, func(r *rapid.T) {
		lines := rapid.Permutation(strings.SplitAfter(list, "\n")).Draw(r, "hosts")
		expect.Same(t, want, parse(t, head+"hosts:\n"+strings.Join(lines, "")))
	})
}

func TestDamageIsNamedByItsCause(t *testing.T) {
	for name, c := range map[string]struct {
		text  string
		line  int
		cause string
	}{
		"empty":            {"", 1, "empty"},
		"only comments":    {"# a\n---\n", 1, "only comments"},
		"a list":           {"- a\n", 1, "this is a list"},
		"tab":              {"name: a\nssh:\n\tuser: a\n", 3, "tab"},
		"tab after spaces": {"ssh:\n  user: a\n  \tport: 22\n", 3, "tab"},
		"conflict":         {"name: a\r\n<<<<<<< HEAD\r\nimage: a\r\n=======\r\n", 2, "merge-conflict"},
		"curly value":      {complete("image: a\nname: “prod”"), 2, "curly quotes"},
		"curly key":        {complete("ssh:\n  ‘user’: a"), 2, "curly quotes"},
		"curly with colon": {"name: a\nimage: “a: b”\n", 2, "curly quotes"},
		"no-break indent":  {complete("ssh:\n\u00a0\u00a0user: a"), 2, "no-break"},
		"no-break gap":     {"kind: Cluster\nname:\u00a0a\nimage: b\n", 2, "no-break"},
		"Latin-1":          {"name: a\n# Z\xfcrich\n", 2, "not UTF-8"},
		"cut UTF-16":       {utf16Text("\ufeffname: a", false)[:9], 0, "half a character"},
		"terminal colours": {"name: a\n\x1b[0mimage: b\n", 2, "U+001B"},
		"code fence":       {"```yaml\nname: a\n```\n", 1, "Markdown"},
		"comment in JSON":  {"// a\n{\n  \"name\": \"a\"\n}", 1, "does not start a comment"},
		"unknown anchor":   {"name: a\nssh: *login\n", 2, "no anchor of this name"},
		"open quote":       {"name: a\nimage: \"b\n", 2, "not valid YAML"},
		"second document":  {"name: a\n---\n---\nname: b\n", 3, "second document"},
		"repeated in JSON": {"{\"name\": \"a\",\n\"name\": \"b\"}", 2, "repeated from line 1"},
	} {
		t.Run(name, func(t *testing.T) {
			problems := refuse(t, c.text)
			if got := problems[len(problems)-1]; got.Line != c.line || !strings.Contains(got.Message, c.cause) {
				t.Errorf("want %q at line %d, got:\n%v", c.cause, c.line, problems)
			}
		})
	}
}
