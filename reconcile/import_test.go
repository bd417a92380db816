package reconcile

import (
	"testing"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/inherited"
	"keelson.dev/keelson/internal/inherited/inheritedtest"
)

func TestAnImportReachesTheOthersAsItReachedTheFirst(t *testing.T) {
	seen := inheritedtest.Open(t, "kubespray").Inspect()
	for name, external := range map[string]string{"cp-1": "203.0.113.11", "w-1": "203.0.113.21"} {
		node := seen.API.Nodes[name]
		node.ExternalAddress = external
		seen.API.Nodes[name] = node
	}
	seen.Hosts = seen.Hosts[:1]
	for _, c := range []struct {
		first string
		given map[string]string
		want  []string
	}{
		{"198.51.100.11", nil, []string{"w-1", "198.51.100.21", "198.51.100.31", "198.51.100.31"}},
		{"203.0.113.11", nil, []string{"w-1", "203.0.113.21", "198.51.100.31", "198.51.100.31"}},
		{"cp-1", nil, []string{"w-1", "w-1", "198.51.100.31", "198.51.100.31"}},
		{"cp-1", map[string]string{"w-1": "web", "198.51.100.31": "store"}, []string{"w-1", "web", "store", "store"}},
	} {
		s := search{ImportOptions: ImportOptions{Address: c.first, Addresses: c.given}}
		var got []string
		whole := &inherited.Inspection{API: seen.API, Hosts: seen.Hosts[:1:1]}
		for _, machine := range seen.Missing() {
			entry := s.entryOf(seen, machine)
			got = append(got, entry.Name, entry.Address)
			whole.Hosts = append(whole.Hosts, inherited.Host{Entry: entry, Problem: "unreachable"})
		}
		expect.Same(t, c.want, got)
		// A machine that does not answer is not looked for twice.
		expect.Same(t, 0, len(whole.Missing()))
	}
}
