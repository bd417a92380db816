//go:build lab && long

package e2e

import (
	"testing"

	"keelson.dev/keelson/test/internal/drive"
)

// A host that joins an adopted cluster has these settings, and nothing that the old installer left.
func TestLongOtherInstallersSettings(t *testing.T) {
	c := drive.New(t, "solo")
	c.Hosts["solo"] = drive.Entry{
		Roles: drive.All,
		More:  "components: {kubelet: {config: {cgroupDriver: cgroupfs, staticPodPath: /etc/kubernetes/manifests}}}",
	}
	c.More = "network: {serviceCIDR: 10.233.0.0/18, dnsAddress: 10.233.0.3}"
	c.Apply("create the cluster")
	c.Kubeconfig()
	c.Shows("10.233.0.3", "-n", "kube-system", "get", "service", "kube-dns", "-o", "jsonpath={.spec.clusterIP}")
	shows(t, c, "solo", "grep -c /kubepods/burstable/ /proc/$(pidof -s coredns)/cgroup | sed 's/^[1-9].*/some/'",
		"some")

	// The proof must not be skipped: it finds a fault only if its pod has started.
	check(c, 0)
	c.On("solo", "iptables -I INPUT -s 10.244.0.0/16 -p tcp --dport 6443 -j DROP")
	_, failures := check(c, 1)
	contains(t, failures["solo"], "cannot reach the Service kubernetes")
	c.On("solo", "iptables -D INPUT 1")
	c.Settled()
}
