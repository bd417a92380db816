package kube

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/spec"
)

// Nodes lists the Nodes by name. It does not retry.
func (c *Client) Nodes(ctx context.Context) (map[string]facts.Node, error) {
	var nodes map[string]facts.Node
	err := once(ctx, "list the Nodes", func(ctx context.Context) error {
		listed, err := c.typed.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		nodes = make(map[string]facts.Node, len(listed.Items))
		for _, node := range listed.Items {
			nodes[node.Name] = describe(&node)
		}
		return nil
	})
	return nodes, err
}

// Node returns one Node, and whether it exists.
func (c *Client) Node(ctx context.Context, name string) (seen facts.Node, exists bool, err error) {
	err = retry(ctx, "read Node "+name, func(ctx context.Context) error {
		node, err := c.typed.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err == nil {
			seen, exists = describe(node), true
		}
		return ignoreMissing(err)
	})
	return seen, exists, err
}

// WaitNode waits until the Node exists and ready accepts it. With an error, it returns the last state seen.
func (c *Client) WaitNode(ctx context.Context, name string, ready func(facts.Node) bool) (facts.Node, error) {
	var seen facts.Node
	err := await(ctx, "wait for Node "+name, c.typed.CoreV1().Nodes(), name, func(node *corev1.Node) error {
		if node == nil {
			seen = facts.Node{}
			return retryable("its kubelet has not registered it")
		}
		seen = describe(node)
		switch {
		case ready(seen):
			return nil
		case seen.Ready:
			return retryable("it is Ready, with kubelet " + seen.Version.String() + " and boot ID " + seen.BootID)
		}
		return retryable("it is not Ready: " + seen.Problem)
	})
	return seen, err
}

// WatchNodes calls added once for each Node that exists or comes to exist,
// and again when one is deleted and registers anew. It returns when ctx ends or the client is closed.
func (c *Client) WatchNodes(ctx context.Context, added func(name string)) {
	nodes := c.metadata.Resource(corev1.SchemeGroupVersion.WithResource("nodes"))
	known := map[string]types.UID{}
	see := func(node *metav1.PartialObjectMetadata) {
		if uid, ok := known[node.Name]; !ok || uid != node.UID {
			known[node.Name] = node.UID
			added(node.Name)
		}
	}
	follow := func(ctx context.Context) error {
		listed, err := nodes.List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		for _, node := range listed.Items {
			see(&node)
		}
		changes, err := nodes.Watch(ctx, metav1.ListOptions{ResourceVersion: listed.ResourceVersion})
		if err != nil {
			return err
		}
		defer changes.Stop()
		for event := range changes.ResultChan() {
			if node, ok := event.Object.(*metav1.PartialObjectMetadata); ok && event.Type == watch.Added {
				see(node)
			}
		}
		return nil
	}
	// Nobody could be told of a refusal, so that is tried again too.
	_ = retry(ctx, "watch the Nodes", func(ctx context.Context) error {
		if err := follow(ctx); errors.Is(err, errClosed) {
			return err
		}
		return retryable("the watch ended")
	})
}

// DeleteNode deletes a Node and its lease.
func (c *Client) DeleteNode(ctx context.Context, name string) error {
	return retry(ctx, "delete Node "+name, func(ctx context.Context) error {
		if err := ignoreMissing(c.typed.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{})); err != nil {
			return err
		}
		return ignoreMissing(c.typed.CoordinationV1().Leases(corev1.NamespaceNodeLease).Delete(ctx, name,
			metav1.DeleteOptions{}))
	})
}

func roomOf(resources corev1.ResourceList) spec.Room {
	return spec.Room{
		Pods: resources.Pods().Value(), MilliCPU: resources.Cpu().MilliValue(), Memory: resources.Memory().Value(),
	}
}

func describe(node *corev1.Node) facts.Node {
	seen := facts.Node{
		Cordoned: node.Spec.Unschedulable,
		BootID:   node.Status.NodeInfo.BootID,
		Problem:  "its kubelet has not reported yet",
		Meta:     facts.NodeMeta{Labels: node.Labels, Annotations: maps.Clone(node.Annotations)},
		Managed:  readManagedKeys(node).meta(),

		Capacity: roomOf(node.Status.Capacity), Allocatable: roomOf(node.Status.Allocatable),
	}
	_, seen.OurCordon = node.Annotations[cordonAnnotation]
	maps.DeleteFunc(seen.Meta.Annotations, func(key, _ string) bool { return strings.HasPrefix(key, ownPrefix) })
	for _, taint := range node.Spec.Taints {
		seen.Meta.Taints = append(seen.Meta.Taints, spec.Taint{
			Key: taint.Key, Value: taint.Value, Effect: spec.TaintEffect(taint.Effect),
		})
	}
	// What is unset or malformed stays zero.
	seen.PodCIDR, _ = netip.ParsePrefix(node.Spec.PodCIDR)
	release, _, _ := strings.Cut(strings.ReplaceAll(node.Status.NodeInfo.KubeletVersion, "+", "-"), "-")
	seen.Version, _ = spec.ParseVersion(release)
	for _, address := range node.Status.Addresses {
		parsed, err := netip.ParseAddr(address.Address)
		switch {
		case err != nil || address.Type != corev1.NodeInternalIP:
		case parsed.Is4():
			seen.Address = cmp.Or(seen.Address, parsed)
		default:
			seen.AddressIPv6 = cmp.Or(seen.AddressIPv6, parsed)
		}
	}
	i := slices.IndexFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady
	})
	if i >= 0 {
		ready := node.Status.Conditions[i]
		seen.Ready, seen.Silent = ready.Status == corev1.ConditionTrue, ready.Status == corev1.ConditionUnknown
		seen.LacksOnlyNetwork = ready.Status == corev1.ConditionFalse && onlyNetwork(ready.Message)
		seen.Problem = cmp.Or(ready.Message, ready.Reason)
		if seen.Ready {
			seen.Problem = ""
		}
	}
	return seen
}

// onlyNetwork reads the kubelet's message, which is in brackets when it lists several complaints.
func onlyNetwork(message string) bool {
	return !strings.HasPrefix(message, "[") && strings.Contains(message, "NetworkReady=false")
}
