//go:build lab && long

package e2e

import (
	"testing"

	"keelson.dev/keelson/test/internal/drive"
	"keelson.dev/keelson/test/internal/lab"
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
	}
	chapter(t, c, "a small MTU, a FORWARD chain that rejects, and a proxy for every unit", func(t *testing.T) {
		for name := range c.Hosts {
			c.On(name, `ip link set eth0 mtu 1400
				iptables -A FORWARD -j REJECT
				systemctl set-environment HTTPS_PROXY=http://127.0.0.1:9 https_proxy=http://127.0.0.1:9`)
		}
		c.Once(0)
		c.Whole()
		c.Create(web("one", 1, on("w-1")) + "---\n" + web("two", 1, on("w-2")))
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
			"for t in filter nat; do iptables -t $t -F; done":    "kube-proxy: its iptables rules are gone",
			"ctr -n k8s.io images rm --sync " + lab.BusyboxImage: "import images",
		} {
			c.On("w-1", loss)
			c.Start("reconcile", "--once").Exits(0, reason)
			podsWork()
			c.Settled()
		}
		contains(t, c.On("w-1", "ctr -n k8s.io images ls -q"), lab.BusyboxImage)
	})
}
