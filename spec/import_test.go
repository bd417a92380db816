package spec_test

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/spec"
)

// importCase is a format with its fixture. Every secret in a fixture starts with hunter2.
type importCase struct {
	name, fixture string
	convert       func(string, []byte, spec.ImportOptions) (*spec.Imported, error)
	options       spec.ImportOptions
}

var (
	newVersion = spec.ImportOptions{KubernetesVersion: spec.Version{Major: 1, Minor: 34, Patch: 3}}
	rke        = importCase{"rke", "testdata/import/rke.yml", spec.ImportRKE, spec.ImportOptions{}}
	eggo       = importCase{"eggo", "testdata/import/eggo.yaml", spec.ImportEggo, newVersion}
)

func (c importCase) with(options spec.ImportOptions) importCase {
	c.options = options
	return c
}

func (c importCase) accept(t testing.TB, text string) *spec.Imported {
	t.Helper()
	imported, err := c.convert("old.yml", []byte(text), c.options)
	if err != nil {
		t.Fatalf("refused:\n%v", err)
	}
	return imported
}

func (c importCase) cluster(t testing.TB, text string) *spec.Cluster {
	t.Helper()
	return parse(t, string(c.accept(t, text).File))
}

func (c importCase) refuse(t testing.TB, text string) spec.Errors {
	t.Helper()
	imported, err := c.convert("old.yml", []byte(text), c.options)
	var problems spec.Errors
	if imported != nil || !errors.As(err, &problems) || len(problems) == 0 {
		t.Fatalf("want a list of problems and no file, got %v", err)
	}
	return problems
}

// printed is all that a user would see.
func (c importCase) printed(text string) string {
	imported, err := c.convert("old.yml", []byte(text), c.options)
	if err != nil {
		return err.Error()
	}
	return string(imported.File) + spec.Errors(imported.Notes).Error()
}

const (
	rkeVersion = "kubernetes_version: v1.32.4-rancher1-1\n"
	rkeNode    = "nodes: [{address: 198.51.100.11, role: [etcd, controlplane, worker]}]\n"
	rkeBase    = rkeVersion + rkeNode
	eggoBase   = "masters: [{name: a, ip: 198.51.100.11}]\n"
)

func rkeNodeWith(keys string) string {
	return rkeVersion + "nodes: [{role: [etcd, controlplane], " + keys + "}]\n"
}

// golden follows the package's flag -update.
func golden(t *testing.T, name, got string) {
	t.Helper()
	if flag.Lookup("update").Value.String() == "true" {
		expect.OK(t, os.WriteFile(name, []byte(got), 0o644))
	}
	expect.Same(t, read(t, name), got)
}

func TestImportedFixtures(t *testing.T) {
	for _, c := range []importCase{rke, eggo, k0sctl, kubespray} {
		imported := c.accept(t, read(t, c.fixture))
		golden(t, "testdata/import/"+c.name+".cluster.yaml", string(imported.File))
		golden(t, "testdata/import/"+c.name+".notes", spec.Errors(imported.Notes).Error()+"\n")
		parse(t, string(imported.File))
	}
}

