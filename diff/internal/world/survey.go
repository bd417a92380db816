package world

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/preflight"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// Survey matches the commit's hosts with the state's records and the machines that answered.
func Survey(w *World) {
	byName := make(map[string]*Host, len(w.Spec.Hosts))
	for _, entry := range w.Spec.Hosts {
		h := surveyWanted(w, entry)
		w.Hosts, byName[entry.Name] = append(w.Hosts, h), h
	}
	wanted := len(w.Hosts)
	leaverNamed, leaverAt := map[string]*Host{}, map[facts.Endpoint]*Host{}
	for _, name := range slices.Sorted(maps.Keys(w.State.Hosts)) {
		record, namesake := w.State.Hosts[name], byName[name]
		if !record.Claimed || namesake != nil && namesake.Record.Claimed {
			continue
		}
		h := newHost(w, record.Entry, record)
		w.Hosts = append(w.Hosts, h)
		leaverNamed[name] = h
		leaverAt[facts.EndpointOf(h.Entry)] = h
		if namesake != nil {
			namesake.Predecessor, h.Successor = h, namesake
		}
	}
	for _, h := range w.Hosts[:wanted] {
		findFormerName(w, h, leaverNamed, leaverAt)
	}
	for _, h := range w.Hosts {
		h.Found, h.Recorded = h.Seen, h.Record
		h.FoundInherited, h.FoundFailing = h.Presence == Inherited, w.failing(h)
		if InPlane(h.AllRoles()) {
			w.Plane = append(w.Plane, h)
		}
	}
}

func surveyWanted(w *World, entry spec.Host) *Host {
	record := w.State.Hosts[entry.Name]
	h := newHost(w, entry, record)
	if record.Claimed && facts.EndpointOf(record.Entry) != facts.EndpointOf(entry) && h.Presence != Ours {
		// A known name at a new address, without our marker, is a removal and an addition.
		h = newHost(w, entry, state.Host{})
	}
	h.Wanted = entry.Roles
	if trace := preflight.Trace(w.Spec, entry, h.Seen); h.Presence == Blank && trace != "" && !h.Record.Claimed {
		h.Presence, h.Problem = Foreign, "it has "+trace
	}
	h.resolveAddress()
	h.resolveIPv6(w.Spec.Network)
	if node, registered := w.Nodes[entry.Name]; registered && h.Record.Node {
		h.KeptTaints = taintsUntilDrained(entry, node)
	}
	if h.Record.Claimed {
		// The first image that a member is given only names what it has.
		h.Image = cmp.Or(h.Image, h.Record.Image, entry.Image)
	}
	return h
}

func newHost(w *World, entry spec.Host, record state.Host) *Host {
	h := &Host{Entry: entry, Record: record, PodCIDR: record.PodCIDR, Versions: record.Versions, Image: record.Image}
	h.Seen = w.In.Seen.Hosts[facts.EndpointOf(entry)]
	switch marker := h.Seen.Marker; {
	case h.Seen.Access != facts.Reachable:
		h.Presence, h.Problem = Away, cmp.Or(h.Seen.Problem, "it was not observed")
		h.Seen = facts.NewHost()
		h.Seen.Access = w.In.Seen.Hosts[facts.EndpointOf(entry)].Access
	case h.Seen.Inherits(w.State.Cluster.ID, record):
		h.Presence = Inherited
	case marker == nil && h.Seen.Foreign == "":
		h.Presence = Blank
	case marker == nil:
		h.Presence, h.Problem = Foreign, "it has "+h.Seen.Foreign
	case w.CleanupAt(entry) != nil:
		h.Presence, h.Problem = Occupied, "its machine is still to be cleaned"
	case record.Claimed && h.Seen.Is(w.State.Cluster.ID, entry.Name):
		h.Presence = Ours
		readVersions(w, h)
		// The marker was written when the machine joined, while a recovered record may be a guess.
		h.Image = marker.Image
		h.Seen.EtcdData = h.Seen.EtcdData && !h.Seen.Rewound
	default:
		h.Presence = Foreign
		h.Problem = fmt.Sprintf("it is host %s of cluster %s (%s)", marker.Name, marker.ClusterName, marker.ClusterID)
	}
	return h
}

// readVersions believes the host over the record, which a kill can leave behind.
// A change that was not finished goes forward only while the commit still asks for it.
func readVersions(w *World, h *Host) {
	read := func(version *spec.Version, name component.Name, target spec.Version) {
		stamp := h.Seen.Stamps[string(name)]
		if !stamp.Version.IsZero() && (stamp.Digest != "" || stamp.Version == target) {
			*version = stamp.Version
		}
	}
	read(&h.Versions.Etcd, component.Etcd, w.Spec.Etcd.Version)
	read(&h.Versions.ControlPlane, component.APIServer, w.Spec.Kubernetes.Version)
	read(&h.Versions.Node, component.Kubelet, w.Spec.Kubernetes.Version)
}

// resolveAddress fills in the internal address of a host that is given by name.
func (h *Host) resolveAddress() {
	address, known := &h.Entry.InternalAddress, h.Record.Entry.InternalAddress
	has := func(a netip.Addr) bool { return slices.Contains(h.Seen.Addresses, a) }
	switch {
	case address.IsValid():
	case h.Record.Claimed && (h.Presence == Away || has(known)):
		*address = known
	case len(h.Seen.Addresses) > 0:
		*address = h.Seen.Addresses[0]
	}
	if h.Presence == Away || h.Presence == Foreign || has(*address) {
		return
	}
	h.Problem = preflight.NoAddress(*address, h.Seen).Error()
	if h.Presence == Ours {
		// Services that were pointed at that address could not start.
		*address = known
	}
}

// findFormerName links a new name to the member whose machine it has.
func findFormerName(w *World, h *Host, leaverNamed map[string]*Host, leaverAt map[facts.Endpoint]*Host) {
	var former *Host
	switch marker := h.Seen.Marker; {
	case h.Record.Claimed || h.Predecessor != nil:
	case h.Presence == Foreign && marker != nil && marker.ClusterID == w.State.Cluster.ID:
		former = leaverNamed[marker.Name]
	case h.Presence == Away:
		former = leaverAt[facts.EndpointOf(h.Entry)]
	}
	if former == nil || former.Successor != nil {
		return
	}
	h.Predecessor, former.Successor = former, h
	if h.Presence == Foreign {
		h.Presence, h.Problem = Occupied, ""
		h.resolveAddress()
		h.resolveIPv6(w.Spec.Network)
		former.Entry.Address, former.Entry.SSH = h.Entry.Address, h.Entry.SSH
		former.Presence = Ours
		former.Problem = ""
		former.Seen = h.Seen
	}
}
