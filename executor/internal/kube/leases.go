package kube

import (
	"context"
	"strings"

	"golang.org/x/sync/errgroup"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ClearLeaders releases the leases that the controller manager and scheduler
// of a host hold, so that others take over without waiting for them to run
// out. Those processes must have stopped.
func (c *Client) ClearLeaders(ctx context.Context, hostname string) error {
	leases := c.typed.CoordinationV1().Leases(metav1.NamespaceSystem)
	var group errgroup.Group
	for _, name := range []string{"kube-controller-manager", "kube-scheduler"} {
		release := func(ctx context.Context) error {
			lease, err := leases.Get(ctx, name, metav1.GetOptions{})
			if err != nil || !heldBy(lease, hostname) {
				return ignoreMissing(err)
			}
			lease.Spec.HolderIdentity = new("")
			_, err = leases.Update(ctx, lease, metav1.UpdateOptions{FieldManager: fieldManager})
			return ignoreMissing(err)
		}
		group.Go(func() error { return retry(ctx, "release the lease of "+name, release) })
	}
	return group.Wait()
}

// heldBy reads an identity, which is HOSTNAME_UUID.
func heldBy(lease *coordinationv1.Lease, hostname string) bool {
	holder := lease.Spec.HolderIdentity
	if holder == nil {
		return false
	}
	end := strings.LastIndex(*holder, "_")
	return end >= 0 && strings.EqualFold((*holder)[:end], hostname)
}
