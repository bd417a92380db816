package preflight_test

import (
	"net/netip"
	"testing"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/spec"
)

func TestWhatWouldOutrankKeelsonsSettings(t *testing.T) {
	const (
		cri     = "[plugins.'io.containerd.grpc.v1.cri']\n"
		systemd = "containerd.runtimes.runc.runtime_type = 'io.containerd.runc.v2'\n" +
			"containerd.runtimes.runc.options.SystemdCgroup = true\n"
	)
	imports := func(major int, content string) func(*facts.Host) {
		return func(h *facts.Host) {
			h.System.Containerd = spec.Version{Major: major, Minor: 7, Patch: 28}
			h.Fitness.ContainerdImports = []facts.ConfigFile{{Path: "/etc/gpu.toml", Content: []byte(content)}}
		}
	}
	networks := func(name string) func(*facts.Host) {
		return func(h *facts.Host) { h.Fitness.CNIConfigs = []string{"/etc/cni/net.d/" + name} }
	}
	resolvers := func(addresses ...string) func(*facts.Host) {
		return func(h *facts.Host) {
			for _, address := range addresses {
				h.Fitness.Nameservers = append(h.Fitness.Nameservers, netip.MustParseAddr(address))
			}
		}
	}
	// The host has a containerd of its own.
	says := func(line string) func(*facts.Host) {
		return func(h *facts.Host) {
			probed, err := facts.Parse("fitness\n" + line + "\nend\n")
			if err != nil {
				t.Error(err)
			}
			h.Fitness, h.System.Containerd = probed.Fitness, spec.Version{Major: 1, Minor: 7, Patch: 28}
		}
	}
	const brought, failed = "containerd: {version: 2.3.9}", "a units failed"
	for name, c := range map[string]struct {
		settings   string
		spoil      func(*facts.Host)
		want, text string
	}{
		"1.x replaces the table": {"", imports(1, cri), "a containerd failed", "sandbox_image, runtime_type, Systemd"},
		"2.x merges it":          {"", imports(2, cri), "", ""},
		"another value":          {"", imports(2, cri+"sandbox_image = 'old'"), "a containerd failed", "sandbox_image"},
		"the same values":        {"images: {pause: 'p:1'}", imports(1, cri+systemd+"sandbox_image = 'p:1'"), "", ""},
		"another plugin":         {"", imports(1, "[plugins.'io.containerd.nri.v1.nri']"), "", ""},
		"a damaged import":       {"", imports(2, "["), "a containerd failed", "/etc/gpu.toml is not TOML"},

		"another file is read": {"", says("containerd-reads /etc/b.toml"), "a containerd failed", "/etc/b.toml"},
		"by a unit not in use": {brought, says("containerd-reads /etc/b.toml"), "", ""},

		"a leftover unit":    {"", says("override unit kube-proxy.service /etc/a b"), failed, "/etc/a b outranks"},
		"of another role":    {"", says("override unit keelson-loadbalancer.service /etc/a"), "", ""},
		"another command":    {"", says("override command kubelet.service /etc/a"), failed, "kubelet.service"},
		"containerd's own":   {brought, says("override unit containerd.service /etc/a"), "", ""},
		"its command":        {"", says("override command containerd.service /etc/z.conf"), "", ""},
		"before Keelson's":   {brought, says("override command containerd.service /etc/10.conf"), "", ""},
		"after Keelson's":    {brought, says("override command containerd.service /etc/z.conf"), failed, "z.conf"},
		"a proxy for all":    {"", says("override proxy service /etc/a"), "a units warning", "NO_PROXY"},
		"a proxy for images": {"", says("override proxy containerd.service /etc/a"), "", ""},
		"a hardened kernel":  {"", says("disabled-module overlay"), "a system failed", "overlay"},

		"no room for logs": {"", says("disk 2 4096 9999 0 0 /var/log/pods"), "a disk failed", "/var/log/pods is full"},
		"no place for units": {
			"", says("disk 2 4096 9999 0 0 " + component.UnitDir + "\nmount 0 0 ro " + component.UnitDir),
			"a disk failed", "read-only",
		},
		"no place for scripts": {
			"", says("disk 2 4096 9999 999 0 " + component.ScriptDir + "\nmount 0 0 noexec " + component.ScriptDir),
			"a disk failed", "libexec is mounted noexec",
		},

		"an earlier network": {"", networks("10-flannel.conflist"), "a cni failed", "10-flannel.conflist sorts"},
		"a later network":    {"", networks("87-podman.conflist"), "", ""},
		"Multus":             {"", networks("00-multus.conf"), "", ""},
		"the user's plugin":  {"network: {plugin: none}", networks("05-cilium.conflist"), "", ""},

		"only loopback":  {"", resolvers("127.0.0.1", "::1"), "a dns failed", "resolvConf"},
		"no server":      {"", func(h *facts.Host) { h.Fitness.NoNameserver = true }, "a dns failed", "no server"},
		"another server": {"", resolvers("127.0.0.1", "198.51.100.53"), "", ""},
		"another file":   {"components: {kubelet: {config: {resolvConf: /etc/a}}}", resolvers("127.0.0.1"), "", ""},
		"no file": {
			"network: {dns: none}", func(h *facts.Host) { h.Fitness.NoResolvConf = true }, "a dns failed", "no pod",
		},

		"firewalld": {
			"", func(h *facts.Host) { h.Fitness.Firewalls = []facts.Firewall{facts.Firewalld} },
			"a firewall warning", "--add-source=10.244.0.0/16",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, c.settings, " [{name: a, address: 198.51.100.1, roles: [etcd, controlplane, worker]}]")
			c.spoil(w.machines["a"])
			expect(t, w.site().Verdicts(nil), c.want, c.text)
		})
	}
}

func TestNodesWithDifferentMTUs(t *testing.T) {
	w := newWorld(t, "", ` [{name: a, address: 198.51.100.1, roles: [etcd, controlplane]},
  {name: b, address: 198.51.100.2, roles: [worker]}]`)
	w.machines["b"].System.SmallMTUs = map[netip.Addr]int{netip.MustParseAddr("198.51.100.2"): 1400}
	expect(t, w.site().Verdicts(nil), "b routes warning", "its MTU is 1400")
}
