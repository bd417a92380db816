package main

import (
	"maps"
	"slices"
	"strings"
	"time"

	"keelson.dev/keelson/test/internal/drive"
	"keelson.dev/keelson/test/internal/lab"
)

// The first host stays throughout: kubeadm's cluster has it as its endpoint, and the watch uses it.
const first, oldPlane, newPlane, newWorker = "cp-1", "cp-3", "cp-4", "w-4"

const slowRoundTrip = 50 * time.Millisecond

// shape is the hosts of a cluster.
type shape struct{ planes, workers []string }

func (s shape) nodes() []string { return slices.Concat(s.planes, s.workers) }

var (
	created  = shape{[]string{first, "cp-2", oldPlane}, []string{"w-1", "w-2", "w-3"}}
	joined   = shape{created.planes, slices.Concat(created.workers, []string{newWorker})}
	replaced = shape{[]string{first, "cp-2", newPlane}, joined.workers}
)

// shapesOf lists what a cluster goes through for these works. Each builds on all before
// it, chosen or not, so that it starts from the same cluster in every run.
func shapesOf(works []work) []shape {
	switch {
	case slices.Contains(works, replace):
		return []shape{created, joined, replaced}
	case slices.Contains(works, join), slices.Contains(works, idle):
		return []shape{created, joined}
	}
	return []shape{created}
}

func hostsOf(shapes []shape) []string {
	var names []string
	for _, s := range shapes {
		names = append(names, s.nodes()...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// installer is one tool's way to do each work. A failure ends the turn.
type installer interface {
	// stage puts in place what these clusters will need.
	stage(shapes []shape)
	// kubeconfig works once the first API server listens.
	kubeconfig() string
	// Each of these does what is not timed, and returns what is.
	create() (timed func())
	replace() (timed func())
	upgrade() (timed func())
	// join's timed part only begins the work, and finish waits for its end.
	join() (timed, finish func())
	// check ends the turn unless the cluster is whole, with just these members of etcd.
	check(s shape)
}

// play takes blank hosts through a turn's works.
func play(c *drive.Cluster, next turn, keelsonFlags []string) map[work]sample {
	version := lab.KubernetesVersion
	if next.works[0] == upgrade {
		version = lab.OldKubernetesVersion
	}
	var with installer
	if next.tool == kubeadm {
		with = newKubeadm(c, version)
	} else {
		with = newKeelson(c, version, next.tool, keelsonFlags)
	}
	creation, shapes := create, shapesOf(next.works)
	if next.works[0] == bare || next.works[0] == delay {
		creation = next.works[0]
	}
	if creation != bare {
		with.stage(shapes)
	}
	if creation == delay {
		defer slowDown(c)()
	}

	nodes := watchNodes(c, with.kubeconfig)
	samples := map[work]sample{}
	measure := func(w work, timed func(), goal shape) {
		c.Must(settle(c.Context()))
		c.Logf("%s begins", w)
		taken, err := clock(func() {
			timed()
			c.Must(nodes.await(c.Context(), goal.nodes()))
		})
		c.Must(err)
		c.Logf("%s ends: %s", w, taken)
		samples[w] = taken
	}

	measure(creation, with.create(), created)
	with.check(created)
	if next.works[0] == upgrade {
		measure(upgrade, with.upgrade(), created)
		with.check(created)
		checkVersions(c, with.kubeconfig())
	}
	if len(shapes) > 1 {
		begin, finish := with.join()
		measure(join, begin, joined)
		finish()
	}
	if slices.Contains(next.works, idle) {
		samples[idle] = idlePass(c)
	}
	if len(shapes) > 2 {
		measure(replace, with.replace(), replaced)
		with.check(replaced)
	}
	return samples
}

func slowDown(c *drive.Cluster) (undo func()) {
	link, err := lab.DelaySSH(c.Context(), slowRoundTrip, slices.Collect(maps.Values(c.Machines))...)
	c.Must(err)
	return func() {
		c.Must(link.Close())
		if got, want := link.Connections(), len(created.nodes()); got < want {
			c.Fatalf("the slow link carried %d connections for %d hosts, so some went past it", got, want)
		}
	}
}

// checkVersions ends the turn unless every API server and kubelet is upgraded.
func checkVersions(c *drive.Cluster, kubeconfig string) {
	c.UseKubeconfig(kubeconfig)
	reports := strings.Fields(c.Kubectl("get", "nodes", "-o", "jsonpath={.items[*].status.nodeInfo.kubeletVersion}"))
	for _, name := range created.planes {
		reports = append(reports, c.Kubectl("--server", "https://"+apiAddress(c, name), "get", "--raw", "/version"))
	}
	for _, report := range reports {
		if !strings.Contains(report, "v"+lab.KubernetesVersion) {
			c.Fatalf("after the upgrade to %s, a host reports %s", lab.KubernetesVersion, report)
		}
	}
}
