package diff_test

import (
	"maps"
	"net/netip"
	"slices"
	"strconv"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// world is a model of machines, etcd and Kubernetes. It shares the rendering of
// components with the planner and nothing else: it does its own quorum sums.
type world struct {
	machines map[string]*machine
	members  []*member
	lastID   uint64
	// id is the cluster whose keys the API servers trust.
	id string
	// founding tells the present etcd cluster from every other.
	founding string
	nodes    map[string]facts.Node
	addonModel
	daemons   []*daemon
	cephError bool
	snapshots int
	pods      map[string]facts.Pods
	volumes   map[string][]string
	space     space
	blindness blindness
	segment   segment
	// blockedWays are those by which the network carries no packet.
	blockedWays []state.Way
	// gate is nil while the other plugin's agent may run on every Node.
	gate *op.GatePlugin
}

type machine struct {
	address netip.Addr
	// spare is a second address, on which nothing runs.
	spare             netip.Addr
	disk              facts.Host
	off, noSSH        bool
	boots, installs   int
	alwaysNeedsReboot bool
	// data is the ID of the member whose data it has.
	data uint64
	// oldData is set when that comes from a disk that was put back, and lostLog when etcd's journal says so.
	oldData, lostLog bool
	// quota is the one that its etcd runs with.
	quota int64
	// aside is the number of the first snapshot that is newer than the etcd data that it has moved aside, or 0.
	aside int
	// bound is the address that each component was set up for. At another, etcd and the kubelet cannot start.
	bound map[component.Name]netip.Addr
	// etcd is whom its API server asks, and api whom its proxy does.
	etcd, api []component.Server
	// peers are those that its keepalived sends to.
	peers []netip.Addr
	// otherPlugin is what it has of another network plugin.
	otherPlugin otherPlugin
	// joined holds the roles whose join was verified, and that no commit has begun to take.
	joined map[spec.Role]bool
	old    oldInstall
}

type member struct {
	id uint64
	// host is set where the name need not be the host's.
	name, host       string
	peer             netip.Addr
	learner, started bool
}

func newWorld() *world {
	return &world{
		machines:   map[string]*machine{},
		nodes:      map[string]facts.Node{},
		addonModel: newAddonModel(),
		volumes:    map[string][]string{},
	}
}

// at gives the machine at an address. One that was never mentioned is blank.
func (w *world) at(address string) *machine {
	if w.machines[address] == nil {
		m := &machine{address: netip.MustParseAddr(address)}
		m.reinstall()
		w.machines[address] = m
	}
	return w.machines[address]
}

func (w *world) move(from, to string) {
	m := w.at(from)
	delete(w.machines, from)
	w.at(from).off = true
	m.address, w.machines[to] = netip.MustParseAddr(to), m
}

func (m *machine) reinstall() {
	m.disk = facts.NewHost()
	m.disk.System = facts.System{
		Arch:       "amd64",
		Family:     facts.Debian,
		Systemd:    true,
		Runc:       true,
		CNIDir:     "/usr/lib/cni",
		Containerd: spec.Version{Major: 1, Minor: 7},
	}
	component.SettlePackages(&spec.Cluster{}, component.Machine{Roles: spec.Roles()}, &m.disk)
	m.data = 0
	m.bound = map[component.Name]netip.Addr{}
	m.joined = map[spec.Role]bool{}
	m.old = oldInstall{}
	m.otherPlugin = otherPlugin{}
	m.etcd = nil
	m.api = nil
	m.oldData, m.lostLog = false, false
	m.boots++
	m.installs++
}

func (m *machine) loseData() {
	m.data, m.oldData, m.lostLog = 0, false, false
	delete(m.joined, spec.RoleEtcd)
}

func (m *machine) reachable() bool { return !m.off && !m.noSSH }

func (m *machine) runs(name component.Name) bool {
	if name == component.Etcd && m.oldData {
		return false
	}
	if m.old.runs(name) {
		return !m.off
	}
	binds := name == component.Etcd || name == component.Kubelet
	return !m.off && m.disk.Units[name.Unit()].Running && (!binds || m.bound[name] == m.address)
}

func (m *machine) stop(name component.Name) {
	if m.old.live() {
		m.old.crashed = name
	}
	if unit, installed := m.disk.Units[name.Unit()]; installed {
		unit.Running = false
		m.disk.Units[name.Unit()] = unit
	}
}

// boot starts every unit. A kubelet registers its Node when it starts.
func (w *world) boot(m *machine) {
	m.off, m.old.crashed = false, ""
	m.boots++
	m.disk.RebootRequired = m.alwaysNeedsReboot
	for name, unit := range m.disk.Units {
		unit.Running = unit.Enabled && !unit.Masked
		m.disk.Units[name] = unit
	}
	if !w.reports(m) {
		return
	}
	if _, registered := w.nodes[m.nodeName()]; !registered {
		w.nodes[m.nodeName()] = facts.Node{}
	}
}

// memberOn is the member that runs on a machine, if one does.
func (w *world) memberOn(m *machine) *member {
	i := slices.IndexFunc(w.members, func(e *member) bool { return e.id == m.data })
	if i >= 0 && m.runs(component.Etcd) {
		return w.members[i]
	}
	return nil
}

func (w *world) memberFor(host spec.Host) *member {
	for _, e := range w.members {
		if e.name == host.Name || e.host == host.Name || e.name == "" && e.peer == host.InternalAddress {
			return e
		}
	}
	return nil
}

func (w *world) alive(e *member) bool {
	for _, m := range w.machines {
		if m.data == e.id && m.runs(component.Etcd) {
			return true
		}
	}
	return false
}

// votes counts the voters but one, and those of them that are alive.
func (w *world) votes(except *member) (alive, voters int) {
	for _, e := range w.members {
		if !e.learner && e != except {
			voters++
			if w.alive(e) {
				alive++
			}
		}
	}
	return alive, voters
}

func (w *world) quorate() bool {
	alive, voters := w.votes(nil)
	return 2*alive > voters
}

func (w *world) addMember(name string, peer netip.Addr) *member {
	w.lastID++
	w.members = append(w.members, &member{id: w.lastID, name: name, peer: peer})
	return w.members[len(w.members)-1]
}

func (w *world) servesAPI(m *machine) bool {
	if m.old.live() {
		// kubeadm's ask only their own host's member.
		return m.runs(component.APIServer) && w.quorate() && (m.data == 0 || w.memberOn(m) != nil)
	}
	return m.runs(component.APIServer) && w.quorate() && slices.ContainsFunc(m.etcd, func(s component.Server) bool {
		e := w.memberOn(w.at(s.Address.String()))
		return e != nil && !e.learner
	})
}

func (w *world) apiUp() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(w.machines)), w.servesAPI)
}

