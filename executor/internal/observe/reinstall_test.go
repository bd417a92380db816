package observe

import (
	"net/netip"
	"testing"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

var nodeAddress = netip.MustParseAddr("198.51.100.1")

func TestWhichMachinesHaveLostTheirKubelet(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(*facts.Host)
		want bool
	}{
		"blank":               {func(*facts.Host) {}, true},
		"claimed again":       {func(h *facts.Host) { h.Marker = &facts.Marker{} }, true},
		"out of reach":        {func(h *facts.Host) { *h = facts.Host{Access: facts.Unreachable} }, false},
		"with an unknown key": {func(h *facts.Host) { *h = facts.Host{Access: facts.Denied} }, false},
		"on the Node's boot":  {func(h *facts.Host) { h.BootID = "old" }, false},
		"at another address":  {func(h *facts.Host) { h.Addresses[0] = nodeAddress.Next() }, false},
		"rebooted":            {func(h *facts.Host) { h.Stamps[string(component.Kubelet)] = facts.Stamp{} }, false},
		"running a kubelet": {
			func(h *facts.Host) { h.Units[component.Kubelet.Unit()] = facts.Unit{Running: true} }, false,
		},
		"with a damaged marker": {func(h *facts.Host) { h.Foreign = "a damaged marker" }, false},
	} {
		have := facts.NewHost()
		have.BootID, have.Addresses = "new", []netip.Addr{nodeAddress}
		c.edit(&have)
		if reinstalled(have, facts.Node{Ready: true, BootID: "old", Address: nodeAddress}) != c.want {
			t.Errorf("a machine that is %s: want %t", name, c.want)
		}
	}
}

func TestAReinstallIsRememberedWhileTheHostIsOutOfReach(t *testing.T) {
	entry := spec.Host{Name: "a", Address: "a"}
	current := &state.State{Hosts: map[string]state.Host{"a": {Entry: entry}}}
	away := facts.Host{}
	blank := facts.Host{Access: facts.Reachable, BootID: "new"}
	back := facts.Host{Access: facts.Reachable, BootID: "old"}
	blank.Addresses = []netip.Addr{nodeAddress}
	var lost lostBoots
	for _, c := range []struct {
		name     string
		have     facts.Host
		reported string
		want     bool
	}{
		{"merely out of reach", away, "old", false},
		{"blank", blank, "old", true},
		{"out of reach since", away, "old", true},
		{"back on its old boot", back, "old", false},
		{"out of reach after that", away, "old", false},
		{"blank again", blank, "old", true},
		{"out of reach, with a new kubelet that reports", away, "new", false},
	} {
		node := facts.Node{BootID: c.reported, Address: nodeAddress}
		lost = lost.after(current, facts.Observation{
			Hosts: map[facts.Endpoint]facts.Host{facts.EndpointOf(entry): c.have},
			Nodes: map[string]facts.Node{"a": node},
		})
		// An outage of the API changes nothing.
		lost = lost.after(current, facts.Observation{})
		if lost.Has("a", node) != c.want {
			t.Errorf("%s: want %t", c.name, c.want)
		}
	}
}
