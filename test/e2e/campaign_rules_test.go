//go:build lab && long

package e2e

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"keelson.dev/keelson/state"
	"keelson.dev/keelson/test/internal/drive"
	"keelson.dev/keelson/test/internal/lab"
)

// stock is how things stood as a round began.
type stock struct {
	taken time.Time
	// nodes and members give the IDs of each host's Node and etcd member.
	nodes, members map[string]string
	// boot is the boot ID of the host that is to be rebooted.
	boot string
}

const readBootID = "cat /proc/sys/kernel/random/boot_id"

// takeStock also plays the other people who edit Nodes.
func (c *campaign) takeStock(r round) stock {
	c.Kubectl("label", "nodes", "--all", "--overwrite", fmt.Sprint("theirs=", r.number))
	c.Kubectl("cordon", r.cordoned)
	now := stock{taken: time.Now(), nodes: c.ofNodes(".metadata.uid"), members: c.memberIDs(r.before.planes[0])}
	if r.change == rebootHost {
		now.boot = c.On(r.subjects[0], readBootID)
	}
	return now
}

// journal is the command that prints a host's journal since the stock was taken.
func (s stock) journal() string { return fmt.Sprintf("journalctl -q --since @%d", s.taken.Unix()) }

// ofNodes reads one field of every Node.
func (c *campaign) ofNodes(path string) map[string]string {
	return byFirstWord(c.Kubectl("get", "nodes",
		"-o", `jsonpath={range .items[*]}{.metadata.name} {`+path+`}{"\n"}{end}`))
}

func byFirstWord(lines string) map[string]string {
	values := map[string]string{}
	for line := range strings.Lines(lines) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		values[key] = value
	}
	return values
}

func (c *campaign) same(what, got, want string) {
	if got != want {
		c.broken("%s is %q, want %q", what, got, want)
	}
}

// changeIsMade checks what Whole does not: labels, flags and the reboot.
func (c *campaign) changeIsMade(r round, before stock) {
	for name, got := range c.ofNodes(".metadata.labels.round") {
		if number, labelled := r.after.labels[name]; labelled {
			c.same("the label of "+name, got, fmt.Sprint(number))
		}
	}
	for component, number := range r.after.flags {
		for _, name := range r.after.planes {
			running := c.On(name, "ps -ww -o args= -C "+component+" || true")
			if err := has(running, fmt.Sprintf("--%s=%d", harmlessFlags[component], flagValue(number))); err != nil {
				c.broken("%s on %s: %v", component, name, err)
			}
		}
	}
	if r.change == rebootHost && c.On(r.subjects[0], readBootID) == before.boot {
		c.broken("%s was not rebooted", r.subjects[0])
	}
}

// keptHostsAreKept checks rules 5 and 7: a host that stays in the file and keeps its disk keeps its
// Node, its member, and what others set.
func (c *campaign) keptHostsAreKept(r round, before stock, s *storm) {
	nodes, members := c.ofNodes(".metadata.uid"), c.memberIDs(r.after.planes[0])
	labels, cordons := c.ofNodes(".metadata.labels.theirs"), c.ofNodes(".spec.unschedulable")
	for _, name := range slices.DeleteFunc(except(r.before.hosts(), r.after.spares()...), s.wiped) {
		c.same("the Node of "+name, nodes[name], before.nodes[name])
		c.same("the etcd member of "+name, members[name], before.members[name])
		c.same("another's label on "+name, labels[name], fmt.Sprint(r.number))
		if name == r.cordoned {
			c.same("another's cordon on "+name, cordons[name], "true")
		}
	}
}

// clusterIdentity has the cluster's ID in a host's marker, and in its etcd.
type clusterIdentity struct{ marker, etcd string }

func (c *campaign) markerOn(host string) string {
	return c.On(host, `grep -oP '"clusterID": *"\K[^"]+' /etc/keelson/marker.json`)
}

func (c *campaign) identityOn(plane string) clusterIdentity {
	return clusterIdentity{c.markerOn(plane), c.Etcdctl(plane, "endpoint status -w fields | grep ClusterID")}
}

