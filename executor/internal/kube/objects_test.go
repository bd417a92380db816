//go:build lab

package kube

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"keelson.dev/keelson/internal/addon"
	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

type digests = map[state.ObjectID]string

func (f *fixture) load(manifests string) []addon.Object {
	f.t.Helper()
	return expect.Must(addon.Join(expect.Must(addon.Parse([]byte(manifests)))))
}

// Apply applies an object that Keelson has created, and gives the digest of its fields.
func (f *fixture) Apply(ctx context.Context, object addon.Object) (string, error) {
	applied, err := f.Applier(AsKeelson).Apply(ctx, object, state.Created)
	return applied.Fields, err
}

func (f *fixture) apply(manifests string) digests {
	f.t.Helper()
	return f.applyAll(f.load(manifests))
}

func (f *fixture) applyAll(objects []addon.Object) digests {
	f.t.Helper()
	applied := digests{}
	for _, object := range objects {
		f.eventually("the kind is served", func() bool {
			fields, err := f.Apply(f.ctx, object)
			if applied[object.ObjectID] = fields; errors.As(err, new(AbsentError)) {
				return false
			}
			expect.OK(f.t, err)
			return true
		})
	}
	return applied
}

func (f *fixture) live(applied digests) digests {
	f.t.Helper()
	found := digests{}
	for id, observed := range f.Read(f.ctx, slices.Collect(maps.Keys(applied)), nil) {
		expect.Same(f.t, "", observed.Why())
		object, _ := observed.Get()
		found[id] = object.Fields
	}
	return found
}

func (f *fixture) wantDrift(applied digests, want bool) {
	f.t.Helper()
	if found := f.live(applied); maps.Equal(found, applied) == want {
		f.t.Fatalf("want drift %t; applied %v, found %v", want, applied, found)
	}
}

func (f *fixture) deleteAll(applied digests) {
	f.t.Helper()
	for id := range applied {
		expect.OK(f.t, f.Applier(AsKeelson).Delete(f.ctx, id, f.object(id).UID))
	}
}

func (f *fixture) object(id state.ObjectID) facts.Object {
	object, _ := f.Read(f.ctx, []state.ObjectID{id}, nil)[id].Get()
	return object
}

func testApplyAndDrift(t *testing.T, f *fixture) {
	const manifest = "{apiVersion: v1, kind: ConfigMap, metadata: {name: drift, resourceVersion: '7', uid: " +
		"exported}, data: {a: '1', b: '2'}}"
	configMaps := f.typed.CoreV1().ConfigMaps("default")
	edit := func(data string) {
		_, err := configMaps.Patch(f.ctx, "drift", types.MergePatchType, []byte(`{"data": `+data+`}`), byOthers)
		expect.OK(t, err)
	}
	applied := f.apply(manifest)
	edit(`{"theirs": "x"}`)
	f.wantDrift(applied, false)
	for _, data := range []string{`{"a": "edited"}`, `{"a": null}`} {
		edit(data)
		f.wantDrift(applied, true)
		f.apply(manifest)
		f.wantDrift(applied, false)
	}
	f.apply(strings.Replace(manifest, ", b: '2'", "", 1))
	got, err := configMaps.Get(f.ctx, "drift", metav1.GetOptions{})
	expect.OK(t, err)
	if !maps.Equal(got.Data, map[string]string{"a": "1", "theirs": "x"}) {
		t.Errorf("the data is %v", got.Data)
	}
	f.deleteAll(applied)
	f.deleteAll(applied)
	if left := f.live(applied); len(left) > 0 {
		t.Errorf("left: %v", left)
	}
}

func definition(kind, scope string) string {
	return fmt.Sprintf(`
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]ss.example.com, creationTimestamp: null}
spec:
  group: example.com
  scope: %[3]s
  names: {kind: %[2]s, plural: %[1]ss}
  versions:
    - {name: v1, served: true, storage: true,
       schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
status: {acceptedNames: {kind: "", plural: ""}, conditions: [], storedVersions: []}
`, strings.ToLower(kind), kind, scope)
}

