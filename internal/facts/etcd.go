package facts

import (
	"net/netip"
	"slices"

	"keelson.dev/keelson/spec"
)

// etcd's ports.
const (
	EtcdClientPort = 2379
	EtcdPeerPort   = 2380
)

// Etcd is the etcd cluster as its members show it.
type Etcd struct {
	Members []Member
	// Quorum is set when a linearizable read succeeded.
	Quorum bool
	Alarms []string
	// Problem says why there is no list of members.
	Problem string
}

// Member is one member of etcd.
type Member struct {
	ID uint64
	// Name is empty for a member that was added and has never started.
	Name                     string
	PeerURL                  string
	Learner, Healthy, Leader bool
	Version                  spec.Version
	Problem                  string
}

// PeerURL is where the member at an address hears from the others.
func PeerURL(address netip.Addr) string {
	return "https://" + netip.AddrPortFrom(address, EtcdPeerPort).String()
}

// Member finds a host's member: by name, or by address when it has never started.
func (e Etcd) Member(name string, address netip.Addr) (Member, bool) {
	index := slices.IndexFunc(e.Members, func(m Member) bool { return m.Name == name })
	if index < 0 {
		index = slices.IndexFunc(e.Members, func(m Member) bool { return m.Name == "" && m.PeerURL == PeerURL(address) })
	}
	if index < 0 {
		return Member{}, false
	}
	return e.Members[index], true
}

// Label is the member's name, or its peer URL when it has none.
func (m Member) Label() string {
	if m.Name == "" {
		return m.PeerURL
	}
	return m.Name
}
