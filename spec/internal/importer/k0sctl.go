package importer

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"keelson.dev/keelson/spec/internal/draft"
	"keelson.dev/keelson/spec/internal/source"
)

// K0sctl is the file of k0sctl, which installs k0s.
func K0sctl() Format {
	return Format{
		Name: "k0sctl", InternalAddress: "privateAddress", hostsKey: []string{"spec", "hosts"}, hostLists: "spec.hosts",
		convert: (*cluster).fromK0sctl, advice: k0sctlAdvice,
	}
}

func (c *cluster) fromK0sctl(root *source.Value) {
	list := root.Get("spec", "hosts")
	if !c.fits(len(list.Items()), list) {
		return
	}
	var hosts []*host
	for _, entry := range list.Items() {
		hosts = append(hosts, c.k0sHost(entry))
	}
	c.setName(root.Get("metadata", "name"), "k0s-cluster")
	c.setVersion(root.Get("spec", "k0s", "version"))
	c.setHosts(list, hosts)
	config := root.Get("spec", "k0s", "config")
	for _, header := range []*source.Value{root, config} {
		header.Get("apiVersion").Take()
		header.Get("kind").Take()
	}
	config.Get("metadata").Take()
	c.k0sControlPlane(config.Get("spec"))
	c.k0sNetwork(config.Get("spec", "network"))
}

func (c *cluster) k0sHost(entry *source.Value) *host {
	login := preferred(entry.Get("openSSH"), entry.Get("ssh"))
	h := newHost(entry, login.Get("address"), login.Get("user"), login.Get("port"))
	if login.Name() == "ssh" {
		h.defaultUser = "root"
	}
	h.bastion = bastionOf(login.Get("bastion"), h.defaultUser)
	if login.Blank() {
		entry.Refuse("this host has no address for SSH", "Keelson reaches Linux hosts over SSH; give it ssh.address")
	}
	if reset := entry.Get("reset"); reset.Bool(false) {
		reset.Refuse("k0sctl is to remove this host", "delete its entry, or this key")
	}
	name := entry.Get("hostname")
	if name.Text() == "" {
		name.Note("the host is named after its address", "k0s names a Node after the machine; set name to keep that")
	}
	h.name = hostName(cmp.Or(name.Text(), addressOf(h.address)), preferred(name, h.address))
	h.setInternalAddress(entry.Get("privateAddress"))

	role := entry.Get("role")
	works, tainted := false, !entry.Get("noTaints").Bool(false)
	switch strings.ToLower(role.Text()) {
	case "worker":
		works = true
	case "single":
		h.roles, works, tainted = []string{roleEtcd, roleControlPlane}, true, false
	case "controller+worker":
		h.roles, works = []string{roleEtcd, roleControlPlane}, true
	case "controller":
		h.roles = []string{roleEtcd, roleControlPlane}
	default:
		role.Refuse("this is not one of k0sctl's roles", "use controller, worker, controller+worker or single")
	}
	switches := c.k0sInstallFlags(h, entry.Get("installFlags"))
	if works || slices.Contains(switches, "enable-worker") {
		if len(h.roles) > 0 && tainted && !slices.Contains(switches, "no-taints") {
			h.addTaint("node-role.kubernetes.io/control-plane:NoSchedule", role)
		}
		h.roles = append(h.roles, roleWorker)
	}
	return h
}

// commandFlag is --NAME, --NAME=VALUE or --NAME VALUE.
var commandFlag = regexp.MustCompile(`(?s)^--([-\w]+)(?:[= ]\s*(.*))?$`)

// k0sInstallFlags carries a host's labels, taints and kubelet flags, and returns the switches that change its roles.
func (c *cluster) k0sInstallFlags(h *host, list *source.Value) (switches []string) {
	agent := newFlagSet(kubelet)
	for _, item := range list.Items() {
		name, value := "", ""
		if match := commandFlag.FindStringSubmatch(item.Text()); match != nil {
			name, value = match[1], strings.Trim(match[2], `"'`)
		}
		switch name {
		case "enable-worker", "no-taints":
			if value != "false" {
				switches = append(switches, name)
			}
		case "labels":
			for _, label := range listItems([]string{value}) {
				key, text, _ := strings.Cut(label, "=")
				h.addLabel(key, text, item)
			}
		case "taints":
			for _, taint := range listItems([]string{value}) {
				h.addTaint(taint, item)
			}
		case "kubelet-extra-args":
			for word := range strings.FieldsSeq(value) {
				if match := commandFlag.FindStringSubmatch(word); match != nil {
					agent.extend(match[1], cmp.Or(strings.Trim(match[2], `"'`), "true"), item)
				} else {
					item.Note(NotCarried+" in part", "write each of the kubelet's flags as --NAME=VALUE")
				}
			}
		default:
			item.Note(NotCarried, "this is a flag of k0s itself")
		}
	}
	h.components = draft.Map(nil).Set(kubelet, agent.draft(c.Options))
	return switches
}

