package compare

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"keelson.dev/keelson/internal/bundle"
	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/loader"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/spec"
)

// commit has files by name, more keys of the cluster file under "", and more of a worker's under its name.
type commit map[string]string

func (c commit) with(more commit) commit {
	all := maps.Clone(c)
	maps.Copy(all, more)
	return all
}

func (c commit) load(t testing.TB, with loader.Loader) *bundle.Bundle {
	t.Helper()
	tree := fstest.MapFS{}
	for name, text := range c {
		tree[name] = &fstest.MapFile{Data: []byte(text)}
	}
	delete(tree, "")
	tree["cluster.yaml"] = &fstest.MapFile{Data: fmt.Appendf(nil, `apiVersion: keelson.dev/v1
kind: Cluster
name: prod
kubernetes: {version: 1.33.4}
hosts:
  - {name: cp-1, address: 198.51.100.11, roles: [etcd, controlplane]}
  - {name: w-1, address: 198.51.100.21, roles: [worker], %s}
  - {name: w-2, address: 198.51.100.22, roles: [worker], %s}
%s
`, c["w-1"], c["w-2"], c[""])}
	loaded, err := with.Commit(context.Background(), tree, "cluster.yaml", "cluster.yaml")
	expect.OK(t, err)
	return loaded
}

var anyKeys = sync.OnceValue(func() *pki.Keys { return expect.Must(pki.New("any", time.Now())) })

func describe(v Value) string {
	text := fmt.Sprintf("%s %s", v.Change, v.Key)
	if v.Old != nil || v.New != nil {
		text += fmt.Sprintf(": %s > %s", v.Old, v.New)
	}
	if v.Default != "" {
		text += " default " + string(v.Default)
	}
	if v.Secret {
		text += " secret"
	}
	if v.Hosts != nil {
		text += fmt.Sprint(" ", v.Hosts)
	}
	return strings.TrimSpace(text + "\n" + v.Diff)
}

func lines(changes Changes) (all []string) {
	for _, host := range changes.Hosts {
		all = append(all, fmt.Sprint(host))
	}
	for _, v := range append(changes.Settings, changes.Files...) {
		all = append(all, describe(v))
	}
	for _, changed := range changes.Addons {
		for _, v := range changed.Values {
			all = append(all, describe(v))
		}
		for _, o := range changed.Objects {
			all = append(all, describe(Value{Change: o.Change, Key: o.String(), Diff: o.Diff, Secret: o.Secret}))
			for _, v := range o.Fields {
				all = append(all, describe(v))
			}
		}
		if changed.Unseen {
			all = append(all, "unseen "+changed.Name)
		}
	}
	return all
}

func kubelet(text string) string { return "components: {kubelet: {" + text + "}}" }

func apiFlags(text string) commit {
	return commit{"": "components: {kube-apiserver: {extraArgs: {" + text + "}}}"}
}

func object(kind, name, rest string) string {
	version := "v1"
	if kind == "Deployment" {
		version = "apps/v1"
	}
	return fmt.Sprintf("---\napiVersion: %s\nkind: %s\nmetadata: {name: %s}\n%s\n", version, kind, name, rest)
}

func web(container string) string {
	return object("Deployment", "web", "spec: {template: {spec: {containers: [{name: web, "+container+"}]}}}")
}

func chartOf(version, values, template string) commit {
	return commit{
		"":                     "addons: [{path: app, values: [" + values + "]}]",
		"app/Chart.yaml":       "{apiVersion: v2, name: app, version: " + version + "}",
		"app/templates/a.yaml": template,
	}
}

