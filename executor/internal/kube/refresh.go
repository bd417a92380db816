package kube

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Refresh says what a restore has left pods with.
type Refresh struct {
	// Since is when the restored etcd started.
	Since time.Time
	// StaleCaches is set when watchers cannot have noticed that the data went back.
	StaleCaches bool
	// TokenKeys is the PEM bundle of the keys that service-account tokens are verified with.
	TokenKeys []byte
	// Patience bounds each wait: for the Nodes, for one pod to be replaced, and for pods to start.
	Patience time.Duration
	Progress func(string)
}

// refresher is one run of RefreshPods.
type refresher struct {
	*Client
	Refresh
	// live says of each Node whether its kubelet has reported since the restore.
	live map[string]bool
	// anyReady is set when a live Node can run pods.
	anyReady bool
}

// RefreshPods gets pods working with restored data. It replaces those that hold something from before the restore,
// one at a time and within their budgets, and waits for pods to start. It fails if the cluster's DNS stays down,
// and otherwise says which pods it had to leave, and why.
func (c *Client) RefreshPods(ctx context.Context, refresh Refresh) (left []string, err error) {
	r := &refresher{Client: c, Refresh: refresh}
	if err := r.awaitNodes(ctx); err != nil {
		return nil, err
	}
	stale, err := r.stalePods(ctx)
	if err != nil {
		return nil, err
	}
	// A controller whose new pod does not start keeps the rest of its old ones.
	stuck := map[types.UID]bool{}
	for _, pod := range stale {
		owner := metav1.GetControllerOf(&pod)
		switch {
		case !isRecreated(pod):
			left = append(left, podName(pod)+" would not be recreated")
		case stuck[owner.UID]:
			left = append(left, podName(pod)+" was not tried")
		default:
			if err := r.replace(ctx, pod); ctx.Err() != nil {
				return nil, err
			} else if err != nil {
				stuck[owner.UID] = true
				left = append(left, err.Error())
			}
		}
	}
	if err := r.awaitDNS(ctx, stale); err != nil {
		return nil, err
	}
	if err := r.awaitStarts(ctx); ctx.Err() != nil {
		return nil, err
	} else if err != nil {
		left = append(left, err.Error())
	}
	return left, nil
}

// patiently is retry within the patience. It tells Progress what it waits for.
func (r *refresher) patiently(ctx context.Context, what string, attempt func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, r.Patience)
	defer cancel()
	r.Progress(what)
	return retry(ctx, what, attempt)
}

// awaitNodes waits until each Node has reported or is marked as down. Until then its status is the snapshot's,
// and new pods could be scheduled to a host that is gone.
func (r *refresher) awaitNodes(ctx context.Context) error {
	err := r.patiently(ctx, "wait for the Nodes to report", func(ctx context.Context) error {
		nodes, err := r.typed.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		leases, err := r.typed.CoordinationV1().Leases(corev1.NamespaceNodeLease).List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		renewed := map[string]bool{}
		for _, lease := range leases.Items {
			renewed[lease.Name] = lease.Spec.RenewTime != nil && lease.Spec.RenewTime.After(r.Since)
		}
		r.live, r.anyReady = map[string]bool{}, false
		var unknown error
		for _, node := range nodes.Items {
			ready := slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
				return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
			})
			r.live[node.Name] = renewed[node.Name]
			r.anyReady = r.anyReady || ready && renewed[node.Name]
			if ready && !renewed[node.Name] {
				unknown = retryable(node.Name + " has neither reported nor been marked as down")
			}
		}
		return unknown
	})
	// A Node whose clock is far behind must not keep the others' pods waiting.
	if r.live != nil && ctx.Err() == nil {
		return nil
	}
	return err
}

// stalePods lists the pods to replace, with the DNS servers first.
func (r *refresher) stalePods(ctx context.Context) (stale []corev1.Pod, err error) {
	tokens, err := r.reissueTokens(ctx)
	if err != nil {
		return nil, err
	}
	err = r.patiently(ctx, "find the pods that hold something from before", func(ctx context.Context) error {
		watchers, err := r.watchers(ctx)
		if err != nil {
			return err
		}
		pods, err := r.livePods(ctx)
		stale = slices.DeleteFunc(pods, func(pod corev1.Pod) bool {
			// DNS would notice by itself if the revision was raised, but only after a back-off of up to a minute.
			caches := isDNS(pod) || r.StaleCaches && watchers.include(pod)
			staleCache := caches && ranBefore(pod, r.Since)
			return !staleCache && !tokens.mayBeStaleIn(pod, r.Since)
		})
		return err
	})
	rank := map[bool]int{true: 0, false: 1}
	slices.SortStableFunc(stale, func(a, b corev1.Pod) int { return cmp.Compare(rank[isDNS(a)], rank[isDNS(b)]) })
	return stale, err
}

// livePods lists the pods of live Nodes. It deletes those whose Node is gone, and the DNS servers of Nodes that
// are down. Kubernetes would do the same, after one and after five minutes.
func (r *refresher) livePods(ctx context.Context) (pods []corev1.Pod, err error) {
	listed, err := r.typed.CoreV1().Pods("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for _, pod := range listed.Items {
		options := metav1.NewPreconditionDeleteOptions(string(pod.UID))
		live, known := r.live[pod.Spec.NodeName]
		switch {
		case pod.Spec.NodeName == "" || podEnded(pod):
			continue
		case live:
			if pod.DeletionTimestamp == nil {
				pods = append(pods, pod)
			}
			continue
		case !known:
			// It may have registered since the Nodes were listed.
			_, err := r.typed.CoreV1().Nodes().Get(ctx, pod.Spec.NodeName, metav1.GetOptions{})
			if ignoreMissing(err) != nil {
				return nil, err
			} else if err == nil {
				continue
			}
			options.GracePeriodSeconds = new(int64(0))
		case !isDNS(pod) || !isRecreated(pod):
			continue
		}
		if err := r.typed.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *options); ignoreMissing(err) != nil {
			return nil, err
		}
	}
	return pods, nil
}

