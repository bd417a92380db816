package kube

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// dnsPatience is how long a drain lets another DNS pod start, before it evicts the last one that answers.
const dnsPatience = time.Minute

func answersDNS(pod corev1.Pod) bool { return isDNS(pod) && podReady(pod) }

// evictSparingDNS is evictAll, but leaves the last pod that answers DNS while another is on its way. kubeadm often
// puts both of its pods on the first Node, and gives them no budget.
func (c *evictor) evictSparingDNS(ctx context.Context, pods []corev1.Pod) ([]string, error) {
	i := slices.IndexFunc(pods, answersDNS)
	if i < 0 {
		return c.evictAll(ctx, pods)
	}
	c.evictingDNS.Lock()
	defer c.evictingDNS.Unlock()
	all, err := c.typed.CoreV1().Pods(metav1.NamespaceSystem).List(ctx,
		metav1.ListOptions{LabelSelector: dnsLabel + "=" + dnsApp})
	if err != nil {
		return nil, err
	}
	last := pods[i]
	others := slices.DeleteFunc(all.Items, func(pod corev1.Pod) bool { return pod.UID == last.UID || podEnded(pod) })
	staysReady := func(other corev1.Pod) bool {
		return podReady(other) && !slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return pod.UID == other.UID })
	}
	if slices.ContainsFunc(others, staysReady) || !slices.ContainsFunc(others, maySucceed(others)) {
		return c.evictAll(ctx, pods)
	}
	left, err := c.evictAll(ctx, slices.Delete(slices.Clone(pods), i, i+1))
	return append(left, podName(last)+" stays until another pod answers DNS"), err
}

// maySucceed picks the pods that may soon answer, or be replaced by one that does.
func maySucceed(pods []corev1.Pod) func(corev1.Pod) bool {
	noRoom := slices.ContainsFunc(pods, unschedulable)
	return func(pod corev1.Pod) bool {
		if pod.DeletionTimestamp != nil {
			return !noRoom
		}
		return !unschedulable(pod)
	}
}

func unschedulable(pod corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable
	})
}
