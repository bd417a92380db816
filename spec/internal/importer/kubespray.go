package importer

import (
	"cmp"
	"slices"
	"strings"

	"keelson.dev/keelson/spec/internal/draft"
	"keelson.dev/keelson/spec/internal/source"
)

// Kubespray is that installer's inventory, in either of Ansible's forms.
func Kubespray() Format {
	return Format{
		Name: "Kubespray", InternalAddress: "ip", Read: readInventory, hostLists: "hosts",
		convert: (*cluster).fromKubespray, advice: kubesprayAdvice,
	}
}

func (c *cluster) fromKubespray(root *source.Value) {
	i := c.readGroups(root)
	if !c.fits(len(i.machines), root) {
		return
	}
	var hosts []*host
	var shared lookup
	for _, m := range i.machines {
		get := i.variablesOf(m)
		h := kubesprayHost(m, get)
		c.addresses[h.address.Text()], c.addresses[get("ip").Text()] = true, true
		switch {
		case len(h.roles) > 0:
			hosts = append(hosts, h)
		case m.name == "bastion" || m.isIn("bastion"):
			c.ssh.Set("bastion", draft.Text(hop(cmp.Or(h.address.Text(), m.name), h.user.Text(), h.port), h.origin))
		default:
			h.origin.Refuse("this machine would be left out",
				"put it in kube_control_plane, kube_node or etcd, or delete it")
		}
		if shared == nil && slices.Contains(h.roles, roleControlPlane) {
			shared = get
		}
	}
	if shared == nil {
		root.Refuse("the group kube_control_plane has no hosts", "check that this is Kubespray's inventory")
		return
	}
	c.setHosts(root, hosts)
	c.kubespraySettings(shared)
	c.kubesprayNetwork(shared)
	i.noteUnused(kubesprayAdvice)
}

func kubesprayHost(m *machine, get lookup) *host {
	address := preferred(get("ansible_host", "ansible_ssh_host"), get("ip"))
	h := newHost(m.entries[0], address, get("ansible_user", "ansible_ssh_user"),
		get("ansible_port", "ansible_ssh_port"))
	h.defaultAddress = m.name
	name := get("kube_override_hostname")
	h.name = hostName(cmp.Or(literal(name), m.name), h.origin)
	h.setInternalAddress(get("ip"))
	for role, groups := range map[string][]string{
		roleEtcd: {"etcd"}, roleControlPlane: {"kube_control_plane", "kube_master"}, roleWorker: {"kube_node"},
	} {
		if m.isIn(groups...) {
			h.roles = append(h.roles, role)
		}
	}
	for _, label := range get("node_labels").Fields() {
		h.addLabel(label.Name(), label.Text(), label)
	}
	for _, taint := range get("node_taints").Items() {
		h.addTaint(taint.Text(), taint)
	}
	return h
}

// literal reads a variable that Kubespray's samples derive from others, as its default does.
func literal(variable *source.Value) string {
	if isTemplate(variable.Text()) {
		return ""
	}
	return variable.Text()
}

func (c *cluster) kubespraySettings(get lookup) {
	name, domain := get("cluster_name"), get("dns_domain")
	c.setName(name, "cluster.local")
	if literal(domain) == "" {
		domain = name
	}
	c.setDomain(domain)
	c.setVersion(get("kube_version"))
	c.flagsOf(apiServer).read(get("kube_kubeadm_apiserver_extra_args"))
	c.flagsOf(controllerManager).read(get("kube_kubeadm_controller_extra_args"))
	c.flagsOf(scheduler).read(get("kube_kubeadm_scheduler_extra_args"))
	c.flagsOf(kubelet).implyKey("max-pods", get("kubelet_max_pods"))
	c.setDataDir(etcdServer, freeText(get("etcd_data_dir")), get("etcd_data_dir"))

	balancer := get("loadbalancer_apiserver")
	if address, port := balancer.Get("address"), balancer.Get("port"); address.Text() != "" {
		c.api.Set("endpoint", draft.Copy(preferred(get("apiserver_loadbalancer_domain_name"), address)).Optional()).
			Set("port", draft.Number(port.Int(), port).Optional())
	}
	c.setExtraNames(get("supplementary_addresses_in_ssl_keys"), balancer.Get("address"))
}

func (c *cluster) kubesprayNetwork(get lookup) {
	given := get("kube_pods_subnet")
	if given.Line() == 0 {
		given.Note("group_vars are not read, so Kubespray's defaults stand for what this file lacks",
			"to carry them, convert the output of `ansible-inventory -i FILE --list --yaml`")
	}
	pods, services := rangesOf(given, "10.233.64.0/18"), rangesOf(get("kube_service_addresses"), "10.233.0.0/18")
	if ipv4 := get("ipv4_stack"); !ipv4.Bool(true) {
		ipv4.Refuse("Keelson has no cluster without IPv4", "delete it, for a dual-stack cluster")
	}
	if dual := get("ipv6_stack", "enable_dual_stack_networks"); dual.Bool(false) {
		pods = pods.with(get("kube_pods_subnet_ipv6"), "fd85:ee78:d8a6:8607::1:0/112")
		services = services.with(get("kube_service_addresses_ipv6"), "fd85:ee78:d8a6:8607::1000/116")
	}
	c.flagsOf(controllerManager).implyKey("node-cidr-mask-size", get("kube_network_node_prefix"))
	c.setRanges(pods, services)
	if plugin := get("kube_network_plugin"); strings.EqualFold(plugin.Text(), "flannel") {
		c.replaceFlannel(plugin, get("flannel_backend_type"), get("flannel_vxlan_port"))
	} else {
		c.leavePluginOut(plugin)
	}
	c.dns.Set("upstreams", nameServers(get("upstream_dns_servers")))
	if removed := get("kube_proxy_remove"); removed.Bool(false) {
		c.network.Set("kubeProxy", draft.Bool(false, removed))
		return
	}
	proxy, mode := c.flagsOf(kubeProxy), get("kube_proxy_mode")
	proxy.imply("proxy-mode", cmp.Or(mode.Text(), "ipvs"), mode)
	proxy.implyKey("ipvs-strict-arp", get("kube_proxy_strict_arp"))
}

func kubesprayAdvice(name string) string {
	switch {
	case strings.HasPrefix(name, "ansible_") && strings.Contains(name, "key"):
		return keyAdvice
	case strings.HasPrefix(name, "ansible_"):
		return "Keelson logs in with a key and uses sudo; other SSH options go in ~/.ssh/config"
	case strings.HasPrefix(name, "kube_vip"):
		return "set api.virtualIP for a floating address"
	case name == "ip6":
		return "set the host's internalAddressIPv6, or Keelson picks one of its addresses"
	case strings.HasPrefix(name, "kube"):
		return "set it under components, or let `keelson import kubeadm` read the running cluster"
	}
	return ""
}
