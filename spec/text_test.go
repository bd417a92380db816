package spec_test

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"
	"unicode"

	"pgregory.net/rapid"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/spec"
)

func awkwardTexts() []string {
	return []string{
		`a'b`, `a"b`, "a$(id)", "a`id`", "a%h",
		"a; b", `a\`, "a #b", "{{.}}<b>", "a😀", "a\nb", "a\rb", "a\x1b[0m", "a\u2028b", "a\u0085b",
	}
}

func fitForATerminal(t testing.TB, problem spec.Error) {
	t.Helper()
	if problem.Message == "" || problem.Remedy == "" || strings.ContainsFunc(problem.Error(), unicode.IsControl) {
		t.Errorf("not one line with a cause and a remedy: %q", problem.Error())
	}
}

func withText(place, text string) string {
	return complete(strings.Replace(place, "TEXT", strconv.Quote(text), 1))
}

const hostWith = "hosts:\n- roles: [etcd, controlplane]\n  "

// These reach units and configuration files without quoting.
func TestNamesRefuseAwkwardText(t *testing.T) {
	const node = hostWith + "name: a\n  address: a\n  "
	for _, place := range []string{
		"name: TEXT", "ssh: {user: TEXT}", "ssh: {bastion: TEXT}", "api: {endpoint: TEXT}", "api: {extraNames: [TEXT]}",
		"network: {dnsDomain: TEXT}", "images: {pause: TEXT}", "etcd: {snapshots: {schedule: TEXT}}",
		"packages: {all: [TEXT]}",
		"components: {etcd: {extraArgs: {TEXT: a}}}", "hooks: [{name: a, when: pre-join, run: a, env: {TEXT: a}}]",
		"addons: [{name: TEXT, path: a}]", "TEXT: a",
		hostWith + "address: a\n  name: TEXT", hostWith + "name: a\n  address: TEXT",
		node + "labels: {TEXT: a}", node + "labels: {a: TEXT}", node + "annotations: {TEXT: a}",
		node + "taints: [{key: TEXT, effect: NoSchedule}]",
		node + "taints: [{key: a, value: TEXT, effect: NoSchedule}]",
	} {
		t.Run(place, func(t *testing.T) {
			if place != "TEXT: a" {
				parse(t, withText(place, "a"))
			}
			for _, text := range awkwardTexts() {
				if place == "ssh: {user: TEXT}" && text == `a\` {
					continue // A backslash stands in DOMAIN\user.
				}
				for _, problem := range refuse(t, withText(place, text)) {
					fitForATerminal(t, problem)
				}
			}
		})
	}
	for _, text := range awkwardTexts() {
		expect.Same(t, "dataDirs.etcd", refuse(t, withText("dataDirs: {etcd: TEXT}", "/data/"+text))[0].Key)
	}
}

func TestOneLineTextIsKeptAndLineBreaksAreRefused(t *testing.T) {
	for place, get := range map[string]func(*spec.Cluster) string{
		"image: TEXT": func(c *spec.Cluster) string { return c.Hosts[0].Image },
		"hooks: [{name: TEXT, when: pre-join, run: a}]": func(c *spec.Cluster) string { return c.Hooks[0].Name },
		"components: {etcd: {extraArgs: {a: TEXT}}}": func(c *spec.Cluster) string {
			return c.Components["etcd"].ExtraArgs["a"][0]
		},
	} {
		for _, text := range awkwardTexts() {
			if strings.ContainsAny(text, "\n\r\x1b\u2028\u0085") {
				expect.Same(t, "this holds a newline or another control character",
					refuse(t, withText(place, text))[0].Message)
			} else {
				expect.Same(t, text, get(parse(t, withText(place, text))))
			}
		}
	}
}

func TestFreeTextIsKeptExactly(t *testing.T) {
	texts := rapid.OneOf(rapid.SampledFrom(awkwardTexts()), rapid.StringN(1, 40, -1)).
		Filter(func(text string) bool { return !strings.Contains(text, "\x00") })
	rapid.Check(t, func(r *rapid.T) {
		text := texts.Draw(r, "text")
		cluster := parse(t, withText(`x-text: &text TEXT
hooks: [{name: a, when: pre-join, run: *text, env: {A: *text}}]
components: {kubelet: {config: {providerID: *text}}}
hosts: [{name: a, address: a, roles: [etcd, controlplane], annotations: {a: *text}}]`, text))
		var setting string
		if err := json.Unmarshal(cluster.Components["kubelet"].Config["providerID"], &setting); err != nil {
			r.Fatal(err)
		}
		expect.Same(t, []string{text, text, text, text}, []string{
			cluster.Hooks[0].Run, cluster.Hooks[0].Env["A"].Text, cluster.Hosts[0].Annotations["a"], setting,
		})
		survivesJSON(t, cluster)
	})
}
