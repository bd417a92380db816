package kube

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"keelson.dev/keelson/state"
)

// AwaitKubelet waits until an API server gets an answer from the Node's kubelet, as it must for logs. The kubelet asks
// the API who is calling, so each has then accepted the other.
func (c *Client) AwaitKubelet(ctx context.Context, name string) error {
	return retry(ctx, "reach the kubelet of "+name+" through the API, as `kubectl logs` does",
		func(ctx context.Context) error {
			request := c.typed.CoreV1().RESTClient().Get().Resource("nodes").Name(name).SubResource("proxy")
			// A kubelet that is starting refuses everyone.
			if err := request.Suffix("healthz").Do(ctx).Error(); err != nil {
				return retryable(explain(err).Error())
			}
			return nil
		})
}

// ReleaseMeta takes these keys off the Node, and leaves the rest that SetMeta has set as someone else's.
func (c *Client) ReleaseMeta(ctx context.Context, name string, keys state.NodeKeys) error {
	return ignoreMissing(c.editNode(ctx, "let go of Node "+name, name, func(node *corev1.Node) error {
		node.Labels = overlay(node.Labels, keys.Labels, nil)
		node.Annotations = overlay(node.Annotations, append([]string{managedAnnotation}, keys.Annotations...), nil)
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
			return slices.Contains(keys.Taints, taint.Key+":"+string(taint.Effect))
		})
		return nil
	}))
}
