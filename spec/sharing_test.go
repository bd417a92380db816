package spec_test

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/spec"
)

const (
	prodFile = "clusters/prod/cluster.yaml"
	header   = "apiVersion: keelson.dev/v1\nkind: Cluster\nkubernetes: {version: 1.34.3}\n"
	oneHost  = "hosts: [{name: cp-1, address: 198.51.100.11, roles: [etcd, controlplane, worker]}]\n"
	ownKeys  = "extends: ../base.yaml\nname: test\n"
)

// parseProd reads prodFile from a repository with these files.
func parseProd(files map[string]string) (spec.Parsed, error) {
	tree := fstest.MapFS{}
	for name, text := range files {
		tree[name] = &fstest.MapFile{Data: []byte(text)}
	}
	read := func(name string) ([]byte, error) { return fs.ReadFile(tree, name) }
	return spec.Source{Name: prodFile, Label: prodFile, Read: read}.Parse([]byte(files[prodFile]))
}

func given(t *testing.T, text string) *spec.Cluster {
	t.Helper()
	cluster, err := spec.ParseGiven("cluster.yaml", []byte(complete(text)))
	if err != nil {
		t.Fatalf("refused:\n%v", err)
	}
	return cluster
}

// Each case holds for a host over its pool, and, where the cluster has the key too, for a file over its base.
func TestOneRuleMergesPoolsAndBases(t *testing.T) {
	const kubelet = "components: {kubelet: {%s}}"
	of := func(keys string) string { return fmt.Sprintf(kubelet, keys) }
	for _, c := range []struct{ under, over, want string }{
		{"labels: {a: b, c: d}", "labels: {c: e, f: g}", "labels: {a: b, c: e, f: g}"},
		{"labels: {a: b, c: d}", "labels: {c: null, x: ~}", "labels: {a: b}"},
		{"labels: {a: b}", "labels: {a: }", `labels: {a: ""}`},
		{"labels: {a: b}", "labels: null", ""},
		{"hold: true", "hold: false", ""},
		{"taints: [{key: a, effect: NoSchedule}]", "taints: []", ""},
		{"ssh: {user: a, port: 2}", "ssh: {port: 3}", "ssh: {user: a, port: 3}"},
		{"ssh: {user: a, port: 2}", "ssh: {port: null}", "ssh: {user: a}"},
		{"ssh: {user: a}", "ssh: ", "ssh: {user: a}"},
		{"ssh: {user: a}", "ssh: {}", "ssh: {user: a}"},
		{"packages: [a, b]", "packages: [c]", "packages: {all: [c]}"},
		{"packages: {all: a}", "packages: {worker: b}", "packages: {all: a, worker: b}"},
		{"sysctls: {net.a.b: 1, vm.c: 2}", "sysctls: {net/a/b: \"3\t 4\", vm.c: null}", "sysctls: {net.a.b: 3 4}"},
		{of("extraArgs: {v: 1, a_b: 2}"), of("extraArgs: {--v: 3, a-b: null}"), of("extraArgs: {v: 3}")},
		{of("extraArgs: {v: 1}"), "components: {kubelet: }", of("extraArgs: {v: 1}")},
		{of("extraArgs: {v: 1}"), "components: {kubelet: null}", ""},
		{
			of("config: {maxPods: 9, evictionHard: {pid.available: 1%}, allowedUnsafeSysctls: [a]}"),
			of("config: {maxPods: null, evictionHard: {nodefs.available: 2%}, allowedUnsafeSysctls: [b]}"),
			of("config: {evictionHard: {pid.available: 1%, nodefs.available: 2%}, allowedUnsafeSysctls: [b]}"),
		},
		{"", of("config: {resolvConf: null}"), of("config: {resolvConf: null}")},
	} {
		t.Run(c.under+" under "+c.over, func(t *testing.T) {
			const host = "hosts: [{name: a, address: a, %s, %s}]"
			const roles = "roles: [etcd, controlplane]"
			expect.Same(t, given(t, fmt.Sprintf(host, roles, c.want)),
				given(t, fmt.Sprintf("pools: {p: {%s, %s}}\n"+host, roles, c.under, "pool: p", c.over)))
			inBase := map[string]string{
				"clusters/base.yaml": fmt.Sprintf(header+"pools: {p: {%s, %s}}", roles, c.under),
				prodFile:             fmt.Sprintf(ownKeys+"pools: {p: {%s}}\n"+host, c.over, "pool: p", ""),
			}
			expect.Same(t, given(t, fmt.Sprintf(host, roles, c.want)), expect.Must(parseProd(inBase)).Given)
			if key, _, _ := strings.Cut(c.over, ":"); key != "labels" && key != "hold" && key != "taints" {
				inBase = map[string]string{"clusters/base.yaml": header + c.under, prodFile: ownKeys + oneHost + c.over}
				expect.Same(t, given(t, c.want), expect.Must(parseProd(inBase)).Given)
			}
		})
	}
}

