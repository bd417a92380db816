package importer

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"keelson.dev/keelson/spec/internal/draft"
	"keelson.dev/keelson/spec/internal/source"
)

// RKE is the cluster.yml of the Rancher Kubernetes Engine, version 1.
func RKE() Format {
	return Format{
		Name:            "RKE",
		InternalAddress: "internal_address",
		hostsKey:        []string{"nodes"},
		hostLists:       "nodes",
		convert:         (*cluster).fromRKE,
		advice:          rkeAdvice,
	}
}

func (c *cluster) fromRKE(root *source.Value) {
	nodes := root.Get("nodes")
	if !c.fits(len(nodes.Items()), nodes) {
		return
	}
	var hosts []*host
	for _, node := range nodes.Items() {
		hosts = append(hosts, rkeHost(node))
	}
	c.rkeRoleLabels(hosts)
	c.setName(root.Get("cluster_name"), "local")
	c.rkeVersions(root)
	c.setHosts(nodes, hosts)
	bastion := root.Get("bastion_host")
	bastion.Get("ssh_agent_auth").Take()
	c.ssh.Set("bastion", draft.Text(bastionOf(bastion, ""), bastion))
	c.setExtraNames(root.Get("authentication", "sans"))
	c.rkeServices(root)
	c.rkePlugin(root.Get("network"))
	c.rkeAddons(root)
	c.rkeRegistries(root.Get("private_registries"))

	upgrade := root.Get("upgrade_strategy")
	c.rollout.Set("maxUnavailable", draft.Copy(upgrade.Get("max_unavailable_worker")).Optional())
	if timeout := upgrade.Get("node_drain_input", "timeout"); timeout.Int() > 0 {
		c.drain.Set("timeout", draft.Text(strconv.Itoa(timeout.Int())+"s", timeout).Optional())
	}
	upgrade.Get("drain").Take()
	expect(upgrade.Get("max_unavailable_controlplane"), "control-plane hosts go one at a time", "1")
	expect(root.Get("authorization", "mode"), "Keelson turns RBAC on", "rbac")
	root.Get("ssh_agent_auth").Take()
}

// rkeRoleLabels keeps the labels by which workloads select RKE's roles. Keelson's own have no value, and would replace
// them.
func (c *cluster) rkeRoleLabels(hosts []*host) {
	known := map[string]bool{}
	for _, h := range hosts {
		roles := slices.DeleteFunc([]string{roleEtcd, roleControlPlane, roleWorker}, func(role string) bool {
			return !slices.Contains(h.roles, role)
		})
		h.pool = strings.Join(roles, "-")
		if len(roles) == 3 {
			h.pool = "all-roles"
		}
		if known[h.pool] {
			continue
		}
		known[h.pool] = true
		labels := c.pools.Section(h.pool).Section("labels")
		for _, role := range roles {
			labels.Set("node-role.kubernetes.io/"+role, draft.Text("true", nil))
		}
	}
}

func rkeHost(node *source.Value) *host {
	h := newHost(node, node.Get("address"), node.Get("user"), node.Get("port"))
	addressOf(h.address)
	name := h.address
	if override := node.Get("hostname_override"); override.Text() != "" {
		name = override
	}
	h.name = hostName(name.Text(), name)
	h.setInternalAddress(node.Get("internal_address"))
	for _, given := range node.Get("role").Items() {
		role := strings.ToLower(given.Text())
		if !slices.Contains([]string{roleEtcd, roleControlPlane, roleWorker}, role) {
			given.Refuse("this is not one of RKE's roles",
				"use etcd, controlplane or worker, and put brackets round a list")
		}
		h.roles = append(h.roles, role)
	}
	if len(h.roles) == 0 {
		node.Get("role").Refuse("the host has no role", "add a list with etcd, controlplane or worker")
	}
	for _, label := range node.Get("labels").Fields() {
		h.addLabel(label.Name(), label.Text(), label)
	}
	for _, taint := range node.Get("taints").Items() {
		key, value := taint.Get("key"), taint.Get("value")
		if mayBeSecret(key.Text(), value.Text()) {
			withhold(taint)
			continue
		}
		h.taints.Add(draft.Map(taint).Optional().Set("key", draft.Copy(key)).Set("value", draft.Copy(value)).
			Set("effect", draft.Copy(taint.Get("effect"))))
	}
	node.Get("ssh_agent_auth").Take()
	return h
}

