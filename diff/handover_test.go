package diff_test

import (
	"fmt"
	"slices"
	"testing"

	"keelson.dev/keelson/diff"
	"keelson.dev/keelson/internal/addon"
	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/state"
)

// mixed is a cluster of kubeadm's in which w-1 is adopted.
func mixed(t *testing.T) *scenario {
	t.Helper()
	s := newScenario()
	s.do(t, "set network {plugin: none}", "host cp-1 etcd,controlplane", "host w-1,w-2 worker", "installed-by kubeadm",
		"adopt w-1", "settle")
	return s
}

func TestTheOldKubeProxyIsKeptToTheInheritedNodes(t *testing.T) {
	for name, c := range map[string]struct {
		commands, keptOff []string
		unsettled         bool
		// want gives the Nodes that it leaves, and those that it returns to.
		want []string
	}{
		"at rest":                     {keptOff: []string{"w-1"}},
		"restored to before":          {want: []string{"[w-1] []"}},
		"restored to before an undo":  {keptOff: []string{"w-1", "w-2"}, want: []string{"[] [w-2]"}},
		"edited":                      {keptOff: []string{"w-1"}, unsettled: true, want: []string{"[] []"}},
		"a Node has gone":             {keptOff: []string{"w-0", "w-1"}, want: []string{"[] [w-0]"}},
		"a swap sees to its own Node": {commands: []string{"adopt"}, keptOff: []string{"w-1"}},
		"a Node joins": {
			commands: []string{"host w-3 worker"}, keptOff: []string{"w-1"}, want: []string{"[w-3] []"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := mixed(t)
			s.do(t, c.commands...)
			in := s.input(expect.Must(s.flags(nil)))
			in.Seen.OldKubeProxy = facts.Known(facts.OldKubeProxy{
				Exists: true, KeptOff: c.keptOff, Unsettled: c.unsettled,
			})
			var got []string
			for _, next := range diff.Compute(in).Steps {
				if place, is := next.Op.(*op.PlaceKubeProxy); is {
					got = append(got, fmt.Sprint(place.Off, place.Back))
				}
			}
			expect.Same(t, c.want, got)
		})
	}
}

func TestDNSAndClusterInfoAreLeftAloneUntilFinish(t *testing.T) {
	s := mixed(t)
	s.do(t, "adopt", "settle")
	var names []string
	for _, entry := range s.state.Objects {
		names = append(names, entry.Name)
	}
	expect.Same(t, []string{"keelson:kubelet-api-admin", "keelson:cluster-admins"}, names)

	s.do(t, "finish", "settle")
	in := s.input(expect.Must(s.flags(nil)))
	expect.Same(t, len(in.Target.Wanted), len(s.state.Objects))
	expect.Same(t, false, slices.ContainsFunc(s.state.Objects, func(entry state.Object) bool {
		return entry.Addon == addon.CoreDNS && (entry.Origin != state.Created || entry.Digest == "")
	}))
	expect.Same(t, 0, len(diff.Compute(in).Steps))
}