func TestWhatAnImportMakesOfAKey(t *testing.T) {
	etcd := func(keys string) string { return rkeBase + "services: {etcd: {" + keys + "}}" }
	for name, c := range map[string]struct {
		format                 importCase
		text, has, lacks, note string
	}{
		"RKE's ranges": {
			rke, rkeBase, "podCIDR: 10.42.0.0/16\n  serviceCIDR: 10.43.0.0/16\n  plugin: none", "", "network.plugin",
		},
		"an address as the name": {rke, rkeBase, "name: 198.51.100.11", "", "ingress"},
		"IPv6 as the name": {
			rke,
			rkeNodeWith("address: '2001:db8::1', internal_address: 198.51.100.1"),
			"name: 2001-db8-1",
			"",
			"nodes[0].address",
		},
		"a long name": {
			rke,
			rkeNodeWith("address: web." + strings.Repeat("long.", 12) + "example"),
			"name: web\n",
			"",
			"nodes[0].address",
		},
		"an underscore": {
			rke, rkeNodeWith("address: a, hostname_override: Web_1"), "name: web-1,", "", "nodes[0].hostname_override",
		},
		"the image wins": {
			rke, rkeBase + "system_images: {kubernetes: 'r.example.com:5000/hyperkube:v1.31.2-rancher2'}",
			"version: 1.31.2", "", "kubernetes_version",
		},
		"the option wins": {
			rke.with(newVersion),
			rkeBase + "system_images: {etcd: 'etcd:v3.5.9'}",
			"version: 1.34.3",
			"3.5.9",
			"kubernetes_version",
		},
		"an old etcd": {
			rke, rkeBase + "system_images: {etcd: 'etcd:v3.3.10'}", "", "3.3.10", "system_images.etcd",
		},
		"no snapshots": {rke, etcd("snapshot: false"), "enabled: false", "schedule", ""},
		"disabled backups": {
			rke, etcd("backup_config: {enabled: false, retention: 3}"), "enabled: false", "keep", "",
		},
		"snapshots by age": {rke, etcd("creation: 6h, retention: 24h"), "00/6:00:00\"\n    keep: 4", "", ""},
		"daily at most": {
			rke,
			etcd("backup_config: {interval_hours: 48}"),
			"schedule: daily",
			"",
			"services.etcd.backup_config.interval_hours",
		},
		"repeated maps merge": {
			rke, etcd("snapshot: false") + "\nservices: {kubelet: {cluster_domain: a.b}}", "dnsDomain: a.b",
			"schedule", "services",
		},
		"the last value counts": {rke, rkeBase + "cluster_name: a\ncluster_name: b", "name: b\n", "", "cluster_name"},
		"a misspelt key": {
			rke, rkeNodeWith("address: a, hostname_overide: b"), "name: a,", "", "nodes[0].hostname_overide",
		},
		"a range off its start": {
			rke, rkeBase + "services: {kube-api: {service_cluster_ip_range: 10.9.0.1/16}}", "10.9.0.0/16", "", "",
		},
		"ranges that differ": {
			rke, rkeBase + "services: {kube-controller: {service_cluster_ip_range: 10.9.0.0/16}}", "10.43.0.0/16",
			"10.9.", "services.kube-controller.service_cluster_ip_range",
		},
		"a cgroup is no file": {
			rke, rkeBase + "services: {kubelet: {extra_args: {kube-reserved-cgroup: /a.slice}}}",
			"cgroup: /a.slice", "", "",
		},
		"a flag of two lines": {rke, etcd(`extra_args: {a: "b\nc"}`), "", " a:", "services.etcd.extra_args.a"},
		"an IPv6 bastion": {
			rke, rkeBase + "bastion_host: {address: '2001:db8::1', user: a}", `"a@[2001:db8::1]:22"`, "", "",
		},
		"no DNS":          {rke, rkeBase + "dns: {provider: none}", "dns: none", "", ""},
		"eggo's defaults": {eggo, eggoBase, "serviceCIDR: 10.32.0.0/16", "api:", "network.plugin"},
		"etcd hosts of its own": {
			eggo, eggoBase + "cluster-id: c\netcds: [{ip: 198.51.100.1}]",
			"[controlplane]}\n  - {name: c-etcd-0, address: 198.51.100.1, roles: [etcd]}", "", "",
		},
		"a master as endpoint": {eggo, eggoBase + "apiserver-endpoint: 198.51.100.11:6443", "", "api:", ""},
		"a balancer of yours": {
			eggo, eggoBase + "apiserver-endpoint: k8s.example.com:443",
			"endpoint: k8s.example.com\n  port: 443", "", "",
		},
		"a port that is taken": {
			eggo, eggoBase + "loadbalance: {ip: 198.51.100.11, bind-port: 6443}", "[loadbalancer, etcd, controlplane]",
			"6443", "loadbalance.bind-port",
		},
		"a timeout in seconds": {
			eggo, eggoBase + "install: {etcd: [{name: a.sh, type: shell, schedule: postjoin, timeout: 45}]}",
			"roles: [etcd], script: hooks/a.sh, timeout: 45s", "", "install.etcd[0].name",
		},
	} {
		t.Run(name, func(t *testing.T) {
			imported := c.format.accept(t, c.text)
			file := string(imported.File)
			parse(t, file)
			if !strings.Contains(file, c.has) || c.lacks != "" && strings.Contains(file, c.lacks) {
				t.Errorf("want %q and not %q in:\n%s", c.has, c.lacks, file)
			}
			if c.note != "" && !slices.ContainsFunc(imported.Notes, func(note spec.Error) bool {
				return note.Key == c.note
			}) {
				t.Errorf("want a note on %s, got:\n%v", c.note, spec.Errors(imported.Notes))
			}
		})
	}
}

