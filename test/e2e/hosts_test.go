//go:build lab && long

package e2e

import (
	"os"
	"strings"
	"testing"

	"keelson.dev/keelson/test/internal/drive"
	"keelson.dev/keelson/test/internal/lab"
)

const (
	hardening     = "/etc/systemd/system/kubelet.service.d/hardening.conf"
	hardenKubelet = "printf '[Service]\\nPrivateTmp=yes\\n' | install -D -m 644 /dev/stdin " + hardening
)

func TestLongHostsAsUsersHaveThem(t *testing.T) {
	c := drive.New(t, "cp", "w-1", "w-2")
	c.Put(drive.Plane, "cp")
	c.Put(drive.Worker, "w-1", "w-2")
	c.Commit("create the cluster")

	chapter(t, c, "check names what would outrank Keelson's settings", func(t *testing.T) {
		const config = "/etc/containerd/config.toml"
		for _, fault := range []struct{ cause, cure, finding, words string }{
			{
				"mkdir -p /etc/cni/net.d; echo {} >/etc/cni/net.d/10-containerd-net.conflist",
				"rm /etc/cni/net.d/10-containerd-net.conflist", "cni", "10-containerd-net.conflist sorts before",
			},
			{
				`mkdir -p /opt/cni/bin; cd /opt/cni/bin
				printf '#!/bin/sh\necho "supportedVersions: 0.4.0"\n' >bridge; chmod +x bridge`,
				"rm /opt/cni/bin/bridge", "cni", "older than 1.0",
			},
			{
				"cp " + config + ` /run/kept; cd /etc/containerd; mkdir conf.d
				printf 'version = 2\nimports = [\n "conf.d/*.toml", # GPUs\n]\n' >config.toml
				printf 'version = 2\n[plugins."io.containerd.grpc.v1.cri"]\nenable_cdi = true\n' >conf.d/gpu.toml`,
				"cp /run/kept " + config, "containerd", "conf.d/gpu.toml, which overrides Keelson's sandbox_image",
			},
			{
				"mv " + config + " /etc/managed.toml; ln -s /etc/managed.toml " + config,
				"mv /etc/managed.toml " + config, "containerd", "is a link to /etc/managed.toml",
			},
			{
				"cp /etc/resolv.conf /run/kept; echo nameserver 127.0.0.1 >/etc/resolv.conf",
				"cat /run/kept >/etc/resolv.conf", "dns", "names only 127.0.0.1",
			},
			{
				"printf '[Service]\\nExecStart=/bin/true\\n' >/etc/systemd/system/kube-proxy.service",
				"rm /etc/systemd/system/kube-proxy.service", "units", "outranks Keelson's kube-proxy.service",
			},
			{
				`mkdir -p /run/systemd/system/containerd.service.d; cd /run/systemd/system/containerd.service.d
				printf '[Service]\nExecStart=\nExecStart=/usr/bin/containerd -c /etc/other.toml\n' >other.conf
				systemctl daemon-reload`,
				"rm /run/systemd/system/containerd.service.d/other.conf; systemctl daemon-reload",
				"containerd", "reads /etc/other.toml",
			},
			{hardenKubelet, "rm " + hardening, "units", "hardening.conf hides the kubelet's mounts"},
			{
				"mkdir -p /var/log/pods; mount -t tmpfs -o size=4k tmpfs /var/log/pods",
				"umount /var/log/pods", "", "/var/log/pods is full",
			},
			{"mount -t tmpfs -o ro tmpfs /usr/local/lib", "umount /usr/local/lib", "", "system is mounted read-only"},
			{"mount -t tmpfs -o noexec tmpfs /opt", "umount /opt", "", "/opt/keelson/bin is mounted noexec"},
			{"mount -t tmpfs -o ro tmpfs /opt", "umount /opt", "", "mounted read-only"},
			{"mount -t tmpfs -o nr_inodes=50 tmpfs /opt", "umount /opt", "", "of 50 inodes free"},
		} {
			c.On("w-1", fault.cause)
			found, failures := check(c, 1)
			contains(t, found, fault.finding)
			contains(t, failures["w-1"], fault.words)
			equal(t, "the hosts that fail", len(failures), 1)
			c.On("w-1", fault.cure)
		}
		check(c, 0)
	})

	podsWork := func() {
		reaches(c, "one", "two")
		reaches(c, "two", "one")
		c.Shows("hello from one", "exec", "deploy/two", "--", "timeout", "3", "wget", "-q", "-O-",
			"http://"+c.Machines["w-1"].Address.String()+":8088")
	}
	chapter(t, c, "a small MTU, a FORWARD chain that rejects, and a proxy for every unit", func(t *testing.T) {
		for name := range c.Hosts {
			c.On(name, `ip link set eth0 mtu 1400
				iptables -A FORWARD -j REJECT
				systemctl set-environment HTTPS_PROXY=http://127.0.0.1:9 https_proxy=http://127.0.0.1:9`)
		}
		c.On("w-2", `iptables -I FORWARD -m comment --comment "999 drop all" -j DROP
			mkdir -p /opt/keelson /opt/larger-disk; ln -s /opt/larger-disk /opt/keelson/bin`)
		c.Once(0)
		c.Whole()
		withHostPort := strings.Replace(web("one", 1, on("w-1")), "name: web,",
			"name: web, ports: [{containerPort: 8080, hostPort: 8088}],", 1)
		c.Create(withHostPort + "---\n" + web("two", 1, on("w-2")))
		available(c, "one", 1)
		available(c, "two", 1)
		podsWork()
		equal(t, "a pod's MTU", c.Kubectl("exec", "deploy/one", "--", "cat", "/sys/class/net/eth0/mtu"), "1400")
		c.Kubectl("logs", "deploy/one")
	})

	chapter(t, c, "a pass puts back what a host loses", func(t *testing.T) {
		for loss, reason := range map[string]string{
			"echo 0 >/proc/sys/net/ipv4/ip_forward":              "ip_forward was turned off",
			"iptables -I FORWARD -j DROP":                        "the FORWARD chain",
			"iptables -t nat -F KUBE-SERVICES":                   "rules for Services are gone",
			"iptables -t nat -F CNI-HOSTPORT-DNAT":               "host port are gone",
			"iptables -t nat -F PREROUTING":                      "host port are gone",
			"nft flush ruleset":                                  "kube-proxy: its iptables rules are gone",
			"ctr -n k8s.io images rm --sync " + lab.BusyboxImage: "import images",
		} {
			c.On("w-1", loss)
			c.Start("reconcile", "--once").Exits(0, reason)
			podsWork()
			c.Settled()
		}
		contains(t, c.On("w-1", "ctr -n k8s.io images ls -q"), lab.BusyboxImage)
	})

	chapter(t, c, "the host puts its bridge and its interfaces' forwarding back by itself", func(*testing.T) {
		for _, loss := range []string{"ip link delete keelson0", "echo 0 >/proc/sys/net/ipv4/conf/eth0/forwarding"} {
			c.On("w-1", loss)
			podsWork()
		}
		c.Settled()
	})

	chapter(t, c, "a pass fails for what breaks pods, and is the owner's to mend", func(*testing.T) {
		const restart = "; systemctl daemon-reload; systemctl restart kubelet"
		for _, fault := range []struct{ cause, cure, words string }{
			{"mv /etc/resolv.conf /etc/resolv.kept", "mv /etc/resolv.kept /etc/resolv.conf", "so no pod starts"},
			{hardenKubelet + restart, "rm " + hardening + restart, "a mount namespace of its own"},
		} {
			c.On("w-1", fault.cause)
			c.Start("reconcile", "--once").Exits(4, fault.words)
			c.Start("check").Exits(1, fault.words)
			c.On("w-1", fault.cure)
		}
		c.Once(0)
	})

	chapter(t, c, "other projects find what they look for", func(t *testing.T) {
		contains(t, c.Kubectl("get", "configmap", "cluster-info", "-n", "kube-public", "-o", "yaml"), "127.0.0.1:6445")
		c.Shows("node/cp", "get", "nodes", "-l", "node.kubernetes.io/exclude-from-external-load-balancers",
			"-o", "name")
		contains(t, c.Kubectl("get", "--raw", "/openid/v1/jwks"), `"alg":"RS256"`)
		c.Shows("53", "get", "endpointslices", "-n", "kube-system", "-l", "k8s-app=kube-dns", "-o",
			`jsonpath={.items[0].ports[?(@.name=="dns")].port}`)

		c.Components = monitoringRecipe(c)
		c.Apply("let Prometheus in")
		c.Kubectl("create", "clusterrolebinding", "metrics", "--clusterrole=system:monitoring",
			"--serviceaccount=default:default")
		token, plane := c.Kubectl("create", "token", "default"), c.Machines["cp"].Address.String()
		for url, series := range map[string]string{
			"https://" + plane + ":10257": "node_collector_", "https://" + plane + ":10259": "scheduler_",
			"http://" + plane + ":2381": "etcd_server_has_leader", "http://" + plane + ":10249": "kubeproxy_",
		} {
			c.Eventually("scrape "+url, func() error {
				return has(c.On("w-1", "curl -sk -H 'Authorization: Bearer "+token+"' "+url+"/metrics"), series)
			})
		}
	})

	chapter(t, c, "a Node registers with its taints", func(*testing.T) {
		c.Kubectl("delete", "node", "cp")
		c.On("cp", "systemctl restart kubelet")
		c.Shows("NoSchedule", "get", "node", "cp", "-o",
			`jsonpath={.spec.taints[?(@.key=="node-role.kubernetes.io/control-plane")].effect}`)
		c.Once(0)
	})

	chapter(t, c, "a host whose apt is busy, and that has disks where Keelson cleans", func(t *testing.T) {
		const disks = "/opt/keelson/bin /var/lib/keelson /var/log/pods /var/lib/kubelet/pods"
		c.Boot("w-3")
		c.On("w-3", `for dir in `+disks+`; do mkdir -p $dir; mount -t tmpfs tmpfs $dir; done
			touch /opt/keelson/bin/theirs /var/lib/keelson/theirs /var/log/pods/theirs
			mkdir -p /srv/apt/tree/DEBIAN; cd /srv/apt
			printf 'Package: wanted\nVersion: 1\nArchitecture: all\nMaintainer: Lab\nDescription: a test\n' >Packages
			cp Packages tree/DEBIAN/control; dpkg-deb -b tree wanted.deb
			printf 'Filename: ./wanted.deb\nSize: %s\n' $(wc -c <wanted.deb) >>Packages
			echo SHA256: $(sha256sum <wanted.deb | cut -c -64) >>Packages
			rm -f /etc/apt/sources.list.d/*; echo 'deb [trusted=yes] file:/srv/apt ./' >/etc/apt/sources.list
			systemd-run -q perl -MFcntl -e 'open F, ">/var/lib/apt/lists/lock" or die;
				fcntl F, F_SETLK, my $lock = pack("s x30", F_WRLCK) or die; open G, ">/run/locked";
				sleep 1 until grep { open C, $_; <C> eq "apt-get\n" } glob "/proc/*/comm"; sleep 3'
			timeout 10 sh -c 'until [ -e /run/locked ]; do sleep 0.1; done'`)
		c.Hosts["w-3"] = drive.Entry{Roles: "loadbalancer, worker"}
		c.More = "packages: {loadbalancer: [wanted]}"
		c.Apply("add the host")
		c.Create(web("three", 1, on("w-3")))
		available(c, "three", 1)
		c.Drop("w-3")
		c.Apply("remove it")
		equal(t, "its disks", c.On("w-3", "for dir in "+disks+"; do findmnt -no TARGET $dir; done | xargs"), disks)
		equal(t, "what is left on them", c.On("w-3", "find "+disks+" -mindepth 1 -printf '%f '"),
			"theirs theirs theirs")
	})
}

// monitoringRecipe gives the manual's components for Prometheus, without their heading.
func monitoringRecipe(c *drive.Cluster) string {
	page, err := os.ReadFile(checkout + "/docs/recipes.md")
	c.Must(err)
	_, recipe, _ := strings.Cut(string(page), "\ncomponents:\n")
	recipe, _, _ = strings.Cut(recipe, "\n```")
	return strings.ReplaceAll(recipe, "\n", ",\n")
}
