package preflight

import (
	"fmt"
	"net/netip"
	"slices"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// UseVXLAN is the remedy wherever direct routes do not work.
const UseVXLAN = "commit `network: {encapsulation: vxlan}`"

// OpenVXLAN is the remedy wherever VXLAN's packets do not arrive.
func OpenVXLAN(way state.Way) string {
	return fmt.Sprintf("open UDP port %d between all Nodes, or name another in network.vxlan.port "+
		"if a hypervisor takes this one", way)
}

// encapsulation is the one that the file asks for, or else the one that members have. It is auto until there are any.
func (s *Site) encapsulation() spec.Encapsulation {
	if given := s.cluster.Network.Encapsulation; given != "" {
		return given
	}
	for _, server := range s.servers {
		if _, routed := server.have.Stamps[string(component.Routes)]; routed {
			return state.CreatedWith(server.have.Transport.Send).Chosen
		}
	}
	return spec.EncapsulationAuto
}

// beyondRouter finds an address of a control-plane host to which a new Node has no route but through a gateway.
func (s *Site) beyondRouter(h host) (server string, at netip.Addr) {
	if s.cluster.Network.Plugin != spec.PluginRouted || !spec.IsNode(h.Roles) || !h.isNew() ||
		!h.have.Commands["ip"] || h.have.Fitness == nil {
		return "", netip.Addr{}
	}
	// A host without an IPv6 address is told that, and no more.
	own, _ := s.ipv6Of(h)
	for _, server := range without(s.servers, h) {
		if !h.isOnSegmentOf(server.InternalAddress) {
			return server.Name, server.InternalAddress
		}
		if ipv6, _ := s.ipv6Of(server); own.IsValid() && ipv6.IsValid() && !h.isOnSegmentOf(ipv6) {
			return server.Name, ipv6
		}
	}
	return "", netip.Addr{}
}

func (h host) isOnSegmentOf(address netip.Addr) bool {
	holds := func(segment netip.Prefix) bool { return segment.Contains(address) }
	direct := func(route facts.Route) bool { return !route.Via.IsValid() && holds(route.To) }
	fitness := h.have.Fitness
	return slices.ContainsFunc(fitness.Routes, direct) || slices.ContainsFunc(fitness.RoutesIPv6, direct) ||
		slices.ContainsFunc(fitness.OtherSegments, holds)
}

// BehindRouter reports whether a new host is known to be out of reach of direct routes. A hook may yet change that.
func (s *Site) BehindRouter(entry spec.Host) bool {
	server, _ := s.beyondRouter(s.host(entry))
	return server != "" && !Hooked(s.cluster, entry.Roles)
}

func (s *Site) segment(h host) (found Findings) {
	server, at := s.beyondRouter(h)
	if server == "" || s.encapsulation() != spec.EncapsulationNone {
		return nil
	}
	key := "internalAddress"
	if at.Is6() {
		key = "internalAddressIPv6"
	}
	found.add(Routes, Failed, UseVXLAN+", or set "+key+" to addresses on one network",
		"it is not on one network segment with %s (%s), which direct routes need", server, at)
	return found
}

// VXLANPeers lists the Nodes between which VXLAN's port is to be tried: none, where the cluster will not use it.
func (s *Site) VXLANPeers() (peers []spec.Host) {
	if s.cluster.Network.Plugin != spec.PluginRouted || s.encapsulation() == spec.EncapsulationNone {
		return nil
	}
	for _, entry := range s.cluster.Hosts {
		h := s.host(entry)
		// A machine that is listed twice cannot be two ends of a trial.
		if spec.IsNode(h.Roles) && !h.Hold && s.usable(h) && h.have.Commands["ip"] && s.machineID(h).Err() == nil {
			peers = append(peers, h.Host)
		}
	}
	return peers
}

// NoVXLAN judges a Node that VXLAN's packets do not reach. That is only a warning where direct routes may yet do.
func (s *Site) NoVXLAN(entry spec.Host, problem string) (found Findings) {
	needed := s.encapsulation() == spec.EncapsulationVXLAN || s.census().behindRouter
	remedy := OpenVXLAN(state.Way(s.cluster.Network.VXLANPort()))
	if !needed {
		remedy = "unless the network carries direct routes, " + remedy
	}
	found.add(Reachability, failedIf(needed), remedy, "%s", problem)
	return found.unless(s.host(entry).isNew() && Hooked(s.cluster, spec.Roles()), "a hook")
}
