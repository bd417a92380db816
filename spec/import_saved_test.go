package spec_test

import (
	"strings"
	"testing"

	"keelson.dev/keelson/internal/expect"
)

func TestImportsReadFilesAsPeopleSaveThem(t *testing.T) {
	// Whoever turns YAML into JSON has to keep these as text.
	asText := strings.NewReplacer("spot: no", `spot: "no"`, "rack: 010", `rack: "010"`, "driver: 1.10",
		`driver: "1.10"`)
	for _, c := range []importCase{rke, eggo, k0sctl} {
		clean := read(t, c.fixture)
		for name, text := range savedForms(t, asText.Replace(clean)) {
			t.Run(c.name+"/"+name, func(t *testing.T) { expect.Same(t, c.cluster(t, clean), c.cluster(t, text)) })
		}
	}
}

func TestImportsReadSpellingsWithOneMeaning(t *testing.T) {
	worker := func(keys string) string {
		return rkeVersion + "nodes:\n- {address: a, role: [etcd, controlplane]}\n- {address: b, " + keys + "}\n"
	}
	for _, c := range []struct {
		format      importCase
		clean, text string
	}{
		{rke, rkeBase, rkeNode + "kubernetes_version: 1.32.4"},
		{rke, worker("role: [worker]"), worker("role: Worker")},
		{rke, worker("role: [etcd, worker]"), worker("role: [WORKER, etcd, worker]")},
		{rke, worker("role: worker, hostname_override: c"), worker("role: worker, hostname_override: ' C '")},
		{rke, worker("role: worker, port: 2200"), worker("role: worker, port: '2200'")},
		{
			rke,
			worker("role: worker, user: c"),
			"x-a: &a {role: worker, user: d, user: e}\n" + worker("<<: *a, user: c"),
		},
		{
			rke,
			worker("role: worker, taints: [{key: a, effect: NoSchedule}]"),
			worker("role: worker, taints: [{key: a, effect: noschedule}]"),
		},
		{rke, rkeBase + "services: {etcd: {snapshot: false}}", rkeBase + "services: {etcd: {snapshot: 'No'}}"},
		{eggo, "cluster-id: c\n" + eggoBase, "cluster-id: C\nmasters: [{name: A, ip: 198.51.100.11, port: '22'}]"},
		{
			eggo, eggoBase + "workers: [{name: a, ip: 198.51.100.11}]",
			"masters: &all [{name: a, ip: 198.51.100.11}]\nworkers: *all\netcds: *all",
		},
		{
			eggo, eggoBase + "workers: [{name: b, ip: 198.51.100.2}]",
			"masters: [&a {name: a, ip: 198.51.100.11}]\nworkers: [{<<: *a, name: b, ip: 198.51.100.2}]",
		},
		{eggo, eggoBase + "apiserver-cert-sans: {dnsnames: [a]}", eggoBase + "apiserver-cert-sans: {dnsnames: A}"},
	} {
		t.Run(c.text, func(t *testing.T) { expect.Same(t, c.format.cluster(t, c.clean), c.format.cluster(t, c.text)) })
	}
}

func TestImportsKeepBareScalarsAsTyped(t *testing.T) {
	for _, text := range []string{"no", "on", "True", "010", "1.10", "0x1F", "1e3", "1_000", "2025-01-02"} {
		labelled := rke.cluster(t, rkeNodeWith("address: a, labels: {"+text+": "+text+"}"))
		expect.Same(t, text, labelled.Hosts[0].Labels[text])
		flagged := eggo.cluster(t, eggoBase+"config-extra-args: [{name: etcd, extra-args: {a: "+text+"}}]")
		expect.Same(t, text, flagged.Components["etcd"].ExtraArgs["a"][0])
	}
}

func TestImportsNameDamageByItsCause(t *testing.T) {
	for _, c := range []struct {
		format    importCase
		base, key string
	}{{rke, rkeBase, "cluster_name"}, {eggo, eggoBase, "cluster-id"}} {
		for text, cause := range map[string]string{
			"":                                 "empty",
			"# a\n---\n":                       "only comments",
			c.base + "a:\n\tb: c\n":            "tab",
			c.base + "<<<<<<< HEAD\n":          "merge-conflict",
			c.base + c.key + ": “a”\n":         "curly quotes",
			c.base + "‘" + c.key + "’: a\n":    "curly quotes",
			c.base + "a:\n\u00a0\u00a0b: c\n":  "no-break",
			c.base + c.key + ": !vault a\n":    "tags",
			c.base + "---\n" + c.key + ": a\n": "second document",
		} {
			if problems := c.format.refuse(t, text); !strings.Contains(problems[0].Message, cause) {
				t.Errorf("%s: want %q for %q, got:\n%v", c.format.name, cause, text, problems)
			}
		}
	}
}
