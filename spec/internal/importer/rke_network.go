package importer

import (
	"cmp"
	"net/netip"
	"reflect"
	"strings"

	"keelson.dev/keelson/spec/internal/draft"
	"keelson.dev/keelson/spec/internal/source"
)

// rkePlugin leaves the pod network to RKE's plugin, or for a new cluster replaces Flannel's part with the built-in one.
func (c *cluster) rkePlugin(network *source.Value) {
	plugin := network.Get("plugin")
	name := strings.ToLower(cmp.Or(plugin.Text(), "canal"))
	// Canal's options for Flannel have Flannel's names, after its own.
	option := func(key string) *source.Value {
		return network.Get("options", strings.TrimPrefix(name+"_", "flannel_")+"flannel_backend_"+key)
	}
	switch hasFlannel := name == "canal" || name == "flannel"; {
	case name == "none" || c.NewCluster && !hasFlannel:
		c.leavePluginOut(plugin)
	case !c.NewCluster:
		c.network.Set("plugin", draft.Text("none", plugin).
			Comment("the one that runs stays; a new cluster needs one under addons"))
		remedy := "list the plugin's manifest under addons"
		if hasFlannel {
			remedy += ", or convert with " + NewClusterOption
		}
		plugin.Note("an adopted cluster keeps its plugin, and a new one has no pod network yet", "for that, "+remedy)
	case name == "canal" && !c.DropNetworkPolicy:
		c.network.Set("plugin", draft.Text("none", plugin).Comment("list Canal under addons"))
		plugin.Note("Canal enforces NetworkPolicy and the built-in network does not, so pods have no network yet",
			"list its manifest under addons, or if you need no policies convert with "+DropPolicyOption+" too")
	default:
		c.replaceFlannel(plugin, option("type"), option("port"))
		option("vni").Take()
	}
}

func (c *cluster) replaceFlannel(plugin, backend, port *source.Value) {
	switch strings.ToLower(cmp.Or(backend.Text(), "vxlan")) {
	case "vxlan":
		// Firewalls have been opened for Flannel's port.
		c.network.Set("plugin", draft.Text("routed", plugin)).Set("encapsulation", draft.Text("vxlan", plugin)).
			Set("vxlan", draft.Map(port).Set("port", draft.Number(cmp.Or(port.Int(), 8472), port)))
	case "host-gw":
		c.network.Set("plugin", draft.Text("routed", plugin)).Set("encapsulation", draft.Text("none", plugin))
	default:
		// Such as WireGuard, whose encryption would be lost.
		backend.Note(NotCarried, "the built-in network has only VXLAN and direct routes")
		c.leavePluginOut(plugin)
	}
}

// rkeResolver carries the address of cluster DNS, and that of a cache on each Node which pods ask in its place.
func (c *cluster) rkeResolver(server, cache *source.Value, services netip.Prefix) {
	const resolver = "cluster-dns"
	flags := c.flagsOf(kubelet)
	c.setDNSAddress(server, services)
	if cache.Text() != "" {
		flags.flags[resolver] = flag{cache, []string{cache.Text()}}
	}
	given := flags.flags[resolver]
	delete(flags.flags, resolver)
	switch asked := strings.Join(given.values, ","); {
	case asked == "" || asked == cmp.Or(server.Text(), nthAddress(services, 10).String()):
	case mayBeSecret("", asked):
		withhold(given.origin)
	case c.NewCluster:
		given.origin.Note(NotCarried+", since a new cluster has no DNS server there",
			"list yours under addons, and then set clusterDNS under components.kubelet.config")
	default:
		flags.configure(ConfigKey{"clusterDNS", reflect.Slice}, given)
		given.origin.Note("pods ask the DNS server at this address, which Keelson does not run",
			"an adopted cluster keeps it; for a new one, list it under addons")
	}
}
