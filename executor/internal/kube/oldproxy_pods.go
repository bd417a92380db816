package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const errUnobserved = retryable("its controller has yet to see the change; check kube-controller-manager")

func selecting(set *appsv1.DaemonSet) metav1.ListOptions {
	return metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(set.Spec.Selector)}
}

// settledPods lists a DaemonSet's pods, once its controller has acted on its newest change.
func (p OldProxy) settledPods(ctx context.Context, set *appsv1.DaemonSet) ([]corev1.Pod, error) {
	if set.Status.ObservedGeneration < set.Generation {
		return nil, errUnobserved
	}
	listed, err := p.client.typed.CoreV1().Pods(set.Namespace).List(ctx, selecting(set))
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(listed.Items, func(pod corev1.Pod) bool { return !metav1.IsControlledBy(&pod, set) }), nil
}

// nodeOf also knows the Node of a DaemonSet's pod that has yet to be scheduled.
func nodeOf(pod corev1.Pod) string {
	if terms := requiredTerms(pod.Spec.Affinity); pod.Spec.NodeName == "" && len(terms) > 0 {
		if fields := terms[0].MatchFields; len(fields) > 0 {
			return fields[0].Values[0]
		}
	}
	return pod.Spec.NodeName
}

// await waits for a condition of the DaemonSet's pods on one Node.
func (p OldProxy) await(
	ctx context.Context, what, node string, check func(appsv1.DaemonSetStatus, []corev1.Pod) error,
) error {
	return retry(ctx, what, func(ctx context.Context) error {
		set, err := p.daemonSet(ctx)
		if set == nil {
			return err
		}
		pods, err := p.settledPods(ctx, set)
		if err != nil {
			return err
		}
		return check(set.Status, slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return nodeOf(pod) != node }))
	})
}

// AwaitGone waits until the Node's kubelet has ended the pod of the old installer's DaemonSet.
func (p OldProxy) AwaitGone(ctx context.Context, node string) error {
	return p.await(ctx, "wait for the DaemonSet "+oldProxy+" to leave "+node, node,
		func(_ appsv1.DaemonSetStatus, pods []corev1.Pod) error {
			if len(pods) > 0 {
				return retryable(podName(pods[0]) + " is still there; check the Node's kubelet")
			}
			return nil
		})
}

// AwaitBack waits until that pod is ready, unless the DaemonSet's owner keeps it off the Node.
func (p OldProxy) AwaitBack(ctx context.Context, node string) error {
	return p.await(ctx, "wait for the DaemonSet "+oldProxy+" to run on "+node, node,
		func(status appsv1.DaemonSetStatus, pods []corev1.Pod) error {
			switch {
			case slices.ContainsFunc(pods, podReady):
			case len(pods) > 0:
				return retryable(podName(pods[0]) + " is not ready; see `kubectl describe` of it")
			case status.CurrentNumberScheduled < status.DesiredNumberScheduled:
				return retryable("it has no pod there; see `kubectl -n kube-system describe daemonset kube-proxy`")
			}
			return nil
		})
}

// forgetRevisions keeps a rolling update from replacing the pods that were made during the handover. They are what the
// owner's template gives, since the controller puts a pod's own Node in place of the required affinity. So they get
// its hash. The handover's revisions then go, or `kubectl rollout undo` would bring one back.
func (p OldProxy) forgetRevisions(ctx context.Context, set *appsv1.DaemonSet) error {
	const hashLabel = appsv1.DefaultDaemonSetUniqueLabelKey
	pods, err := p.settledPods(ctx, set)
	if err != nil {
		return err
	}
	history := p.client.typed.AppsV1().ControllerRevisions(set.Namespace)
	listed, err := history.List(ctx, selecting(set))
	if err != nil {
		return err
	}
	var newest appsv1.ControllerRevision
	alike := map[string]appsv1.ControllerRevision{}
	for _, revision := range listed.Items {
		if metav1.IsControlledBy(&revision, set) && givesSamePods(revision, set.Spec.Template) {
			alike[revision.Labels[hashLabel]] = revision
			if revision.Revision > newest.Revision {
				newest = revision
			}
		}
	}
	current, updated := newest.Labels[hashLabel], int32(0)
	patch := fmt.Appendf(nil, `{"metadata": {"labels": {%q: %q}}}`, hashLabel, current)
	for _, pod := range pods {
		if _, same := alike[pod.Labels[hashLabel]]; !same || pod.DeletionTimestamp != nil {
			continue
		}
		updated++
		if pod.Labels[hashLabel] == current {
			continue
		}
		_, err := p.client.typed.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, patch,
			metav1.PatchOptions{FieldManager: fieldManager})
		if ignoreMissing(err) != nil {
			return err
		}
	}
	if set.Status.UpdatedNumberScheduled < min(updated, set.Status.DesiredNumberScheduled) {
		return errUnobserved
	}
	for hash, revision := range alike {
		if hash != current && metav1.HasAnnotation(revision.ObjectMeta, handoverAnnotation) {
			if err := history.Delete(ctx, revision.Name, metav1.DeleteOptions{}); ignoreMissing(err) != nil {
				return err
			}
		}
	}
	return nil
}

func givesSamePods(revision appsv1.ControllerRevision, template corev1.PodTemplateSpec) bool {
	var earlier appsv1.DaemonSet
	if json.Unmarshal(revision.Data.Raw, &earlier) != nil {
		return false
	}
	earlier.Spec.Template.Spec.Affinity = withTerms(earlier.Spec.Template.Spec.Affinity, nil)
	template.Spec.Affinity = withTerms(template.Spec.Affinity, nil)
	return equality.Semantic.DeepEqual(earlier.Spec.Template, template)
}

// Nodes lists the Nodes that the DaemonSet serves.
func (p OldProxy) Nodes(ctx context.Context) (nodes []string, err error) {
	err = retry(ctx, "list the pods of the DaemonSet "+oldProxy, func(ctx context.Context) error {
		set, err := p.daemonSet(ctx)
		if set == nil {
			return err
		}
		pods, err := p.settledPods(ctx, set)
		for _, pod := range pods {
			if pod.DeletionTimestamp == nil {
				nodes = append(nodes, nodeOf(pod))
			}
		}
		return err
	})
	slices.Sort(nodes)
	return nodes, err
}

// Delete deletes the DaemonSet, with its pods.
func (p OldProxy) Delete(ctx context.Context) error {
	id := inSystem("DaemonSet", oldProxy)
	id.Group = appsv1.GroupName
	return p.client.DeleteNamed(ctx, id)
}
