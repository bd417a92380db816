package kube

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// AwaitDNSRollout waits until every pod of CoreDNS is of the newest template. An old one that still answers would
// hide that its successors cannot start.
func (c *Client) AwaitDNSRollout(ctx context.Context) error {
	return retry(ctx, "wait for CoreDNS's new pods", func(ctx context.Context) error {
		deployment, err := c.typed.AppsV1().Deployments(metav1.NamespaceSystem).Get(ctx, "coredns", metav1.GetOptions{})
		if err != nil {
			return ignoreMissing(err)
		}
		status := deployment.Status
		if status.ObservedGeneration >= deployment.Generation && status.UpdatedReplicas == status.Replicas {
			return nil
		}
		pods, err := c.typed.CoreV1().Pods(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{
			LabelSelector: metav1.FormatLabelSelector(deployment.Spec.Selector),
		})
		if err != nil {
			return err
		}
		for _, pod := range pods.Items {
			for _, container := range pod.Status.ContainerStatuses {
				if waiting := container.State.Waiting; waiting != nil {
					return retryable(strings.TrimSpace(podName(pod)+" is in "+waiting.Reason+" "+waiting.Message) +
						"; check images.coredns, which is " + pod.Spec.Containers[0].Image)
				}
			}
		}
		return retryable("they are not ready; see `kubectl -n kube-system describe pods -l k8s-app=kube-dns`")
	})
}

// The label of the cluster's DNS, whichever server that is.
const dnsLabel, dnsApp = "k8s-app", "kube-dns"

func isDNS(pod corev1.Pod) bool {
	return pod.Namespace == metav1.NamespaceSystem && pod.Labels[dnsLabel] == dnsApp
}