func (c *cluster) k0sControlPlane(config *source.Value) {
	api, storage := config.Get("api"), config.Get("storage")
	c.flagsOf(etcdServer).read(storage.Get("etcd", "extraArgs"))
	c.flagsOf(apiServer).read(api.Get("extraArgs"))
	c.flagsOf(controllerManager).read(config.Get("controllerManager", "extraArgs"))
	c.flagsOf(scheduler).read(config.Get("scheduler", "extraArgs"))
	endpoint, port := api.Get("externalAddress"), api.Get("port")
	if endpoint.Text() == "" {
		expect(port, "API servers listen on 6443", "6443")
	} else {
		c.api.Set("endpoint", draft.Copy(endpoint).Optional()).Set("port", draft.Number(port.Int(), port).Optional())
	}
	c.setExtraNames(api.Get("sans"))
	expect(storage.Get("type"), "Keelson runs etcd on the controllers", "etcd")
	if external := storage.Get("etcd", "externalCluster"); !external.Blank() {
		external.Refuse("Keelson cannot use an etcd that it does not run", "delete this key; the controllers get etcd")
	}
}

func (c *cluster) k0sNetwork(network *source.Value) {
	pods := rangesOf(network.Get("podCIDR"), "10.244.0.0/16")
	services := rangesOf(network.Get("serviceCIDR"), "10.96.0.0/12")
	if dual := network.Get("dualStack"); dual.Get("enabled").Bool(false) {
		pods, services = pods.with(dual.Get("IPv6podCIDR"), ""), services.with(dual.Get("IPv6serviceCIDR"), "")
	}
	c.setRanges(pods, services)
	c.setDomain(network.Get("clusterDomain"))
	c.leavePluginOut(network.Get("provider"))

	proxy, flags := network.Get("kubeProxy"), c.flagsOf(kubeProxy)
	if disabled := proxy.Get("disabled"); disabled.Bool(false) {
		c.network.Set("kubeProxy", draft.Bool(false, disabled))
		proxy.Take()
		return
	}
	flags.read(proxy.Get("extraArgs"))
	for flag, key := range map[string]string{
		"proxy-mode": "mode", "metrics-bind-address": "metricsBindAddress", "nodeport-addresses": "nodePortAddresses",
		"masquerade-all": "iptables.masqueradeAll", "iptables-sync-period": "iptables.syncPeriod",
		"iptables-min-sync-period": "iptables.minSyncPeriod", "ipvs-scheduler": "ipvs.scheduler",
		"ipvs-strict-arp": "ipvs.strictARP", "ipvs-exclude-cidrs": "ipvs.excludeCIDRs",
		"ipvs-sync-period": "ipvs.syncPeriod", "ipvs-min-sync-period": "ipvs.minSyncPeriod",
		"ipvs-tcp-timeout": "ipvs.tcpTimeout", "ipvs-tcpfin-timeout": "ipvs.tcpFinTimeout",
		"ipvs-udp-timeout": "ipvs.udpTimeout",
	} {
		flags.implyKey(flag, proxy.Get(strings.Split(key, ".")...))
	}
}

func k0sctlAdvice(name string) string {
	switch name {
	case "keyPath":
		return keyAdvice
	case "files", "hooks":
		return "use hooks, or files under components"
	case "extensions":
		return "list the charts under addons"
	case "workerProfiles":
		return "set the values under components.kubelet.config, for a pool"
	case "controlPlaneLoadBalancing":
		return "set api.virtualIP"
	case "calico", "kuberouter":
		return "set it in the manifest of your add-on"
	case "environment":
		return "use proxy, or extraEnv under components"
	}
	return ""
}
