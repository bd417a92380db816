//go:build lab

package kube

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/state"
)

// TestHandover has the real API server and controllers, and plays the kubelets. Its parts go in an adoption's order.
func TestHandover(t *testing.T) {
	config := startServer(t)
	startControllers(t, config)
	f := connect(t, config)
	for _, node := range []string{"a", "b", "c"} {
		f.register(node)
		f.patchNode(node, `{"metadata": {"labels": {"zone": "`+node+`"}}, "spec": {"taints": null}}`)
	}
	f.playKubelets("a", "b", "c")
	run := func(name string, part func(*testing.T, *fixture)) {
		t.Run(name, func(t *testing.T) { part(t, connect(t, config)) })
	}
	run("no DaemonSet", testNoOldProxy)
	run("kube-proxy there and back", testOldProxyThereAndBack)
	run("kube-proxy is edited", testOldProxyEdited)
	run("DNS", testTakeOverDNS)
	run("leftovers", testLeftovers)
}

// install creates objects as kubeadm does, with no apply.
func (f *fixture) install(manifests string) {
	f.t.Helper()
	for _, object := range f.load(manifests) {
		manifest := &unstructured.Unstructured{}
		expect.OK(f.t, manifest.UnmarshalJSON(object.Manifest))
		served, _, err := f.locate(f.ctx, manifest.GroupVersionKind())
		expect.OK(f.t, err)
		_, err = f.at(served, object.Namespace, object.Name).whole.Create(f.ctx, manifest,
			metav1.CreateOptions{FieldManager: "kubeadm"})
		expect.OK(f.t, err)
	}
}

func (f *fixture) proxySet() *appsv1.DaemonSet { return expect.Must(f.OldProxy().daemonSet(f.ctx)) }

func (f *fixture) editProxySet(patch string) {
	f.t.Helper()
	_, err := f.typed.AppsV1().DaemonSets("kube-system").Patch(f.ctx, oldProxy, types.JSONPatchType, []byte(patch),
		byOthers)
	expect.OK(f.t, err)
}

// proxyPods waits until the controller is at rest with ready pods on just these Nodes, and names them.
func (f *fixture) proxyPods(nodes ...string) (names map[string]string) {
	f.t.Helper()
	f.eventually("kube-proxy runs on "+strings.Join(nodes, " "), func() bool {
		set := f.proxySet()
		pods, err := f.OldProxy().settledPods(f.ctx, set)
		names = map[string]string{}
		for _, pod := range pods {
			if podReady(pod) {
				names[nodeOf(pod)] = pod.Name
			}
		}
		rolling := set.Spec.UpdateStrategy.Type == appsv1.RollingUpdateDaemonSetStrategyType &&
			int(set.Status.UpdatedNumberScheduled) < len(nodes)
		return err == nil && !rolling && len(pods) == len(nodes) && slices.Equal(slices.Sorted(maps.Keys(names)), nodes)
	})
	return names
}

func (f *fixture) take(node string) {
	f.t.Helper()
	expect.OK(f.t, f.OldProxy().Place(f.ctx, []string{node}, func(string) bool { return false }))
	expect.OK(f.t, f.OldProxy().AwaitGone(f.ctx, node))
}

func (f *fixture) giveBack(node string) {
	f.t.Helper()
	expect.OK(f.t, f.OldProxy().Place(f.ctx, nil, func(name string) bool { return name == node }))
	expect.OK(f.t, f.OldProxy().AwaitBack(f.ctx, node))
}

func testNoOldProxy(t *testing.T, f *fixture) {
	f.take("a")
	f.giveBack("a")
	expect.OK(t, f.OldProxy().Delete(f.ctx))
	expect.Same(t, facts.OldKubeProxy{}, expect.Must(f.OldProxy().Observe(f.ctx)))
}