// reports says whether the machine's kubelet gets through to an API server.
func (w *world) reports(m *machine) bool {
	if m.old.live() {
		return m.runs(component.Kubelet) && w.apiUp()
	}
	return m.runs(component.Kubelet) && m.runs(component.Proxy) && m.disk.Marker != nil &&
		m.disk.Marker.ClusterID == w.id &&
		slices.ContainsFunc(m.api, func(s component.Server) bool { return w.servesAPI(w.at(s.Address.String())) })
}

func (w *world) observe() facts.Observation {
	seen := facts.Observation{
		Hosts: map[facts.Endpoint]facts.Host{}, Etcd: w.observeEtcd(), APIProblem: "connection refused",
	}
	ready := map[string]bool{}
	for address, m := range maps.Clone(w.machines) {
		seen.Hosts[facts.Endpoint{Address: address}] = w.probe(m)
		if w.reports(m) {
			ready[m.nodeName()] = true
		}
	}
	if w.apiUp() {
		seen.Nodes = map[string]facts.Node{}
		seen.APIProblem = ""
		w.observeAddons(&seen)
		seen.Storage, seen.Pods = w.observeStorage(), map[string]facts.Observed[facts.Pods]{}
		for name, node := range w.nodes {
			node.Ready, node.Silent = ready[name], !ready[name]
			if node.Silent {
				node.Problem = "the kubelet stopped reporting"
			}
			seen.Nodes[name], seen.Pods[name] = node, facts.Known(w.pods[name])
		}
	}
	w.measure(&seen.Etcd)
	return w.blindness.obscure(seen)
}

func (w *world) probe(m *machine) facts.Host {
	if !m.reachable() {
		return facts.Host{Problem: "no route to host"}
	}
	host := m.disk
	host.Addresses = []netip.Addr{m.address}
	if m.spare.IsValid() {
		host.Addresses = append(host.Addresses, m.spare)
	}
	host.IPv6 = ipv6Of(m.address)
	host.BootID = strconv.Itoa(m.boots)
	host.EtcdData = m.data != 0
	host.EtcdLostLog = m.lostLog
	host.Floating = w.floating(m)
	host.Units, host.Unhealthy = maps.Clone(host.Units), map[string]string{}
	for _, name := range []component.Name{component.Etcd, component.APIServer, component.Kubelet} {
		unit := host.Units[name.Unit()]
		if unit.Running && (!m.runs(name) || name == component.Etcd && w.memberOn(m) == nil) {
			unit.Running = false
			host.Units[name.Unit()] = unit
		}
	}
	if m.old.live() && host.Marker == nil {
		host.Foreign = "/etc/kubernetes/kubelet.conf, from another installer"
	}
	oldServer := slices.Contains(m.old.components, component.APIServer) &&
		(m.old.live() || !m.runs(component.APIServer))
	if (m.runs(component.APIServer) || oldServer) && !w.servesAPI(m) {
		host.Unhealthy[string(component.APIServer)] = "etcd does not answer"
	}
	return host
}

func (w *world) observeEtcd() facts.Etcd {
	if !slices.ContainsFunc(w.members, func(e *member) bool { return !e.learner && w.alive(e) }) {
		return facts.Etcd{Quorum: facts.Known(false), Problem: "no etcd member answers"}
	}
	etcd := facts.Etcd{Quorum: facts.Known(w.quorate())}
	led := false
	for _, e := range w.members {
		seen := facts.Member{
			ID:      e.id,
			Name:    e.name,
			PeerURL: facts.PeerURL(e.peer),
			Learner: e.learner,
			Healthy: w.alive(e) && (etcd.HasQuorum() || e.learner),
		}
		if w.alive(e) {
			seen.Version = spec.DefaultEtcdVersion()
		}
		if !seen.Healthy {
			seen.Problem = "it does not answer"
		}
		seen.Leader = seen.Healthy && !e.learner && !led
		led = led || seen.Leader
		etcd.Members = append(etcd.Members, seen)
	}
	return etcd
}