func TestChanges(t *testing.T) {
	const pods, all = "config: {maxPods: 200}", " [cp-1 w-1 w-2]"
	const hookA, hookB = "{name: a, when: pre-join, run: 'true'}", "{name: b, when: pre-join, script: b.sh}"
	app := commit{"": "addons: [app.yaml]"}
	size := object("ConfigMap", "a", "data: {size: '{{ .Values.size }}'}")
	for name, c := range map[string]struct {
		before, after commit
		want          []string
	}{
		"upstream's default": {
			nil, commit{"": kubelet(pods)}, []string{"~ kubelet maxPods: 110 > 200 default old" + all},
		},
		"back to the default": {
			commit{"w-1": kubelet(pods)}, nil, []string{"~ kubelet maxPods: 200 > 110 default new [w-1]"},
		},
		"a host that overrides is left out": {
			commit{"w-1": kubelet("config: {maxPods: 50}")},
			commit{"w-1": kubelet("config: {maxPods: 50}"), "": kubelet(pods)},
			[]string{"~ kubelet maxPods: 110 > 200 default old [cp-1 w-2]"},
		},
		"a flag stands over the key": {
			commit{"w-1": kubelet(pods)}, commit{"w-1": kubelet(pods + ", extraArgs: {max-pods: 90}")},
			[]string{`~ kubelet --max-pods: 200 > "90" default old [w-1]`},
		},
		"an eviction threshold": {
			nil, commit{"w-2": kubelet("config: {evictionHard: {memory.available: 1Gi}}")},
			[]string{`~ kubelet evictionHard.memory.available: "100Mi" > "1Gi" default old [w-2]`},
		},
		"an eviction threshold as a flag": {
			commit{"w-2": kubelet("config: {evictionHard: {nodefs.available: 1%}}")},
			commit{"w-2": kubelet("config: {evictionHard: {nodefs.available: 1%}}, " +
				"extraArgs: {eviction-hard: 'memory.available<30Mi'}")},
			[]string{"~ kubelet --eviction-hard default old [w-2]\n@@ -1,5 +1,5 @@\n imagefs.available: 15%\n" +
				" imagefs.inodesFree: 5%\n-memory.available: 100Mi\n+memory.available: 30Mi\n nodefs.available: 1%\n" +
				" nodefs.inodesFree: 5%"},
		},
		"Keelson's defaults": {
			nil,
			commit{
				"": "components: {etcd: {extraArgs: {snapshot-count: 5000}}, kube-proxy: {config: {mode: nftables}}}",
			},
			[]string{
				`~ etcd --snapshot-count: "10000" > "5000" default old [cp-1]`,
				`~ kube-proxy mode: "iptables" > "nftables" default old` + all,
			},
		},
		"a flag that adds to Keelson's": {
			nil, apiFlags("enable-admission-plugins: AlwaysPullImages"),
			[]string{`~ kube-apiserver --enable-admission-plugins: "NodeRestriction" > ` +
				`"NodeRestriction,AlwaysPullImages" default old [cp-1]`},
		},
		"a flag with no known default": {
			nil, apiFlags("oidc-client-id: k8s"), []string{`+ kube-apiserver --oidc-client-id:  > "k8s" [cp-1]`},
		},
		"a pool's settings show on its hosts": {
			commit{"": "pools: {web: {labels: {a: b}}}", "w-1": "pool: web"},
			commit{
				"":    "pools: {web: {labels: {a: b}, sysctls: {vm.swappiness: 1}, packages: [curl=8.1]}}",
				"w-1": "pool: web",
			},
			[]string{`+ package curl:  > "8.1" [w-1]`, `+ sysctl vm.swappiness:  > "1" [w-1]`},
		},
		"settings that sites need": {
			nil,
			commit{
				"":    "coredns: {replicas: 3}",
				"w-1": kubelet("extraEnv: {GOGC: '50'}"),
				"w-2": "components: {containerd: {config: {oom_score: -500}}}",
			},
			[]string{
				"~ coredns.replicas: 2 > 3 default old", `+ kubelet env GOGC:  > "50" [w-1]`,
				"+ containerd oom_score:  > -500 [w-2]", "~ Deployment kube-system/coredns", "~ spec.replicas: 2 > 3",
			},
		},
		"a setting moves into a pool": {
			commit{"": "packages: {worker: [jq]}", "w-1": kubelet(pods), "w-2": kubelet(pods)},
			commit{"": "pools: {web: {packages: [jq], " + kubelet(pods) + "}}", "w-1": "pool: web", "w-2": "pool: web"},
			nil,
		},
		"a setting moves to the hosts": {
			commit{
				"":    "components: {kube-scheduler: {config: {parallelism: 8}}}\nssh: {user: ops}",
				"w-1": "ssh: {user: a}",
			},
			commit{
				"":    "components: {kube-scheduler: {config: {parallelism: 8}}}\nssh: {user: ops}",
				"w-1": "ssh: {user: a}", "w-2": "ssh: {user: ops}",
			},
			nil,
		},
		"labels, taints and a hold": {
			commit{"w-1": "labels: {tier: web, zone: a}"},
			commit{
				"w-1": "labels: {tier: db}, hold: true", "w-2": "taints: [{key: gpu, value: a, effect: NoSchedule}]",
			},
			[]string{
				"~ hold: false > true default old [w-1]", `~ label tier: "web" > "db" [w-1]`,
				`- label zone: "a" >  [w-1]`,
				"+ taint gpu=a:NoSchedule [w-2]",
			},
		},
		"what needs no step": {
			nil, commit{"": "approval: always\ndrain: {timeout: 9m}\nguards: {maxRemoval: 2}\nimage: v1\n" +
				"ssh: {user: ops}\nstorage: {ceph: {timeout: 1h}}\n" +
				"maintenance: {windows: [{start: '02:00', duration: 2h}]}"},
			[]string{
				`~ approval: "never" > "always" default old`, `~ drain.timeout: "5m0s" > "9m0s"`,
				`+ guards.maxRemoval:  > "2"`, `+ maintenance.windows:  > [{"duration":"2h0m0s","start":"02:00"}]`,
				`~ storage.ceph.timeout: "30m" > "1h0m0s" default old`, `+ image:  > "v1"` + all,
				`+ ssh.user:  > "ops"` + all,
			},
		},
		"packages, by role": {
			commit{"": "packages: {all: [jq]}"}, commit{"": "packages: {worker: [jq, {debian: nfs-common}]}"},
			[]string{"- package jq [cp-1]", "+ package nfs-common (debian) [w-1 w-2]"},
		},
		"hooks": {
			commit{"": "hooks: [" + hookA + ", " + hookB + "]", "b.sh": "#!/bin/sh\necho one\n"},
			commit{
				"":     "hooks: [" + hookB + ", " + strings.Replace(hookA, "true", "false", 1) + "]",
				"b.sh": "#!/bin/sh\necho two\n",
			},
			[]string{
				`~ hook a run: "true" > "false"`, `~ the order of hooks: ["a","b"] > ["b","a"]`,
				"~ b.sh\n@@ -1,2 +1,2 @@\n #!/bin/sh\n-echo one\n+echo two",
			},
		},
		"a file that is no text": {
			commit{"w-1": kubelet("files: [{path: /etc/a, source: a}]"), "a": "\x00a"},
			commit{"w-1": kubelet("files: [{path: /etc/a, source: a}]"), "a": "\x00bc"},
			[]string{"~ a\n\\ Binary content: 2 → 3 bytes"},
		},
		"objects": {
			app.with(commit{"app.yaml": web("image: 'web:1', args: [a]") + object("ConfigMap", "old", "data: {a: b}")}),
			app.with(commit{"app.yaml": web("image: 'web:2', args: [a, b]") + object("ConfigMap", "new", "")}),
			[]string{
				"- ConfigMap default/old", "~ Deployment default/web",
				`~ spec.template.spec.containers[web].args: ["a"] > ["a","b"]`,
				`~ spec.template.spec.containers[web].image: "web:1" > "web:2"`,
				"+ ConfigMap default/new\n@@ -0,0 +1,4 @@\n+apiVersion: v1\n+kind: ConfigMap\n+metadata:\n+  name: new",
			},
		},
		"a word that a Secret has too hides no image": {
			app.with(commit{
				"app.yaml": web("image: 'postgres:16'") + object("Secret", "db", "stringData: {user: postgres}"),
			}),
			app.with(commit{
				"app.yaml": web("image: 'postgres:17'") + object("Secret", "db", "stringData: {user: postgres}"),
			}),
			[]string{
				"~ Deployment default/web", `~ spec.template.spec.containers[web].image: "postgres:16" > "postgres:17"`,
			},
		},
		"a chart": {
			chartOf("1.0.0", "{size: 1}", size), chartOf("1.1.0", "{size: 2}", size),
			[]string{
				`~ chart version: "1.0.0" > "1.1.0"`, "~ value size: 1 > 2", "~ ConfigMap default/a",
				`~ data.size: "1" > "2"`,
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			before, after := c.before.load(t, loader.Loader{}), c.after.load(t, loader.Loader{})
			expect.Same(t, c.want, lines(Commits(before, after, Options{Keys: anyKeys()})))
			stored := expect.Must(bundle.Decode(expect.Must(after.Encode())))
			expect.Same(t, nil, lines(Commits(stored, after, Options{Keys: anyKeys()})))
		})
	}
}

