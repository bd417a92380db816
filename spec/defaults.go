package spec

import (
	"cmp"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"
)

// sharedHostAPIPort is the balancer's port where an API server on its host has the usual one.
const sharedHostAPIPort = 8443

func setDefault[T comparable](field *T, value T) { *field = cmp.Or(*field, value) }

// WithDefaults returns a copy with this release's default for every key that is not set.
// The copy shares what needs no default, and keeps the order of hosts.
func (c *Cluster) WithDefaults() *Cluster {
	filled := *c
	filled.Hooks = slices.Clone(c.Hooks)
	filled.Addons = slices.Clone(c.Addons)
	filled.Hosts = slices.Clone(c.Hosts)
	filled.fillDefaults()
	return &filled
}

// WithFirstDefaults is WithDefaults as the first release had them. That release hashed the
// result, so only this can tell that a commit which it accepted is the same commit today.
// Whoever changes a default must put the old one back here.
func (c *Cluster) WithFirstDefaults() *Cluster {
	filled := c.WithDefaults()
	filled.Images = c.Images
	filled.Images.fillDefaults(Series{Pause: "3.10.1", CoreDNS: "1.12.1"})
	if c.Etcd.Snapshots == nil {
		filled.Etcd.Snapshots = nil
	}
	for i, hook := range c.Hooks {
		if hook.OnFailure == "" && (hook.When == PreRemove || hook.When == PreDestroy) {
			filled.Hooks[i].OnFailure = Warn
		}
	}
	for i, addon := range c.Addons {
		filled.Addons[i].Wait = addon.Wait
		filled.Addons[i].Timeout = addon.Timeout
	}
	return filled
}

// foldNames gives each name and address one spelling.
func (c *Cluster) foldNames() {
	c.Name = strings.ToLower(c.Name)
	c.API.foldNames()
	c.Network.DNSDomain = strings.ToLower(c.Network.DNSDomain)
	for i := range c.Registries {
		c.Registries[i].Name = strings.ToLower(c.Registries[i].Name)
	}
	for i := range c.Addons {
		c.Addons[i].Name = strings.ToLower(c.Addons[i].Name)
		for j, name := range c.Addons[i].DependsOn {
			c.Addons[i].DependsOn[j] = strings.ToLower(name)
		}
	}
	for i := range c.Hosts {
		host := &c.Hosts[i]
		host.Name = strings.ToLower(host.Name)
		host.Address = canonicalIP(host.Address)
		host.InternalAddress = host.InternalAddress.Unmap()
	}
}

func (c *Cluster) fillDefaults() {
	setDefault(&c.API.Port, defaultAPIPort(c.Hosts))
	c.Network.fillDefaults()
	c.Images.fillDefaults(c.Kubernetes.Series())
	setDefault(&c.DataDirs.Etcd, "/var/lib/etcd")
	setDefault(&c.DataDirs.Kubelet, "/var/lib/kubelet")
	setDefault(&c.Certificates.Lifetime, Duration{8760 * time.Hour})
	setDefault(&c.Drain.Timeout, Duration{5 * time.Minute})
	setDefault(&c.Rollout.MaxUnavailable, Share{Amount: 1})
	snapshots := *cmp.Or(c.Etcd.Snapshots, &Snapshots{})
	setDefault(&snapshots.Schedule, "*-*-* 00/6:00:00")
	setDefault(&snapshots.Keep, 8)
	c.Etcd.Snapshots = &snapshots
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

func (i *Images) fillDefaults(series Series) {
	setDefault(&i.Pause, "registry.k8s.io/pause:"+series.Pause)
	setDefault(&i.CoreDNS, "registry.k8s.io/coredns/coredns:v"+series.CoreDNS)
}

func defaultAPIPort(hosts []Host) int {
	if slices.ContainsFunc(hosts, func(h Host) bool { return h.Has(RoleLoadBalancer) && h.Has(RoleControlPlane) }) {
		return sharedHostAPIPort
	}
	return APIServerPort
}

func (a *API) foldNames() {
	a.VirtualIP = a.VirtualIP.Unmap()
	a.Endpoint = strings.ToLower(canonicalIP(a.Endpoint))
	for i, name := range a.ExtraNames {
		a.ExtraNames[i] = strings.ToLower(canonicalIP(name))
	}
}

func (n *Network) fillDefaults() {
	if n.AllocatesNodeCIDRs() {
		setDefault(&n.PodCIDR, MustParseRanges("10.244.0.0/16"))
	}
	setDefault(&n.ServiceCIDR, MustParseRanges("10.96.0.0/12"))
	setDefault(&n.DNSDomain, "cluster.local")
	setDefault(&n.Plugin, PluginRouted)
	setDefault(&n.KubeProxy, new(true))
	setDefault(&n.DNS, DNSCoreDNS)
}

func (h *Hook) fillDefaults() {
	setDefault(&h.Where, OnHost)
	switch h.When {
	case Reimage:
		setDefault(&h.Timeout, Duration{30 * time.Minute})
	case PostRemove, PostDestroy:
		setDefault(&h.OnFailure, Warn)
	}
	setDefault(&h.Timeout, Duration{10 * time.Minute})
	// For these two, the default depends on whether the host answers.
	if h.When != PreRemove && h.When != PreDestroy {
		setDefault(&h.OnFailure, Fail)
	}
}

func (a *Addon) fillDefaults() {
	setDefault(&a.Name, strings.NewReplacer("_", "-", ".", "-", " ", "-").Replace(a.baseName()))
	setDefault(&a.Prune, new(true))
	setDefault(&a.Wait, new(true))
	setDefault(&a.Timeout, Duration{defaultAddonTimeout})
}

// archiveSuffix is what `helm package` puts after a chart's name. Left in, it would make each upgrade a new release.
var archiveSuffix = regexp.MustCompile(`(-v?\d+\.\d+\.\d+([-+_].*)?)?\.tgz$`)

func (a *Addon) baseName() string {
	if a.Chart != nil {
		return strings.ToLower(a.Chart.Name)
	}
	base := strings.ToLower(path.Base(path.Clean(a.Path)))
	if extension := path.Ext(base); slices.Contains([]string{".yaml", ".yml", ".json"}, extension) {
		return strings.TrimSuffix(base, extension)
	}
	return archiveSuffix.ReplaceAllString(base, "")
}

func (h *Host) fillDefaults(c *Cluster) {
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