// oneCluster checks rule 3.
func (c *campaign) oneCluster(l layout) {
	c.same("the state's cluster", drive.Decode[state.State](c.Start("state", "show", "-o", "json").Exits(0)).Cluster.ID,
		c.identity.marker)
	for _, name := range l.planes {
		c.same("the cluster of "+name, fmt.Sprint(c.identityOn(name)), fmt.Sprint(c.identity))
	}
	for _, name := range l.workers {
		c.same("the cluster of "+name, c.markerOn(name), c.identity.marker)
	}
}

func (c *campaign) apiServersUseOwnMembers(l layout) {
	for _, name := range l.planes {
		c.same("the members that the API server uses on "+name, etcdServersOf(c.Cluster, name),
			clientURLOf(c.Cluster, name))
	}
}

// chartIsAsCommitted asks Helm's own client, and looks at the objects.
func (c *campaign) chartIsAsCommitted(want chartValues) {
	if !want.wanted() {
		c.same("the list of releases", c.Helm(lab.HelmVersion, "list", "-A", "-q"), "")
		for _, object := range []string{"deployment/site", "configmap/settings", "secret/login", "gadget/one"} {
			absent(c.Cluster, object, "-n", "web")
		}
		return
	}
	history := statuses(c.Cluster, "web", "site")
	if !strings.HasSuffix(history, "deployed") || strings.Count(history, "deployed") != 1 ||
		strings.Contains(history, "pending") {
		c.broken("the release's revisions are %q, want the last alone deployed, and none pending", history)
	}
	c.same("the chart's colour", valueIn(c.Cluster, "configmap/settings", ".data.colour", "-n", "web"), want.colour)
	extra := c.Kubectl("-n", "web", "get", "configmap/extra", "--ignore-not-found", "-o", "name") != ""
	c.same("whether the chart's extra object exists", fmt.Sprint(extra), fmt.Sprint(want.extra))
	c.chartIsReady()
}

func (c *campaign) chartIsReady() {
	c.Shows("1", "-n", "web", "get", "deployment/site", "-o", "jsonpath={.status.availableReplicas}")
}

// sparesAreClean checks rule 6.
func (c *campaign) sparesAreClean(l layout, s *storm) {
	for _, name := range l.spares() {
		// The fault's own mount keeps a cleanup from taking the empty directory away.
		if slices.ContainsFunc(s.blows, func(b *blow) bool {
			return b.host == name && b.directory == "/etc/kubernetes"
		}) {
			c.On(name, "[ ! -d /etc/kubernetes ] || find /etc/kubernetes -type d -empty -delete")
		}
		dropKeepalivedsFile(c.Cluster, name)
		untouched(c.Cluster, map[string]string{name: c.blank[name]})
	}
}

// privateKey matches the start of a key in the state's secrets, past the heading of a PEM block.
var privateKey = regexp.MustCompile(`"private": *"(?:-----[A-Z ]+-----\\n)?([A-Za-z0-9+/]{40,})`)

// noKeyLeaked checks rule 8 in the state, in all that Keelson printed, and in the hosts' journals, where sudo logs
// command lines.
func (c *campaign) noKeyLeaked(before stock, printed string) {
	var keys []string
	for _, secret := range c.stateFiles("secrets/*") {
		for _, match := range privateKey.FindAllStringSubmatch(secret, -1) {
			keys = append(keys, match[1])
		}
	}
	if len(keys) == 0 {
		c.Fatalf("the state's secrets have no key to look for")
	}
	// The state keeps no leaf keys, so they are known by their headings.
	for _, heading := range []string{"-----BEGIN PRIVATE KEY--", "-----BEGIN EC PRIVATE"} {
		keys = append(keys, heading, base64.StdEncoding.EncodeToString([]byte(heading)))
	}
	places := c.stateFiles("*.json*", "history/*")
	places["Keelson's output"] = printed
	for _, name := range campaignMachines {
		places["the journal of "+name] = c.On(name, before.journal()+" -o cat")
	}
	for place, text := range places {
		if slices.ContainsFunc(keys, func(key string) bool { return strings.Contains(text, key) }) {
			c.broken("%s holds a private key", place)
		}
	}
}

func (c *campaign) stateFiles(patterns ...string) map[string]string {
	texts := map[string]string{}
	for _, pattern := range patterns {
		paths, err := filepath.Glob(filepath.Join(c.State, pattern))
		c.Must(err)
		for _, path := range paths {
			text, err := os.ReadFile(path)
			c.Must(err)
			texts[path] = string(text)
		}
	}
	return texts
}
