//go:build lab

package kube

import (
	"encoding/pem"
	"fmt"
	"regexp"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"keelson.dev/keelson/internal/expect"
)

func testRollPods(t *testing.T, f *fixture) {
	for name, pod := range map[string]struct{ metadata, started string }{
		"a": {ownedBy("ReplicaSet"), "2020"}, "b": {ownedBy("ReplicaSet"), "2020"},
		"bare": {"", "2020"}, "new": {ownedBy("ReplicaSet"), "2022"},
	} {
		f.runPod("roll", name, pod.metadata)
		status := `{"status": {"startTime": "` + pod.started + `-01-01T00:00:00Z"}}`
		_, err := f.typed.CoreV1().Pods("roll").Patch(f.ctx, name, types.MergePatchType, []byte(status),
			byOthers, "status")
		expect.OK(t, err)
	}
	cutoff := time.Date(2021, 1, 1, 0, 0, 0, 0, time.UTC)
	wantError(t, f.RollPods(f.briefly(), cutoff, func(Remaining) {}), "pod roll/a is terminating",
		"pod roll/bare would not be recreated")
	f.awaitPods("roll", "-a b bare new")

	rolling := background(func() error { return f.RollPods(f.ctx, cutoff, func(Remaining) {}) })
	// A pass that resumes must not take the next pod while one is still leaving.
	wantError(t, f.RollPods(f.briefly(), cutoff, func(Remaining) {}), "3 left")
	if got := f.pods("roll"); got != "-a b bare new" {
		t.Errorf("after resuming, the pods are %s", got)
	}
	f.finish("roll", "a")
	f.awaitPods("roll", "-b bare new")
	f.finish("roll", "b")
	f.finish("roll", "bare")
	expect.OK(t, <-rolling)
	f.awaitPods("roll", "new")
}

func testRewriteSecrets(t *testing.T, f *fixture) {
	f.apply("{apiVersion: v1, kind: Namespace, metadata: {name: many}}")
	secrets := f.typed.CoreV1().Secrets("many")
	for i := range secretsPerPage + 1 {
		secret := &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("s%03d", i)}, StringData: map[string]string{"a": "b"},
		}
		_, err := secrets.Create(f.ctx, secret, metav1.CreateOptions{})
		expect.OK(t, err)
	}
	expect.OK(t, f.rewrite(f.ctx, corev1.SchemeGroupVersion.WithResource("secrets")))
	metrics, err := f.typed.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(f.ctx)
	expect.OK(t, err)
	writes := 0
	if match := secretWrites.FindSubmatch(metrics); match != nil {
		writes, _ = strconv.Atoi(string(match[1]))
	}
	if writes <= secretsPerPage {
		t.Errorf("%d Secrets were written, want more than a page", writes)
	}
}

var secretWrites = regexp.MustCompile(`apiserver_request_total\{code="200".*resource="secrets".*verb="PATCH".*\} (\d+)`)

func testRootCA(t *testing.T, f *fixture) {
	old := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: []byte("old")})
	fresh := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: []byte("new")})
	publish := func(bundle string) {
		namespaces, err := f.typed.CoreV1().Namespaces().List(f.ctx, metav1.ListOptions{})
		expect.OK(t, err)
		for _, namespace := range namespaces.Items {
			if namespace.Status.Phase == corev1.NamespaceActive {
				f.apply(fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: kube-root-ca.crt, namespace: "+
					"%s}, data: {ca.crt: %q}}", namespace.Name, bundle))
			}
		}
	}
	both := []byte(string(old) + string(fresh))
	publish(string(old))
	wantError(t, f.WaitRootCA(f.briefly(), both), "not up to date", "kube-system")
	waiting := background(func() error { return f.WaitRootCA(f.ctx, both) })
	// Other tests keep adding namespaces.
	f.eventually("every namespace has both", func() bool {
		publish(string(fresh) + string(old))
		return len(waiting) > 0
	})
	expect.OK(t, <-waiting)
	wantError(t, f.WaitRootCA(f.ctx, nil), "no certificate")
}