func TestSysctlsComeFromTheClusterThePoolAndTheHost(t *testing.T) {
	cluster := expect.Must(parseProd(map[string]string{
		"clusters/base.yaml": header + "sysctls: {vm.a: 1, vm.b: 1, vm.c: 1}\n" +
			"pools: {p: {sysctls: {vm.b: 2, vm.c: 2}}}",
		prodFile: ownKeys + `pools: {p: {roles: worker, sysctls: {vm.c: null}}}
hosts:
  - {name: a, address: a, roles: [etcd, controlplane], labels: {a: null}}
  - {name: b, address: b, pool: p}
  - {name: c, address: c, pool: p, sysctls: {vm.a: null, net/ipv4/conf/eth0.5/rp_filter: 3}}
  - {name: d, address: d, roles: worker, sysctls: null}`,
	})).Given
	var got []spec.Sysctls
	for _, host := range cluster.Hosts {
		got = append(got, host.Sysctls)
	}
	expect.Same(t, []spec.Sysctls{
		{"vm.a": "1", "vm.b": "1", "vm.c": "1"}, {"vm.a": "1", "vm.b": "2"},
		{"vm.b": "2", "net.ipv4.conf.eth0/5.rp_filter": "3"}, nil,
	}, got)
	// A host without a pool is read as it always was.
	expect.Same(t, "null", cluster.Hosts[0].Labels["a"])
	survivesJSON(t, cluster.WithDefaults())
}

func TestKubeProxyCanLeaveItsSysctlsToTheFile(t *testing.T) {
	const sysctl = "sysctls: {net.netfilter.nf_conntrack_max: 9}\n"
	for _, way := range []string{
		"network: {kubeProxy: false}", "components: {kube-proxy: {config: {conntrack: {maxPerCore: 0}}}}",
	} {
		expect.Same(t, 1, len(given(t, sysctl+way).Hosts[0].Sysctls))
	}
	const localnet = "sysctls: {net.ipv4.conf.all.route_localnet: 0}\n"
	expect.Same(t, "kube-proxy sets this each time that it starts", refuse(t, complete(localnet))[0].Message)
	given(t, localnet+"components: {kube-proxy: {config: {iptables: {localhostNodePorts: false}}}}")
}

func TestAWholeFileCanMoveIntoABase(t *testing.T) {
	full := read(t, "testdata/full.yaml")
	want := expect.Must(spec.ParseGiven("cluster.yaml", []byte(full)))
	rest := "name: " + want.Name + "\nextends: "
	expect.Same(t, want, expect.Must(parseProd(map[string]string{
		prodFile: rest + "middle.yaml", "clusters/prod/middle.yaml": "extends: ./base.yaml",
		"clusters/prod/base.yaml": full,
	})).Given)

	// From another directory, every path must be rebased.
	moved := expect.Must(parseProd(map[string]string{prodFile: rest + "../base.yaml", "clusters/base.yaml": full}))
	for _, path := range namedPaths(want) {
		if path != "" {
			expect.Same(t, "clusters/base.yaml", moved.Inherited["../"+path].File)
		}
	}
}

func TestAPathCountsFromTheFileThatGivesIt(t *testing.T) {
	const files = "components: {%s: {files: [{path: /etc/%[1]s, source: %s}]}}"
	parsed := expect.Must(parseProd(map[string]string{
		"org.yaml": header + "hooks: [{name: a, when: pre-join, script: ./hooks/a.sh}]\n" +
			"pools: {p: {roles: [etcd, controlplane], " + fmt.Sprintf(files, "etcd", "e") + "}}",
		"clusters/base.yaml": "extends: ../org.yaml\naddons: [prod/own.yaml, ../common]",
		prodFile: ownKeys + "hosts: [{name: a, address: a, pool: p, " +
			fmt.Sprintf(files, "kubelet", "k") + "}]",
	}))
	expect.Same(t, []string{"../../e", "../../hooks/a.sh", "k"}, parsed.Given.Files())
	expect.Same(t, []spec.Addon{{Path: "own.yaml"}, {Path: "../../common"}}, parsed.Given.Addons)
	expect.Same(t, spec.Mention{File: "org.yaml", Line: 4, Path: "./hooks/a.sh"}, parsed.Inherited["../../hooks/a.sh"])
}

