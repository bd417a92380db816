//go:build lab

package rook

import (
	"context"
	"errors"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// DoNotReconcile is the label that keeps the operator off an OSD or monitor. Its value does not matter.
const DoNotReconcile = "ceph.rook.io/do-not-reconcile"

func fenced(d *appsv1.Deployment) bool {
	_, ok := d.Labels[DoNotReconcile]
	return ok
}

func isDaemon(labels map[string]string) bool {
	return labels["app"] == "rook-ceph-osd" || labels["app"] == "rook-ceph-mon"
}

func (r *Rook) operate(ctx context.Context) error {
	err := r.revert(ctx)
	for _, node := range r.nodes.list() {
		pods := slices.DeleteFunc(r.pods.list(), func(pod *corev1.Pod) bool { return pod.Spec.NodeName != node.Name })
		err = errors.Join(err, r.accompany(ctx, node.Name, pods))
		if !nodeReady(node) {
			err = errors.Join(err, r.dropStuck(ctx, pods))
		}
	}
	return err
}

// revert does at once what the operator would do whenever it next reconciled.
func (r *Rook) revert(ctx context.Context) error {
	for _, d := range r.deployments.list() {
		if !isDaemon(d.Labels) || fenced(d) || *d.Spec.Replicas == 1 {
			continue
		}
		d = d.DeepCopy()
		*d.Spec.Replicas = 1
		// The resource version makes this fail if the label has come meanwhile.
		if _, err := r.kube.AppsV1().Deployments(d.Namespace).Update(ctx, d, metav1.UpdateOptions{}); err != nil {
			return err
		}
		r.record(Event{Kind: Reverted, Subject: d.Name, Node: d.Spec.Template.Spec.NodeSelector[corev1.LabelHostname]})
	}
	return nil
}

// accompany keeps a crash collector and an exporter on a Node just while it
// has a daemon's pod. As in Rook, their replicas are left alone, and the label is
// overwritten and protects nothing.
func (r *Rook) accompany(ctx context.Context, node string, pods []*corev1.Pod) error {
	wanted := slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return isDaemon(pod.Labels) })
	for kind, id := range map[string]string{"crashcollector": "crash", "exporter": "exporter"} {
		name := "rook-ceph-" + kind + "-" + node
		d, exists := r.deployments.get(name)
		var err error
		switch {
		case wanted && !exists:
			err = create(ctx, r, "companion", deploymentValues{r.options, kind, id, node})
		case exists && !wanted:
			err = r.deleteDeployment(ctx, name)
		case exists && fenced(d):
			d = d.DeepCopy()
			delete(d.Labels, DoNotReconcile)
			_, err = r.kube.AppsV1().Deployments(d.Namespace).Update(ctx, d, metav1.UpdateOptions{})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// dropStuck deletes by force the terminating pods of a Node that is not ready.
func (r *Rook) dropStuck(ctx context.Context, pods []*corev1.Pod) (err error) {
	for _, pod := range pods {
		if pod.DeletionTimestamp != nil &&
			(pod.Labels["rook_cluster"] != "" || pod.Labels["app"] == "rook-ceph-operator") {
			err = errors.Join(err,
				unlessGone(r.kube.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0))))
		}
	}
	return err
}

func (r *Rook) deleteDeployment(ctx context.Context, name string) error {
	return unlessGone(r.kube.AppsV1().Deployments(r.options.Namespace).Delete(ctx, name, metav1.DeleteOptions{}))
}

func unlessGone(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
