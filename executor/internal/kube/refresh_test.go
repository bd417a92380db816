//go:build lab

package kube

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/pki"
)

var restoredAt = time.Date(2021, 1, 1, 0, 0, 0, 0, time.UTC)

// restoredPod is a pod as restored data has it. There is no kubelet, so it ends as soon as it is deleted.
type restoredPod struct {
	namespace, name, node, owner, account, secret string
	// fresh is set for a pod whose container has started since the restore.
	fresh bool
}

func (f *fixture) restorePod(pod restoredPod) {
	f.t.Helper()
	app, owner, volume, started := pod.name, "", "", "2020"
	if pod.namespace == metav1.NamespaceSystem {
		app = dnsApp
	}
	if pod.owner != "" {
		owner = strings.Replace(ownedBy(pod.owner), "any", pod.name, 1)
	}
	if pod.secret != "" {
		volume = "{name: old, secret: {secretName: " + pod.secret + "}}"
	}
	if pod.fresh {
		started = "2022"
	}
	f.apply(fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata: {name: %s, namespace: %s, labels: {k8s-app: %s}, %s}
spec:
  nodeName: %s
  serviceAccountName: %s
  terminationGracePeriodSeconds: 0
  containers: [{name: main, image: none}]
  volumes: [{name: token, projected: {sources: [{serviceAccountToken: {path: token}}]}}, %s]
`, pod.name, pod.namespace, app, owner, pod.node, pod.account, volume))
	status := `{"status": {"phase": "Running",
		"containerStatuses": [{"name": "main", "image": "none", "imageID": "none",
		"state": {"running": {"startedAt": "` + started + `-01-01T00:00:00Z"}}}]}}`
	f.patchPod(pod.namespace, pod.name, status)
}

func (f *fixture) patchPod(namespace, name, status string) {
	f.t.Helper()
	_, err := f.typed.CoreV1().Pods(namespace).Patch(f.ctx, name, types.MergePatchType, []byte(status),
		byOthers, "status")
	expect.OK(f.t, err)
}

const podIsReady = `{"status": {"conditions": [{"type": "Ready", "status": "True"}]}}`

// TestRefreshPods has a server of its own, since a refresh looks at every pod and Node.
func TestRefreshPods(t *testing.T) {
	f := connect(t, startServer(t))
	f.apply(`
{apiVersion: v1, kind: Namespace, metadata: {name: apps}}
---
{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: up, namespace: kube-node-lease},
 spec: {renewTime: "2022-01-01T00:00:00.000000Z"}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: watch, namespace: apps},
 rules: [{apiGroups: [""], resources: [pods], verbs: [list, watch]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: watch, namespace: apps},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: watch},
 subjects: [{kind: ServiceAccount, name: operator}]}
`)
	for name, ready := range map[string]string{"up": "True", "down": "Unknown"} {
		f.register(name)
		f.report(name, ready, "")
	}
	keys := expect.Must(pki.New("test", time.Now()))
	refresh := func(staleCaches bool) (string, error) {
		left, err := f.RefreshPods(f.ctx, Refresh{
			Since: restoredAt, StaleCaches: staleCaches, TokenKeys: keys.Rings[pki.ServiceAccount].Bundle(),
			Patience: 3 * time.Second, Progress: func(string) {},
		})
		return strings.Join(left, "; "), err
	}
	for _, pod := range []restoredPod{
		{name: "plain", node: "up", owner: "ReplicaSet", account: "default"},
		{name: "orphan", node: "gone", owner: "StatefulSet", account: "default"},
		{name: "watcher", node: "up", owner: "ReplicaSet", account: "operator"},
		{name: "watcher-away", node: "down", owner: "ReplicaSet", account: "operator"},
		{name: "watcher-fresh", node: "up", owner: "ReplicaSet", account: "operator", fresh: true},
		{name: "watcher-job", node: "up", owner: "Job", account: "operator"},
	} {
		pod.namespace = "apps"
		f.restorePod(pod)
	}

	t.Log("where the revision was raised, watchers notice by themselves")
	expect.Same(t, "", expect.Must(refresh(false)))
	expect.Same(t, "plain watcher watcher-away watcher-fresh watcher-job", f.pods("apps"))

	t.Log("otherwise those that ran through the restore are replaced")
	expect.Same(t, "pod apps/watcher-job would not be recreated", expect.Must(refresh(true)))
	expect.Same(t, "plain watcher-away watcher-fresh watcher-job", f.pods("apps"))

	t.Log("a token that a retired key has signed is reissued, and its reader replaced")
	header := base64.RawURLEncoding.EncodeToString([]byte(`{"kid": "retired"}`))
	secrets := f.typed.CoreV1().Secrets("apps")
	expect.Must(secrets.Create(f.ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Name: "lasting", Annotations: map[string]string{corev1.ServiceAccountNameKey: "default"},
		},
		Type: corev1.SecretTypeServiceAccountToken, StringData: map[string]string{"token": header + ".e30.c2ln"},
	}, metav1.CreateOptions{}))
	f.restorePod(restoredPod{
		namespace: "apps", name: "reader", node: "up", owner: "ReplicaSet", account: "default", secret: "lasting",
	})
	refreshing := background(func() error {
		_, err := refresh(false)
		return err
	})
	f.eventually("the token is taken out", func() bool {
		return len(expect.Must(secrets.Get(f.ctx, "lasting", metav1.GetOptions{})).Data["token"]) == 0
	})
	expect.Must(secrets.Patch(f.ctx, "lasting", types.MergePatchType,
		[]byte(`{"stringData": {"token": "new"}}`), byOthers))
	expect.OK(t, <-refreshing)
	expect.Same(t, "plain watcher-away watcher-fresh watcher-job", f.pods("apps"))

	t.Log("DNS is replaced, and must work")
	f.apply(`
{apiVersion: apps/v1, kind: Deployment, metadata: {name: dns, namespace: kube-system, labels: {k8s-app: kube-dns}},
 spec: {selector: {matchLabels: {a: b}},
    template: {metadata: {labels: {a: b}}, spec: {containers: [{name: main, image: none}]}}}}`)
	for _, node := range []string{"up", "down"} {
		f.restorePod(restoredPod{
			namespace: "kube-system", name: "dns-" + node, node: node, owner: "ReplicaSet", account: "dns",
		})
		f.patchPod("kube-system", "dns-"+node, podIsReady)
	}
	_, err := refresh(false)
	wantError(t, err, "wait for the cluster's DNS", "none of its pods has become ready")
	expect.Same(t, "", f.pods("kube-system"))
	f.restorePod(restoredPod{
		namespace: "kube-system", name: "dns-new", node: "up", owner: "ReplicaSet", account: "dns", fresh: true,
	})
	f.patchPod("kube-system", "dns-new", podIsReady)
	expect.Same(t, "", expect.Must(refresh(false)))
}
