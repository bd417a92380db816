package kube

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podresource "k8s.io/component-helpers/resource"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/spec"
)

// FutureNode is a Node as the cluster file has it.
type FutureNode struct {
	Name string
	Meta facts.NodeMeta
}

// Evictable describes the Node's pods, and what a drain and its future taints would do to them.
func (c *Client) Evictable(ctx context.Context, node string, future []FutureNode) (described facts.Pods, err error) {
	err = once(ctx, "list the pods on "+node, func(ctx context.Context) error {
		drained, err := c.drainable(ctx, node)
		if err != nil {
			return err
		}
		all, err := c.podsOn(ctx, node)
		if err != nil {
			return err
		}
		for _, pod := range all {
			if !podEnded(pod) && pod.DeletionTimestamp == nil {
				moves := slices.ContainsFunc(drained, func(other corev1.Pod) bool { return other.UID == pod.UID })
				described = append(described, describePod(pod, moves, future))
			}
		}
		return nil
	})
	slices.SortFunc(described, func(a, b facts.Pod) int { return cmp.Compare(a.Name, b.Name) })
	return described, err
}

func describePod(pod corev1.Pod, drained bool, future []FutureNode) facts.Pod {
	requests := roomOf(podresource.PodRequests(&pod, podresource.PodResourcesOptions{}))
	described := facts.Pod{Name: pod.Namespace + "/" + pod.Name, MilliCPU: requests.MilliCPU, Memory: requests.Memory}
	if drained {
		described.Unmanaged = unmanaged(pod)
		described.EmptyDir = slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
			return v.EmptyDir != nil
		})
		described.Unplaceable = !slices.ContainsFunc(future, func(node FutureNode) bool { return node.takes(pod) })
	} else if owner := metav1.GetControllerOf(&pod); owner != nil && owner.Kind == "DaemonSet" {
		// No drain moves it, and a taint evicts it for good.
		described.Unplaceable = slices.ContainsFunc(future, func(node FutureNode) bool {
			return node.Name == pod.Spec.NodeName && node.repels(pod, spec.NoExecute)
		})
	}
	return described
}

func unmanaged(pod corev1.Pod) bool {
	return metav1.GetControllerOf(&pod) == nil && !podEnded(pod) && pod.DeletionTimestamp == nil
}

// repels reports whether the Node has a taint with this effect that the pod does not tolerate.
func (n FutureNode) repels(pod corev1.Pod, effect spec.TaintEffect) bool {
	return slices.ContainsFunc(n.Meta.Taints, func(taint spec.Taint) bool {
		keepsOff := &corev1.Taint{Key: taint.Key, Value: taint.Value, Effect: corev1.TaintEffect(taint.Effect)}
		return taint.Effect == effect &&
			!scheduling.TolerationsTolerateTaint(klog.Logger{}, pod.Spec.Tolerations, keepsOff, true)
	})
}

// takes goes by taints, selectors and affinity to Nodes. It knows nothing of room.
func (n FutureNode) takes(pod corev1.Pod) bool {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: n.Meta.Labels}}
	matches, err := nodeaffinity.GetRequiredNodeAffinity(&pod).Match(node)
	return matches && err == nil && !n.repels(pod, spec.NoSchedule) && !n.repels(pod, spec.NoExecute)
}