func TestAGeneratedFilesEmptyKeysSayNothing(t *testing.T) {
	generated := rkeNodeWith(
		`address: a, port: "22", internal_address: "", hostname_override: "", ssh_key: "", labels: {}, taints: []`) + `
services: {etcd: {image: "", extra_args: {}, external_urls: [], uid: 0, snapshot: null, backup_config: null},
   kube-api: {audit_log: null}}
bastion_host: {address: "", port: ""}
cloud_provider: {name: ""}
restore: {restore: false, snapshot_name: ""}
dns: null
`
	short, long := rke.accept(t, rkeNodeWith("address: a")), rke.accept(t, generated)
	expect.Same(t, string(short.File), string(long.File))
	expect.Same(t, len(short.Notes), len(long.Notes))
}

func TestAnImportIsRefusedInTheSourcesTerms(t *testing.T) {
	for _, c := range []struct {
		format     importCase
		text, want string
	}{
		{
			rke, rkeNode,
			"1: kubernetes_version: the file names no Kubernetes version; give one with --kubernetes-version",
		},
		{
			rke, rkeNode + "kubernetes_version: v1.20.4-rancher1-1",
			"2: kubernetes_version: Kubernetes 1.20.4 is not supported; use a release from 1.30 to 1.38, " +
				"here or with --kubernetes-version",
		},
		{rke, rkeNode + "kubernetes_version: 1.30", "2: kubernetes_version: this has no patch number"},
		{
			rke.with(spec.ImportOptions{KubernetesVersion: spec.Version{Major: 1}}),
			rkeNode,
			"old.yml: --kubernetes-version: Kubernetes 1.0.0 is not supported",
		},
		{rke, eggoBase, "`keelson import eggo`"},
		{rke, "rancher_kubernetes_engine_config: {a: b}", "Rancher's template"},
		{rke, "- a", "expected a map, found a list"},
		{rke, rkeVersion + "nodes: [a]", "nodes[0]: expected a map"},
		{rke, rkeNodeWith("user: a"), "nodes[0].address: the host has no address"},
		{rke, rkeNodeWith("address: {{ ip }}"), "{{ template }}"},
		{rke, rkeNodeWith("address: a, port: ssh"), "nodes[0].port: this is not a whole number"},
		{rke, rkeNodeWith("address: a, port:22"), "no space follows a colon"},
		{rke, rkeNodeWith("address: 127.0.0.1"), "set internal_address to"},
		{rke, rkeNodeWith("address: 10.42.0.5"), "nodes[0].address: 10.42.0.5 lies inside"},
		{rke, rkeVersion + "nodes: [{address: a, role: [master]}]", "nodes[0].role[0]: this is not one of RKE's roles"},
		{rke, rkeVersion + "nodes: [{address: a, role: worker}]", "nodes: no host has the etcd role"},
		{
			rke, rkeVersion + "nodes:\n- {address: a, role: etcd}\n- {address: A, role: controlplane}",
			"4: nodes[1].address: this repeats nodes[0].address",
		},
		{rke, rkeBase + "services: {etcd: {external_urls: ['https://a']}}", "an etcd that it does not run"},
		{eggo.with(spec.ImportOptions{}), eggoBase, "give one with --kubernetes-version"},
		{eggo, rkeBase, "`keelson import rke`"},
		{eggo, eggoBase + "username: root // the login", "username: // does not start a comment"},
		{eggo, "masters:  // the list\n- ip: a\n", "1: // does not start a comment"},
		{eggo, eggoBase + "workers: [{name: A, ip: 198.51.100.21}]", "workers[0].name: this repeats masters[0].name"},
	} {
		t.Run(c.want, func(t *testing.T) {
			problems := c.format.refuse(t, c.text)
			if len(problems) != 1 || !strings.Contains(problems.Error(), c.want) {
				t.Errorf("got:\n%v", problems)
			}
		})
	}
}

