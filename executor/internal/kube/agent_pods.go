package kube

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func (g AgentGate) podsOn(ctx context.Context, agents []Agent, node string) ([]corev1.Pod, error) {
	pods, err := g.client.podsOn(ctx, node)
	return slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return !isPodOf(pod, agents) }), err
}

// RequireAgents asks once whether the agents run on the Node. It leaves out those that need a network themselves.
func (g AgentGate) RequireAgents(ctx context.Context, agents []Agent, node string) error {
	return once(ctx, "look for the plugin's pods", func(ctx context.Context) error {
		pods, err := g.podsOn(ctx, agents, node)
		if err != nil {
			return err
		}
		if len(pods) == 0 {
			return fmt.Errorf("no pod of %s is on this Node; check their node selectors and tolerations", agents)
		}
		for _, pod := range pods {
			if pod.Spec.HostNetwork && !podReady(pod) {
				return fmt.Errorf("%s is not ready%s", podName(pod), whyWaiting(pod))
			}
		}
		return nil
	})
}

func whyWaiting(pod corev1.Pod) string {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if waiting := status.State.Waiting; waiting != nil {
			return fmt.Sprintf(": its container %s is in %s", status.Name, waiting.Reason)
		}
	}
	return ""
}

// EndPods deletes the agents' pods on a Node. It waits for them to go only where a kubelet runs.
func (g AgentGate) EndPods(ctx context.Context, agents []Agent, node string, kubeletRuns bool) error {
	return retry(ctx, "end the plugin's pods on "+node, func(ctx context.Context) error {
		pods, err := g.podsOn(ctx, agents, node)
		if err != nil {
			return err
		}
		for _, pod := range pods {
			if pod.DeletionTimestamp != nil {
				continue
			}
			options := metav1.NewPreconditionDeleteOptions(string(pod.UID))
			err := g.client.typed.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *options)
			if ignoreMissing(err) != nil {
				return err
			}
		}
		if len(pods) > 0 && kubeletRuns {
			return retryable(podName(pods[0]) + " is still there")
		}
		return nil
	})
}

// AwaitGone waits until the agents have no pod that could still be scheduled.
func (g AgentGate) AwaitGone(ctx context.Context, agents []Agent) error {
	return retry(ctx, "wait for the plugin's pods to go", func(ctx context.Context) error {
		pending, err := g.podsOn(ctx, agents, "")
		if err == nil && len(pending) > 0 {
			return retryable(podName(pending[0]) + " would start beside Keelson's network; delete its DaemonSet")
		}
		return err
	})
}

// isPodOf reports whether one of the agents controls the pod.
func isPodOf(pod corev1.Pod, agents []Agent) bool {
	owner := metav1.GetControllerOf(&pod)
	return owner != nil && owner.Kind == "DaemonSet" && slices.Contains(agents, Agent(pod.Namespace+"/"+owner.Name))
}