func TestACreationListsWhatTheFileGives(t *testing.T) {
	created := commit{"": kubelet("config: {maxPods: 200}"), "w-2": "labels: {a: b}"}.load(t, loader.Loader{})
	expect.Same(t, []string{
		"{+ cp-1 198.51.100.11 [etcd controlplane]}", "{+ w-1 198.51.100.21 [worker]}",
		"{+ w-2 198.51.100.22 [worker]}",
		`+ kubernetes.version:  > "1.33.4"`, `+ name:  > "prod"`, "+ kubelet maxPods:  > 200 [cp-1 w-1 w-2]",
		`+ label a:  > "b" [w-2]`,
	}, lines(Commits(nil, created, Options{})))
}

// Whoever adds a key to the cluster file has it shown, or learns here that it is not.
func TestEveryKeyOfTheClusterFileShows(t *testing.T) {
	before := commit{}.load(t, loader.Loader{})
	for _, of := range []func(*spec.Cluster) reflect.Value{
		func(c *spec.Cluster) reflect.Value { return reflect.ValueOf(c).Elem() },
		func(c *spec.Cluster) reflect.Value { return reflect.ValueOf(&c.Hosts[0]).Elem() },
	} {
		for field := range of(before.Spec).Type().Fields() {
			key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if slices.Contains([]string{"", "-", "apiVersion", "kind", "hosts", "pools", "pool", "extends"}, key) {
				continue
			}
			after := *before
			after.Spec = before.Given.WithDefaults()
			fill(of(after.Spec).FieldByIndex(field.Index))
			if !Commits(before, &after, Options{}).Any() {
				t.Errorf("a change of %s does not show", key)
			}
		}
	}
}

// fill gives a value something new in all its parts.
func fill(value reflect.Value) {
	switch typed := value.Addr().Interface().(type) {
	case *spec.Components:
		*typed = spec.Components{"kubelet": {ExtraArgs: map[string]spec.ArgValues{"v": {"9"}}}}
		return
	case *spec.Values:
		return
	case *netip.Addr:
		*typed = netip.MustParseAddr("198.51.100.99")
		return
	}
	switch value.Kind() {
	case reflect.String:
		value.SetString("a")
	case reflect.Int, reflect.Int64:
		value.SetInt(7)
	case reflect.Bool:
		value.SetBool(true)
	case reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		fill(value.Elem())
	case reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 1, 1))
		fill(value.Index(0))
	case reflect.Map:
		key, item := reflect.New(value.Type().Key()).Elem(), reflect.New(value.Type().Elem()).Elem()
		fill(key)
		fill(item)
		value.Set(reflect.MakeMap(value.Type()))
		value.SetMapIndex(key, item)
	case reflect.Struct:
		for _, field := range value.Fields() {
			if field.CanSet() {
				fill(field)
			}
		}
	default:
	}
}
