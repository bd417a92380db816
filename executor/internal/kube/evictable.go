package kube

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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

// Evictable describes the pods that a drain of the Node would evict, and that have not ended.
func (c *Client) Evictable(ctx context.Context, node string, future []FutureNode) (described facts.Pods, err error) {
	err = once(ctx, "list the pods on "+node, func(ctx context.Context) error {
		pods, err := c.drainable(ctx, node)
		if err != nil {
			return err
		}
		for _, pod := range pods {
			if podEnded(pod) || pod.DeletionTimestamp != nil {
				continue
			}
			described = append(described, facts.Pod{
				Name: pod.Namespace + "/" + pod.Name, Unmanaged: unmanaged(pod),
				EmptyDir: slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
					return v.EmptyDir != nil
				}),
				Unplaceable: !slices.ContainsFunc(future, func(other FutureNode) bool { return other.takes(pod) }),
			})
		}
		if i := slices.IndexFunc(future, func(other FutureNode) bool { return other.Name == node }); i >= 0 {
			daemons, err := c.taintedDaemons(ctx, future[i])
			described = append(described, daemons...)
			return err
		}
		return nil
	})
	slices.SortFunc(described, func(a, b facts.Pod) int { return cmp.Compare(a.Name, b.Name) })
	return described, err
}

// taintedDaemons lists the DaemonSets' pods that the Node's taints would evict. No drain moves those.
func (c *Client) taintedDaemons(ctx context.Context, node FutureNode) (evicted facts.Pods, err error) {
	node.Meta.Taints = slices.DeleteFunc(slices.Clone(node.Meta.Taints), func(taint spec.Taint) bool {
		return taint.Effect != spec.NoExecute
	})
	if len(node.Meta.Taints) == 0 {
		return nil, nil
	}
	pods, err := c.typed.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node.Name})
	if err != nil {
		return nil, err
	}
	for _, pod := range pods.Items {
		owner := metav1.GetControllerOf(&pod)
		if owner != nil && owner.Kind == "DaemonSet" && !podEnded(pod) && !node.toleratedBy(pod) {
			evicted = append(evicted, facts.Pod{Name: pod.Namespace + "/" + pod.Name, Unplaceable: true})
		}
	}
	return evicted, nil
}

func unmanaged(pod corev1.Pod) bool {
	return metav1.GetControllerOf(&pod) == nil && !podEnded(pod) && pod.DeletionTimestamp == nil
}

func (n FutureNode) toleratedBy(pod corev1.Pod) bool {
	for _, taint := range n.Meta.Taints {
		keepsOff := &corev1.Taint{Key: taint.Key, Value: taint.Value, Effect: corev1.TaintEffect(taint.Effect)}
		tolerated := scheduling.TolerationsTolerateTaint(klog.Logger{}, pod.Spec.Tolerations, keepsOff, true)
		if taint.Effect != spec.PreferNoSchedule && !tolerated {
			return false
		}
	}
	return true
}

// takes goes by taints, selectors and affinity to Nodes. It knows nothing of room.
func (n FutureNode) takes(pod corev1.Pod) bool {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: n.Meta.Labels}}
	matches, err := nodeaffinity.GetRequiredNodeAffinity(&pod).Match(node)
	return matches && err == nil && n.toleratedBy(pod)
}
