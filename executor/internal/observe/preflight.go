package observe

import (
	"context"
	"math/rand/v2"
	"slices"

	"keelson.dev/keelson/executor/internal/machine"
	"keelson.dev/keelson/executor/internal/proof"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/preflight"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// Preflight checks every host of a cluster file. It needs no keys, and changes nothing that lasts.
func (f *Fleet) Preflight(ctx context.Context, cluster *spec.Cluster) ([]preflight.Verdict, error) {
	f.probe(ctx, cluster.Hosts, machine.Question{
		DataDirs: cluster.DataDirs, Packages: cluster.AllPackages(), Thorough: true,
	})
	site := preflight.NewSite(cluster, f.FactsOf)
	var paths []preflight.Path
	for _, entry := range cluster.Hosts {
		paths = append(paths, site.Paths(entry)...)
	}
	f.TryPaths(ctx, cluster, paths)
	verdicts := site.Verdicts(paths)
	f.checkVirtualIP(ctx, cluster, verdicts)
	f.checkVXLAN(ctx, cluster, site, verdicts)
	f.checkMembers(ctx, cluster, verdicts)
	return verdicts, ctx.Err()
}

// checkVXLAN adds to the verdicts whether VXLAN's packets arrive.
func (f *Fleet) checkVXLAN(
	ctx context.Context, cluster *spec.Cluster, site *preflight.Site, verdicts []preflight.Verdict,
) {
	var peers []op.Peer
	for _, entry := range site.VXLANPeers() {
		peers = append(peers, op.Peer{Entry: entry})
	}
	faults, err := f.TryWay(ctx, cluster.Network, state.Way(cluster.Network.VXLANPort()), peers)
	for i, entry := range cluster.Hosts {
		if at := slices.IndexFunc(faults, func(fault WayFault) bool { return fault.Host == entry.Name }); at >= 0 {
			verdicts[i].Add(site.NoVXLAN(entry, faults[at].Problem)...)
		}
		if err != nil && entry.Name == peers[0].Entry.Name {
			verdicts[i].Add(preflight.Finding{
				Check: preflight.Reachability, Result: preflight.Warning, Problem: err.Error(), Remedy: "check again",
			})
		}
	}
}

// checkMembers adds to the verdicts whether services run, and pods work.
func (f *Fleet) checkMembers(ctx context.Context, cluster *spec.Cluster, verdicts []preflight.Verdict) {
	var nodes []proof.Node
	verdictOn := map[string]*preflight.Verdict{}
	for i, entry := range cluster.Hosts {
		have := f.FactsOf(entry)
		if have.Marker == nil || have.Marker.ClusterName != cluster.Name || have.Marker.Name != entry.Name {
			continue
		}
		verdictOn[entry.Name] = &verdicts[i]
		verdicts[i].Add(preflight.Stopped(have)...)
		if takesPods(entry, have) {
			nodes = append(nodes, proof.Node{Entry: entry, Machine: f.MachineAt(entry)})
		}
	}
	// A witness's failure is in its own outcome too.
	judged := map[string]bool{}
	for _, outcome := range proof.Run(ctx, cluster, nodes, nodes, proof.Settled()) {
		if outcome.Failed() && !judged[outcome.Host] {
			judged[outcome.Host] = true
			verdictOn[outcome.Host].Add(outcome.Finding)
		} else if outcome.Skipped != "" {
			verdictOn[outcome.Host].Add(preflight.Finding{
				Check: preflight.Pods, Result: preflight.Warning,
				Problem: "pods are not shown to work: " + outcome.Skipped, Remedy: "check again once that has changed",
			})
		}
	}
}

func takesPods(entry spec.Host, have facts.Host) bool {
	runs := func(name component.Name) bool { return have.Units[name.Unit()].Running }
	return !entry.Hold && runs(component.Kubelet) && runs(component.Containerd)
}

// PodWitnesses lists the Nodes that may be given a pod for another Node's pod to reach, in no fixed order.
func (f *Fleet) PodWitnesses(cluster *spec.Cluster) (nodes []proof.Node) {
	members := map[*machine.Machine]bool{}
	for _, m := range f.Members(component.Kubelet) {
		members[m] = true
	}
	for _, entry := range cluster.Hosts {
		if m := f.MachineAt(entry); members[m] && takesPods(entry, m.Facts()) {
			nodes = append(nodes, proof.Node{Entry: entry, Machine: m})
		}
	}
	rand.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
	return nodes
}
