package importer

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"keelson.dev/keelson/spec/internal/draft"
	"keelson.dev/keelson/spec/internal/source"
)

// Eggo is the deploy file of openEuler's eggo.
func Eggo() Format {
	return Format{
		Name: "eggo", InternalAddress: "ip", hostsKey: []string{"masters"},
		hostLists: "masters, workers, etcds or loadbalance", convert: (*cluster).fromEggo, advice: eggoAdvice,
	}
}

func (c *cluster) fromEggo(root *source.Value) {
	name := c.setName(root.Get("cluster-id"), "k8s-cluster")
	// A longer name is refused later, and need not be copied into every host's first.
	hosts := c.eggoHosts(root, name[:min(len(name), maxHostName)])
	if hosts == nil {
		return
	}
	if c.Version == "" {
		root.Refuse("eggo's file names no Kubernetes version", "give one with "+VersionOption)
	}
	c.setHosts(root.Get("masters"), hosts)
	c.eggoEndpoint(root, hosts)
	c.setExtraNames(root.Get("apiserver-cert-sans", "dnsnames"), root.Get("apiserver-cert-sans", "ips"))
	c.eggoFlags(root.Get("config-extra-args"))
	c.eggoNetwork(root)
	etcdData := c.flagsOf(etcdServer).override("data-dir", root.Get("etcd-data-dir"))
	c.setDataDir(etcdServer, freeText(etcdData), etcdData)
	if given := c.flagsOf(kubelet).flags["root-dir"]; isPath(given.last()) {
		delete(c.flagsOf(kubelet).flags, "root-dir")
		c.setDataDir(kubelet, given.last(), given.origin)
	}
	c.eggoInstall(root.Get("install"))

	// eggo's default lies in a registry that Kubernetes has given up.
	pause := c.flagsOf(kubelet).override("pod-infra-container-image", root.Get("pause-image"))
	if strings.HasPrefix(pause.Text(), "k8s.gcr.io/") {
		pause.Note(NotCarried, "Keelson's default is the same image from registry.k8s.io")
	} else {
		c.images.Set("pause", draft.Copy(pause).Optional())
	}
	if given := root.Get("registry-mirrors"); !given.Blank() {
		mirrors := draft.List(given)
		for _, mirror := range given.Items() {
			address := mirror.Text()
			if !strings.Contains(address, "://") {
				address = "https://" + address
			}
			mirrors.Add(draft.Text(address, mirror).Optional())
		}
		c.registries.Add(draft.Map(given).Set("name", draft.Text("docker.io", nil)).Set("mirrors", mirrors))
	}
	expect(root.Get("runtime"), "Keelson uses containerd", "containerd")
	root.Get("enable-kubelet-serving").Take()
}

// eggoHosts merges the lists by address, in eggo's order, so that a host has the name that eggo gave it.
func (c *cluster) eggoHosts(root *source.Value, clusterName string) (hosts []*host) {
	byAddress, names := map[string]*host{}, map[*host]string{}
	add := func(entry *source.Value, role, defaultName string) {
		address := addressOf(entry.Get("ip"))
		name := entry.Get("name")
		port := entry.Get("port")
		entry.Get("arch").Take()
		h := byAddress[address]
		if h == nil {
			h = newHost(entry, entry.Get("ip"), root.Get("username"), port)
			byAddress[address], names[h] = h, cmp.Or(name.Text(), clusterName+"-"+defaultName)
			h.name = hostName(names[h], name)
			hosts = append(hosts, h)
		}
		otherName := name.Text() != "" && !strings.EqualFold(name.Text(), names[h])
		// One list names a machine once, and another port may well lead to another machine.
		if otherName && slices.Contains(h.roles, role) || port.Int() != 0 && portOf(port) != portOf(h.port) {
			entry.Refuse("this machine would be left out, since "+h.origin.Key()+" has its address too",
				"correct the address, or give both entries one name and port")
		}
		expect(name, "this address is listed before, and the first entry counts", names[h])
		if !slices.Contains(h.roles, role) {
			h.roles = append(h.roles, role)
		}
	}
	masters, etcds := root.Get("masters"), root.Get("etcds")
	if len(etcds.Items()) == 0 {
		etcds = masters
	}
	for _, group := range []struct {
		list       *source.Value
		role, word string
	}{
		// Older releases have nodes and loadbalances.
		{masters, roleControlPlane, "master"},
		{root.Get("workers"), roleWorker, "worker"},
		{root.Get("nodes"), roleWorker, "node"},
		{etcds, roleEtcd, "etcd"},
		{root.Get("loadbalances"), roleLoadBalancer, "loadbalance"},
	} {
		if !c.fits(len(group.list.Items()), group.list) {
			return nil
		}
		for i, entry := range group.list.Items() {
			add(entry, group.role, fmt.Sprintf("%s-%d", group.word, i))
		}
	}
	if balancer := root.Get("loadbalance"); balancer.Get("ip").Text() != "" {
		add(balancer, roleLoadBalancer, "loadbalance")
	}
	if !c.fits(len(hosts), root) {
		return nil
	}
	if slices.ContainsFunc(hosts, func(h *host) bool {
		return h.roles[0] == roleControlPlane && slices.Contains(h.roles, roleWorker)
	}) {
		masters.Note("eggo's taint on masters that are also workers is "+NotCarried,
			"take the worker role from them to keep ordinary pods off")
	}
	return hosts
}

