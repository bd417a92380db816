package vet

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/inherited"
	"keelson.dev/keelson/internal/inherited/carry"
	"keelson.dev/keelson/spec"
)

const changeLater = "change it by commit once the adoption is finished"

// compare finds where the file says something else than what runs.
func (c *check) compare(described *carry.Description, file File) {
	have, want := described.File().Spec, file.Spec
	c.same(Versions, "", "kubernetes.version", have.Kubernetes.Version, want.Kubernetes.Version)
	if !want.Etcd.Version.IsZero() {
		c.same(Versions, "", "etcd.version", have.Etcd.Version, want.Etcd.Version)
	}
	if want.Profile == spec.ProfileCIS {
		c.refuse(Settings, "", "remove it, and add it by commit once the adoption is finished",
			"profile: cis changes admission and the owner of etcd's data, under servers that do not know of it")
	}
	if have.Images.Pause != want.Images.Pause {
		c.warn(Settings, "", "make sure that the hosts can pull it, or set images.pause",
			"the sandbox image changes from %s to %s", have.Images.Pause, want.Images.Pause)
	}
	c.network(described, have.Network, want.Network)
	c.dns(want)
	c.endpoint(want)
	for _, entry := range want.Hosts {
		host, found := c.seen.Host(entry.Name)
		if !found {
			c.refuse(Unread, entry.Name, "", "it was not inspected")
			continue
		}
		c.entry(host, entry, want)
	}
	c.settings(file)
}

// same refuses a key that has another value than the cluster.
func (c *check) same(code Code, host, key string, have, want any) {
	if runs, given := fmt.Sprint(have), fmt.Sprint(want); runs != given {
		c.refuse(code, host, "make the file say what runs", "%s is %s in the file, and %s in the cluster", key, given,
			runs)
	}
}

func (c *check) network(described *carry.Description, have, want spec.Network) {
	if described.RangeProblem != "" {
		c.refuse(Network, "", "move the workloads to a new cluster instead", "%s", described.RangeProblem)
		return
	}
	if want.Plugin != spec.PluginNone {
		c.refuse(Network, "", "set network.plugin to none, so that the cluster's own stays",
			"the file would put Keelson's pod network beside the one that runs")
	}
	c.same(Network, "", "network.serviceCIDR", have.ServiceCIDR, want.ServiceCIDR)
	c.same(Network, "", "network.allocateNodeCIDRs", have.AllocatesNodeCIDRs(), want.AllocatesNodeCIDRs())
	if have.PodCIDR.IsValid() {
		c.same(Network, "", "network.podCIDR", have.PodCIDR, want.PodCIDR)
	}
	if have.AllocatesNodeCIDRs() {
		c.same(Network, "", "network.nodeMaskSize", have.NodeBits(), want.NodeBits())
	}
	if !*have.KubeProxy || c.seen.API.KubeProxy == nil {
		c.same(Network, "", "network.kubeProxy", *have.KubeProxy, *want.KubeProxy)
	} else if !*want.KubeProxy {
		c.warn(Network, "", "upgrade it yourself, or remove network.kubeProxy",
			"the DaemonSet kube-proxy stays, and Keelson does not manage it")
	}
}

func (c *check) dns(want *spec.Cluster) {
	found := c.seen.API.DNS
	for _, conflict := range found.Conflicts(want) {
		c.refuse(DNS, "", "", "%s", conflict)
	}
	if want.Network.DNS == spec.DNSNone {
		for _, obstacle := range found.Obstacles {
			c.warn(DNS, "", "with network.dns: none, the DNS stays as it is, and is yours to upgrade", "%s", obstacle)
		}
		return
	}
	if found.Image != want.Images.CoreDNS {
		c.warn(DNS, "", "make sure that the hosts can pull it, or set images.coredns",
			"once the adoption is finished, CoreDNS's image changes from %s to %s", found.Image, want.Images.CoreDNS)
	}
	if !found.Keys.Autoscaled && found.Keys.Pods() == 1 {
		c.warn(DNS, "", "scale it to two first, and set coredns.replicas", "CoreDNS has one pod, so names may not "+
			"resolve while its Node is drained")
	}
	for _, note := range found.Notes {
		c.warn(DNS, "", "", "once the adoption is finished, CoreDNS is Keelson's: %s", note)
	}
}

func (c *check) endpoint(want *spec.Cluster) {
	if host := carry.EndpointHost(c.seen); host != "" {
		c.warn(Names, "", "that host cannot be replaced while they do, so move them to an api.virtualIP or a balancer",
			"clients and old kubelets reach the API at %s, which is %s itself", c.seen.API.Endpoint, host)
	}
	for _, host := range c.seen.Hosts {
		if slices.Contains(host.Addresses, want.API.VirtualIP) {
			c.refuse(Network, host.Entry.Name, "remove api.virtualIP until what holds the address now has gone",
				"it holds %s already, and Keelson would fight for it", want.API.VirtualIP)
		}
	}
}

