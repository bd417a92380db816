package facts

import (
	"net/netip"
	"net/url"
	"slices"

	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// etcd's ports.
const (
	EtcdClientPort = 2379
	EtcdPeerPort   = 2380
)

// Etcd is the etcd cluster as its members show it.
type Etcd struct {
	Members []Member
	// Quorum is true when a linearizable read succeeded, and false only when too few members are left to make one.
	Quorum Observed[bool]
	Alarms []string
	// Compacted is whether etcd keeps no revision but its newest. It is asked only when etcd is out of space.
	Compacted Observed[bool]
	// Problem says why there is no list of members.
	Problem string
}

// HasQuorum reports whether etcd is known to have quorum. Where it is false, quorum may only be unknown.
func (e Etcd) HasQuorum() bool { return Is(e.Quorum, true) }

// QuorumLost reports whether etcd is known to have no quorum.
func (e Etcd) QuorumLost() bool { return Is(e.Quorum, false) }

// Member is one member of etcd.
type Member struct {
	ID uint64
	// Name is empty for a member that was added and has never started. In an observation, it is the host's.
	Name                     string
	PeerURL                  string
	Learner, Healthy, Leader bool
	// Unknown is set for a member that is not seen to be healthy, and may be. Problem says why.
	Unknown bool
	Version spec.Version
	Problem string
	Size    Observed[Size]
	// Quota is the size in bytes at which it stops all writes. Below zero, it has none.
	Quota Observed[int64]
}

// Votes reports whether the member is a healthy voter.
func (m Member) Votes() bool { return m.Healthy && !m.Learner }

// Address is the one in the member's peer URL.
func (m Member) Address() (netip.Addr, bool) {
	parsed, err := url.Parse(m.PeerURL)
	if err != nil {
		return netip.Addr{}, false
	}
	address, err := netip.ParseAddr(parsed.Hostname())
	return address, err == nil
}

// Down reports whether the member is known not to be healthy.
func (m Member) Down() bool { return !m.Healthy && !m.Unknown }

// PeerURL is where the member at an address hears from the others.
func PeerURL(address netip.Addr) string {
	return "https://" + netip.AddrPortFrom(address, EtcdPeerPort).String()
}

// Member finds a host's member: by name, or by address when it has never started.
func (e Etcd) Member(name string, address netip.Addr) (Member, bool) {
	index := slices.IndexFunc(e.Members, func(m Member) bool { return m.Name == name })
	if index < 0 {
		index = slices.IndexFunc(e.Members, func(m Member) bool {
			return m.Name == "" && m.PeerURL == PeerURL(address)
		})
	}
	if index < 0 {
		return Member{}, false
	}
	return e.Members[index], true
}

// ByHost names the members that another installer added as their hosts are named. The ID tells which is whose.
// An inherited host runs its member under its old name even on restored data, so there the address tells too.
func (e Etcd) ByHost(hosts []state.Host) Etcd {
	e.Members = slices.Clone(e.Members)
	for _, host := range hosts {
		i := slices.IndexFunc(e.Members, func(m Member) bool {
			if host.Member.ID != 0 {
				return m.ID == host.Member.ID
			}
			return host.Takeover.Stage != "" && m.Name != "" && m.PeerURL == PeerURL(host.Entry.InternalAddress)
		})
		if i >= 0 {
			e.Members[i].Name = host.Entry.Name
		}
	}
	return e
}

// Voter finds the address of a healthy voter.
func (e Etcd) Voter() (netip.Addr, bool) {
	if i := slices.IndexFunc(e.Members, Member.Votes); i >= 0 {
		return e.Members[i].Address()
	}
	return netip.Addr{}, false
}

// Label is the member's name, or its peer URL when it has none.
func (m Member) Label() string {
	if m.Name == "" {
		return m.PeerURL
	}
	return m.Name
}
