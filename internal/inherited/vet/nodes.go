package vet

import (
	"maps"
	"slices"
	"strings"

	"keelson.dev/keelson/internal/inherited"
	"keelson.dev/keelson/spec"
)

func (c *check) nodes() {
	for _, host := range c.seen.Hosts {
		name := host.Entry.Name
		node, found := c.seen.Node(host)
		switch {
		case !host.Registers() && host.Runs(spec.ComponentEtcd) && !host.Runs(spec.ComponentAPIServer):
		case !host.Registers():
			c.refuse(Nodes, name, "start its kubelet, and have that register, first", "it is no Node")
		case !found:
			c.refuse(Nodes, name, "restart its kubelet, or take it out of the file", "the cluster has no Node for it")
		default:
			c.node(host, node)
		}
	}
}

func (c *check) node(host inherited.Host, node inherited.Node) {
	name := host.Entry.Name
	if !node.Ready {
		c.refuse(Nodes, name, "repair it, or remove it from the cluster, first", "its Node is not Ready: %s",
			node.Problem)
	}
	if !slices.Contains(host.Addresses, node.Address) {
		c.refuse(Nodes, name, "give its kubelet --node-ip with an IPv4 address of the machine first",
			"its Node has no InternalIP that the machine at %s has", host.Entry.Address)
	}
	advertised := host.Components[spec.ComponentAPIServer].Flags.Get("advertise-address")
	if advertised != "" && advertised != node.Address.String() {
		remedy := "give its kubelet --node-ip=" + advertised
		if host.Installer == inherited.RKE {
			remedy = "give it the internal_address " + advertised + " and another address, such as its name, for RKE"
		}
		c.refuse(Nodes, name, remedy+" first, since a host of Keelson's has one address",
			"its API server is at %s, and its Node at %s", advertised, node.Address)
	}
	socket := strings.TrimPrefix(strings.TrimPrefix(c.seen.Kubelet(host).ContainerRuntimeEndpoint, "unix://"), "/var")
	switch {
	case host.Installer == inherited.RKE:
	case !node.RunsContainerd():
		c.refuse(Nodes, name, "move it to containerd first", "its container runtime is %s", node.Runtime)
	case socket != "" && socket != "/run/containerd/containerd.sock":
		c.refuse(Nodes, name, "move it to /run/containerd/containerd.sock first", "its containerd listens at %s",
			socket)
	}
	if node.Meta.Annotations["cluster.x-k8s.io/machine"] != "" {
		c.refuse(Controllers, name, "move the workloads to a new cluster instead",
			"its machine belongs to Cluster API, which would replace it")
	}
}

// foreignNodes needs no host to have been read, since one that is no Linux cannot be.
func (c *check) foreignNodes() {
	if c.seen.API == nil {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(c.seen.API.Nodes)) {
		if system := c.seen.API.Nodes[name].OS; system != "" && system != "linux" {
			c.refuse(Nodes, name, "remove it from the cluster first", "it runs %s, and Keelson only Linux", system)
		}
	}
}
