package diff_test

import (
	"net/netip"
	"strings"
	"testing"

	"keelson.dev/keelson/internal/facts"
)

func TestPreflight(t *testing.T) {
	const inUse = "TCP port 10250, which kubelet.service needs, is in use"
	busy := &facts.Fitness{Listeners: []facts.Listener{{At: netip.MustParseAddrPort("0.0.0.0:10250")}}}
	s := newScenario()
	run := func(want string, lines ...string) {
		t.Helper()
		for _, line := range lines {
			s.output = nil
			if err := s.command(line); err != nil {
				t.Fatalf("%s: %v", line, err)
			}
		}
		if got := strings.Join(s.output, "\n"); !strings.Contains(got, want) {
			t.Fatalf("%q is not in:\n%s", want, got)
		}
	}
	give := func(name string, fitness *facts.Fitness) { s.at(addressOf(name)).disk.Fitness = fitness }

	// A creation does not begin without its control plane.
	give("cp-1", busy)
	run("cp-1: "+inUse, "host cp-1 etcd,controlplane", "host w-1,w-2 worker", "pass")
	if s.state.Cluster.Phase != "" {
		t.Fatalf("the cluster is %s", s.state.Cluster.Phase)
	}

	// It goes on without a worker, and a warning keeps nobody out.
	give("cp-1", nil)
	give("w-1", busy)
	give("w-2", &facts.Fitness{Memory: 400 << 20})
	run("w-2: 400 MiB of memory is little", "plan")
	run("HELD (failed) add worker on w-1: "+inUse, "settle")
	run("markers: cp-1 w-2", "show")

	// A fixed host joins with no commit and no back-off. From then on the port is its own.
	give("w-1", &facts.Fitness{})
	run("markers: cp-1 w-1 w-2", "settle", "show")
	give("w-1", busy)
	run("no steps", "pass")
}
