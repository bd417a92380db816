package spec

import (
	"cmp"
	"net/netip"
	"path"
	"slices"
	"strings"
	"time"
)

// sharedHostAPIPort is the balancer's port where an API server on its host has the usual one.
const sharedHostAPIPort = 8443

func setDefault[T comparable](field *T, value T) { *field = cmp.Or(*field, value) }

// fillDefaults completes the cluster and keeps the file's order, so that
// validation can still point at lines. A zero that the file gives is left for it to refuse.
func (c *Cluster) fillDefaults(given func(keyPath) bool) {
	c.Name = strings.ToLower(c.Name)
	if !given("api.port") {
		c.API.Port = defaultAPIPort(c.Hosts)
	}
	c.API.foldNames()
	c.Network.fillDefaults()
	setDefault(&c.Images.Pause, "registry.k8s.io/pause:3.10.1")
	setDefault(&c.Images.CoreDNS, "registry.k8s.io/coredns/coredns:v1.12.1")
	setDefault(&c.DataDirs.Etcd, "/var/lib/etcd")
	setDefault(&c.DataDirs.Kubelet, "/var/lib/kubelet")
	setDefault(&c.Certificates.Lifetime, Duration{8760 * time.Hour})
	setDefault(&c.Drain.Timeout, Duration{5 * time.Minute})
	setDefault(&c.Rollout.MaxUnavailable, Share{Amount: 1})
	if snapshots := c.Etcd.Snapshots; snapshots != nil {
		setDefault(&snapshots.Schedule, "*-*-* 00/6:00:00")
		if !given("etcd.snapshots.keep") {
			snapshots.Keep = 8
		}
	}
	for i := range c.Registries {
		c.Registries[i].Name = strings.ToLower(c.Registries[i].Name)
	}
	for i := range c.Hooks {
		c.Hooks[i].fillDefaults()
	}
	for i := range c.Addons {
		c.Addons[i].fillDefaults()
	}
	for i := range c.Hosts {
		c.Hosts[i].fillDefaults(c)
	}
}

func defaultAPIPort(hosts []Host) int {
	if slices.ContainsFunc(hosts, func(h Host) bool { return h.Has(RoleLoadBalancer) && h.Has(RoleControlPlane) }) {
		return sharedHostAPIPort
	}
	return APIServerPort
}

func (a *API) foldNames() {
	a.Endpoint = strings.ToLower(canonicalIP(a.Endpoint))
	for i, name := range a.ExtraNames {
		a.ExtraNames[i] = strings.ToLower(canonicalIP(name))
	}
}

func (n *Network) fillDefaults() {
	setDefault(&n.PodCIDR, netip.MustParsePrefix("10.244.0.0/16"))
	setDefault(&n.ServiceCIDR, netip.MustParsePrefix("10.96.0.0/12"))
	n.DNSDomain = cmp.Or(strings.ToLower(n.DNSDomain), "cluster.local")
	setDefault(&n.Plugin, PluginRouted)
	setDefault(&n.KubeProxy, new(true))
	setDefault(&n.DNS, DNSCoreDNS)
}

func (h *Hook) fillDefaults() {
	setDefault(&h.Where, OnHost)
	switch h.When {
	case Reimage:
		setDefault(&h.Timeout, Duration{30 * time.Minute})
	case PreRemove, PostRemove, PreDestroy, PostDestroy:
		setDefault(&h.OnFailure, Warn)
	}
	setDefault(&h.Timeout, Duration{10 * time.Minute})
	setDefault(&h.OnFailure, Fail)
}

func (a *Addon) fillDefaults() {
	base := strings.ToLower(path.Base(path.Clean(a.Path)))
	if extension := path.Ext(base); slices.Contains([]string{".yaml", ".yml", ".json"}, extension) {
		base = strings.TrimSuffix(base, extension)
	}
	a.Name = cmp.Or(strings.ToLower(a.Name), strings.NewReplacer("_", "-", ".", "-", " ", "-").Replace(base))
	setDefault(&a.Prune, new(true))
}

func (h *Host) fillDefaults(c *Cluster) {
	h.Name = strings.ToLower(h.Name)
	h.Address = canonicalIP(h.Address)
	h.InternalAddress = h.InternalAddress.Unmap()
	if address, err := netip.ParseAddr(h.Address); err == nil && address.Is4() {
		setDefault(&h.InternalAddress, address)
	}
	setDefault(&h.SSH.User, c.SSH.User)
	setDefault(&h.SSH.Port, c.SSH.Port)
	setDefault(&h.SSH.Bastion, c.SSH.Bastion)
	setDefault(&h.Image, c.Image)
}

// canonicalIP gives each IP address one spelling, and leaves a name as it is.
func canonicalIP(text string) string {
	if address, err := netip.ParseAddr(text); err == nil {
		return address.Unmap().String()
	}
	return text
}
