package preflight

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/spec"
)

// Site is a cluster file with the machines at its addresses.
type Site struct {
	cluster *spec.Cluster
	factsOf func(spec.Host) facts.Host
	// census is taken on first use: judging one host's paths must not cost a look at every host.
	census                func() census
	etcd, servers, others []host
}

// census is what the checks of one host need to know of all.
type census struct {
	nodes int
	// largestMTU is that of the Nodes that have answered.
	largestMTU int
	// running is set when any machine is a member already.
	running bool
	// behindRouter is set when direct routes cannot reach some new Node.
	behindRouter bool
	// byID lists the hosts with each machine ID, and byMachine those that are one machine.
	byID, byMachine map[string][]string
}

// host is an entry with its machine. Its internal address is filled in.
type host struct {
	spec.Host
	have facts.Host
}

// NewSite takes the facts of each host from factsOf.
func NewSite(cluster *spec.Cluster, factsOf func(spec.Host) facts.Host) *Site {
	s := &Site{cluster: cluster, factsOf: factsOf}
	s.census = sync.OnceValue(s.takeCensus)
	s.etcd = s.clients(func(entry spec.Host) bool { return entry.Has(spec.RoleEtcd) })
	s.servers = s.clients(func(entry spec.Host) bool { return entry.Has(spec.RoleControlPlane) })
	s.others = s.clients(func(spec.Host) bool { return true })
	return s
}

func (s *Site) host(entry spec.Host) host {
	h := host{entry, s.factsOf(entry)}
	switch marker := h.have.Marker; {
	case h.InternalAddress.IsValid():
	case marker != nil && slices.Contains(h.have.Addresses, marker.Address):
		h.InternalAddress = marker.Address
	case len(h.have.Addresses) > 0:
		h.InternalAddress = h.have.Addresses[0]
	}
	return h
}

func (h host) isNew() bool { return h.have.Marker == nil }

func (s *Site) takeCensus() census {
	all := census{byID: map[string][]string{}, byMachine: map[string][]string{}}
	for _, entry := range s.cluster.Hosts {
		h := s.host(entry)
		if spec.IsNode(entry.Roles) {
			all.nodes++
			all.behindRouter = all.behindRouter || s.BehindRouter(entry)
			if h.have.Access == facts.Reachable {
				all.largestMTU = max(all.largestMTU, h.mtu())
			}
		}
		all.running = all.running || !h.isNew() && h.have.Marker.ClusterName == s.cluster.Name
		if id, machine := h.have.MachineID, h.have.Identity(); id != "" {
			all.byID[id], all.byMachine[machine] = append(all.byID[id], h.Name), append(all.byMachine[machine], h.Name)
		}
	}
	return all
}

// Check makes every check that needs only the facts.
func (s *Site) Check(entry spec.Host) Findings {
	h := s.host(entry)
	if h.have.Access != facts.Reachable {
		return Findings{h.loginFailure()}
	}
	// More findings would be about what the other installation runs.
	found := s.traces(h)
	if found.Err() != nil {
		return found
	}
	_, noIPv6 := s.ipv6Of(h)
	found = slices.Concat(found, Platform(h.have.System), h.address(), noIPv6, s.machineID(h))
	if h.have.Fitness == nil {
		return found
	}
	fixable := slices.Concat(s.tools(h), s.cgroups(h), s.disks(h), h.memory(), s.clock(h), s.ports(h), s.routes(h),
		s.segment(h), s.mounts(h), h.modules(), s.virtualIP(h), s.units(h))
	if spec.IsNode(h.Roles) {
		fixable = slices.Concat(fixable, s.containerd(h), s.cni(h), s.resolver(h), s.mtu(h), s.fragments(h),
			s.firewall(h))
	}
	return append(found, fixable.unless(h.isNew() && Hooked(s.cluster, h.Roles), "a hook")...)
}