// Each value of the fixtures is replaced in turn, so that every message and every copied value has its chance to tell.
func TestAnImportPrintsNoSecret(t *testing.T) {
	scalarPlace := regexp.MustCompile(`(?:: \[?|- )("[^"]*"|[\w/~][^\s,\]}]*)[,\]}\n]`)
	secrets := []string{
		`"https://user:hunter2@example.com"`, `"https://example.com/a?sig=hunter2"`, `"password=hunter2"`,
		`"-----BEGIN KEY-----\nhunter2"`,
	}
	for _, c := range []importCase{rke, eggo, k0sctl} {
		text := read(t, c.fixture)
		for _, place := range scalarPlace.FindAllStringSubmatchIndex(text, -1) {
			for _, secret := range secrets {
				printed := c.printed(text[:place[2]] + secret + text[place[3]:])
				if strings.Contains(strings.ToLower(printed), "hunter2") {
					t.Fatalf("with %s for %s:\n%s", secret, text[place[0]:place[1]], printed)
				}
			}
		}
	}
}

func TestASecretThatYAMLMisreadsIsNotPrinted(t *testing.T) {
	for _, secret := range []string{
		"*hunter2", "!hunter2 a", "&hunter2 a", "@hunter2", "“hunter2”", "{token:hunter2}", "{a=hunter2: b}",
		"a: hunter2",
	} {
		for _, key := range []string{"password", "username", "service"} {
			if printed := eggo.printed(eggoBase + key + ": " + secret); strings.Contains(printed, "hunter2") {
				t.Errorf("with %s: %s\n%s", key, secret, printed)
			}
		}
	}
}

func manyNodes(count int) string {
	var text strings.Builder
	text.WriteString(rkeVersion + "services: {kube-controller: {cluster_cidr: 10.128.0.0/9}}\nnodes:\n" +
		"- {address: a, role: [etcd, controlplane]}\n")
	for i := range count - 1 {
		fmt.Fprintf(&text, "- {address: 198.18.%d.%d, user: ops, role: [worker], ssh_key_path: a, labels: {rack: "+
			"r%[1]d}}\n", i/250, 1+i%250)
	}
	return text.String()
}

func TestALargeImportHasFewNotes(t *testing.T) {
	imported := rke.accept(t, manyNodes(5001))
	expect.Same(t, 5001, strings.Count(string(imported.File), "address:"))
	expect.Same(t, len(rke.accept(t, manyNodes(3)).Notes), len(imported.Notes))
}

func TestAnImportWithAFloodOfProblemsIsRefused(t *testing.T) {
	problems := rke.refuse(t, rkeBase+"authentication: {sans: ["+strings.Repeat("a b,", 1500)+"]}")
	expect.Same(t, 1000, len(problems))
	expect.Same(t, "authentication.sans[0]", problems[0].Key)
}

func BenchmarkImportRKE(b *testing.B) {
	text := manyNodes(5000)
	b.ReportAllocs()
	for b.Loop() {
		rke.accept(b, text)
	}
}

func fuzzImport(f *testing.F, c importCase, seeds ...string) {
	for _, seed := range append(seeds, read(f, c.fixture), utf16Text(seeds[0], true)) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		expect.Same(t, c.printed(text), c.printed(text))
		imported, err := c.convert("cluster.yaml", []byte(text), c.options)
		if err != nil {
			for _, problem := range c.refuse(t, text) {
				fitForATerminal(t, problem)
			}
			return
		}
		survivesJSON(t, parse(t, string(imported.File)))
		for _, note := range imported.Notes {
			fitForATerminal(t, note)
		}
	})
}

func FuzzImportRKE(f *testing.F) {
	fuzzImport(f, rke, rkeBase, "x-a: &a {role: etcd, labels: {a: b, a: c}}\n"+rkeNodeWith("<<: *a, address: a"))
}

func FuzzImportEggo(f *testing.F) {
	fuzzImport(f, eggo, eggoBase, eggoBase+"install: {etcd: [{name: a, type: shell, schedule: prejoin}]}")
}

// BenchmarkImportLongFlags has the most text that is searched for secrets.
func BenchmarkImportLongFlags(b *testing.B) {
	for _, word := range []string{"plain", "SomeGate=true,", "a=b:key,"} {
		b.Run(word, func(b *testing.B) {
			text := rkeBase + "x-a: &a '" + strings.Repeat(word, 8000/len(word)) + "'\n" +
				"services: {kubelet: {extra_args_array: {a: [" + strings.Repeat("*a,", 200) + "]}}}"
			for b.Loop() {
				rke.accept(b, text)
			}
		})
	}
}
