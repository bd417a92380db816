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
	faultCount = flag.Int("faults", 100, "the campaign ends with the round in which this many faults have struck")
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
	untrusted map[string]bool
	struck    map[faultKind]int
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
	c := newCampaign(t, rounds.last.after)
	defer func() { t.Logf("%d faults: %v", c.total(), c.struck) }()
	var writers []*drive.Writer
	for c.total() < *faultCount {
		r := rounds.next()
		t.Logf("-seed %d -round %d: %s", *seed, r.number, r)
		chapter(t, c.Cluster, fmt.Sprint("round ", r.number), func(t *testing.T) {
			defer c.explainFailure(t)
			writer := c.KeepWriting(campaignMachines...)
			c.play(r)
			writer.Check()
			writers = append(writers, writer)
		})
	}
	// A later round might have lost what an earlier one wrote.
	for _, writer := range writers {
		writer.Check()
	}
}

func newCampaign(t *testing.T, first layout) *campaign {
	c := &campaign{
		Cluster: drive.New(t, campaignMachines...), broken: t.Errorf,
		untrusted: map[string]bool{}, struck: map[faultKind]int{}, judged: map[[2]string]bool{},
	}
	c.blank = footprints(c.Cluster, campaignMachines...)
	c.describe(first)
	c.Apply("create the cluster")
	c.Whole()
	c.identity = c.identityOn(first.planes[0])
	c.newMemberChanges(first.planes[0])
	return c
}

func (c *campaign) total() (faults int) {
	for _, count := range c.struck {
		faults += count
	}
	return faults
}

func (c *campaign) play(r round) {
	before := c.takeStock(r)
	command := []string{"reconcile", "--once"}
	if r.change == rebootHost {
		command = []string{"reboot", r.subjects[0]}
	} else {
		c.describe(r.after)
		c.Commit(fmt.Sprint(r.change, " ", r.subjects))
	}
	s := newStorm(c)
	s.rage(command, r.faults)
	s.converge()

	c.Kubeconfig()
	c.changeIsMade(r, before)
	c.keptHostsAreKept(r, before, s)
	c.membersChangedSafely(r, before)
	c.noMemberStoppedInAnOutage(r, before, s)
	c.oneCluster(r.after)
	c.noKeyLeaked(before, s.transcript.String())
	c.Kubectl("uncordon", r.cordoned)
	c.Eventually("the Nodes are Ready", func() error { return c.NodesAre(r.after.hosts()...) })
	c.Whole()
	c.sparesAreClean(r.after, s)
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
	var components []string
	for _, name := range slices.Sorted(maps.Keys(l.flags)) {
		components = append(components,
			fmt.Sprintf(`%s: {extraArgs: {%s: "%d"}}`, name, harmlessFlags[name], flagValue(l.flags[name])))
	}
	c.Components = strings.Join(components, ", ")
}

func flagValue(round int) int { return 400 + round }

// explainFailure logs what the hosts know, since they go with the test.
func (c *campaign) explainFailure(t *testing.T) {
	if !t.Failed() {
		return
	}
	for _, name := range campaignMachines {
		report, err := c.Machines[name].Run(t.Context(), `for unit in `+services+`; do
			systemctl -q is-enabled $unit 2>/dev/null || continue
			echo "== $unit is $(systemctl is-active $unit)"; journalctl -q -u $unit -n 5 -o short-iso | cut -c -400
		done`)
		t.Logf("%s: %v\n%s", name, err, report)
	}
}