func (c *cluster) rkeVersions(root *source.Value) {
	images, stated := root.Get("system_images"), root.Get("kubernetes_version")
	given := stated
	// RKE runs the image, whatever kubernetes_version says.
	if image := images.Get("kubernetes"); release(image) != "" {
		given = image
		if stated.Text() != "" && release(stated) != release(image) && c.Version == "" {
			stated.Note(NotCarried, "system_images.kubernetes overrides it, and is carried in its place")
		}
	}
	c.setVersion(given)
	stated.Take()
	// The old etcd goes only with the old Kubernetes.
	if etcd := images.Get("etcd"); c.Version == "" || c.Version == release(given) {
		c.etcd.Set("version", draft.Text(release(etcd), etcd).Optional())
	}
	if !images.Blank() {
		images.Note(NotCarried+", but for the versions and the images of sandboxes and CoreDNS",
			"Keelson runs binaries")
	}
}

// rkeAddons also speaks of what RKE installs where its file is silent.
func (c *cluster) rkeAddons(root *source.Value) {
	for _, addon := range [][2]string{{"ingress", "an ingress controller"}, {"monitoring", "metrics-server"}} {
		section := root.Get(addon[0])
		if strings.EqualFold(section.Get("provider").Text(), "none") {
			section.Take()
		} else {
			section.Note(NotCarried, "RKE installs "+addon[1]+", which an adopted cluster keeps; "+
				"to upgrade it, or for a new cluster, list its manifest under addons")
		}
	}
	provider := root.Get("dns", "provider")
	if strings.EqualFold(provider.Text(), "none") {
		c.network.Set("dns", draft.Text("none", provider))
	} else {
		c.rkeDNS(root.Get("dns"))
	}
	expect(provider, "Keelson runs CoreDNS", "coredns", "none")
}

func (c *cluster) rkeDNS(dns *source.Value) {
	domains := draft.Map(nil)
	for _, domain := range dns.Get("stubdomains").Fields() {
		domains.Set(domain.Name(), nameServers(domain))
	}
	if !c.NewCluster {
		c.dns.Set("autoscaled", draft.Bool(true, dns).Comment("by RKE's coredns-autoscaler"))
		dns.Get("linear_autoscaler_params").Take()
	}
	c.dns.Set("stubDomains", domains).Set("upstreams", nameServers(dns.Get("upstreamnameservers")))
}

func (c *cluster) rkeRegistries(registries *source.Value) {
	for i, registry := range registries.Items() {
		address, user := registry.Get("url"), registry.Get("user")
		name := cmp.Or(address.Text(), "docker.io")
		if strings.Contains(name, "@") {
			withhold(registry)
			continue
		}
		if freeText(user) == "" {
			continue
		}
		name, _, _ = strings.Cut(strings.TrimPrefix(strings.TrimPrefix(name, "https://"), "http://"), "/")
		c.registries.Add(draft.Map(registry).Optional().Set("name", draft.Text(name, address)).
			Set("username", draft.Copy(user)).
			Set("password", fromEnv(registry.Get("password"), "REGISTRY_"+strconv.Itoa(i+1))))
	}
}

func rkeAdvice(name string) string {
	switch name {
	case "ssh_key", "ssh_key_path", "ssh_cert", "ssh_cert_path":
		return keyAdvice
	case "docker_socket", "ignore_docker_version", "enable_cri_dockerd", "image", "uid", "gid":
		return "components run on the host, without Docker"
	case "addons", "addons_include":
		return "commit the manifests, less their secrets, and list them under addons"
	case "restore", "rotate_certificates", "rotate_encryption_key":
		return "this is a one-time command; see `keelson snapshot` and `keelson certs`"
	case "cloud_provider":
		return "list the cloud's controller under addons"
	case "options", "mtu":
		return "set it in the manifest of your add-on"
	case "kube-api", "kube-controller", "scheduler", "kubelet", "kubeproxy", "etcd":
		return "RKE reads this key only under services"
	case "is_default":
		return "use registries[].mirrors, images.pause and images.coredns"
	case "custom_config":
		return "an adopted cluster keeps its keys, and a new one gets a key from Keelson"
	case "pod_security_policy":
		return "Kubernetes has replaced it with Pod Security Admission"
	}
	return ""
}
