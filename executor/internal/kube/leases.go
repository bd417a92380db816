package kube

import (
	"context"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// WaitLeaseRenewed waits for a sign of life from the Node's kubelet that is
// newer than the call. It compares the lease with itself, and never with a clock.
func (c *Client) WaitLeaseRenewed(ctx context.Context, name string) error {
	var first *metav1.MicroTime
	leases := c.typed.CoordinationV1().Leases(corev1.NamespaceNodeLease)
	return await(ctx, "wait for the kubelet of Node "+name, leases, name, func(lease *coordinationv1.Lease) error {
		renewed := &metav1.MicroTime{}
		if lease != nil && lease.Spec.RenewTime != nil {
			renewed = lease.Spec.RenewTime
		}
		if first == nil {
			first = renewed
		}
		switch {
		case renewed.IsZero():
			return notYet("it holds no lease")
		case renewed.Equal(first):
			return notYet("it has not renewed its lease since " + first.UTC().Format(time.RFC3339))
		}
		return nil
	})
}

// ClearLeaders releases the leases that the controller manager and scheduler
// of a host hold, so that others take over without waiting for them to run
// out. Those processes must have stopped. An empty hostname means any holder.
func (c *Client) ClearLeaders(ctx context.Context, hostname string) error {
	leases := c.typed.CoordinationV1().Leases(metav1.NamespaceSystem)
	for _, name := range []string{"kube-controller-manager", "kube-scheduler"} {
		err := retry(ctx, "release the lease of "+name, func(ctx context.Context) error {
			lease, err := leases.Get(ctx, name, metav1.GetOptions{})
			if err != nil {
				return ignoreMissing(err)
			}
			if !heldBy(lease, hostname) {
				return nil
			}
			lease.Spec.HolderIdentity = new("")
			_, err = leases.Update(ctx, lease, metav1.UpdateOptions{FieldManager: fieldManager})
			return ignoreMissing(err)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// heldBy reads an identity, which is HOSTNAME_UUID.
func heldBy(lease *coordinationv1.Lease, hostname string) bool {
	holder := lease.Spec.HolderIdentity
	if holder == nil || *holder == "" {
		return false
	}
	end := strings.LastIndex(*holder, "_")
	return hostname == "" || (end >= 0 && strings.EqualFold((*holder)[:end], hostname))
}
