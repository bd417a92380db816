package spec

import (
	"errors"
	"fmt"
	"slices"
)

// CheckStored reports what a cluster that was read back from storage lacks of all that Parse gives.
// It applies none of the rules for users' files: those grow stricter, and what an earlier release accepted must open.
func (c *Cluster) CheckStored() error {
	network := c.Network
	widest, narrowest := network.nodeMasks()
	for _, key := range []struct {
		name  string
		sound bool
	}{
		{"name", c.Name != ""},
		{"kubernetes.version", c.Kubernetes.Version.Major > 0},
		{"api.port", c.API.Port > 0},
		{"network.nodeMaskSize", network.NodeBits() >= widest && network.NodeBits() <= narrowest},
		{"network.podCIDR", !network.AllocatesNodeCIDRs() || areRanges(network.PodCIDR, network.NodeBits())},
		{"network.allocateNodeCIDRs", network.AllocatesNodeCIDRs() || network.Plugin == PluginNone},
		{"network.serviceCIDR", areRanges(network.ServiceCIDR, 28)},
		{"IPv6 range of pods or Services", network.DualStack() == network.ServiceCIDR.IPv6.IsValid()},
		{"network.dnsDomain", network.DNSDomain != ""},
		{"network.plugin", network.Plugin == PluginRouted || network.Plugin == PluginNone},
		{"network.kubeProxy", network.KubeProxy != nil},
		{"network.dns", network.DNS == DNSCoreDNS || network.DNS == DNSNone},
		{"images", c.Images.Pause != "" && c.Images.CoreDNS != ""},
		{"dataDirs", c.DataDirs.Complete()},
		{"certificates.lifetime", c.Certificates.Lifetime.Duration > 0},
		{"drain.timeout", c.Drain.Timeout.Duration > 0},
		{"rollout.maxUnavailable", c.Rollout.MaxUnavailable.Amount > 0},
		{"maintenance.windows", c.Maintenance == nil || c.Maintenance.HasWindows() || c.Maintenance.RebootsHosts()},
		{"hooks", !slices.ContainsFunc(c.Hooks, Hook.incomplete)},
		{"addons", !slices.ContainsFunc(c.Addons, Addon.incomplete)},
		{"hosts", c.roleCounts()[RoleEtcd] > 0 && c.roleCounts()[RoleControlPlane] > 0},
	} {
		if !key.sound {
			return fmt.Errorf("its %s is missing or not valid", key.name)
		}
	}
	for i, host := range c.Hosts {
		if err := host.CheckStored(); err != nil {
			return err
		}
		if len(host.Roles) == 0 {
			return fmt.Errorf("its host %q has no role", host.Name)
		}
		if i > 0 && c.Hosts[i-1].Name >= host.Name {
			return fmt.Errorf("its host %q stands twice, or out of order", host.Name)
		}
	}
	return nil
}

// CheckStored is the Cluster's, for one host.
func (h Host) CheckStored() error {
	unknown := func(role Role) bool { return !slices.Contains(Roles(), role) }
	switch {
	case h.Name == "":
		return errors.New("a host has no name")
	case h.Address == "":
		return fmt.Errorf("the host %q has no address", h.Name)
	case h.InternalAddress.Is6():
		return fmt.Errorf("the internal address of the host %q is not IPv4", h.Name)
	case h.InternalAddressIPv6.Is4():
		return fmt.Errorf("the IPv6 address of the host %q is IPv4", h.Name)
	case slices.ContainsFunc(h.Roles, unknown):
		return fmt.Errorf("the host %q has an unknown role", h.Name)
	}
	return nil
}

// Complete reports whether the directories that always have a value are there. Cleanup deletes below them.
func (d DataDirs) Complete() bool {
	belowRoot := func(dir string) bool { return len(dir) > 1 && dir[0] == '/' }
	return belowRoot(d.Etcd) && belowRoot(d.Kubelet)
}

func areRanges(ranges Ranges, mostBits int) bool {
	return ranges.IsValid() && ranges.IPv4.Addr().Is4() && ranges.IPv4.Bits() <= mostBits &&
		ranges.IPv6.Bits() <= mostBits+familyBits && !ranges.IPv6.Addr().IsMulticast()
}

func (h Hook) incomplete() bool {
	return h.When == "" || h.Where == "" || h.Timeout.Duration <= 0
}

func (a Addon) incomplete() bool { return a.Name == "" || a.Prune == nil }
