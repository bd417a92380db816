package facts_test

import (
	"net/netip"
	"testing"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

func TestAnInheritedMemberIsKnownByItsID(t *testing.T) {
	first, second := netip.MustParseAddr("198.51.100.1"), netip.MustParseAddr("198.51.100.2")
	// Each has the name of the other's host.
	seen := facts.Etcd{Members: []facts.Member{
		{ID: 1, Name: "b", PeerURL: facts.PeerURL(first)}, {ID: 2, Name: "a", PeerURL: facts.PeerURL(second)},
	}}
	a, b := spec.Host{Name: "a", InternalAddress: first}, spec.Host{Name: "b", InternalAddress: second}
	with := func(entry spec.Host, id uint64) state.Host {
		return state.Host{Entry: entry, Member: state.Member{ID: id}}
	}
	inherited := state.Takeover{Stage: state.Inherited}
	for name, c := range map[string]struct {
		hosts []state.Host
		want  uint64
	}{
		"by ID":          {[]state.Host{with(a, 1), with(b, 2)}, 1},
		"once restored":  {[]state.Host{{Entry: a, Takeover: inherited}, {Entry: b, Takeover: inherited}}, 1},
		"Keelson's own":  {[]state.Host{{Entry: a}, {Entry: b}}, 2},
		"another has it": {[]state.Host{with(a, 9), with(b, 2)}, 0},
	} {
		if member, _ := seen.ByHost(c.hosts).Member("a", first); member.ID != c.want {
			t.Errorf("%s: the host has member %d, and not %d", name, member.ID, c.want)
		}
	}
	expect.Same(t, "b", seen.Members[0].Name)
}
