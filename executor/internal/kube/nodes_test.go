//go:build lab

package kube

import (
	"net/netip"
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/spec"
)

func (f *fixture) register(name string) {
	f.t.Helper()
	_, err := f.typed.CoreV1().Nodes().Create(f.ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}},
		metav1.CreateOptions{})
	expect.OK(f.t, err)
}

func (f *fixture) patchNode(name, patch string, subresource ...string) {
	f.t.Helper()
	_, err := f.typed.CoreV1().Nodes().Patch(f.ctx, name, types.MergePatchType, []byte(patch), byOthers, subresource...)
	expect.OK(f.t, err)
}

func (f *fixture) report(name, ready, message string) {
	f.t.Helper()
	f.patchNode(name,
		`{"status": {"conditions": [{"type": "Ready", "status": "`+ready+`", "message": "`+message+`"}]}}`, "status")
}

func (f *fixture) node(name string) facts.Node {
	f.t.Helper()
	node, exists, err := f.Node(f.ctx, name)
	if err != nil || !exists {
		f.t.Fatalf("Node %s: exists %t, %v", name, exists, err)
	}
	return node
}

func testMetaOwnership(t *testing.T, f *fixture) {
	type pairs = map[string]string
	f.register("meta")
	f.patchNode("meta", `{"metadata": {"labels": {"theirs": "1"}, "annotations": {"theirs": "1"}},
		"spec": {"taints": [{"key": "gpu", "effect": "NoExecute"}]}}`)
	theirs := f.node("meta").Meta
	for _, want := range []facts.NodeMeta{
		{
			Labels: pairs{"tier": "web", "empty": ""}, Annotations: pairs{"note": "\"$(x)\"\n"},
			Taints: []spec.Taint{
				{Key: "gpu", Value: "a", Effect: spec.NoSchedule}, {Key: "old", Effect: spec.NoSchedule},
			},
		},
		{Labels: pairs{"tier": "db"}, Taints: []spec.Taint{{Key: "gpu", Value: "b", Effect: spec.NoSchedule}}},
		{},
	} {
		expect.OK(t, f.SetMeta(f.ctx, "meta", want))
		if left := f.node("meta").Differences(want); len(left) > 0 {
			t.Errorf("still to do: %v", left)
		}
	}
	if diff := cmp.Diff(theirs, f.node("meta").Meta, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("others' keys (-before +after):\n%s", diff)
	}
	wantError(t, f.SetMeta(f.ctx, "meta", facts.NodeMeta{Annotations: pairs{cordonAnnotation: "true"}}), "reserved")
	wantError(t, f.SetMeta(f.ctx, "meta", facts.NodeMeta{Labels: pairs{"a": "no spaces"}}), "Node meta",
		"Invalid value")
	wantError(t, f.SetMeta(f.ctx, "absent", facts.NodeMeta{}), "not found")
}

func testCordonOwnership(t *testing.T, f *fixture) {
	want := func(cordoned, ours bool) {
		t.Helper()
		if node := f.node("cordon"); node.Cordoned != cordoned || node.OurCordon != ours {
			t.Fatalf("cordoned %t, ours %t; want %t, %t", node.Cordoned, node.OurCordon, cordoned, ours)
		}
	}
	f.register("cordon")
	for range 2 {
		expect.OK(t, f.Cordon(f.ctx, "cordon"))
		expect.OK(t, f.SetMeta(f.ctx, "cordon", facts.NodeMeta{}))
		want(true, true)
	}
	expect.OK(t, f.Uncordon(f.ctx, "cordon"))
	want(false, false)

	f.patchNode("cordon", `{"spec": {"unschedulable": true}}`)
	expect.OK(t, f.Cordon(f.ctx, "cordon"))
	expect.OK(t, f.Uncordon(f.ctx, "cordon"))
	want(true, false)
	expect.OK(t, f.Cordon(f.ctx, "absent"))
}

func testFewRequests(t *testing.T, f *fixture) {
	f.register("few")
	f.wantRequests(1, func() { expect.OK(t, f.SetPodCIDR(f.ctx, "few", netip.MustParsePrefix("10.244.9.0/24"))) })
	f.wantRequests(1, func() { expect.OK(t, f.drained("few")) })

	// A write in between costs only the edits that it could undo a second attempt.
	for i, c := range []struct {
		edit     func(*corev1.Node)
		attempts int
	}{
		{func(node *corev1.Node) { node.Labels = map[string]string{"a": "b"} }, 1},
		{func(node *corev1.Node) { node.Spec.Unschedulable = true }, 2},
		{func(node *corev1.Node) { node.Spec.Taints = []corev1.Taint{{Key: "a", Effect: "NoSchedule"}} }, 2},
	} {
		attempts := 0
		expect.OK(t, f.editNode(f.ctx, "edit", "few", func(node *corev1.Node) error {
			attempts++
			if attempts == 1 {
				f.report("few", "False", strconv.Itoa(i))
			}
			c.edit(node)
			return nil
		}))
		if attempts != c.attempts {
			t.Errorf("edit %d took %d attempts, want %d", i, attempts, c.attempts)
		}
	}
}