func testOldProxyThereAndBack(t *testing.T, f *fixture) {
	f.install(`
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: kube-proxy, namespace: kube-system}
spec:
  selector: {matchLabels: {k8s-app: kube-proxy}}
  updateStrategy: {rollingUpdate: {maxUnavailable: 100%}}
  template:
    metadata: {labels: {k8s-app: kube-proxy}}
    spec:
      serviceAccountName: kube-proxy
      tolerations: [{operator: Exists}]
      containers: [{name: kube-proxy, image: old}]
      volumes: [{name: config, configMap: {name: kube-proxy}}]`)
	const ofTheOwner = `[{"op": "add", "path": "/spec/template/spec/affinity", "value": {"nodeAffinity": {
		"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [{},
			{"matchExpressions": [{"key": "zone", "operator": "In", "values": ["a"]}]},
			{"matchExpressions": [{"key": "zone", "operator": "Exists"}]}]}}}}]`
	for _, edit := range []string{"[]", ofTheOwner} {
		f.editProxySet(edit)
		first, before := f.proxyPods("a", "b", "c"), f.proxySet()
		f.take("a")
		f.take("a")
		f.take("b")
		expect.Same(t, first["c"], f.proxyPods("c")["c"])

		f.take("new")
		f.register("new")
		f.patchNode("new", `{"metadata": {"labels": {"zone": "new"}}}`)
		f.giveBack("a")
		back := f.proxyPods("a", "c")
		expect.Same(t, facts.OldKubeProxy{Exists: true, KeptOff: []string{"b", "new"}},
			expect.Must(f.OldProxy().Observe(f.ctx)))
		expect.OK(t, f.DeleteNode(f.ctx, "new"))
		f.giveBack("new")
		f.giveBack("b")
		f.giveBack("b")

		last, after := f.proxyPods("a", "b", "c"), f.proxySet()
		expect.Same(t, []string{back["a"], first["c"]}, []string{last["a"], last["c"]})
		expect.Same(t, before.Spec, after.Spec)
		expect.Same(t, facts.OldKubeProxy{Exists: true}, expect.Must(f.OldProxy().Observe(f.ctx)))
		history := expect.Must(f.typed.AppsV1().ControllerRevisions("kube-system").List(f.ctx, metav1.ListOptions{}))
		for _, revision := range history.Items {
			expect.Same(t, false, strings.Contains(string(revision.Data.Raw), "NotIn"))
		}
	}
}

func testOldProxyEdited(t *testing.T, f *fixture) {
	f.take("a")
	const terms = "/spec/template/spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/" +
		"nodeSelectorTerms"
	f.editProxySet(`[{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "new"},
		{"op": "replace", "path": "/spec/updateStrategy", "value": {"type": "RollingUpdate"}},
		{"op": "replace", "path": "` + terms + `/2/matchExpressions/0",
			"value": {"key": "zone", "operator": "In", "values": ["b"]}}]`)
	expect.Same(t, true, expect.Must(f.OldProxy().Observe(f.ctx)).Unsettled)
	f.take("c")
	expect.Same(t, false, expect.Must(f.OldProxy().Observe(f.ctx)).Unsettled)
	f.proxyPods("b")
	expect.Same(t, []string{"b"}, expect.Must(f.OldProxy().Nodes(f.ctx)))

	// The owner's edits stay, and so c gets no pod.
	f.giveBack("c")
	f.giveBack("a")
	f.proxyPods("a", "b")
	set := f.proxySet()
	expect.Same(t, "1", set.Spec.UpdateStrategy.RollingUpdate.MaxUnavailable.String())
	expect.Same(t, false, strings.Contains(set.Spec.Template.Spec.Affinity.String(), "NotIn"))
	for _, pod := range expect.Must(f.OldProxy().settledPods(f.ctx, set)) {
		expect.Same(t, "new", pod.Spec.Containers[0].Image)
	}
}

