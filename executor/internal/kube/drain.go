package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubectl/pkg/drain"

	"keelson.dev/keelson/internal/facts"
)

// ErrUnmanaged ends a drain, before it has evicted anything, at a pod that it may not delete.
var ErrUnmanaged = errors.New("no controller would bring it back")

// DrainOptions adjusts Drain.
type DrainOptions struct {
	// Timeout ends the drain before its context does, unless it is zero.
	Timeout time.Duration
	// KubeletGone ends the wait for evicted pods, whose end only the Node's kubelet could confirm.
	KubeletGone func(facts.Node) bool
	// MayDelete is asked about each running pod that has no controller, as NAMESPACE/NAME.
	MayDelete func(pod string) bool
	// Progress is told what is left.
	Progress func(Remaining)
}

// Drain evicts the pods that are on a cordoned Node, except those of
// DaemonSets and static ones, and waits for them to go. It honours
// PodDisruptionBudgets, also on a dead Node.
//
// kubectl's drain package picks the pods. The waiting is done here,
// because kubectl's gives up at the first outage and cannot name what is left.
func (c *Client) Drain(ctx context.Context, name string, options DrainOptions) error {
	patience := dnsPatience
	if options.Timeout > 0 {
		patience = min(patience, options.Timeout/2)
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, options.Timeout)
		defer cancel()
	}
	// The set only shrinks: a pod that tolerates the cordon may come back for ever.
	var toDelete []corev1.Pod
	evictions, sparesDNSUntil := &evictor{Client: c}, time.Now().Add(patience)
	return retry(ctx, "drain Node "+name, func(ctx context.Context) error {
		pods, err := c.leftToDrain(ctx, name, toDelete)
		if len(pods) == 0 {
			return err
		}
		for _, pod := range pods {
			if name := pod.Namespace + "/" + pod.Name; unmanaged(pod) && !options.MayDelete(name) {
				return fmt.Errorf("the pod %s has come to this Node, and %w", name, ErrUnmanaged)
			}
		}
		toDelete = pods
		node, err := c.typed.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return ignoreMissing(err)
		}
		evict := evictions.evictAll
		if options.KubeletGone(describe(node)) {
			pods = slices.DeleteFunc(slices.Clone(pods), func(pod corev1.Pod) bool {
				return pod.DeletionTimestamp != nil
			})
		} else if time.Now().Before(sparesDNSUntil) {
			evict = evictions.evictSparingDNS
		}
		left, err := evict(ctx, pods)
		if err != nil || len(left) == 0 {
			return err
		}
		text := strings.Join(left, "; ")
		options.Progress(evictions.remaining(pods, text))
		return retryable(text)
	})
}

// leftToDrain reads the pods that were picked afresh, or picks them if there are none so far.
func (c *Client) leftToDrain(ctx context.Context, node string, toDelete []corev1.Pod) ([]corev1.Pod, error) {
	if toDelete == nil {
		return c.drainable(ctx, node)
	}
	pods, err := c.podsOn(ctx, node)
	return slices.DeleteFunc(pods, func(pod corev1.Pod) bool {
		return !slices.ContainsFunc(toDelete, func(other corev1.Pod) bool { return other.UID == pod.UID })
	}), err
}

func (c *Client) drainable(ctx context.Context, node string) ([]corev1.Pod, error) {
	picker := drain.Helper{Ctx: ctx, Client: c.typed, Force: true, IgnoreAllDaemonSets: true, DeleteEmptyDirData: true}
	found, problems := picker.GetPodsForDeletion(node)
	if err := errors.Join(problems...); err != nil {
		if found != nil {
			// Looking up a DaemonSet failed, and only the text of that is left.
			return nil, retryable(err.Error())
		}
		return nil, err
	}
	return found.Pods(), nil
}