// fitsFile has the comparisons of one host with the file that need no Node, and so are made again at its turn.
func (c *check) fitsFile(host inherited.Host, entry spec.Host, want *spec.Cluster) {
	c.dataDirs(host, want.DataDirs)
	c.servedNames(host, want)
	c.leavingDocker(host, entry, want)
}

func (c *check) servedNames(host inherited.Host, want *spec.Cluster) {
	if lost := carry.LostNames(c.seen, want, host); len(lost) > 0 {
		c.refuse(Names, host.Entry.Name, "list them under api.extraNames",
			"its API server's certificate would lose the names %s", strings.Join(lost, ", "))
	}
}

func (c *check) dataDirs(host inherited.Host, want spec.DataDirs) {
	const remedy = "make the file say what runs; where hosts differ, move the data with the old installer first"
	if host.Runs(spec.ComponentEtcd) && host.EtcdDataDir() != want.Etcd {
		c.refuse(Etcd, host.Entry.Name, remedy, "etcd's data is in %s, and dataDirs.etcd is %s",
			host.EtcdDataDir(), want.Etcd)
	}
	if host.Registers() && host.KubeletDataDir() != want.Kubelet {
		c.refuse(Nodes, host.Entry.Name, remedy, "the kubelet's data is in %s, and dataDirs.kubelet is %s",
			host.KubeletDataDir(), want.Kubelet)
	}
}

func (c *check) entry(host inherited.Host, entry spec.Host, want *spec.Cluster) {
	name := entry.Name
	if entry.InternalAddress.IsValid() {
		c.same(Network, name, "its internalAddress", c.seen.Address(host), entry.InternalAddress)
	}
	c.roles(host, entry)
	c.fitsFile(host, entry, want)
	node, isNode := c.seen.Node(host)
	if !isNode {
		return
	}
	if node.AddressIPv6.IsValid() && entry.InternalAddressIPv6.IsValid() {
		c.same(Network, name, "its internalAddressIPv6", node.AddressIPv6, entry.InternalAddressIPv6)
	}
	if domain := strings.TrimSuffix(c.seen.Kubelet(host).ClusterDomain, "."); domain != "" {
		c.same(DNS, name, "network.dnsDomain", strings.ToLower(domain), want.Network.DNSDomain)
	}
	if node.RunsContainerd() && !want.Containerd.Version.IsZero() &&
		inherited.VersionOf(strings.Replace(node.Runtime, "://", ":", 1)) != want.Containerd.Version {
		c.refuse(Versions, name, "remove containerd.version, and "+changeLater,
			"it runs %s, and the file asks for %s", node.Runtime, want.Containerd.Version)
	}
	c.nodeMeta(node, entry)
}

func (c *check) roles(host inherited.Host, entry spec.Host) {
	have := carry.Roles(c.seen, host)
	for _, role := range spec.Roles() {
		switch does, given := slices.Contains(have, role), entry.Has(role); {
		case does && !given:
			c.refuse(Roles, entry.Name, "add it to the host's roles", "it has the role %s, which the file lacks", role)
		case given && !does && role != spec.RoleWorker:
			c.refuse(Roles, entry.Name, "remove it, and add it by commit once the adoption is finished",
				"the file gives it the role %s, which it does not have", role)
		}
	}
}

// nodeMeta looks at what the file adds to a Node. What it leaves out stays there.
func (c *check) nodeMeta(node inherited.Node, entry spec.Host) {
	want := component.NodeMeta(entry, entry.Roles)
	for _, key := range slices.Sorted(maps.Keys(want.Labels)) {
		have, has := node.Meta.Labels[key]
		if has && have != want.Labels[key] {
			c.warn(Nodes, entry.Name, "if pods select it, give the old value under labels",
				"the label %s changes from %q to %q", key, have, want.Labels[key])
		} else if !has && strings.HasSuffix(key, "/exclude-from-external-load-balancers") {
			c.warn(Nodes, entry.Name, "if balancers must send traffic there, give it the worker role and its taint",
				"its Node gets the label %s", key)
		}
	}
	for _, taint := range want.Taints {
		if taint.Effect == spec.NoExecute && !slices.Contains(node.Meta.Taints, taint) {
			c.refuse(Nodes, entry.Name, "remove it, and add it by commit once the adoption is finished",
				"the file adds the taint %s:NoExecute, which would evict pods", taint.Key)
		}
	}
}