func testLeftovers(t *testing.T, f *fixture) {
	var manifests []string
	object := func(text string) { manifests = append(manifests, "{apiVersion: v1, "+text+"}") }
	binding := func(name, role, subjects string) {
		manifests = append(manifests, fmt.Sprintf("{apiVersion: rbac.authorization.k8s.io/v1, "+
			"kind: ClusterRoleBinding, metadata: {name: %q}, roleRef: {kind: ClusterRole, name: %q}, subjects: [%s]}",
			name, role, subjects))
	}
	for _, name := range []string{"kubeadm-config", "kubelet-config", "kube-proxy", "rke-network-plugin"} {
		object("kind: ConfigMap, metadata: {namespace: kube-system, name: " + name + "}")
	}
	for _, name := range []string{"kube-proxy", "rke-job-deployer"} {
		object("kind: ServiceAccount, metadata: {namespace: kube-system, name: " + name + "}")
	}
	object("kind: ConfigMap, metadata: {namespace: kube-public, name: cluster-info}, " +
		"data: {kubeconfig: k, jws-kubeconfig-abcdef: s}")
	object("kind: Secret, metadata: {namespace: kube-system, name: full-cluster-state}")
	object("kind: Secret, metadata: {namespace: kube-system, name: bootstrap-token-abcdef}, " +
		"type: bootstrap.kubernetes.io/token")
	object("kind: Secret, type: kubernetes.io/service-account-token, metadata: {namespace: kube-system, name: ci, " +
		"annotations: {kubernetes.io/service-account.name: rke-job-deployer}}")
	object("kind: Pod, metadata: {namespace: kube-system, name: router}, spec: {nodeName: a, " +
		"containers: [{name: main, image: none}], volumes: [{name: api, configMap: {name: kube-proxy}}]}")
	const joiners = `{kind: Group, name: "system:bootstrappers:kubeadm:default-node-token"}`
	binding("kubeadm:cluster-admins", "cluster-admin", `{kind: Group, name: "kubeadm:cluster-admins"}`)
	binding(kubeadmSign, "view", joiners)
	binding("kubeadm:get-nodes", "kubeadm:get-nodes", joiners+", {kind: User, name: ann}")
	binding("kubeadm:node-proxier", "view", "{kind: ServiceAccount, name: kube-proxy, namespace: kube-system}")
	binding("job-deployer", "cluster-admin", "{kind: ServiceAccount, name: rke-job-deployer, namespace: kube-system}")
	f.install(strings.Join(manifests, "\n---\n"))
	bindings := f.typed.RbacV1().ClusterRoleBindings()
	expect.Must(bindings.Patch(f.ctx, "system:node", types.MergePatchType,
		[]byte(`{"subjects": [{"kind": "Group", "name": "system:nodes"}]}`), byOthers))

	for round := range 2 {
		expect.Same(t, round == 0, expect.Must(f.OldInstaller().HasLeftovers(f.ctx)))
		expect.OK(t, f.OldProxy().Delete(f.ctx))
		spared, err := f.OldInstaller().RemoveLeftovers(f.ctx,
			map[state.ObjectID]bool{inSystem("ConfigMap", "kubelet-config"): true})
		expect.OK(t, err)
		expect.Same(t, []string{
			"ConfigMap kube-system/kubelet-config stays, for an add-on",
			"ConfigMap kube-system/kube-proxy stays, for the pod kube-system/router",
			"ClusterRoleBinding kubeadm:get-nodes stays, for the User ann",
			"ClusterRoleBinding job-deployer stays, for the ServiceAccount rke-job-deployer",
			"ClusterRole kubeadm:get-nodes stays, for the ClusterRoleBinding kubeadm:get-nodes",
			"ServiceAccount kube-system/rke-job-deployer stays, for the token ci",
		}, spared)
	}
	var ids []state.ObjectID
	for _, object := range f.load(strings.Join(manifests, "\n---\n")) {
		ids = append(ids, object.ObjectID)
	}
	var left []string
	for id := range f.Read(f.ctx, append(ids, inSystem("ConfigMap", interimCorefile)), nil) {
		left = append(left, id.Name)
	}
	slices.Sort(left)
	expect.Same(t, "ci cluster-info job-deployer kube-proxy kubeadm:cluster-admins kubeadm:get-nodes kubelet-config "+
		"rke-job-deployer rke-network-plugin router", strings.Join(left, " "))
	expect.Same(t, true, f.proxySet() == nil)
	expect.Same(t, 0, len(expect.Must(bindings.Get(f.ctx, "system:node", metav1.GetOptions{})).Subjects))
	info := expect.Must(f.typed.CoreV1().ConfigMaps("kube-public").Get(f.ctx, "cluster-info", metav1.GetOptions{}))
	expect.Same(t, map[string]string{"kubeconfig": "k"}, info.Data)
}
