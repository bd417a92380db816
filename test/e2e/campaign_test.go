//go:build lab && long

package e2e

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"keelson.dev/keelson/test/internal/drive"
)

var (
	faultCount = flag.Int("faults", 0,
		"the campaign ends with the round in which this many faults have struck; 0 is once it has had every kind")
	firstRound = flag.Int("round", 1, "the campaign begins at this round, on a new cluster with that round's hosts")
)

// campaign is what lasts from one round to the next.
type campaign struct {
	*drive.Cluster
	// broken reports a broken rule, and lets the campaign go on.
	broken func(format string, args ...any)
	// blank has each machine's footprint from when it was installed.
	blank map[string]string
	// untrusted holds the machines whose new SSH keys are not on record.
	untrusted     map[string]bool
	struck        map[faultKind]int
	copiesRefused int
	// identity is what every host must say of the cluster.
	identity clusterIdentity
	// judged holds the changes of etcd's membership that have been seen.
	judged map[[2]string]bool
}

func TestChaosCampaign(t *testing.T) {
	rounds := newDealer(*seed)
	for range *firstRound - 1 {
		rounds.next()
	}
	c := newCampaign(t)
	c.chapter(t, "creation", func(*testing.T) { c.create(rounds.last.after) })
	defer func() { t.Logf("%d faults: %v; %d old copies refused", c.total(), c.struck, c.copiesRefused) }()
	enough := func() bool {
		if *faultCount == 0 {
			return rounds.dealtEveryKind()
		}
		return c.total() >= *faultCount && rounds.last.number >= cycle
	}
	var writers []*drive.Writer
	for len(writers) == 0 || !enough() {
		r := rounds.next()
		t.Logf("-seed %d -round %d: %s", *seed, r.number, r)
		c.chapter(t, fmt.Sprint("round ", r.number), func(t *testing.T) {
			writer := c.KeepWriting(campaignMachines...)
			c.play(t, r)
			writer.Check()
			writers = append(writers, writer)
		})
	}
	// A later round might have lost what an earlier one wrote.
	for _, writer := range writers {
		writer.Check()
	}
}

func newCampaign(t *testing.T) *campaign {
	c := &campaign{
		Cluster:   drive.New(t, campaignMachines...),
		untrusted: map[string]bool{}, struck: map[faultKind]int{}, judged: map[[2]string]bool{},
	}
	c.blank = footprints(c.Cluster, campaignMachines...)
	writeChart(c.Cluster, "site", siteChart())
	return c
}

// chapter runs a part of the campaign, and explains its failure.
func (c *campaign) chapter(t *testing.T, name string, run func(t *testing.T)) {
	chapter(t, c.Cluster, name, func(t *testing.T) {
		c.broken = t.Errorf
		defer c.explainFailure(t)
		run(t)
	})
}

func (c *campaign) create(first layout) {
	c.describe(first)
	c.Apply("create the cluster")
	c.Whole()
	c.Create(mesh)
	c.oneHostHoldsTheAddress(first)
	c.podsReachEachOther(first)
	c.identity = c.identityOn(first.planes[0])
	c.newMemberChanges(first.planes[0])
}

func (c *campaign) total() (faults int) {
	for _, count := range c.struck {
		faults += count
	}
	return faults
}

func (c *campaign) play(t *testing.T, r round) {
	laptop := oldCopy{"from before the round", copyOf(t, c.State), copyOf(t, c.Repo)}
	if r.mistake != "" {
		c.commitAndRevert(r)
	}
	before := c.takeStock(r)
	c.describe(r.after)
	c.Commit(fmt.Sprint(r.change, " ", r.subjects))
	command := []string{"reconcile", "--once"}
	if r.change == rebootHost {
		command = []string{"reboot", r.subjects[0]}
	}
	s := newStorm(t, c, r)
	s.rage(command, r.faults)
	s.converge()

	c.Kubeconfig()
	c.oneHostHoldsTheAddress(r.after)
	c.chartIsAsCommitted(r.after.chart)
	c.changeIsMade(r, before)
	c.keptHostsAreKept(r, before, s)
	c.membersChangedSafely(r, before)
	c.noMemberStoppedInAnOutage(r, before, s)
	c.oneCluster(r.after)
	c.noKeyLeaked(before, s.transcript.String())
	c.Kubectl("uncordon", r.cordoned)
	c.Eventually("the Nodes are Ready", func() error { return c.NodesAre(r.after.hosts()...) })
	c.Whole()
	c.podsReachEachOther(r.after)
	c.apiServersUseOwnMembers(r.after)
	c.sparesAreClean(r.after, s)
	c.copiesAreRefused(t, r.after, append(s.overtaken, laptop))
}

// describe puts a layout in the cluster file.
func (c *campaign) describe(l layout) {
	clear(c.Hosts)
	c.Put(drive.Plane, l.planes...)
	c.Put(drive.Worker, l.workers...)
	for name, entry := range c.Hosts {
		if number, labelled := l.labels[name]; labelled {
			entry.More = fmt.Sprintf(`labels: {round: "%d"}`, number)
			c.Hosts[name] = entry
		}
	}
	flags := map[string][]string{}
	for name, number := range l.flags {
		flags[name] = []string{fmt.Sprintf(`%s: "%d"`, harmlessFlags[name], flagValue(number))}
	}
	more := []string{floatAt(l.address), fmt.Sprintf("network: {encapsulation: %s}", l.encapsulation)}
	switch l.mistake {
	case unknownFlag:
		flags["kube-apiserver"] = append(flags["kube-apiserver"], "no-such-flag: x")
	case wrongPauseImage:
		more = append(more, pauseTypo)
	}
	if l.chart.wanted() {
		// A pass that waits for a pod on a dead host repairs nothing meanwhile, so the timeout is short.
		more = append(more, fmt.Sprintf(
			"addons: [{path: site, namespace: web, timeout: 45s, values: [{colour: %s, extra: %t}]}]",
			l.chart.colour, l.chart.extra))
	}
	var components []string
	for _, name := range slices.Sorted(maps.Keys(flags)) {
		components = append(components, fmt.Sprintf("%s: {extraArgs: {%s}}", name, strings.Join(flags[name], ", ")))
	}
	c.Components, c.More = strings.Join(components, ", "), strings.Join(more, "\n")
}

func flagValue(round int) int { return 400 + round }

// explainFailure logs what the hosts know, since they go with the test.
func (c *campaign) explainFailure(t *testing.T) {
	if !t.Failed() {
		return
	}
	t.Logf("the cluster file:\n%s", c.File())
	for _, command := range []string{"status", "plan"} {
		p := c.Start(command)
		t.Logf("keelson %s: exit %d\n%s%s", command, p.Wait(), p.Log(), p.Output())
	}
	for _, query := range []string{"get nodes,pods -A -o wide", "get secrets,jobs -n web --show-labels"} {
		said, err := c.TryKubectl("", strings.Fields(query)...)
		t.Logf("kubectl %s: %v\n%s", query, err, said)
	}
	for _, name := range campaignMachines {
		said, err := c.Machines[name].Run(t.Context(), `set +e; exec 2>&1
ip -4 -br address; ip -o link show type vxlan; ip route show proto 75
tail /var/lib/keelson/epoch /etc/keelson/routes.conf /run/keelson-virtual-ip/state
journalctl -q --no-hostname -n 10 -u containerd -u keelson-routes -u keelson-proxy | cut -c -300`)
		t.Logf("%s (%v):\n%s", name, err, said)
	}
	tellOfHosts(t, c.Cluster)
	tellKeepalived(t, c.Cluster)
}
