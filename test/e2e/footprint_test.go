//go:build lab

package e2e

import (
	"strings"

	"keelson.dev/keelson/test/internal/drive"
)

const services = "etcd kube-apiserver kube-controller-manager kube-scheduler kubelet kube-proxy containerd " +
	"keelson-proxy keelson-routes"

// invocations changes whenever one of the units is restarted on one of the hosts.
func invocations(c *drive.Cluster, units string, hosts ...string) string {
	c.Helper()
	var all []string
	for _, host := range hosts {
		all = append(all, host, c.On(host, "systemctl show -p Id,InvocationID "+units+" | xargs"))
	}
	return strings.Join(all, "\n")
}

// footprint lists all that Keelson could leave on a host, but for what docs/on-a-host.md says that it leaves.
func footprint(c *drive.Cluster, host string) string {
	c.Helper()
	return c.On(host, `
find /etc /opt /usr/local /var/lib /var/log /root /home /tmp \
  \( -path /var/lib/containerd -o -path /opt/containerd -o -path '/var/lib/etcd*' \
  -o -path /var/log/journal -o -path /var/lib/systemd -o -path /var/lib/wtmpdb -o -name 'wtmp*' -o -name lastlog \) \
  -prune -o -print | sort
find /etc -type f -exec md5sum {} + | sort -k 2
systemctl list-units --plain --no-legend --state=active,activating,failed --type=service,slice,timer \
  | awk '{ print $1 }' | grep -v '^dbus\.'
ps -e -o comm= | grep -E 'kube|etcd|haproxy|containerd|pause|coredns|busybox|routes|^ip$' | sort || true
awk '{ print $5 }' /proc/self/mountinfo | grep -v '^/run/credentials' | sort
ls /sys/class/net
ip route
ip -6 route show proto 75
ip -6 -o address show dev lo
{ iptables-save; ip6tables-save; } | grep -E '^(-A|:.* - )' || true`)
}

// untouched ends the test unless the hosts have the footprints that they had.
func untouched(c *drive.Cluster, before map[string]string) {
	c.Helper()
	for host, was := range before {
		then, now := strings.Split(was, "\n"), strings.Split(footprint(c, host), "\n")
		if extra, gone := onlyIn(now, then), onlyIn(then, now); extra+gone != "" {
			c.Fatalf("%s is not as it was.\nNew:\n%s\nGone:\n%s", host, extra, gone)
		}
	}
}

func footprints(c *drive.Cluster, hosts ...string) map[string]string {
	c.Helper()
	all := map[string]string{}
	for _, host := range hosts {
		all[host] = footprint(c, host)
	}
	return all
}
