package vet

import (
	"cmp"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/inherited"
	"keelson.dev/keelson/spec"
)

func (c *check) members() {
	etcd := c.seen.Etcd
	if !etcd.HasQuorum() {
		c.refuse(Etcd, "", "repair etcd first", "etcd has completed no read, so it may lack quorum")
	}
	if len(etcd.Alarms) > 0 {
		c.refuse(Etcd, "", "deal with the cause, and run `etcdctl alarm disarm`", "etcd has raised the alarm %s",
			strings.Join(etcd.Alarms, ", "))
	}
	if c.seen.EtcdAuth {
		c.refuse(Etcd, "", "run `etcdctl auth disable` first",
			"etcd has users and roles, among which Keelson's certificates are not")
	}
	claimed := map[uint64]bool{}
	for _, host := range c.seen.Running(spec.ComponentEtcd) {
		member, found := c.seen.Member(host)
		if !found {
			c.refuse(Etcd, host.Entry.Name, "stop it, or move it to another machine",
				"an etcd runs there that is no member of the cluster's")
			continue
		}
		claimed[member.ID] = true
		c.member(host, member)
	}
	for _, member := range etcd.Members {
		if !claimed[member.ID] {
			c.refuse(Etcd, "", fmt.Sprintf("start it, or remove it with `etcdctl member remove %x`", member.ID),
				"the etcd member %s runs on none of the hosts", member.Label())
		}
	}
	for _, server := range c.servers() {
		c.etcdServers(server)
	}
}

func (c *check) member(host inherited.Host, member facts.Member) {
	name, want := host.Entry.Name, facts.PeerURL(c.seen.Address(host))
	switch {
	case member.Learner:
		c.refuse(Etcd, name, "promote it or remove it first", "its etcd member is a learner")
	case !member.Healthy:
		c.refuse(Etcd, name, "repair it first", "its etcd member is not healthy: %s",
			cmp.Or(member.Problem, "no answer"))
	}
	if member.PeerURL != want {
		c.refuse(Etcd, name, "move it there with the old installer and `etcdctl member update` first",
			"its etcd member has the peer URL %s, and Keelson's would have the host's address, with the port %d",
			member.PeerURL, facts.EtcdPeerPort)
	}
	if dir := host.EtcdDataDir(); !strings.HasPrefix(dir, "/") {
		c.refuse(Etcd, name, "give it an absolute --data-dir first", "its etcd has no fixed data directory")
	}
	if !host.Registers() {
		c.warn(Nodes, name,
			"it gets containerd, a kubelet and a NoSchedule taint; the network plugin must run there too",
			"it is no Node, and each of Keelson's etcd hosts is one")
	}
}

func (c *check) etcdServers(server inherited.Host) {
	name, flags := server.Entry.Name, server.Components[spec.ComponentAPIServer].Flags
	if flags.Get("etcd-servers-overrides") != "" {
		c.refuse(Etcd, name, "move those objects back to the main etcd first",
			"its API server keeps some objects in another etcd (--etcd-servers-overrides)")
	}
	const unserved = "its API server reaches etcd at %s, where Keelson's would not answer"
	for _, endpoint := range flags.List("etcd-servers") {
		parsed, err := url.Parse(endpoint)
		if err != nil || parsed.Scheme != "https" || parsed.Port() != strconv.Itoa(facts.EtcdClientPort) {
			c.refuse(Etcd, name, "move etcd to TLS on the port 2379 first", unserved, endpoint)
		} else if !c.wouldServe(server, parsed.Hostname()) {
			c.refuse(Etcd, name, "give --etcd-servers the members' own addresses first", unserved, endpoint)
		}
	}
}

// wouldServe reports whether one of Keelson's members would listen at a name, and have it in its certificate.
func (c *check) wouldServe(server inherited.Host, name string) bool {
	if address, _ := netip.ParseAddr(name); name == "localhost" || address == netip.AddrFrom4([4]byte{127, 0, 0, 1}) {
		return server.Runs(spec.ComponentEtcd)
	}
	return slices.ContainsFunc(c.seen.Running(spec.ComponentEtcd), func(host inherited.Host) bool {
		return name == host.Entry.Name || name == c.seen.Address(host).String()
	})
}
