package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/kubectl/pkg/drain"
)

// DrainOptions adjusts Drain.
type DrainOptions struct {
	// Timeout ends the drain before its context does, unless it is zero.
	Timeout time.Duration
	// GiveUpWhenDead stops waiting for evicted pods once the Node's kubelet
	// is silent, since only that kubelet could confirm their end.
	GiveUpWhenDead bool
	// Progress, if set, is told what is left whenever that changes.
	Progress func(string)
}

// Drain evicts the pods that are on a cordoned Node, except those of
// DaemonSets and static ones, and waits for them to go. It honours
// PodDisruptionBudgets, also on a dead Node.
//
// kubectl's drain package picks and evicts the pods. The waiting is done here,
// because kubectl's gives up at the first outage and cannot name what is left.
func (c *Client) Drain(ctx context.Context, name string, options DrainOptions) error {
	if options.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, options.Timeout)
		defer cancel()
	}
	report := changesOnly(options.Progress)
	// The set is fixed at the start: a pod that tolerates the cordon may come back for ever.
	var doomed map[types.UID]bool
	return retry(ctx, "drain Node "+name, func(ctx context.Context) error {
		node, err := c.typed.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return ignoreMissing(err)
		}
		if doomed == nil {
			if doomed, err = c.drainable(ctx, name); err != nil {
				return err
			}
		}
		pods, err := c.typed.CoreV1().Pods("").List(ctx, metav1.ListOptions{
			FieldSelector: fields.OneTermEqualSelector("spec.nodeName", name).String(),
		})
		if err != nil {
			return err
		}
		dead := options.GiveUpWhenDead && describe(node).Silent
		left, err := c.evictAll(ctx, slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool {
			return !doomed[pod.UID] || (dead && pod.DeletionTimestamp != nil)
		}))
		if err != nil || len(left) == 0 {
			return err
		}
		text := strings.Join(left, "; ")
		report(text)
		return notYet(text + "; make room for these pods or relax their budgets, or raise drain.timeout")
	})
}

func (c *Client) drainer(ctx context.Context) *drain.Helper {
	return &drain.Helper{
		Ctx: ctx, Client: c.typed, Out: io.Discard, ErrOut: io.Discard,
		Force: true, IgnoreAllDaemonSets: true, DeleteEmptyDirData: true,
		// Each pod gets the grace period that it asks for.
		GracePeriodSeconds: -1,
	}
}

func (c *Client) drainable(ctx context.Context, node string) (map[types.UID]bool, error) {
	found, problems := c.drainer(ctx).GetPodsForDeletion(node)
	if err := errors.Join(problems...); err != nil {
		if found != nil {
			// Looking up a DaemonSet failed, and only the text of that is left.
			return nil, notYet(err.Error())
		}
		return nil, err
	}
	uids := map[types.UID]bool{}
	for _, pod := range found.Pods() {
		uids[pod.UID] = true
	}
	return uids, nil
}

// evictAll asks once for each pod's eviction, and says why each is still there.
func (c *Client) evictAll(ctx context.Context, pods []corev1.Pod) ([]string, error) {
	left := make([]string, len(pods))
	var group errgroup.Group
	group.SetLimit(parallelism)
	for i, pod := range pods {
		group.Go(func() error {
			obstacle, err := c.evict(ctx, pod)
			left[i] = podName(pod) + " " + cmp.Or(obstacle, terminating)
			return err
		})
	}
	err := group.Wait()
	slices.Sort(left)
	return left, err
}

const terminating = "is terminating"

// evict asks once, and returns what keeps the pod from going, if anything does.
func (c *Client) evict(ctx context.Context, pod corev1.Pod) (obstacle string, err error) {
	if pod.DeletionTimestamp != nil {
		return "", nil
	}
	err = ignoreMissing(c.drainer(ctx).EvictPod(pod, policyv1.SchemeGroupVersion))
	if err == nil {
		return "", nil
	}
	if cause, ok := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause); ok {
		return fmt.Sprintf("is held by a PodDisruptionBudget (%s)", strings.TrimSuffix(cause.Message, ".")), nil
	}
	if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return "is waiting to be deleted with its namespace", nil
	}
	if refusal := apierrors.APIStatus(nil); !errors.As(err, &refusal) {
		return "", err
	}
	if !passing(err) {
		return "", fmt.Errorf("evict %s: %w", podName(pod), err)
	}
	// The API names no budget when it refuses a pod for having several.
	budgets, listErr := c.budgets(ctx, pod)
	if listErr != nil {
		return "", listErr
	}
	if len(budgets) > 1 {
		return fmt.Sprintf("is held by the PodDisruptionBudgets %s, and may have only one", strings.Join(budgets, " and ")), nil
	}
	return fmt.Sprintf("cannot be evicted (%v)", err), nil
}

func (c *Client) budgets(ctx context.Context, pod corev1.Pod) ([]string, error) {
	listed, err := c.typed.PolicyV1().PodDisruptionBudgets(pod.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	var names []string
	for _, budget := range listed.Items {
		if selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector); err == nil && selector.Matches(labels.Set(pod.Labels)) {
			names = append(names, budget.Name)
		}
	}
	return names, nil
}

func podName(pod corev1.Pod) string { return "pod " + pod.Namespace + "/" + pod.Name }

// changesOnly passes on a text unless it repeats the last, or progress is nil.
func changesOnly(progress func(string)) func(string) {
	var last string
	return func(text string) {
		if progress != nil && text != last {
			last = text
			progress(text)
		}
	}
}