// Verdicts judges every host, given the outcomes of all their paths.
func (s *Site) Verdicts(paths []Path) []Verdict {
	of, closed := map[string][]Path{}, closedPorts(paths)
	for _, path := range paths {
		// A server that nobody reaches is at fault itself, and not each of its clients.
		if !path.outbound || !closed[endpoint{path.To, path.Port}] {
			of[path.subject()] = append(of[path.subject()], path)
		}
	}
	verdicts := make([]Verdict, len(s.cluster.Hosts))
	for i, entry := range s.cluster.Hosts {
		verdicts[i] = Verdict{
			Name: entry.Name, Address: entry.Address, Result: OK, Machine: s.host(entry).describe(),
			Findings: Findings{},
		}
		verdicts[i].Add(slices.Concat(s.Check(entry), s.Reach(entry, of[entry.Name]))...)
	}
	return verdicts
}

func (h host) describe() string {
	fitness := h.have.Fitness
	if fitness == nil {
		return ""
	}
	standing := "a member"
	if h.isNew() {
		standing = "no member"
	}
	return fmt.Sprintf("%s, %s of memory, cgroup v%d, %s",
		h.have.System.Arch, size(fitness.Memory), fitness.CgroupVersion, standing)
}

// loginFailure passes on SSH's own error, which ends with its remedy.
func (h host) loginFailure() Finding {
	finding := Finding{
		Login,
		Failed,
		cmp.Or(h.have.Problem, "it was not observed"),
		"check that the host is up, and its address and ssh settings",
	}
	if h.have.NoRoot {
		finding.Check = Sudo
	}
	if i := strings.LastIndex(finding.Problem, "; "); i >= 0 {
		finding.Problem, finding.Remedy = finding.Problem[:i], finding.Problem[i+2:]
	}
	return finding
}

// Trace names what another installation has left on a machine without a marker, if anything.
func Trace(cluster *spec.Cluster, entry spec.Host, have facts.Host) string {
	if have.Foreign == "" && have.Marker == nil && have.EtcdData && entry.Has(spec.RoleEtcd) {
		return "etcd data in " + cluster.DataDirs.Etcd
	}
	return have.Foreign
}

// traces knows the cluster only by its name. A pass has the state, and its guards go by the ID.
func (s *Site) traces(h host) (found Findings) {
	const vacate = "correct the address, or take the machine out of its cluster and clean it first"
	switch marker, trace := h.have.Marker, Trace(s.cluster, h.Host, h.have); {
	case trace != "":
		found.add(Traces, Failed, vacate, "it has %s", trace)
	case marker == nil:
	case marker.ClusterName != s.cluster.Name:
		found.add(Traces, Failed, vacate, "it is host %s of cluster %s (%s)",
			marker.Name, marker.ClusterName, marker.ClusterID)
	case marker.Name != h.Name:
		found.add(Traces, Warning, "correct the name or the address, or see in `keelson plan` whether it can "+
			"be renamed", "the machine is the member %s", marker.Name)
	}
	return found
}

func (h host) address() (found Findings) {
	if !slices.Contains(h.have.Addresses, h.InternalAddress) {
		found = append(found, NoAddress(h.InternalAddress, h.have))
	}
	return found
}

// NoAddress is the failure of a machine that lacks its internal address.
func NoAddress(address netip.Addr, have facts.Host) Finding {
	if !address.IsValid() {
		return Finding{Address, Failed, "the machine has no IPv4 address", "give it one that the other hosts can reach"}
	}
	problem := fmt.Sprintf("the machine has no address %s, only %v", address, have.Addresses)
	return Finding{Address, Failed, problem, "set internalAddress to the one that the cluster should use"}
}

func (s *Site) machineID(h host) (found Findings) {
	another := func(names []string) string {
		if i := slices.IndexFunc(names, func(name string) bool { return name != h.Name }); i >= 0 {
			return names[i]
		}
		return ""
	}
	all := s.census()
	if twin := another(all.byMachine[h.have.Identity()]); twin != "" {
		found.add(MachineID, Failed, "give one entry all the roles, or correct an address",
			"it is the same machine as %s, by its machine ID, boot ID and addresses", twin)
	} else if clone := another(all.byID[h.have.MachineID]); clone != "" {
		found.add(MachineID, Warning,
			"delete /etc/machine-id and /var/lib/dbus/machine-id, run systemd-machine-id-setup, and reboot",
			"it has the machine ID of %s, so the two may be given the same DHCP lease or MAC addresses", clone)
	}
	return found
}