func testDefinitionsFirst(_ *testing.T, f *fixture) {
	applied := f.apply(`
apiVersion: example.com/v1
kind: Widget
metadata: {name: w, namespace: widgets}
spec: {size: 1}
---
{apiVersion: v1, kind: Namespace, metadata: {name: widgets}}` + definition("Widget",
		"Namespaced") + definition("Issuer", "Cluster"))
	f.wantDrift(applied, false)

	// Kustomize writes its namespace into kinds that have none.
	f.wantDrift(f.apply("{apiVersion: example.com/v1, kind: Issuer, metadata: {name: i, namespace: one}}"), false)

	maps.DeleteFunc(applied, func(id state.ObjectID, _ string) bool { return id.Kind == "Namespace" })
	f.deleteAll(applied)
	f.eventually("the kinds are gone", func() bool { return len(f.live(applied)) == 0 })
	f.deleteAll(applied)
}

func testStandardKinds(t *testing.T, f *fixture) {
	known := 0
	for _, group := range []string{"", "apps", "rbac.authorization.k8s.io", "apiextensions.k8s.io"} {
		kinds, err := f.groupKinds(f.ctx, group)
		expect.OK(t, err)
		for kind, want := range kinds {
			if got, ok := standard(schema.GroupKind{Group: group, Kind: kind}); ok {
				known++
				if got != want {
					t.Errorf("%s is taken to be at %v, and is at %v", kind, got, want)
				}
			}
		}
	}
	if known != 15 {
		t.Errorf("%d kinds were compared", known)
	}
}

func testSecret(t *testing.T, f *fixture) {
	const head = "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\n"
	secrets := f.typed.CoreV1().Secrets("default")
	f.apply(head + "stringData: {user: a, dropped: b}")
	applied := f.apply(head + "stringData: {user: a}")
	got, err := secrets.Get(f.ctx, "login", metav1.GetOptions{})
	expect.OK(t, err)
	if len(got.Data) != 1 || string(got.Data["user"]) != "a" {
		t.Errorf("the data is %q", got.Data)
	}
	expect.OK(t, f.rewrite(f.ctx, schema.GroupVersionResource{Version: "v1", Resource: "secrets"}))
	f.wantDrift(applied, false)
	_, err = secrets.Patch(f.ctx, "login", types.MergePatchType, []byte(`{"stringData": {"user": "edited"}}`), byOthers)
	expect.OK(t, err)
	f.wantDrift(applied, true)
}

func testRefusedObjects(t *testing.T, f *fixture) {
	const secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: bad}\n"
	for manifest, want := range map[string]string{
		"{apiVersion: v1, kind: ConfigMop, metadata: {name: a}}":                    "no kind ConfigMop in v1",
		"{apiVersion: apps/v9, kind: Deployment, metadata: {name: a}}":              "no kind Deployment in apps/v9",
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: absent}}": `"absent" not found`,
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, datta: {}}":         "datta",
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {port: 80}}":  "port",
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: Not_A_Name}}":           "metadata.name",
		secret + "data: {a: hunter2!}":                                              "data.a is not base64",
		secret + "stringData: {a: [hunter2]}":                                       "stringData.a must be text",
		secret + "stringdata: {a: hunter2}":                                         "stringdata",
		secret + "type: {a: hunter2}":                                               ".type",

		secret + "type: kubernetes.io/dockerconfigjson\nstringData: {.dockerconfigjson: hunter2}": "dockerconfigjson",
	} {
		_, err := f.Apply(f.ctx, f.load(manifest)[0])
		wantError(t, err, want)
		if strings.Contains(err.Error(), "hunter2") || f.ctx.Err() != nil {
			t.Errorf("%s: the refusal quotes a secret, or came only with the deadline: %v", manifest, err)
		}
	}
}

func testBuiltin(t *testing.T, f *fixture) {
	var cluster spec.Cluster
	cluster.Network.DNS, cluster.Network.DNSDomain = spec.DNSCoreDNS, "cluster.local"
	cluster.Network.ServiceCIDR = spec.MustParseRanges("10.96.0.0/12")
	cluster.Images.CoreDNS = "coredns:1"
	objects, err := addon.Builtin(&cluster)
	expect.OK(t, err)
	var applied digests
	f.wantRequests(2*len(objects), func() { applied = f.applyAll(objects) })
	f.applyAll(objects)
	f.wantRequests(len(objects), func() { f.wantDrift(applied, false) })
}