func TestProblemsWithBasesNameTheirFileAndLine(t *testing.T) {
	const rest = "name: test\n" + oneHost
	for _, c := range []struct{ base, prod, want string }{
		{"", "extends: ../none.yaml\n" + rest, prodFile + ":1: extends: clusters/none.yaml does not exist"},
		{"", rest + "extends: ../../../base.yaml", prodFile + `:3: extends: "../../../base.yaml" leads out`},
		{"", "extends: /etc/base.yaml", prodFile + `:1: extends: "/etc/base.yaml" is an absolute path`},
		{"", "extends: https://example.com/a", prodFile + ":1: extends: a URL is not a path"},
		{"", "extends: ../prod", prodFile + ":1: extends: clusters/prod cannot be read"},
		{"", "extends: [a, b]", prodFile + ":1: extends: a file extends only one other"},
		{"", "extends: cluster.yaml", prodFile + ":1: extends: these files extend each other"},
		{
			"\nextends: prod/cluster.yaml", ownKeys, "clusters/base.yaml:2: extends: these files extend each other: " +
				prodFile + " -> clusters/base.yaml -> " + prodFile,
		},
		{"a:\n\tb: c", ownKeys, "clusters/base.yaml:2: this line is indented with a tab"},
		{"- a", ownKeys, "clusters/base.yaml:1: a cluster file is a map"},
		{header + "name: a", "extends: ../base.yaml\n" + oneHost, prodFile + ":1: name: clusters/base.yaml sets"},
		{header, ownKeys, prodFile + ":1: hosts: this key is missing"},
		{header + "networks: {}", ownKeys + oneHost, "clusters/base.yaml:4: networks: unknown key"},
		{header + "ssh: {port: 0}", ownKeys + oneHost + "ssh: {user: a}", "clusters/base.yaml:4: ssh.port: 0 is not"},
		{header + "ssh: {user: a}", ownKeys + oneHost + "ssh: {port: 0}", prodFile + ":4: ssh.port: 0 is not"},
		{header + "ssh: {user:a}", ownKeys + oneHost + "ssh: {port: 1}", "clusters/base.yaml:4: ssh.user: no space"},
		{header + "ssh: {}\nssh: {}", ownKeys + oneHost, "clusters/base.yaml:5: ssh: this key is repeated from line 4"},
		{header + "addons: [/a]", ownKeys + oneHost, `clusters/base.yaml:4: addons[0].path: "/a" is an absolute path`},
		{header + "hosts: [{name: a, address: a, pool: p}]", ownKeys, "clusters/base.yaml:4: hosts[0].pool: no pool"},
		{
			header + "pools: {p: {roles: [etcd, controlplane], labels: {a: b c}}}",
			ownKeys + "pools: {p: {labels: {d: e}}}\nhosts: [{name: a, address: a, pool: p, labels: {f: g}}]",
			"clusters/base.yaml:4: pools.p.labels.a: ",
		},
	} {
		_, err := parseProd(map[string]string{"clusters/base.yaml": c.base, prodFile: c.prod})
		problems, _ := errors.AsType[spec.Errors](err)
		if len(problems) != 1 || !strings.HasPrefix(problems.Error(), c.want) {
			t.Errorf("want only %q, got:\n%v", c.want, err)
		}
	}
}

func pooledHosts(count int, pool string) string {
	return strings.ReplaceAll(manyHosts(count), "roles: [worker]", "pool: p") +
		"pools: {p: {roles: worker, " + pool + "}}"
}

func TestAPoolOfManyHostsIsReportedOnce(t *testing.T) {
	expect.Same(t, 1, len(refuse(t, pooledHosts(1500, "labels: {a: b c}"))))
	expect.Same(t, []string{"host host-10 and 496 more have settings for etcd, which they do not run; remove them"},
		parse(t, pooledHosts(500, "components: {etcd: {extraArgs: {log-level: warn}}}")).Warnings())
}

func TestPoolsCannotMultiplyPastTheLimits(t *testing.T) {
	problems := refuse(t, pooledHosts(2000, "annotations: {a: "+strings.Repeat("n", 200<<10)+"}"))
	if len(problems) != 1 || !strings.Contains(problems[0].Message, "pass the limit") {
		t.Errorf("got %.500v", problems)
	}
}

func BenchmarkParsePools(b *testing.B) {
	text := pooledHosts(500, "labels: {tier: web}, sysctls: {vm.a: 1}, components: {kubelet: {config: {maxPods: 200}}}")
	b.ReportAllocs()
	for b.Loop() {
		parse(b, text)
	}
}

func TestABaseIsListedHoweverItsKeyIsWritten(t *testing.T) {
	source := spec.Source{Name: prodFile, Read: func(string) ([]byte, error) { return []byte(header), nil }}
	wide := strings.Join(strings.Split(ownKeys, ""), "\x00") + "\x00"
	for _, text := range []string{ownKeys, wide, `"\x65xtends": ../base.yaml`, `{"\u0065xtends": "../base.yaml"}`} {
		expect.Same(t, []string{"clusters/base.yaml"}, source.Chain([]byte(text)).Bases())
	}
	expect.Same(t, nil, source.Chain([]byte(header+oneHost)).Bases())
}
