package component

import (
	"maps"
	"slices"

	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/spec"
)

// Tool is a command that a host needs, with the package that brings it.
type Tool struct {
	Command string
	Package spec.Package
}

// Tools lists the commands that a host with these roles needs.
func Tools(roles []spec.Role, system facts.System) []Tool {
	tools := []Tool{
		{"haproxy", spec.Package{Debian: "haproxy", RHEL: "haproxy"}},
		{"tar", spec.Package{Debian: "tar", RHEL: "tar"}},
	}
	if !spec.IsNode(roles) {
		return tools
	}
	tools = append(tools,
		Tool{"ip", spec.Package{Debian: "iproute2", RHEL: "iproute"}},
		Tool{"iptables", spec.Package{Debian: "iptables", RHEL: "iptables"}},
		Tool{"conntrack", spec.Package{Debian: "conntrack", RHEL: "conntrack-tools"}},
	)
	if !system.Container {
		tools = append(tools, Tool{"modprobe", spec.Package{Debian: "kmod", RHEL: "kmod"}})
	}
	return tools
}

// proxyTools has the command that kube-proxy runs in each mode, beside iptables. Its image would bring it.
var proxyTools = map[string]Tool{
	"ipvs":     {"ipset", spec.Package{Debian: "ipset", RHEL: "ipset"}},
	"nftables": {"nft", spec.Package{Debian: "nftables", RHEL: "nftables"}},
}

// AllTools lists the commands that any host may need.
func AllTools() []Tool {
	all := append(Tools(spec.Roles(), facts.System{}), VirtualIPTools()...)
	for _, mode := range slices.Sorted(maps.Keys(proxyTools)) {
		all = append(all, proxyTools[mode])
	}
	return all
}

// toolsOf is Tools, with those that the cluster file's choices need.
func toolsOf(cluster *spec.Cluster, machine Machine, system facts.System) []Tool {
	tools := Tools(machine.Roles, system)
	if floats(cluster, machine.Roles) {
		tools = append(tools, VirtualIPTools()...)
	}
	mode := textOf(cluster.Component(machine.Entry, spec.ComponentKubeProxy), "proxy-mode", "mode")
	if tool, needed := proxyTools[mode]; needed && spec.IsNode(machine.Roles) && *cluster.Network.KubeProxy {
		tools = append(tools, tool)
	}
	return tools
}
