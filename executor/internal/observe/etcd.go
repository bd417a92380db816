package observe

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/netip"
	"slices"
	"sync"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/quorum"
	"keelson.dev/keelson/internal/ssh"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// EtcdSite is a host that the state gives the etcd role, with what SSH found there.
type EtcdSite struct {
	name string
	// addresses are where its member may be: where the state has it, and where its machine says that it is.
	addresses []netip.Addr
	votes     bool
	host      facts.Host
	record    state.Host
}

// EtcdSites lists where members may answer: at their recorded addresses, and at those in their markers.
func (f *Fleet) EtcdSites(current *state.State) (sites []EtcdSite) {
	for _, name := range slices.Sorted(maps.Keys(current.Hosts)) {
		record := current.Hosts[name]
		status := record.Roles[spec.RoleEtcd]
		if status == "" {
			continue
		}
		site := EtcdSite{
			name: name, addresses: []netip.Addr{record.Entry.InternalAddress}, votes: status.Serves(), record: record,
		}
		if m := f.MachineAt(record.Entry); m != nil {
			site.host = m.Facts()
		}
		for _, m := range f.Members(component.Etcd) {
			if have := m.Facts(); have.Marker.Name == name {
				site.host, site.addresses = have, append(site.addresses, have.Marker.Address)
			}
		}
		sites = append(sites, site)
	}
	return sites
}

// AddressesOf lists every address of the sites.
func AddressesOf(sites []EtcdSite) (addresses []netip.Addr) {
	for _, site := range sites {
		addresses = append(addresses, site.addresses...)
	}
	return addresses
}

// AskEtcd tells the members that are down from those that Keelson only cannot see.
func (f *Fleet) AskEtcd(ctx context.Context, sites []EtcdSite) facts.Etcd {
	seen := f.Etcd.Observe(ctx, AddressesOf(sites))
	return explainSilence(seen, sites, f.Etcd.LastDial, sync.OnceValue(func() bool { return f.hasWitness(ctx) }))
}

// explainSilence judges each member that gave no answer, and then quorum. dialed gives the
// error of the last tunnel to an address, and witnessed whether any tunnel opens at all.
func explainSilence(
	seen facts.Etcd, sites []EtcdSite, dialed func(netip.Addr) error, witnessed func() bool,
) facts.Etcd {
	var records []state.Host
	for _, site := range sites {
		records = append(records, site.record)
	}
	seen = seen.ByHost(records)
	judge := func(member *facts.Member) {
		var site EtcdSite
		if i := slices.IndexFunc(sites, func(s EtcdSite) bool { return s.has(*member) }); i >= 0 {
			site = sites[i]
		}
		var dial error
		if address, ok := member.Address(); ok {
			dial = dialed(address)
		}
		doubt := site.doubt(seen, dial, witnessed)
		member.Unknown, member.Problem = doubt != "", cmp.Or(doubt, member.Problem)
	}
	members := seen.Members
	if len(members) == 0 {
		members = votersOf(sites)
	}
	for i := range members {
		if members[i].Unknown && members[i].Version.IsZero() {
			judge(&members[i])
		}
	}
	if !seen.HasQuorum() {
		seen.Quorum = quorum.Judge(members)
	}
	return seen
}

// votersOf stands in for a list of members that etcd did not give.
func votersOf(sites []EtcdSite) (voters []facts.Member) {
	// Initial members vote even if their hosts then fail to join.
	all := !slices.ContainsFunc(sites, func(site EtcdSite) bool { return site.votes })
	for _, site := range sites {
		if site.votes || all {
			voters = append(voters, facts.Member{
				Name: site.name, PeerURL: facts.PeerURL(site.addresses[0]), Unknown: true,
			})
		}
	}
	return voters
}

func (s EtcdSite) has(member facts.Member) bool {
	return s.name == member.Name || member.Name == "" && member.PeerURL == facts.PeerURL(s.addresses[0])
}

// doubt says why the site's member may be healthy although it gave no answer. It is empty for one that is down.
func (s EtcdSite) doubt(seen facts.Etcd, dial error, witnessed func() bool) string {
	entered, othersAnswer := s.host.Access == facts.Reachable, len(seen.Members) > 0
	noTunnel := ssh.NoTunnel(dial) || errors.Is(dial, errNoWitness)
	// Another installer's etcd need not be a unit.
	stopped := entered && !s.host.Units[component.Etcd.Unit()].Running && !s.record.Inherited()
	switch {
	case s.host.Rewound, stopped:
		return ""
	case entered && s.host.Unchecked != "" && !seen.HasQuorum():
		return s.host.Unchecked
	case noTunnel:
		return cmp.Or(s.host.Problem, dial.Error())
	case errors.Is(dial, ssh.ErrRefused), seen.HasQuorum(), entered && othersAnswer:
		return ""
	case entered:
		return "etcd runs there, but " + seen.Problem
	case s.host.Access == facts.Denied:
		// The machine lives, and may be in a quorum beyond a partition.
		return s.host.Problem
	case othersAnswer || witnessed():
		// Neither Keelson nor a host of the cluster can reach it.
		return ""
	}
	return cmp.Or(s.host.Problem, errNoWitness.Error())
}

// doubtLostQuorum believes an API that answers, which takes a quorum: a firewall may keep only Keelson from etcd.
// Members on rewound disks are left out on purpose, and may be what serves it.
func doubtLostQuorum(seen *facts.Observation) {
	for _, have := range seen.Hosts {
		if have.Rewound {
			return
		}
	}
	if seen.Etcd.QuorumLost() && seen.Nodes != nil {
		seen.Etcd.Quorum = facts.Unknown[bool]("too few members answer Keelson, though the Kubernetes API does")
	}
}

// hasWitness reports whether a tunnel opens even now. Keelson's own network may have gone since the probe.
func (f *Fleet) hasWitness(ctx context.Context) bool {
	for _, m := range f.witnesses() {
		conn, err := dialFrom(ctx, m, loopback, facts.EtcdClientPort)
		if err == nil {
			conn.Close()
		}
		if err == nil || errors.Is(err, ssh.ErrRefused) {
			return true
		}
	}
	return false
}

// MeasureEtcd adds what only the planner needs, and a step's fresh look at quorum can do without.
func (f *Fleet) MeasureEtcd(ctx context.Context, seen facts.Etcd) facts.Etcd {
	var group sync.WaitGroup
	for i, member := range seen.Members {
		if address, ok := member.Address(); ok && member.Size.Known() && !member.Quota.Known() {
			group.Go(func() { seen.Members[i].Quota = facts.Observe(f.Etcd.Quota(ctx, address)) })
		}
	}
	group.Wait()
	if voter, found := seen.Voter(); found && seen.OutOfSpace() {
		seen.Compacted = facts.Observe(f.Etcd.Compacted(ctx, voter))
	}
	return seen
}
