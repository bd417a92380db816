package facts_test

import (
	"net/netip"
	"testing"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/spec"
)

func TestOnlyKeysThatKeelsonSetAreRemoved(t *testing.T) {
	ours := facts.NodeMeta{
		Labels:      map[string]string{"kept": "a", "changed": "a", "dropped": "a"},
		Annotations: map[string]string{"note": "a"},
		Taints:      []spec.Taint{{Key: "k", Value: "a", Effect: spec.NoSchedule}},
	}
	expect.Same(t, nil, facts.Node{Meta: ours, Managed: ours.Keys()}.Differences(ours))

	node := facts.Node{Managed: ours.Keys(), Meta: facts.NodeMeta{
		Labels:      map[string]string{"kept": "a", "changed": "a", "dropped": "a", "theirs": "a", "adopted": "a"},
		Annotations: map[string]string{"note": "a", "theirs": "a"},
		Taints:      []spec.Taint{ours.Taints[0], {Key: "k", Effect: spec.PreferNoSchedule}},
	}}
	expect.Same(t, []string{
		"set label adopted=a", "set label changed=b", "set label empty", "remove label dropped",
		"set annotation note", "set taint k:NoExecute=a", "remove taint k:NoSchedule",
	}, node.Differences(facts.NodeMeta{
		Labels:      map[string]string{"kept": "a", "changed": "b", "adopted": "a", "empty": ""},
		Annotations: map[string]string{"note": "b"},
		Taints:      []spec.Taint{{Key: "k", Value: "a", Effect: spec.NoExecute}},
	}))
}

func TestANodeWithoutItsNetworkHasJoinedOnlyWhereTheUserBringsOne(t *testing.T) {
	expect.Same(t, true, facts.Node{Ready: true}.Joined(spec.PluginRouted))
	expect.Same(t, true, facts.Node{LacksOnlyNetwork: true}.Joined(spec.PluginNone))
	expect.Same(t, false, facts.Node{LacksOnlyNetwork: true}.Joined(spec.PluginRouted))
	expect.Same(t, false, facts.Node{}.Joined(spec.PluginNone))
}

func TestFindingAHostsMember(t *testing.T) {
	first, second := netip.MustParseAddr("198.51.100.1"), netip.MustParseAddr("198.51.100.2")
	etcd := facts.Etcd{
		Members: []facts.Member{{PeerURL: facts.PeerURL(second)}, {Name: "a", PeerURL: facts.PeerURL(first)}},
	}
	label := func(name string, address netip.Addr) string {
		if member, found := etcd.Member(name, address); found {
			return member.Label()
		}
		return "none"
	}
	expect.Same(t, "a", label("a", second))
	expect.Same(t, "https://198.51.100.2:2380", label("b", second))
	expect.Same(t, "none", label("b", first))
}

func TestWritingOutPort22NamesTheSameMachine(t *testing.T) {
	at := func(port int) facts.Endpoint {
		return facts.EndpointOf(spec.Host{Address: "a", SSH: spec.SSH{Port: port}})
	}
	expect.Same(t, at(0), at(22))
	expect.Same(t, facts.Endpoint{Address: "a", Port: 2222}, at(2222))
}

func TestANodeKeepsWhatOthersHaveSet(t *testing.T) {
	taint := func(key, value string) spec.Taint { return spec.Taint{Key: key, Value: value, Effect: spec.NoSchedule} }
	node := facts.Node{
		Meta: facts.NodeMeta{
			Labels: map[string]string{"theirs": "a", "dropped": "a"},
			Taints: []spec.Taint{
				taint("theirs", "a"), taint("dropped", "a"), taint("node.kubernetes.io/not-ready", ""),
			},
		},
		Managed: facts.NodeMeta{Labels: map[string]string{"dropped": ""}, Taints: []spec.Taint{taint("dropped", "")}},
	}
	expect.Same(t, facts.NodeMeta{
		Labels: map[string]string{"theirs": "a", "new": "b"},
		Taints: []spec.Taint{taint("theirs", "a"), taint("new", "b")},
	}, node.Becomes(facts.NodeMeta{Labels: map[string]string{"new": "b"}, Taints: []spec.Taint{taint("new", "b")}}))
}
