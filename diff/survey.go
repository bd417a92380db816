package diff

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

// survey matches the commit's hosts with the state's records and the machines that answered.
func (p *planner) survey() {
	byName := make(map[string]*host, len(p.spec.Hosts))
	for _, entry := range p.spec.Hosts {
		h := p.surveyWanted(entry)
		p.hosts, byName[entry.Name] = append(p.hosts, h), h
	}
	wanted := len(p.hosts)
	leaverNamed, leaverAt := map[string]*host{}, map[facts.Endpoint]*host{}
	for _, name := range slices.Sorted(maps.Keys(p.state.Hosts)) {
		record, namesake := p.state.Hosts[name], byName[name]
		if !record.Claimed || namesake != nil && namesake.record.Claimed {
			continue
		}
		h := p.newHost(record.Entry, record)
		p.hosts, leaverNamed[name], leaverAt[facts.EndpointOf(h.entry)] = append(p.hosts, h), h, h
		if namesake != nil {
			namesake.predecessor, h.successor = h, namesake
		}
	}
	for _, h := range p.hosts[:wanted] {
		p.findFormerName(h, leaverNamed, leaverAt)
	}
	for _, h := range p.hosts {
		h.found, h.recorded = h.seen, h.record
		if inPlane(h.allRoles()) {
			p.plane = append(p.plane, h)
		}
	}
}

func (p *planner) surveyWanted(entry spec.Host) *host {
	record := p.state.Hosts[entry.Name]
	h := p.newHost(entry, record)
	if record.Claimed && facts.EndpointOf(record.Entry) != facts.EndpointOf(entry) && h.presence != ours {
		// A known name at a new address, without our marker, is a removal and an addition.
		h = p.newHost(entry, state.Host{})
	}
	h.wanted = entry.Roles
	if trace := preflight.Trace(p.spec, entry, h.seen); h.presence == blank && trace != "" && !h.record.Claimed {
		h.presence, h.problem = foreign, "it has "+trace
	}
	h.resolveAddress()
	return h
}

func (p *planner) newHost(entry spec.Host, record state.Host) *host {
	h := &host{entry: entry, record: record, podCIDR: record.PodCIDR, versions: record.Versions, image: record.Image}
	h.seen = p.in.Seen.Hosts[facts.EndpointOf(entry)]
	switch marker := h.seen.Marker; {
	case h.seen.Access != facts.Reachable:
		h.presence, h.problem = away, cmp.Or(h.seen.Problem, "it was not observed")
		h.seen = facts.NewHost()
		h.seen.Access = p.in.Seen.Hosts[facts.EndpointOf(entry)].Access
	case marker == nil && h.seen.Foreign == "":
		h.presence = blank
	case marker == nil:
		h.presence, h.problem = foreign, "it has "+h.seen.Foreign
	case p.debtAt(entry) != nil:
		h.presence, h.problem = occupied, "its machine is still to be cleaned"
	case record.Claimed && h.seen.Is(p.state.Cluster.ID, entry.Name):
		h.presence = ours
		p.readVersions(h)
		// The marker was written when the machine joined, while a recovered record may be a guess.
		h.image = marker.Image
		h.seen.EtcdData = h.seen.EtcdData && !h.seen.Rewound
	default:
		h.presence, h.problem = foreign, fmt.Sprintf("it is host %s of cluster %s (%s)", marker.Name, marker.ClusterName, marker.ClusterID)
	}
	return h
}

// readVersions believes the host over the record, which a kill can leave behind.
// A change that was not finished goes forward only while the commit still asks for it.
func (p *planner) readVersions(h *host) {
	read := func(version *spec.Version, name component.Name, target spec.Version) {
		if stamp := h.seen.Stamps[string(name)]; !stamp.Version.IsZero() && (stamp.Digest != "" || stamp.Version == target) {
			*version = stamp.Version
		}
	}
	read(&h.versions.Etcd, component.Etcd, p.spec.Etcd.Version)
	read(&h.versions.ControlPlane, component.APIServer, p.spec.Kubernetes.Version)
	read(&h.versions.Node, component.Kubelet, p.spec.Kubernetes.Version)
}

// resolveAddress fills in the internal address of a host that is given by name.
func (h *host) resolveAddress() {
	address, known := &h.entry.InternalAddress, h.record.Entry.InternalAddress
	has := func(a netip.Addr) bool { return slices.Contains(h.seen.Addresses, a) }
	switch {
	case address.IsValid():
	case h.record.Claimed && (h.presence == away || has(known)):
		*address = known
	case len(h.seen.Addresses) > 0:
		*address = h.seen.Addresses[0]
	}
	if h.presence == away || h.presence == foreign || has(*address) {
		return
	}
	h.problem = preflight.NoAddress(*address, h.seen).Error()
	if h.presence == ours {
		// Services that were pointed at that address could not start.
		*address = known
	}
}

// findFormerName links a new name to the member whose machine it has.
func (p *planner) findFormerName(h *host, leaverNamed map[string]*host, leaverAt map[facts.Endpoint]*host) {
	var former *host
	switch marker := h.seen.Marker; {
	case h.record.Claimed || h.predecessor != nil:
	case h.presence == foreign && marker != nil && marker.ClusterID == p.state.Cluster.ID:
		former = leaverNamed[marker.Name]
	case h.presence == away:
		former = leaverAt[facts.EndpointOf(h.entry)]
	}
	if former == nil || former.successor != nil {
		return
	}
	h.predecessor, former.successor = former, h
	if h.presence == foreign {
		h.presence, h.problem = occupied, ""
		h.resolveAddress()
		former.entry.Address, former.entry.SSH = h.entry.Address, h.entry.SSH
		former.presence, former.problem, former.seen = ours, "", h.seen
	}
}
