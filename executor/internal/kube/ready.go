package kube

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"

	"keelson.dev/keelson/state"
)

// restartGrace is how long a container that has been restarted must run, before it is believed.
const restartGrace = 10 * time.Second

// readiness goes by kstatus, except that a Job has to complete, and that what a person has paused is not waited for.
func readiness(object *unstructured.Unstructured) (unready string, failed bool) {
	for _, field := range []string{"paused", "suspend"} {
		if paused, _, _ := unstructured.NestedBool(object.Object, "spec", field); paused {
			return "", false
		}
	}
	result, err := status.Compute(object)
	if err != nil {
		// A custom kind may have a status of any shape.
		return "", false
	}
	kind := object.GroupVersionKind().GroupKind().String()
	_, completed, _ := unstructured.NestedString(object.Object, "status", "completionTime")
	phase, _, _ := unstructured.NestedString(object.Object, "status", "phase")
	switch {
	case kind == "Pod" && phase == string(corev1.PodFailed):
		return "it has failed", true
	case result.Status != status.CurrentStatus:
		failed = result.Status == status.FailedStatus && kind == "Job.batch"
		return cmp.Or(result.Message, string(result.Status)), failed
	case kind == "Job.batch" && !completed:
		return "it has not completed", false
	}
	return "", false
}

// PodTrouble gives a pod's own reason why a workload does not work, if it finds one. It does not retry.
func (c *Client) PodTrouble(ctx context.Context, id state.ObjectID) string {
	pods, refusal := c.podsOf(ctx, id)
	for _, pod := range pods {
		if trouble := troubleOf(pod); trouble != "" {
			return fmt.Sprintf("pod %s: %s", pod.Name, c.withWarning(ctx, pod, trouble))
		}
	}
	return refusal
}

// Restarting names a container of the workload that has only just been started again. Without a readiness probe, one
// that keeps crashing is Ready each time it runs.
func (c *Client) Restarting(ctx context.Context, id state.ObjectID) string {
	pods, _ := c.podsOf(ctx, id)
	for _, pod := range pods {
		for _, container := range pod.Status.ContainerStatuses {
			running := container.State.Running
			if container.RestartCount > 0 && pod.DeletionTimestamp == nil && running != nil &&
				time.Since(running.StartedAt.Time).Abs() < restartGrace {
				return fmt.Sprintf("pod %s: container %s has just been restarted%s", pod.Name, container.Name,
					lastEnd(container))
			}
		}
	}
	return ""
}

// podsOf also gives the reason why the workload's controller cannot create pods, if it has one.
func (c *Client) podsOf(ctx context.Context, id state.ObjectID) (pods []corev1.Pod, refusal string) {
	ctx, cancel := context.WithTimeout(quiet(ctx), c.readLimit)
	defer cancel()
	served, found, _ := c.locateAny(ctx, id)
	if !found || id.Group != "apps" && id.Group != "batch" && id.Group != "" {
		return nil, ""
	}
	live, err := c.at(served, id.Namespace, id.Name).whole.Get(ctx, id.Name, metav1.GetOptions{})
	var workload struct {
		Spec struct {
			Selector *metav1.LabelSelector `json:"selector"`
		} `json:"spec"`
		Status struct {
			Conditions []metav1.Condition `json:"conditions"`
		} `json:"status"`
	}
	if err != nil || runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, &workload) != nil {
		return nil, ""
	}
	for _, condition := range workload.Status.Conditions {
		if condition.Type == "ReplicaFailure" && condition.Status == metav1.ConditionTrue {
			refusal = condition.Message
		}
	}
	options := metav1.ListOptions{FieldSelector: named(id.Name)}
	if selector := workload.Spec.Selector; selector != nil {
		options = metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(selector)}
	}
	list, err := c.typed.CoreV1().Pods(live.GetNamespace()).List(ctx, options)
	if err != nil {
		return nil, refusal
	}
	if len(list.Items) == 0 && refusal == "" {
		refusal = c.lastWarning(ctx, live)
	}
	return list.Items, refusal
}

func troubleOf(pod corev1.Pod) string {
	if pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodSucceeded {
		return ""
	}
	for _, container := range append(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses...) {
		switch now := container.State; {
		case now.Waiting != nil:
			return strings.TrimSpace(fmt.Sprintf("container %s is in %s %s", container.Name, now.Waiting.Reason,
				now.Waiting.Message)) + lastEnd(container)
		case now.Terminated != nil && now.Terminated.ExitCode != 0 && container.RestartCount > 0:
			return fmt.Sprintf("container %s keeps crashing (CrashLoopBackOff), and %s", container.Name,
				ending(now.Terminated))
		case now.Terminated != nil && now.Terminated.ExitCode != 0:
			return fmt.Sprintf("container %s %s", container.Name, ending(now.Terminated))
		case now.Running != nil && !container.Ready:
			return fmt.Sprintf("container %s runs, and is not ready%s", container.Name, lastEnd(container))
		}
	}
	for _, condition := range pod.Status.Conditions {
		telling := condition.Type == corev1.PodScheduled || condition.Type == corev1.PodReady
		if telling && condition.Status != corev1.ConditionTrue {
			return strings.TrimSpace(fmt.Sprintf("%s is false: %s %s", condition.Type, condition.Reason,
				condition.Message))
		}
	}
	return ""
}

func lastEnd(container corev1.ContainerStatus) string {
	if end := container.LastTerminationState.Terminated; end != nil {
		return "; it last " + ending(end)
	}
	return ""
}

// ending leaves out a container's own last words, which may be its log. The runtime's are kept.
func ending(end *corev1.ContainerStateTerminated) string {
	text := fmt.Sprintf("ended with exit code %d (%s)", end.ExitCode, end.Reason)
	if end.Reason == "StartError" {
		text += ": " + end.Message
	}
	return text
}

// withWarning adds what only events tell, such as a volume that cannot be mounted or a probe that fails.
func (c *Client) withWarning(ctx context.Context, pod corev1.Pod, trouble string) string {
	if !strings.Contains(trouble, "ContainerCreating") && !strings.Contains(trouble, "PodInitializing") &&
		!strings.Contains(trouble, "is not ready") {
		return trouble
	}
	ctx, cancel := context.WithTimeout(quiet(ctx), c.readLimit)
	defer cancel()
	if warning := c.lastWarning(ctx, &pod); warning != "" {
		return trouble + "; " + warning
	}
	return trouble
}

func (c *Client) lastWarning(ctx context.Context, object metav1.Object) string {
	selector := fields.Set{"involvedObject.uid": string(object.GetUID()), "type": corev1.EventTypeWarning}
	events, err := c.typed.CoreV1().Events(object.GetNamespace()).List(ctx,
		metav1.ListOptions{FieldSelector: selector.String()})
	if err != nil || len(events.Items) == 0 {
		return ""
	}
	// An event's name ends in the time of its first occurrence.
	return events.Items[len(events.Items)-1].Message
}
