//go:build lab

package kube

import (
	"slices"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"keelson.dev/keelson/executor/internal/etcd/etcdtest"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/spec"
)

const everyProvider = `apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
  - {resources: [serviceaccounts], providers: [{identity: {}}]}
  - resources: [secrets]
    providers: [{aescbc: {keys: [{name: key1, secret: MDEyMzQ1Njc4OWFiY2RlZg==}]}}, {identity: {}}]
  - resources: ["*.example.com"]
    providers: [{secretbox: {keys: [{name: key1, secret: MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=}]}}]
  - resources: ["*.*"]
    providers: [{aesgcm: {keys: [{name: key, secret: ZmVkY2JhOTg3NjU0MzIxMA==}]}}]
`

// The aggregated API has no server, and must hold nothing up.
const inheritedKinds = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: things.example.com}
spec:
  group: example.com
  scope: Cluster
  names: {plural: things, kind: Thing}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.down.example.org}
spec:
  {group: down.example.org, version: v1, groupPriorityMinimum: 1, versionPriority: 1, service: {namespace: a, name: b}}
`

// inheritance is an old installer's etcd, and what API servers on it share.
type inheritance struct {
	t     *testing.T
	own   *pki.Keys
	store string
	etcd  etcdserverpb.KVClient
}

func (i inheritance) serve(encryption []byte) (*fixture, func()) {
	var flags []string
	if encryption != nil {
		flags = []string{"--encryption-provider-config", etcdtest.Write(i.t, encryption)}
	}
	config, stop := startAPIServer(i.t, i.own, i.store, flags...)
	return connect(i.t, config), stop
}

func (i inheritance) keys(encryption []byte) *pki.Keys {
	pair := func(purpose pki.Purpose) pki.Pair {
		key := i.own.Rings[purpose].Current
		return pki.Pair{Public: []byte(key.Public), Private: []byte(key.Private)}
	}
	return expect.Must(pki.Inherit("test", pki.Found{
		KubernetesCA: pair(pki.KubernetesCA), EtcdCA: pair(pki.EtcdCA), FrontProxyCA: pair(pki.FrontProxyCA),
		ServiceAccount: pair(pki.ServiceAccount), Encryption: encryption,
	}, time.Now()))
}

func (i inheritance) stored(key string) string {
	found := expect.Must(i.etcd.Range(i.t.Context(), &etcdserverpb.RangeRequest{Key: []byte("/registry/" + key)}))
	return string(found.Kvs[0].Value)
}

func renderedEncryption(keys *pki.Keys) []byte {
	cluster := expect.Must(spec.Parse("cluster.yaml", []byte("{apiVersion: keelson.dev/v1, kind: Cluster, name: a, "+
		"kubernetes: {version: 1.34.3}, hosts: [{name: a, address: 198.51.100.1, roles: [etcd, controlplane]}]}")))
	layout := &component.Layout{Spec: cluster, Keys: keys}
	files := expect.Must(layout.Render(component.APIServer, component.Machine{Entry: cluster.Hosts[0]})).Files
	isEncryption := func(file component.File) bool { return strings.HasSuffix(file.Path, "/encryption.yaml") }
	return files[slices.IndexFunc(files, isEncryption)].Content
}

func TestInheritedEncryption(t *testing.T) {
	const plain, changes, stays = "k8s\x00", true, false
	type storage struct {
		prefix  string
		changes bool
	}
	for name, c := range map[string]struct {
		file    []byte
		objects map[string]storage
	}{
		"none": {nil, map[string]storage{"secrets/default/": {plain, changes}, "configmaps/default/": {plain, stays}}},
		"every provider": {[]byte(everyProvider), map[string]storage{
			"secrets/default/":         {"k8s:enc:aescbc:v1:key1:", changes},
			"configmaps/default/":      {"k8s:enc:aesgcm:v1:key:", changes},
			"example.com/things/":      {"k8s:enc:secretbox:v1:key1:", changes},
			"serviceaccounts/default/": {plain, stays},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			site := inheritance{t: t, own: expect.Must(pki.New("test", time.Now())), store: startStore(t)}
			conn := expect.Must(grpc.NewClient(site.store, grpc.WithTransportCredentials(insecure.NewCredentials())))
			defer conn.Close()
			site.etcd = etcdserverpb.NewKVClient(conn)
			wantPrefixes := func(prefixOf func(storage) string) {
				t.Helper()
				for kind, want := range c.objects {
					for _, key := range []string{kind + "old", kind + "ours"} {
						if got := site.stored(key); !strings.HasPrefix(got, prefixOf(want)) {
							t.Errorf("%s is stored as %.40q, want %q", key, got, prefixOf(want))
						}
					}
				}
			}

			keys := site.keys(c.file)
			old, stopOld := site.serve(c.file)
			ours, stopOurs := site.serve(renderedEncryption(keys))
			old.apply(inheritedKinds)
			old.writeOneOfEach("old")
			ours.writeOneOfEach("ours")
			old.wantSecret("ours")
			ours.wantSecret("old")
			wantPrefixes(func(want storage) string { return want.prefix })
			snapshot := site.stored("secrets/default/old")
			stopOld()
			stopOurs()

			keys = expect.Must(keys.Rotate("finish", keys.ToReplace(), time.Now())).Advance()
			ours, _ = site.serve(renderedEncryption(keys))
			expect.OK(t, ours.Reencrypt(ours.ctx, keys, func(string) {}))
			wantPrefixes(func(want storage) string {
				if want.changes {
					return "k8s:enc:secretbox:v1:" + keys.Rings[pki.Encryption].Current.ID + ":"
				}
				return want.prefix
			})
			ours.wantSecret("old")

			// The server that runs is that of the finished rotation too, and reads what a restore brings back.
			expect.Same(t, string(renderedEncryption(keys)), string(renderedEncryption(keys.Advance())))
			expect.Must(site.etcd.Put(t.Context(),
				&etcdserverpb.PutRequest{Key: []byte("/registry/secrets/default/old"), Value: []byte(snapshot)}))
			ours.wantSecret("old")
		})
	}
}

func (f *fixture) writeOneOfEach(name string) {
	f.t.Helper()
	f.apply(strings.ReplaceAll(`
{apiVersion: v1, kind: Secret, metadata: {name: X}, immutable: true, stringData: {by: X}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: X}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: X}}
---
{apiVersion: example.com/v1, kind: Thing, metadata: {name: X}}`, "X", name))
}

func (f *fixture) wantSecret(name string) {
	f.t.Helper()
	secret, err := f.typed.CoreV1().Secrets("default").Get(f.ctx, name, metav1.GetOptions{})
	expect.OK(f.t, err)
	expect.Same(f.t, name, string(secret.Data["by"]))
}
