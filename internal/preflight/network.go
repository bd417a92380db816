package preflight

import (
	"cmp"
	"math/big"
	"net/netip"
	"slices"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/spec"
)

// socket is where a component listens.
type socket struct {
	owner   component.Name
	address netip.Addr
	port    int
	// movedBy are the flags and settings with which the cluster file can put it elsewhere.
	movedBy []string
}

// metricsPort is kube-proxy's, which runs on without it.
const metricsPort = 10249

func loopback() netip.Addr { return netip.AddrFrom4([4]byte{127, 0, 0, 1}) }

func (s *Site) sockets(h host) []socket {
	all, bind := netip.IPv4Unspecified(), []string{"bind-address"}
	return []socket{
		{component.LoadBalancer, all, s.cluster.API.Port, nil},
		{component.Etcd, h.InternalAddress, facts.EtcdClientPort, nil},
		{component.Etcd, loopback(), facts.EtcdClientPort, nil},
		{component.Etcd, h.InternalAddress, facts.EtcdPeerPort, nil},
		{component.Etcd, loopback(), 2381, []string{"listen-metrics-urls"}},
		{component.APIServer, all, spec.APIServerPort, bind},
		{component.ControllerManager, loopback(), 10257, bind},
		{component.Scheduler, loopback(), 10259, bind},
		{component.Proxy, loopback(), spec.LocalProxyPort, nil},
		{component.Kubelet, all, component.KubeletPort, []string{"address"}},
		{component.Kubelet, loopback(), 10248, []string{"healthz-bind-address", "healthzBindAddress"}},
		{component.KubeProxy, all, 10256, []string{"healthzBindAddress"}},
		{component.KubeProxy, loopback(), metricsPort, []string{"metricsBindAddress"}},
	}
}

// listener finds what holds a port at an address.
func (h host) listener(address netip.Addr, port int) (facts.Listener, bool) {
	if h.have.Fitness != nil {
		for _, listener := range h.have.Fitness.Listeners {
			at := listener.At.Addr()
			if int(listener.At.Port()) == port && (at == address || at.IsUnspecified() || address.IsUnspecified()) {
				return listener, true
			}
		}
	}
	return facts.Listener{}, false
}

func (s *Site) ports(h host) (found Findings) {
	wanted, said := component.Names(s.cluster, h.Roles), map[int]bool{}
	for _, socket := range s.sockets(h) {
		_, installed := h.have.Stamps[string(socket.owner)]
		listener, taken := h.listener(socket.address, socket.port)
		if !taken || installed || said[socket.port] || !slices.Contains(wanted, socket.owner) ||
			sets(s.cluster.Component(h.Host, spec.ComponentName(socket.owner)), socket.movedBy...) {
			continue
		}
		said[socket.port] = true
		found.add(Ports, failedIf(socket.port != metricsPort), "stop and disable that, or move it to another port",
			"TCP port %d, which %s needs, is in use by %s",
			socket.port, socket.owner.Unit(), cmp.Or(listener.Program, "another program"))
	}
	return found
}

// widestNetwork is the size above which a route is a VPN's stand-in for the default route.
const widestNetwork = 8

// routes gives one finding for each range, about its worst collision.
func (s *Site) routes(h host) (found Findings) {
	if !spec.IsNode(h.Roles) {
		return nil
	}
	network := s.cluster.Network
	for _, own := range []struct {
		key   string
		block netip.Prefix
	}{
		{"network.podCIDR", network.PodCIDR.IPv4}, {"network.serviceCIDR", network.ServiceCIDR.IPv4},
		{"network.podCIDR", network.PodCIDR.IPv6}, {"network.serviceCIDR", network.ServiceCIDR.IPv6},
	} {
		all := slices.Concat(h.have.Fitness.Routes, h.have.Fitness.RoutesIPv6)
		colliding := slices.DeleteFunc(all, func(route facts.Route) bool {
			ofPlugin := network.Plugin != spec.PluginRouted && !h.isNew() && route.To.Bits() >= own.block.Bits()
			return !route.To.Overlaps(own.block) || route.To.Bits() < widestNetwork || ofPlugin
		})
		if len(colliding) == 0 {
			continue
		}
		remedy := "remove the route or its interface, or choose another " + own.key + " before the cluster is created"
		if i := slices.IndexFunc(colliding, s.takesPodTraffic); i >= 0 {
			found.add(Routes, Failed, remedy, "its route to %s lies in a Node's part of %s, %s, "+
				"and would take those pods' traffic", nameOf(colliding[i]), own.key, own.block)
		} else {
			found.add(Routes, Warning, remedy, "its route to %s overlaps %s, %s, so the cluster may hide "+
				"addresses there", nameOf(colliding[0]), own.key, own.block)
		}
	}
	return found
}

func nameOf(route facts.Route) string {
	if route.Device == "" {
		return route.To.String()
	}
	return route.To.String() + " on " + route.Device
}

// takesPodTraffic reports whether a route competes with Keelson's own to a pod CIDR that is handed out.
// Those are the lowest ones. A wider route loses to Keelson's, and one of the same size through a gateway is replaced.
func (s *Site) takesPodTraffic(route facts.Route) bool {
	pods, size, bits := s.cluster.Network.PodCIDR.IPv4, s.cluster.Network.NodeBits(), route.To.Bits()
	if route.To.Addr().Is6() {
		pods, size = s.cluster.Network.PodCIDR.IPv6, s.cluster.Network.NodeBitsIPv6()
	}
	if s.cluster.Network.Plugin != spec.PluginRouted || !pods.Contains(route.To.Addr()) || bits < size ||
		bits == size && (route.Via.IsValid() || route.Device == "") {
		return false
	}
	offset := new(big.Int).SetBytes(route.To.Addr().AsSlice())
	offset.Sub(offset, new(big.Int).SetBytes(pods.Addr().AsSlice())).Rsh(offset, uint(pods.Addr().BitLen()-size))
	return offset.Cmp(big.NewInt(int64(s.census().nodes))) < 0
}
