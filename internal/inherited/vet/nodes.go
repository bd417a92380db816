package vet

import (
	"cmp"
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

const finishUpgrade = "bring all to one version with the old installer first"

func (c *check) versions() {
	first := c.servers()[0]
	release := first.Components[spec.ComponentAPIServer].Version
	if oldest := spec.KubernetesSeries()[0].Minor; release.Minor < oldest {
		c.refuse(Versions, "", "upgrade it with the old installer first",
			"the cluster runs Kubernetes %s, and Keelson needs 1.%d or later", release, oldest)
	}
	for _, host := range c.seen.Hosts {
		c.release(host, release, "the API server of "+first.Entry.Name+" is")
	}
	if proxy := c.seen.API.KubeProxy; proxy != nil && cmp.Or(inherited.VersionOf(proxy.Image), release) != release {
		c.warn(Versions, "", "Keelson's has the version of the cluster", "kube-proxy's image is %s", proxy.Image)
	}
	members := c.seen.Etcd.Members
	for _, member := range members {
		if member.Healthy && members[0].Healthy && member.Version != members[0].Version {
			c.refuse(Versions, "", finishUpgrade, "the etcd member %s is %s, and %s is %s",
				member.Label(), member.Version, members[0].Label(), members[0].Version)
		}
	}
}

// release refuses a host whose parts of Kubernetes are not all of one release. whose says who has that.
func (c *check) release(host inherited.Host, release spec.Version, whose string) {
	for _, name := range slices.Sorted(maps.Keys(host.Components)) {
		version := host.Components[name].Version
		if node, found := c.seen.Node(host); found && name == spec.ComponentKubelet {
			version = node.Version
		}
		if name != spec.ComponentEtcd && !version.IsZero() && version != release {
			c.refuse(Versions, host.Entry.Name, finishUpgrade, "its %s is %s, and %s %s", name, version, whose, release)
		}
	}
}

// controllers finds what else works on the hosts or on etcd.
func (c *check) controllers() {
	const ownProxy = "kube-system/kube-proxy"
	for _, workload := range c.seen.API.Workloads {
		title := "the " + workload.Kind + " " + workload.Namespace + "/" + workload.Name
		runs := func(image string) bool {
			return slices.ContainsFunc(workload.Images, func(have string) bool {
				return strings.Contains(have+":", "/"+image+":") || strings.Contains(have, "/"+image+"@")
			})
		}
		switch {
		case workload.Idle:
		case runs("machine-controller") || runs("operating-system-manager"):
			c.refuse(Controllers, "", "move its workers to static hosts, and remove it, first",
				"%s creates and replaces machines", title)
		case workload.Name == "calico-node" && slices.Contains(workload.Env, "ETCD_ENDPOINTS"):
			c.refuse(Controllers, "", "move Calico to the Kubernetes datastore first",
				"%s keeps its data in etcd, with certificates and addresses that Keelson would not keep up", title)
		case runs("kube-proxy") && workload.Kind == "DaemonSet" && workload.Namespace+"/"+workload.Name != ownProxy:
			c.refuse(Controllers, "", "run it as "+ownProxy+" first",
				"%s runs kube-proxy, which Keelson would not find", title)
		case workload.Down && workload.Namespace+"/"+workload.Name == "kube-system/coredns":
			c.refuse(DNS, "", "repair it first, since each host is tried with a name after its turn",
				"%s has no pod that is ready", title)
		case runs("kured"):
			c.warn(Controllers, "", "stop it until the adoption is finished",
				"%s drains and reboots hosts, beside Keelson's rollout", title)
		}
	}
}