func (c *cluster) eggoEndpoint(root *source.Value, hosts []*host) {
	given, balancer := root.Get("apiserver-endpoint"), root.Get("loadbalance")
	name, portText, err := net.SplitHostPort(strings.TrimPrefix(given.Text(), "https://"))
	port, _ := strconv.Atoi(portText)
	if given.Text() != "" && (err != nil || port <= 0) {
		given.Note(NotCarried+", since it is not HOST:PORT", "set api.endpoint and api.port")
		name, port = "", 0
	}
	isMaster := func(h *host) bool { return h.address.Text() == name && h.roles[0] == roleControlPlane }
	endpoint, portNode := draft.Text(name, given), draft.Number(port, given)
	switch address, bindPort := balancer.Get("ip"), balancer.Get("bind-port"); {
	case address.Text() != "":
		if name == "" {
			endpoint = draft.Copy(address)
		}
		if bindPort.Int() != 0 {
			portNode = draft.Number(bindPort.Int(), bindPort)
			if port != 0 && port != bindPort.Int() {
				given.Note("its port is "+NotCarried, "api.port is the load balancer's bind-port")
			}
		}
	case port == 6443 && slices.ContainsFunc(hosts, isMaster):
		// Clients reach the API servers directly, which needs no key.
		return
	}
	c.api.Set("endpoint", endpoint.Optional()).Set("port", portNode.Optional())
}

func (c *cluster) eggoFlags(list *source.Value) {
	components := []string{etcdServer, apiServer, controllerManager, scheduler, kubelet, kubeProxy}
	for _, component := range components {
		c.flagsOf(component)
	}
	for _, entry := range list.Items() {
		if component := strings.ToLower(entry.Get("name").Text()); slices.Contains(components, component) {
			c.flagsOf(component).read(entry.Get("extra-args"))
		} else {
			entry.Note(NotCarried, "Keelson takes flags for "+strings.Join(components, ", "))
		}
	}
}

func (c *cluster) eggoNetwork(root *source.Value) {
	service, agent := root.Get("service"), c.flagsOf(kubelet)
	pods := c.flagsOf(controllerManager).override("cluster-cidr", root.Get("network", "podcidr"))
	services := c.flagsOf(apiServer).override("service-cluster-ip-range", service.Get("cidr"))
	serviceRange := c.setRanges(rangesOf(pods, "10.244.0.0/16"), rangesOf(services, "10.32.0.0/16"))
	c.setDomain(agent.override("cluster-domain", root.Get("dns-domain")))
	c.leavePluginOut(root.Get("network", "plugin"))
	gateway := nthAddress(serviceRange, 1).String()
	expect(service.Get("gateway"), "the API's Service is at "+gateway, gateway)
	// Pods ask the first, and eggo puts the Service at the second.
	asked, served := agent.override("cluster-dns", root.Get("dns-vip")), service.Get("dnsaddr")
	address := preferred(served, asked)
	c.setDNSAddress(address, serviceRange)
	expect(asked, "pods ask cluster DNS at service.dnsaddr", address.Text())
	expect(root.Get("network-plugin"), "containerd always uses CNI", "cni")
	expect(root.Get("cni-bin-dir"), "plugins stand in /opt/cni/bin", "/opt/cni/bin")
}

func eggoAdvice(name string) string {
	switch name {
	case "password":
		return "log in with a key, and put a password for sudo in KEELSON_SUDO_PASSWORD"
	case "private-key-path":
		return keyAdvice
	case "external-ca", "external-ca-path", "etcd-token":
		return "Keelson makes its own"
	case "etcd-external":
		return "Keelson runs etcd on the hosts that have that role"
	case "open-ports":
		return "open them yourself, or in a pre-join hook"
	case "package-source":
		return "binaries come from upstream, or from --artifacts"
	case "runtime-endpoint":
		return "Keelson uses containerd"
	case "insecure-registries":
		return "give each an entry under registries, with an http:// mirror or its ca"
	case "dns":
		return "Keelson runs CoreDNS as pods, from images.coredns"
	case "pluginargs", "plugin-args":
		return "list the plugin's manifest under addons"
	}
	return ""
}