func ranBefore(pod corev1.Pod, moment time.Time) bool {
	statuses := slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
	return slices.ContainsFunc(statuses, func(status corev1.ContainerStatus) bool {
		return status.State.Running != nil && status.State.Running.StartedAt.Time.Before(moment)
	})
}

// replace evicts a pod, and waits until it is gone and its controller has as many ready pods as it had.
func (r *refresher) replace(ctx context.Context, pod corev1.Pod) error {
	owner, had := metav1.GetControllerOf(&pod), -1
	return r.patiently(ctx, "replace "+podName(pod), func(ctx context.Context) error {
		listed, err := r.typed.CoreV1().Pods(pod.Namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		ready := 0
		for _, other := range listed.Items {
			sibling := metav1.GetControllerOf(&other)
			if sibling != nil && sibling.UID == owner.UID && podReady(other) && r.live[other.Spec.NodeName] {
				ready++
			}
		}
		if had < 0 {
			had = ready
		}
		if i := slices.IndexFunc(listed.Items, func(other corev1.Pod) bool { return other.UID == pod.UID }); i >= 0 {
			obstacle, err := (&evictor{Client: r.Client}).evict(ctx, listed.Items[i])
			if err != nil {
				return err
			}
			return retryable("it " + cmp.Or(obstacle, terminating))
		}
		if ready < had {
			return retryable("the pod that takes its place is not ready")
		}
		return nil
	})
}

// awaitDNS waits for a server that has read the restored data, if the cluster has DNS and a Node to run it.
func (r *refresher) awaitDNS(ctx context.Context, stale []corev1.Pod) error {
	labelled := metav1.ListOptions{LabelSelector: dnsLabel + "=" + dnsApp}
	return r.patiently(ctx, "wait for the cluster's DNS", func(ctx context.Context) error {
		deployments, err := r.typed.AppsV1().Deployments(metav1.NamespaceSystem).List(ctx, labelled)
		if err != nil {
			return err
		}
		wanted := int32(0)
		for _, deployment := range deployments.Items {
			wanted += *deployment.Spec.Replicas
		}
		if wanted == 0 || !r.anyReady {
			return nil
		}
		pods, err := r.typed.CoreV1().Pods(metav1.NamespaceSystem).List(ctx, labelled)
		if err != nil {
			return err
		}
		for _, pod := range pods.Items {
			old := slices.ContainsFunc(stale, func(other corev1.Pod) bool { return other.UID == pod.UID })
			if podReady(pod) && r.live[pod.Spec.NodeName] && !old {
				return r.inService(ctx, labelled, pod)
			}
		}
		return retryable("none of its pods has become ready since the restore; " +
			"`kubectl -n kube-system describe pods -l " + labelled.LabelSelector + "` says why")
	})
}

// inService fails while the Service still has the snapshot's addresses, as it does until the controller manager leads.
func (r *refresher) inService(ctx context.Context, labelled metav1.ListOptions, pod corev1.Pod) error {
	listed, err := r.typed.DiscoveryV1().EndpointSlices(pod.Namespace).List(ctx, labelled)
	if err != nil || len(listed.Items) == 0 {
		return err
	}
	for _, slice := range listed.Items {
		for _, endpoint := range slice.Endpoints {
			ready := endpoint.Conditions.Ready
			if slices.Contains(endpoint.Addresses, pod.Status.PodIP) && (ready == nil || *ready) {
				return nil
			}
		}
	}
	return retryable("its Service does not lead to " + podName(pod) + " yet")
}

// awaitStarts waits for the pods that kubelets are setting up. One that crashes is not the restore's doing.
func (r *refresher) awaitStarts(ctx context.Context) error {
	// The set is fixed at the start, or a busy cluster would never be done.
	var awaited map[types.UID]bool
	return r.patiently(ctx, "wait for pods to start", func(ctx context.Context) error {
		listed, err := r.typed.CoreV1().Pods("").List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		starting := slices.DeleteFunc(listed.Items, func(pod corev1.Pod) bool {
			return !r.live[pod.Spec.NodeName] || !isStarting(pod) || awaited != nil && !awaited[pod.UID]
		})
		awaited = map[types.UID]bool{}
		for _, pod := range starting {
			awaited[pod.UID] = true
		}
		if len(starting) > 0 {
			return retryable(fmt.Sprintf("%d have not, such as %s", len(starting), podName(starting[0])))
		}
		return nil
	})
}

func isStarting(pod corev1.Pod) bool {
	if podEnded(pod) || pod.DeletionTimestamp != nil {
		return false
	}
	statuses := pod.Status.ContainerStatuses
	return len(statuses) == 0 || slices.ContainsFunc(statuses, func(status corev1.ContainerStatus) bool {
		waiting := status.State.Waiting
		return waiting != nil && (waiting.Reason == "ContainerCreating" || waiting.Reason == "PodInitializing")
	})
}
