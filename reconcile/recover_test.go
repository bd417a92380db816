package reconcile

import (
	"maps"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"keelson.dev/keelson/executor"
	"keelson.dev/keelson/internal/bundle"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/fence"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

const recoveredFile = `apiVersion: keelson.dev/v1
kind: Cluster
name: prod
kubernetes: {version: 1.34.3}
api: {endpoint: k8s.example.com}
hosts:
  - {name: cp-1, address: 198.51.100.11, roles: [etcd, controlplane]}
  - {name: cp-2, address: 198.51.100.12, roles: [etcd, controlplane]}
  - {name: lb-1, address: 198.51.100.10, roles: [loadbalancer]}
  - {name: web-1, address: web-1.example.com, roles: [worker]}
`

type statusByRole = map[spec.Role]state.RoleStatus

// Both are older than the file's, as the hosts and not the file must be believed.
var (
	runningEtcd       = spec.Version{Major: 3, Minor: 5, Patch: 16}
	runningKubernetes = spec.Version{Major: 1, Minor: 33, Patch: 1}
)

// recoveredCluster gives a commit, and what its hosts hold when all is well.
func recoveredCluster() (*bundle.Bundle, *executor.Recovered) {
	cluster := expect.Must(spec.Parse("cluster.yaml", []byte(recoveredFile)))
	recovered := &executor.Recovered{
		Keys: expect.Must(pki.New("c0ffee", noon)), Hosts: map[string]facts.Host{}, Nodes: map[string]facts.Node{},
	}
	recovered.Keys.Generation, recovered.Entries = 4, cluster.Hosts
	layout := &component.Layout{Spec: cluster, ClusterID: "c0ffee", Keys: recovered.Keys, Restored: "token"}
	for i, entry := range cluster.Hosts {
		machine := component.Machine{Entry: entry, Roles: entry.Roles, Image: "debian-13"}
		if entry.Name == "web-1" {
			machine.Entry.InternalAddress = netip.MustParseAddr("198.51.100.21")
		}
		if spec.IsNode(entry.Roles) {
			machine.PodCIDR = netip.PrefixFrom(netip.AddrFrom4([4]byte{10, 244, byte(i), 0}),
				cluster.Network.NodeBits())
			recovered.Nodes[entry.Name] = facts.Node{
				Address: machine.Entry.InternalAddress, PodCIDR: machine.PodCIDR, Version: runningKubernetes,
				Meta: component.NodeMeta(entry, entry.Roles),
			}
		}
		have := facts.NewHost()
		have.Marker = expect.Must(
			facts.ParseMarker(expect.Must(layout.Render(component.Identity, machine)).Files[0].Content))
		for _, name := range component.Names(cluster, entry.Roles) {
			versions := map[component.Name]spec.Version{
				component.Etcd:      runningEtcd,
				component.APIServer: runningKubernetes,
				component.Kubelet:   runningKubernetes,
			}
			have.Stamps[string(name)] = facts.Stamp{Version: versions[name]}
		}
		recovered.Hosts[entry.Name] = have
	}
	return &bundle.Bundle{Commit: "abcd", Digest: "1111", Spec: cluster}, recovered
}

// rebuiltWith wants one warning for each of the words.
func rebuiltWith(t *testing.T, target *bundle.Bundle, recovered *executor.Recovered, words ...string) *state.State {
	t.Helper()
	rebuilt, warnings, err := rebuild(target, recovered, nil, noon)
	if err != nil {
		t.Fatal(err)
	}
	if !slices.EqualFunc(warnings, words, strings.Contains) {
		t.Errorf("the warnings are %q, want %q", warnings, words)
	}
	// The store refuses a state that it would read as damaged.
	expect.Same(t, nil, newPass(t).writer.Replace(rebuilt, nil))
	return rebuilt
}

func TestRebuildFromHostsThatAllAnswer(t *testing.T) {
	target, recovered := recoveredCluster()
	recovered.Objects = []state.Object{{ObjectID: state.ObjectID{Kind: "Namespace", Name: "app"}, Addon: "app"}}
	entries := slices.Clone(target.Spec.Hosts)
	entries[3].InternalAddress = netip.MustParseAddr("198.51.100.21")
	plane := func(entry spec.Host, pods string) state.Host {
		return state.Host{
			Entry: entry, Roles: statusByRole{spec.RoleEtcd: state.Active, spec.RoleControlPlane: state.Active},
			Claimed: true, Node: true, Image: "debian-13",
			PodCIDR:  netip.MustParsePrefix(pods),
			Versions: state.Versions{Etcd: runningEtcd, ControlPlane: runningKubernetes, Node: runningKubernetes},
		}
	}
	expect.Same(t, &state.State{
		FormatVersion: state.FormatVersion, Objects: recovered.Objects,
		Cluster:  state.Cluster{ID: "c0ffee", Phase: state.Running, Generation: 1, KeyGeneration: 4, Restored: "token"},
		Accepted: &state.Revision{Commit: "abcd", Digest: "1111", Spec: target.Spec},
		Completed: &state.Completion{Time: noon, Roles: map[string][]spec.Role{
			"cp-1": entries[0].Roles, "cp-2": entries[1].Roles, "lb-1": entries[2].Roles, "web-1": entries[3].Roles,
		}},
		Hosts: map[string]state.Host{
			"cp-1": plane(entries[0], "10.244.0.0/24"),
			"cp-2": plane(entries[1], "10.244.1.0/24"),
			"lb-1": {
				Entry:   entries[2],
				Roles:   statusByRole{spec.RoleLoadBalancer: state.Active},
				Claimed: true,
				Image:   "debian-13",
			},
			"web-1": {
				Entry: entries[3], Roles: statusByRole{spec.RoleWorker: state.Active}, Claimed: true, Node: true,
				Image:   "debian-13",
				PodCIDR: netip.MustParsePrefix("10.244.3.0/24"), Versions: state.Versions{Node: runningKubernetes},
			},
		},
	}, rebuiltWith(t, target, recovered))
}

func TestRebuildLeavesAHalfDoneJoinToBeFinished(t *testing.T) {
	target, recovered := recoveredCluster()
	for host, missing := range map[string]component.Name{
		"cp-2": component.APIServer, "lb-1": component.LoadBalancer, "web-1": component.Kubelet,
	} {
		delete(recovered.Hosts[host].Stamps, string(missing))
	}
	hosts := rebuiltWith(t, target, recovered).Hosts
	expect.Same(t, statusByRole{spec.RoleEtcd: state.Active, spec.RoleControlPlane: state.Joining}, hosts["cp-2"].Roles)
	expect.Same(t, statusByRole{spec.RoleLoadBalancer: state.Joining}, hosts["lb-1"].Roles)
	expect.Same(t, statusByRole{spec.RoleWorker: state.Joining}, hosts["web-1"].Roles)
}

func TestRebuildTakesAHostThatIsDownFromItsNode(t *testing.T) {
	target, recovered := recoveredCluster()
	want := rebuiltWith(t, target, recovered).Hosts["cp-2"]
	recovered.Hosts["cp-2"], want.Image = facts.Host{Problem: "no route"}, ""
	expect.Same(t, want, rebuiltWith(t, target, recovered, "cp-2 has shown no marker").Hosts["cp-2"])
}

func TestRebuildBelievesTheHostsRolesAndNotTheFiles(t *testing.T) {
	target, recovered := recoveredCluster()
	target.Spec.Hosts[0].Roles, target.Spec.Hosts[1].Roles = []spec.Role{spec.RoleWorker}, []spec.Role{spec.RoleWorker}
	target.Spec.Hosts[3].Roles = []spec.Role{spec.RoleEtcd, spec.RoleControlPlane}
	recovered.Hosts["cp-2"] = facts.Host{Problem: "no route"}
	rebuilt := rebuiltWith(t, target, recovered, "cp-2 has shown no marker")
	for _, name := range []string{"cp-1", "cp-2"} {
		expect.Same(t, []spec.Role{spec.RoleEtcd, spec.RoleControlPlane}, rebuilt.Completed.Roles[name])
	}
}

func TestRebuildSaysWhatItLeavesOut(t *testing.T) {
	target, recovered := recoveredCluster()
	// web-1 is a clean machine that has yet to join.
	recovered.Hosts["lb-1"], recovered.Hosts["web-1"] = facts.Host{Problem: "no route"}, facts.NewHost()
	recovered.Nodes, recovered.APIProblem = map[string]facts.Node{"stray": {}}, "it timed out"
	rebuilt := rebuiltWith(t, target, recovered, "lb-1 is left out (no route)",
		"the Node stray is not one of Keelson's", "prunes none: it timed out")
	expect.Same(t, []string{"cp-1", "cp-2"}, slices.Sorted(maps.Keys(rebuilt.Hosts)))
}

func TestRebuildRefusesAFileThatTheMarkersDoNotAgreeWith(t *testing.T) {
	const other = "not those that cp-1 was set up with"
	for name, c := range map[string]struct {
		edit  func(*spec.Cluster)
		words string
	}{
		"a host's name": {
			func(c *spec.Cluster) { c.Hosts[0].Name = "alpha" },
			"the machine at 198.51.100.11 is cp-1, and the file calls it alpha",
		},
		"the cluster's name": {func(c *spec.Cluster) { c.Name = "test" }, other},
		"the pod CIDR": {
			func(c *spec.Cluster) { c.Network.PodCIDR = spec.MustParseRanges("10.1.0.0/16") }, other,
		},
		"the Service CIDR": {
			func(c *spec.Cluster) { c.Network.ServiceCIDR = spec.MustParseRanges("10.1.0.0/16") }, other,
		},
		"the Nodes' mask":  {func(c *spec.Cluster) { c.Network.NodeMaskSize = 26 }, other},
		"the domain":       {func(c *spec.Cluster) { c.Network.DNSDomain = "other.local" }, other},
		"the plugin":       {func(c *spec.Cluster) { c.Network.Plugin = spec.PluginNone }, other},
		"a data directory": {func(c *spec.Cluster) { c.DataDirs.Etcd = "/data/etcd" }, other},
		"what may change": {
			func(c *spec.Cluster) { c.Network.KubeProxy, c.Network.DNS = new(false), spec.DNSNone }, "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			target, recovered := recoveredCluster()
			first := recovered.Hosts["cp-1"]
			c.edit(target.Spec)
			recovered.Hosts[target.Spec.Hosts[0].Name] = first
			rebuilt, _, err := rebuild(target, recovered, nil, noon)
			wantError(t, err, c.words)
			expect.Same(t, err == nil, rebuilt != nil)
		})
	}
}

