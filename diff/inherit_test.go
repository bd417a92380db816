package diff_test

import (
	"net/netip"
	"testing"

	"keelson.dev/keelson/diff"
	"keelson.dev/keelson/internal/bundle"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/inherited"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

func TestAnInheritedNodeKeepsTheAddressesThatTheFileLeavesOut(t *testing.T) {
	entry := spec.Host{Name: "w-1", Address: "w-1.example", Roles: []spec.Role{spec.RoleWorker}}
	cluster := &spec.Cluster{Hosts: []spec.Host{entry}}
	cluster.Network.PodCIDR.IPv6 = netip.MustParsePrefix("fd00:10::/56")
	node := facts.Node{Address: netip.MustParseAddr("198.51.100.11"), AddressIPv6: netip.MustParseAddr("2001:db8::b")}
	seen := &inherited.Inspection{
		Hosts: []inherited.Host{{
			Entry: entry, Installer: state.Kubeadm, Hostname: entry.Name,
			Components: map[spec.ComponentName]inherited.Component{
				spec.ComponentAPIServer: {}, spec.ComponentKubelet: {Flags: inherited.Flags{"kubeconfig": {"x"}}},
			},
		}},
		API: &inherited.API{Nodes: map[string]inherited.Node{entry.Name: {Node: node}}},
	}

	change, err := diff.Inherit(&state.State{Hosts: map[string]state.Host{}}, diff.Inheritance{
		Target: &bundle.Bundle{Spec: cluster}, Keys: inheritedKeys(), Seen: seen, Now: epoch,
	})
	if err != nil {
		t.Fatal(err)
	}
	got := change.Hosts[entry.Name].Entry
	if got.InternalAddress != node.Address || got.InternalAddressIPv6 != node.AddressIPv6 {
		t.Errorf("the record has %s and %s, and the Node %s and %s",
			got.InternalAddress, got.InternalAddressIPv6, node.Address, node.AddressIPv6)
	}
}
