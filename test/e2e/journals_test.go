//go:build lab

package e2e

import (
	"context"
	"maps"
	"slices"
	"testing"
	"time"

	"keelson.dev/keelson/test/internal/drive"
)

// tellOfHosts logs what runs on each host and how its journals end, if the test has failed. It is for a cleanup.
func tellOfHosts(t *testing.T, c *drive.Cluster) {
	if !t.Failed() {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), time.Minute)
	defer cancel()
	for _, name := range slices.Sorted(maps.Keys(c.Machines)) {
		said, err := c.Machines[name].Run(ctx, `set +e; exec 2>&1
ps -e -o etimes=,args= | grep -E 'kube|etcd|coredns|haproxy' | grep -v -e shim -e grep | cut -c -120
for unit in etcd kube-apiserver kube-controller-manager kubelet kube-proxy; do
  journalctl -q --no-hostname -n 15 -u $unit | cut -c -400
done
tail -n 5 /var/log/pods/kube-system_*/*/*.log | cut -c -300
kubectl --kubeconfig /etc/kubernetes/admin.conf --request-timeout 3s get nodes,pods -A -o wide
true`)
		t.Logf("%s (%v):\n%s", name, err, said)
	}
}
