//go:build lab

package rook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"keelson.dev/keelson/internal/cephtest"
)

// failovers belongs to the one goroutine that runs failOver.
type failovers struct {
	missed map[string]time.Time
	last   byte // the newest monitor's letter
}

func (r *Rook) monitors() []daemon {
	all := slices.DeleteFunc(r.snapshot(), func(d daemon) bool { return d.kind != monitor })
	slices.SortFunc(all, func(a, b daemon) int { return strings.Compare(a.id, b.id) })
	return all
}

func (r *Rook) failOver(ctx context.Context) error {
	missed := r.failovers.missed
	r.failovers.missed = map[string]time.Time{}
	// As in Rook, the label on one monitor suspends the check of all.
	if slices.ContainsFunc(r.deployments.list(), func(d *appsv1.Deployment) bool {
		return d.Labels["app"] == "rook-ceph-mon" && fenced(d)
	}) {
		return nil
	}
	status, err := r.Ceph.Status(ctx)
	if err != nil {
		return err
	}
	for _, d := range r.monitors() {
		if slices.Contains(status.Quorum, d.id) {
			continue
		}
		since, ok := missed[d.id]
		if !ok {
			since = time.Now()
		}
		r.failovers.missed[d.id] = since
		if node := r.spareNode(); node != "" && time.Since(since) >= r.options.FailoverAfter {
			return r.replaceMonitor(ctx, d, node)
		}
	}
	return nil
}

// spareNode finds a Node that can take a monitor and has none.
func (r *Rook) spareNode() string {
	for _, node := range r.nodes.list() {
		taken := slices.ContainsFunc(r.monitors(), func(d daemon) bool { return d.node == node.Name })
		if !taken && nodeReady(node) && !node.Spec.Unschedulable && len(node.Spec.Taints) == 0 {
			return node.Name
		}
	}
	return ""
}

// replaceMonitor removes the old monitor once the new one is in the quorum, and the new one if it never is.
func (r *Rook) replaceMonitor(ctx context.Context, old daemon, node string) error {
	r.failovers.last++
	fresh := &daemon{kind: monitor, id: string(r.failovers.last), node: node, unborn: true}
	err := r.deploy(ctx, fresh)
	if err == nil {
		err = r.Ceph.WaitQuorum(ctx, fresh.id)
	}
	if err != nil {
		return errors.Join(err, r.removeMonitor(fresh))
	}
	if err := r.removeMonitor(&old); err != nil {
		return err
	}
	r.record(Event{Kind: FailedOver, Subject: old.name(), Node: old.node})
	return nil
}

func (r *Rook) removeMonitor(d *daemon) error {
	r.forget(d.name())
	return cephtest.Await(r.life, func(ctx context.Context) error {
		return errors.Join(r.deleteDeployment(ctx, d.deployment()), r.Ceph.RemoveMonitor(ctx, d.id),
			r.publishMonitors(ctx))
	})
}

// publishMonitors writes the ConfigMap of endpoints. Nothing listens at them: pods reach Ceph through the controller.
func (r *Rook) publishMonitors(ctx context.Context) error {
	type place struct{ Name, Hostname string }
	var endpoints []string
	places := map[string]place{}
	for _, d := range r.monitors() {
		endpoints = append(endpoints, fmt.Sprintf("%s=127.0.0.%d:6789", d.id, d.id[0]))
		places[d.id] = place{d.node, d.node}
	}
	mapping, err := json.Marshal(map[string]map[string]place{"node": places})
	if err != nil {
		return err
	}
	_, err = r.kube.CoreV1().ConfigMaps(r.options.Namespace).Update(ctx, &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: "rook-ceph-mon-endpoints"},
		Data: map[string]string{
			"data":     strings.Join(endpoints, ","),
			"mapping":  string(mapping),
			"maxMonId": strconv.Itoa(int(r.failovers.last - 'a')),
		},
	}, metav1.UpdateOptions{})
	return err
}