func testNodeLife(t *testing.T, f *fixture) {
	ready := func(node facts.Node) bool { return node.Ready }
	added := make(chan struct{}, 8)
	watching := background(func() error {
		f.WatchNodes(f.ctx, func(name string) {
			if name == "life" {
				added <- struct{}{}
			}
		})
		return f.ctx.Err()
	})
	_, err := f.WaitNode(f.briefly(), "life", ready)
	wantError(t, err, "Node life", "has not registered")

	f.register("life")
	f.report("life", "False", "container runtime network not ready: NetworkReady=false")
	if node := f.node("life"); !node.Joined(spec.PluginNone) || node.Joined(spec.PluginRouted) {
		t.Errorf("without a network it is %+v", node)
	}
	waiting := background(func() error { _, err := f.WaitNode(f.ctx, "life", ready); return err })
	f.patchNode("life", `{"status": {"nodeInfo": {"kubeletVersion": "v1.34.3+x", "bootID": "one"},
		"addresses": [{"type": "InternalIP", "address": "127.0.0.2"}]}}`, "status")
	f.report("life", "True", "fine")
	expect.OK(t, <-waiting)
	for _, cidr := range []string{"10.244.1.0/24", "10.244.2.0/24"} {
		expect.OK(t, f.SetPodCIDR(f.ctx, "life", netip.MustParsePrefix(cidr)))
	}
	nodes, err := f.Nodes(f.ctx)
	expect.OK(t, err)
	if node := nodes["life"]; node.PodCIDR.String() != "10.244.1.0/24" || node.Version.String() != "1.34.3" ||
		node.BootID != "one" || node.Address.String() != "127.0.0.2" || node.Problem != "" {
		t.Errorf("it is %+v", node)
	}

	f.eventually("the watch sees the Node", func() bool { return len(added) == 1 })
	for range 2 {
		expect.OK(t, f.DeleteNode(f.ctx, "life"))
	}
	f.register("life")
	f.eventually("the watch sees it return", func() bool { return len(added) == 2 })
	f.Close()
	expect.OK(t, <-watching)
}

func testLeases(t *testing.T, f *fixture) {
	lease := func(name, holder string) *coordinationv1.Lease {
		return &coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec:       coordinationv1.LeaseSpec{HolderIdentity: &holder, RenewTime: new(metav1.NowMicro())},
		}
	}
	leaders := f.typed.CoordinationV1().Leases(metav1.NamespaceSystem)
	for name, holder := range map[string]string{"kube-scheduler": "cp-1_id", "kube-controller-manager": "cp-10_id"} {
		_, err := leaders.Create(f.ctx, lease(name, holder), metav1.CreateOptions{})
		expect.OK(t, err)
	}
	expect.OK(t, f.ClearLeaders(f.ctx, "cp-1"))
	for name, want := range map[string]string{"kube-scheduler": "", "kube-controller-manager": "cp-10_id"} {
		got, err := leaders.Get(f.ctx, name, metav1.GetOptions{})
		expect.OK(t, err)
		if *got.Spec.HolderIdentity != want {
			t.Errorf("%s is held by %q, want %q", name, *got.Spec.HolderIdentity, want)
		}
	}
}

func testOutage(t *testing.T, f *fixture) {
	f.register("outage")
	waiting := background(func() error {
		_, err := f.WaitNode(f.ctx, "outage", func(node facts.Node) bool { return node.Cordoned })
		return err
	})
	f.down.Store(true)
	f.Reconnect()
	_, err := f.Nodes(f.ctx)
	wantError(t, err, "the tunnel is down")
	wantError(t, f.Cordon(f.briefly(), "outage"), "cordon Node outage", "the tunnel is down", "deadline")

	before := f.refused.Load()
	cordoning := background(func() error { return f.Cordon(f.ctx, "outage") })
	f.eventually("more dials fail", func() bool { return f.refused.Load() > before+2 })
	f.down.Store(false)
	expect.OK(t, <-cordoning)
	expect.OK(t, <-waiting)

	f.Close()
	wantError(t, f.Uncordon(f.ctx, "outage"), "closed")
}
