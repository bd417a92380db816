package cni

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"keelson.dev/keelson/internal/addon"
)

// calicoDefault is the pool that Calico takes if it is given none. It looks for the pod CIDR only in kubeadm's
// ConfigMap, and the hosts' own network often uses these addresses.
const calicoDefault = "192.168.0.0/16"

// pool is the spec of an IPPool, or an entry of an Installation's ipPools.
type pool struct {
	CIDR                            netip.Prefix
	Disabled, DisableNewAllocations bool
	AllowedUses                     []string
}

func (p pool) isForPods() bool {
	return p.CIDR.Addr().Is4() && !p.Disabled && !p.DisableNewAllocations &&
		(len(p.AllowedUses) == 0 || slices.Contains(p.AllowedUses, "Workload"))
}

func (c *commit) checkCalico(a agent) error {
	backend, backendKnown := c.env(a, "CALICO_NETWORKING_BACKEND")
	// With no backend, it only enforces policies, beside another plugin.
	if backend == "none" || !backendKnown {
		return nil
	}
	if err := c.checkAlone("Calico"); err != nil {
		return err
	}
	fromNodes, fromNodesKnown := c.env(a, "USE_POD_CIDR")
	noDefault, noDefaultKnown := c.env(a, "NO_DEFAULT_POOLS")
	cidr, cidrKnown := c.env(a, "CALICO_IPV4POOL_CIDR")
	if fromNodes == "true" || !fromNodesKnown || !noDefaultKnown || !cidrKnown {
		return nil
	}
	var own []pool
	if named, err := netip.ParsePrefix(cidr); err == nil && noDefault != "true" {
		own = []pool{{CIDR: named}}
	}
	return c.checkPools(own, cidr == "" && noDefault != "true", fmt.Sprintf(
		"put {name: CALICO_IPV4POOL_CIDR, value: %s} in the env of its container calico-node",
		c.cluster.Network.PodCIDR.IPv4))
}

func (c *commit) checkCalicoOperator(object addon.Object) error {
	var installation struct {
		Spec struct {
			CNI struct {
				Type string
				IPAM struct{ Type string }
			}
			CalicoNetwork struct {
				BGP     string
				IPPools []pool
			}
		}
	}
	if !decode(object, &installation) || object.Name != "default" {
		return nil
	}
	plugin, network := installation.Spec.CNI, installation.Spec.CalicoNetwork
	fromNodes := plugin.IPAM.Type == "HostLocal"
	if plugin.Type != "" && plugin.Type != "Calico" || fromNodes && network.BGP == "Disabled" {
		return nil
	}
	if err := c.checkAlone("Calico"); err != nil || fromNodes {
		return err
	}
	return c.checkPools(network.IPPools, network.IPPools == nil, fmt.Sprintf(
		"set its spec.calicoNetwork.ipPools, or the chart's installation.calicoNetwork.ipPools, to [{cidr: %s}]",
		c.cluster.Network.PodCIDR.IPv4))
}

// checkPools wants one pool for pods in the pod CIDR. Others may stand beside it, as in a migration.
func (c *commit) checkPools(pools []pool, takesDefault bool, remedy string) error {
	if !c.complete || !c.cluster.Network.PodCIDR.IsValid() {
		return nil
	}
	pods := c.cluster.Network.PodCIDR.IPv4
	for _, object := range c.objects {
		var declared struct{ Spec pool }
		if object.Kind == "IPPool" && strings.HasSuffix(object.Group, "projectcalico.org") {
			takesDefault = false
			if decode(object, &declared) && declared.Spec.isForPods() {
				pools = append(pools, declared.Spec)
				remedy = fmt.Sprintf("set the cidr of %s to %s", object.ObjectID, pods)
			}
		}
	}
	if takesDefault && !netip.MustParsePrefix(calicoDefault).Overlaps(pods) {
		return fmt.Errorf("it names no pool, so Calico would give pods addresses from %s; %s", calicoDefault, remedy)
	}
	pools = slices.DeleteFunc(pools, func(p pool) bool { return !p.isForPods() })
	if len(pools) == 0 || slices.ContainsFunc(pools, func(p pool) bool { return p.CIDR.Overlaps(pods) }) {
		return nil
	}
	return fmt.Errorf("the pool of Calico is %s, and network.podCIDR is %s; %s", pools[0].CIDR, pods, remedy)
}
