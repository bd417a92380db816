package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const (
	operatorApp = "rook-ceph-operator"
	toolboxApp  = "rook-ceph-tools"
	// commandLimit ends a command in a pod whose Node has gone silent.
	commandLimit = 45 * time.Second
)

// Rook reads and steers Rook's daemons, and runs commands in its pods.
type Rook struct{ client *Client }

// Rook gives the calls for Rook's Ceph.
func (c *Client) Rook() Rook { return Rook{c} }

func cephClusters() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: "ceph.rook.io", Version: "v1", Resource: "cephclusters"}
}

// CephReport is what Rook last wrote of a Ceph's health.
type CephReport struct {
	Health  string `json:"health"`
	Details map[string]struct {
		Message string `json:"message"`
	} `json:"details"`
	// LastChecked is by the operator's clock.
	LastChecked metav1.Time `json:"lastChecked"`
}

// cephReports gives the report of each CephCluster by its namespace, of which Rook allows it only one.
func (r Rook) cephReports(ctx context.Context, namespace string) (map[string]CephReport, error) {
	listed, err := r.client.dynamic.Resource(cephClusters()).Namespace(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, ignoreMissing(err)
	}
	reports := map[string]CephReport{}
	for _, item := range listed.Items {
		var cluster struct {
			Status struct {
				Ceph CephReport `json:"ceph"`
			} `json:"status"`
		}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, &cluster); err != nil {
			return nil, fmt.Errorf("CephCluster %s/%s: %w", item.GetNamespace(), item.GetName(), err)
		}
		// A second one, which Rook ignores, has no report.
		if report := cluster.Status.Ceph; !report.LastChecked.Before(new(reports[item.GetNamespace()].LastChecked)) {
			reports[item.GetNamespace()] = report
		}
	}
	return reports, nil
}

// Report reads the CephCluster of a namespace. It does not retry.
func (r Rook) Report(ctx context.Context, namespace string) (report CephReport, err error) {
	err = once(ctx, "read the CephCluster in "+namespace, func(ctx context.Context) error {
		reports, err := r.cephReports(ctx, namespace)
		report = reports[namespace]
		if err == nil && len(reports) == 0 {
			return errors.New("there is none")
		}
		return err
	})
	return report, err
}

// rookPods lists the ready pods that can reach a namespace's Ceph: its toolbox, then the operators, its own first.
func (r Rook) rookPods(ctx context.Context, namespace string) ([]corev1.Pod, error) {
	listed, err := r.client.typed.CoreV1().Pods("").List(ctx, metav1.ListOptions{
		LabelSelector: "app in (" + operatorApp + "," + toolboxApp + ")",
	})
	if err != nil {
		return nil, err
	}
	pods := slices.DeleteFunc(listed.Items, func(pod corev1.Pod) bool {
		return !podReady(pod) || pod.Labels["app"] == toolboxApp && pod.Namespace != namespace
	})
	rank := func(pod corev1.Pod) int {
		switch {
		case pod.Labels["app"] == toolboxApp:
			return 0
		case pod.Namespace == namespace:
			return 1
		}
		return 2
	}
	slices.SortStableFunc(pods, func(a, b corev1.Pod) int { return rank(a) - rank(b) })
	return pods, nil
}

func (r Rook) operator(ctx context.Context, namespace string) (corev1.Pod, error) {
	pods, err := r.rookPods(ctx, namespace)
	if i := slices.IndexFunc(pods, func(pod corev1.Pod) bool { return pod.Labels["app"] == operatorApp }); i >= 0 {
		return pods[i], nil
	}
	return corev1.Pod{}, cmp.Or(err, error(retryable("Rook's operator has no pod that is ready")))
}

// RestartOperator makes Rook look for blank disks again, which it does not do by itself on a Node that it knows.
func (r Rook) RestartOperator(ctx context.Context, namespace string) error {
	return retry(ctx, "restart Rook's operator", func(ctx context.Context) error {
		pod, err := r.operator(ctx, namespace)
		if err != nil {
			return err
		}
		return ignoreMissing(r.client.typed.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{}))
	})
}

// mainContainer passes over sidecars.
func mainContainer(pod corev1.Pod) corev1.Container {
	return pod.Spec.Containers[max(0,
		slices.IndexFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == pod.Labels["app"] }))]
}

// RunCeph runs the ceph program against the Ceph of a namespace, in the first of Rook's pods that gets through. It does
// not retry.
func (r Rook) RunCeph(ctx context.Context, namespace string, args ...string) ([]byte, error) {
	pods, err := r.rookPods(quiet(ctx), namespace)
	if err != nil {
		return nil, explain(err)
	}
	var first error
	for _, pod := range pods {
		command := append([]string{"ceph"}, args...)
		if pod.Labels["app"] == operatorApp {
			command = append(command, "--conf="+path.Join("/var/lib/rook", namespace, namespace+".config"))
		}
		limited, cancel := context.WithTimeout(ctx, commandLimit)
		out, err := r.client.exec(limited, pod, mainContainer(pod).Name, command)
		cancel()
		// Ceph answers with an errno. The program exits 1 when it has not reached Ceph, and a shell uses 126 and up.
		if exit := (*exitError)(nil); err == nil || errors.As(err, &exit) && exit.code > 1 && exit.code < 126 {
			return out, err
		}
		first = cmp.Or(first, err)
	}
	return nil, cmp.Or(first, errors.New("neither Rook's operator nor its toolbox has a pod that is ready"))
}