func TestRebuildFromAnOlderBackupBelievesTheHosts(t *testing.T) {
	target, recovered := recoveredCluster()
	saved := rebuiltWith(t, target, recovered)
	// Since then web-1 has joined, cp-2 has been reimaged, and old-1 has left. lb-1 is down.
	newer := saved.Hosts["web-1"]
	delete(saved.Hosts, "web-1")
	saved.Cluster.Cleanups = []state.Cleanup{{Host: newer.Entry}, {Host: spec.Host{Name: "gone"}}}
	reimaged := saved.Hosts["cp-2"]
	reimaged.Image, reimaged.Reboot = "debian-12", true
	saved.Hosts["cp-2"] = reimaged
	saved.Hosts["old-1"] = state.Host{Entry: spec.Host{Name: "old-1"}, Claimed: true, Node: true}
	recovered.Entries = append(slices.Clone(recovered.Entries), saved.Hosts["old-1"].Entry)
	recovered.Hosts["old-1"], recovered.Hosts["lb-1"] = facts.Host{Problem: "no route"}, facts.Host{Problem: "no route"}
	target.Spec.Hosts = target.Spec.Hosts[:3]

	rebuilt, warnings, err := rebuild(target, recovered, saved, noon)
	expect.OK(t, err)
	expect.Same(t, []string{"cp-1", "cp-2", "lb-1", "web-1"}, slices.Sorted(maps.Keys(rebuilt.Hosts)))
	expect.Same(t, newer, rebuilt.Hosts["web-1"])
	expect.Same(t, "debian-13", rebuilt.Hosts["cp-2"].Image)
	expect.Same(t, false, rebuilt.Hosts["cp-2"].Reboot)
	expect.Same(t, []state.Cleanup{{Host: spec.Host{Name: "gone"}}}, rebuilt.Cluster.Cleanups)
	if !slices.EqualFunc(warnings, []string{"lb-1 does not answer", "old-1 is left out"}, strings.Contains) {
		t.Errorf("the warnings are %q", warnings)
	}
}

func TestARecoveryLeavesOutThePassesThatFoundTheOldCopyStale(t *testing.T) {
	stale := state.Pass{Commit: "b", Refusals: []state.Refusal{{Guard: fence.StaleState}}}
	history := func(yield func(state.Pass, error) bool) {
		_ = yield(state.Pass{Commit: "a"}, nil) && yield(stale, nil) && yield(state.Pass{Commit: "c"}, nil)
	}
	var kept []state.Pass
	for pass, err := range withoutOvertaken(history) {
		kept = append(kept, expect.Must(pass, err))
	}
	expect.Same(t, []state.Pass{{Commit: "a"}, {Commit: "c"}}, kept)
}
