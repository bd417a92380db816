package preflight

import (
	"cmp"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/spec"
)

// containerd finds what would outrank Keelson's edit of its configuration, or be lost by it.
func (s *Site) containerd(h host) (found Findings) {
	if target := h.have.Fitness.ContainerdLink; target != "" {
		found.add(Containerd, Failed, "replace the link with a copy of the file",
			"%s is a link to %s, and Keelson has to edit it", component.ContainerdConfigPath, target)
	}
	if system := h.have.System; component.BroughtContainerd(s.cluster, system).IsZero() {
		if file := h.have.Fitness.ContainerdReads; file != "" {
			found.add(Containerd, Failed, "move its settings there, and take --config out of containerd.service",
				"containerd reads %s, and Keelson's settings go into %s", file, component.ContainerdConfigPath)
		}
		if advice := s.cluster.Kubernetes.Series().ContainerdAdvice(system.Containerd); advice != "" {
			found.add(Containerd, Warning, "upgrade it, or set containerd.version to have Keelson bring one",
				"%s", advice)
		}
	}
	for _, imported := range h.have.Fitness.ContainerdImports {
		switch keys, err := component.Overridden(s.cluster, h.Host, h.have.System, imported); {
		case err != nil:
			found.add(Containerd, Failed, "correct or delete it", "containerd imports a file that is damaged: %v", err)
		case len(keys) > 0:
			found.add(Containerd, Failed,
				"move what you need of it into "+component.ContainerdConfigPath+", and delete it",
				"containerd imports %s, which overrides Keelson's %s", imported.Path, strings.Join(keys, ", "))
		}
	}
	return found
}

func (s *Site) cni(h host) (found Findings) {
	if s.cluster.Network.Plugin != spec.PluginRouted {
		return nil
	}
	// Multus stands first on purpose, and hands pods on to the next network.
	before := slices.DeleteFunc(slices.Clone(h.have.Fitness.CNIConfigs), func(config string) bool {
		return config >= component.NetworkPath || strings.Contains(path.Base(config), "multus")
	})
	if len(before) > 0 {
		found.add(CNI, Failed, "move that out of the directory, or use network.plugin: none",
			"%s sorts before Keelson's network, so pods would get addresses that nothing routes",
			strings.Join(before, " and "))
	}
	if old := h.have.Fitness.OldPlugins; len(old) > 0 {
		found.add(CNI, Failed, "delete them, and Keelson brings its own",
			"these plugins are older than 1.0, and cannot read Keelson's network: %s", strings.Join(old, ", "))
	}
	return found
}

func (s *Site) resolver(h host) (found Findings) {
	servers := h.have.Fitness.Nameservers
	reachable := func(server netip.Addr) bool { return !server.IsLoopback() }
	kubelet := s.cluster.Component(h.Host, spec.ComponentKubelet)
	const remedy = "add a server that pods can reach, there or in coredns.upstreams, or name a file with one in " +
		"the kubelet's resolvConf"
	switch {
	case sets(kubelet, "resolv-conf", "resolvConf"):
	case h.have.Fitness.NoResolvConf:
		problem, remedy := facts.NoResolvConf.Explain()
		found.add(DNS, Failed, remedy, "%s", problem)
	case s.cluster.Network.DNS == spec.DNSNone || len(s.cluster.CoreDNS.Upstreams) > 0:
	case h.have.Fitness.NoNameserver:
		found.add(DNS, Failed, remedy, "its resolv.conf names no server, so CoreDNS does not start")
	case len(servers) > 0 && !slices.ContainsFunc(servers, reachable):
		found.add(DNS, Failed, remedy, "its resolv.conf names only %s, which CoreDNS cannot reach from its pod",
			servers[0])
	}
	return found
}

// mtu warns of what the proof cannot show: TCP agrees on the smaller size, and other protocols lose their packets.
func (s *Site) mtu(h host) (found Findings) {
	if largest := s.census().largestMTU; h.mtu() < largest {
		found.add(Routes, Warning, "give all Nodes the same MTU",
			"its MTU is %d and another Node's is %d, so large packets that are not TCP may be lost", h.mtu(), largest)
	}
	return found
}

func (h host) mtu() int { return cmp.Or(h.have.System.SmallMTUs[h.InternalAddress], facts.UsualMTU) }

// firewall only warns, since it reads none of the rules.
func (s *Site) firewall(h host) (found Findings) {
	for _, firewall := range h.have.Fitness.Firewalls {
		form, last := "ufw allow from %s && ufw route allow from %[1]s && ufw route allow to %[1]s", ""
		if firewall == facts.Firewalld {
			form, last = "firewall-cmd --permanent --zone=trusted --add-source=%s", " && firewall-cmd --reload"
		}
		var commands []string
		for pods := range strings.SplitSeq(cmp.Or(s.cluster.Network.PodCIDR.String(), "POD_CIDR"), ",") {
			commands = append(commands, fmt.Sprintf(form, pods))
		}
		remedy := "unless you have done so, run `" + strings.Join(commands, " && ") + last + "`"
		if s.encapsulation() == spec.EncapsulationVXLAN {
			remedy += fmt.Sprintf(", and open UDP port %d to the other Nodes", s.cluster.Network.VXLANPort())
		}
		found.add(Firewall, Warning, remedy,
			"%s is on, and by default drops pods' packets even where the ports are open", firewall)
	}
	return found
}

// Stopped finds the services of a member that do not run, or lack what they have set. A pass repairs those by itself.
func Stopped(have facts.Host) (found Findings) {
	for _, name := range component.All() {
		unit := have.Units[name.Unit()]
		switch _, installed := have.Stamps[string(name)]; {
		case !installed || name.Unit() == "":
		case unit.Masked && !unit.Running:
			found.add(Services, Failed, "run `systemctl unmask` there, and then a pass", "%s is masked", name.Unit())
		case !unit.Running:
			found.add(Services, Failed, "run `keelson reconcile --once`, or see `journalctl -u "+name.Unit()+"` there",
				"%s is not running", name.Unit())
		case have.Lost[string(name)] != "":
			found.add(Services, Failed, "run `keelson reconcile --once`", "%s: %s", name, have.Lost[string(name)])
		}
	}
	// The check of DNS has the other fault.
	if have.PodFault == facts.PrivateMounts {
		problem, remedy := have.PodFault.Explain()
		found.add(Services, Failed, remedy, "%s", problem)
	}
	return found
}
