package preflight_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/preflight"
)

func (w world) paths() (paths []preflight.Path) {
	site := w.site()
	for _, entry := range w.cluster.Hosts {
		paths = append(paths, site.Paths(entry)...)
	}
	return paths
}

func label(path preflight.Path) string { return fmt.Sprintf("%s>%s:%d", path.From, path.To, path.Port) }

const twoServers = threeHosts + "  - {name: cp2, address: 198.51.100.12, roles: [etcd, controlplane]}\n"

func TestBlockedPaths(t *testing.T) {
	for name, c := range map[string]struct {
		settings, paths string
		outcome         preflight.Outcome
		want, text      string
	}{
		"open":                {"", ".", preflight.Through, "", ""},
		"nobody can be asked": {"", ".", preflight.Unknown, "", ""},
		"a kubelet": {
			"", ">w:10250", preflight.Dropped, "w reachability failed",
			"port 10250 is blocked: connections from cp to 198.51.100.21 are dropped",
		},
		"from one of two": {
			"", "^cp2>w:", preflight.Rejected, "w reachability warning", "from cp2 to 198.51.100.21 are rejected",
		},
		"etcd": {
			"", ">cp2:23", preflight.Dropped, "cp2 reachability failed, cp2 reachability failed",
			"open the port on cp2",
		},
		"a server is at fault": {"", ">cp:6443", preflight.Dropped, "cp reachability failed", "6443"},
		"a client is at fault": {
			"", "^w>cp", preflight.Dropped,
			"cp reachability warning, cp2 reachability warning, w reachability failed", "from w",
		},
		"no tunnels":       {"", "^w>", preflight.NoTunnel, "w login failed", "AllowTcpForwarding"},
		"only to loopback": {"", "^w>cp", preflight.NoTunnel, "", ""},
		"a hook may open it": {
			"hooks: [{name: a, when: pre-create, run: 'true'}]", ">w:10250", preflight.Dropped,
			"w reachability warning", "unless a hook",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, c.settings, twoServers)
			paths, spoilt := w.paths(), regexp.MustCompile(c.paths)
			for i, path := range paths {
				paths[i].Outcome = preflight.Through
				if spoilt.MatchString(label(path)) {
					paths[i].Outcome = c.outcome
				}
			}
			expect(t, w.site().Verdicts(paths), c.want, c.text)
		})
	}
}

func TestOnlyOurOwnMachinesAreDialled(t *testing.T) {
	w := newWorld(t, "", twoServers)
	w.machines["cp2"].Foreign, w.machines["lb"].Access = "k3s", facts.Denied
	listens("0.0.0.0:6443")(w.machines["cp"])
	var got []string
	for _, path := range w.paths() {
		got = append(got, label(path)+map[bool]string{true: "(open)"}[path.Listening])
	}
	want := []string{"cp>cp:6445", "w>cp:6443(open)", "w>w:6445", "cp>w:10250", "w>cp:6443(open)"}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestPathsGrowLinearly(t *testing.T) {
	const count, perHost = 200, 13
	var hosts strings.Builder
	for i := range count {
		fmt.Fprintf(&hosts, "\n  - {name: h%d, address: 198.51.100.%d, roles: [%s]}",
			i, i+1, map[bool]string{true: "etcd, controlplane", false: "controlplane, worker"}[i < 7])
	}
	if paths := newWorld(t, "", hosts.String()).paths(); len(paths) < 2*count || len(paths) > perHost*count {
		t.Errorf("%d hosts have %d paths", count, len(paths))
	}
}
