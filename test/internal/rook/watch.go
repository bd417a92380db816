//go:build lab

package rook

import (
	"cmp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

func (r *Rook) watch() {
	r.deployments = follow(r, r.kube.AppsV1().Deployments(r.options.Namespace), deploymentEvents)
	r.pods = follow(r, r.kube.CoreV1().Pods(r.options.Namespace), podEvents)
	r.nodes = follow(r, r.kube.CoreV1().Nodes(), nodeEvents)
}

// flip names a change of a condition, if there was one.
func flip(was, is bool, on, off Kind) []Kind {
	switch {
	case is && !was:
		return []Kind{on}
	case was && !is:
		return []Kind{off}
	}
	return nil
}

func deploymentEvents(old, now *appsv1.Deployment) (Event, []Kind) {
	d := cmp.Or(now, old)
	event := Event{Subject: d.Name, Node: d.Spec.Template.Spec.NodeSelector[corev1.LabelHostname]}
	if old == nil || now == nil {
		return event, flip(old != nil, now != nil, Created, Deleted)
	}
	labelled := flip(fenced(old), fenced(now), Labelled, Unlabelled)
	scaled := flip(*old.Spec.Replicas > 0, *now.Spec.Replicas > 0, ScaledUp, ScaledDown)
	// One write may do both. The label is then on for all the time that it is scaled down.
	if fenced(now) {
		return event, append(labelled, scaled...)
	}
	return event, append(scaled, labelled...)
}

func podEvents(old, now *corev1.Pod) (Event, []Kind) {
	pod := cmp.Or(now, old)
	deployment, owned := strings.CutSuffix(pod.GenerateName, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]+"-")
	event := Event{Subject: deployment, Node: pod.Spec.NodeName}
	switch {
	case owned && now == nil:
		return event, []Kind{PodGone}
	case owned && podReady(now) && !podReady(old):
		return event, []Kind{PodReady}
	}
	return event, nil
}

func nodeEvents(old, now *corev1.Node) (Event, []Kind) {
	name := cmp.Or(now, old).Name
	event := Event{Subject: name, Node: name}
	if old == nil || now == nil {
		return event, flip(old != nil, now != nil, NodeAdded, NodeDeleted)
	}
	return event, flip(old.Spec.Unschedulable, now.Spec.Unschedulable, Cordoned, Uncordoned)
}

func podReady(pod *corev1.Pod) bool {
	return pod != nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

func nodeReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}
