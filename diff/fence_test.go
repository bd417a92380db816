package diff_test

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"keelson.dev/keelson/diff"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/fence"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// stateCopy is the state as someone has kept it.
type stateCopy struct {
	state *state.State
	keys  *pki.Keys
	// issued holds the nonce of every epoch in its past. The model keeps this apart from the state's own list.
	issued map[string]bool
}

func (c *cluster) copyState() stateCopy {
	copied := *c.state
	copied.Hosts = maps.Clone(copied.Hosts)
	return stateCopy{&copied, c.keys, maps.Clone(c.issued)}
}

// useState goes on with another copy, and returns the one that was in use.
func (c *cluster) useState(other stateCopy) stateCopy {
	was := c.copyState()
	c.state = other.state
	c.keys = other.keys
	c.issued = other.issued
	return was
}

// look is an observation as the executor makes it: of the machines that the commit or the state names.
func (c *cluster) look(target *spec.Cluster) facts.Observation {
	named := map[string]bool{}
	for _, host := range target.Hosts {
		named[host.Address] = true
	}
	for _, record := range c.state.Hosts {
		named[record.Entry.Address] = named[record.Entry.Address] || record.Claimed
	}
	for _, cleanup := range c.state.Cluster.Cleanups {
		named[cleanup.Host.Address] = true
	}
	for _, leftover := range c.state.Cluster.Leftovers {
		named[leftover.Host.Address] = true
	}
	seen := c.observe()
	seen.Etcd = seen.Etcd.ByHost(slices.Collect(maps.Values(c.state.Hosts)))
	maps.DeleteFunc(seen.Hosts, func(at facts.Endpoint, _ facts.Host) bool { return !named[at.Address] })
	for _, at := range fence.Rewound(c.state, seen.Hosts) {
		have := seen.Hosts[at]
		have.Rewound = true
		seen.Hosts[at] = have
	}
	c.seen = seen.Hosts
	return seen
}

// judgeFence compares a plan with what the hosts that answer have heard.
func (c *cluster) judgeFence(plan *diff.Plan) error {
	overtaken := ""
	for _, have := range c.seen {
		if have.Marker != nil && have.Marker.ClusterID == c.state.Cluster.ID && have.Epoch.Serial > 0 &&
			!c.issued[have.Epoch.Nonce] {
			overtaken = max(overtaken, have.Marker.Name)
		}
	}
	refused := slices.ContainsFunc(plan.Refusals, func(r state.Refusal) bool { return r.Guard == fence.StaleState })
	switch {
	case overtaken != "" && (!refused || len(plan.Steps) > 0 || !plan.Intent.IsZero()):
		return fenceBreach("it goes on although " + overtaken + " has heard from another copy of the state")
	case overtaken == "" && refused:
		return fenceBreach("it takes the current state for an old one")
	}
	return nil
}

type fenceBreach string

func (b fenceBreach) Error() string { return string(b) }

// advanceEpoch is what a pass does before a plan's steps and, sealing, when it ends.
func (c *cluster) advanceEpoch(seal bool) {
	machines := fence.Machines{}
	for at, have := range c.seen {
		if m := c.at(at.Address); m.reachable() && have.Access == facts.Reachable {
			have.Marker = m.disk.Marker
			machines[at] = have
		}
	}
	witnesses := fence.Witnesses(c.state, machines)
	if seal && (len(witnesses) == 0 || !c.state.Cluster.Phase.Exists()) {
		return
	}
	if !seal || !c.state.Fence.Sealed {
		c.nonces++
		next := c.state.Fence.Next(state.Epoch{
			Nonce: "n" + strconv.Itoa(c.nonces), Time: c.now, State: "/var/lib/keelson", Machine: "runner",
		})
		next.Sealed, c.issued[next.Epoch.Nonce] = seal, true
		c.state.Apply(state.Change{Fence: &next})
	}
	for _, name := range witnesses {
		c.at(c.state.Hosts[name].Entry.Address).disk.Epoch = c.state.Fence.Epoch
	}
	c.state.Apply(c.state.Reach(witnesses))
}

// takeEpoch is the check with which each script on a host begins.
func (c *cluster) takeEpoch(m *machine) error {
	if m.disk.Epoch.Supersedes(c.state.Fence.Epoch) {
		return fmt.Errorf("it holds epoch %d", m.disk.Epoch.Serial)
	}
	m.disk.Epoch = c.state.Fence.Epoch
	return nil
}

func (m *machine) copyDisk() *machine {
	copied := *m
	copied.disk = m.disk.Clone()
	copied.bound = maps.Clone(m.bound)
	copied.joined = maps.Clone(m.joined)
	return &copied
}

// rewind puts a machine's disk back to a copy. Its member then crashes until it is the best that is left.
func (c *cluster) rewind(m *machine, earlier *machine) {
	now := *m
	*m = *earlier.copyDisk()
	m.address = now.address
	m.off = now.off
	m.noSSH = now.noSSH
	m.boots = now.boots + 1
	m.installs = now.installs
	m.joined, m.oldData = now.joined, m.data != 0
	delete(m.joined, spec.RoleEtcd)
	if marker := m.disk.Marker; marker != nil {
		m.lostLog = m.oldData && m.disk.Epoch.Serial >= c.state.Fence.Reached[marker.Name]
	}
}

// startOldData judges the start of a member whose disk was put back.
func (c *cluster) startOldData(m *machine, names []component.Name) error {
	if !m.oldData || !slices.Contains(names, component.Etcd) {
		return nil
	}
	for _, e := range c.members {
		for at := range c.seen {
			other := c.at(at.Address)
			if other.data == e.id && !other.oldData && !e.learner &&
				c.state.Hosts[e.name].Roles[spec.RoleEtcd].Serves() {
				return breach("it starts a member on an old disk, while " + e.name + " has newer data")
			}
		}
	}
	m.oldData, m.lostLog = false, false
	return nil
}

// copyEvent is a scenario's command for copies of the state and of disks.
func (s *scenario) copyEvent(verb, first, more string) bool {
	switch verb {
	case "copy-state":
		s.states[first] = s.copyState()
	case "use-state":
		s.useState(s.states[first])
	case "pause":
		s.state.Apply(state.Change{Cluster: new(s.state.Cluster)})
		s.state.Cluster.Paused = &state.Pause{Since: s.now}
	case "recovered":
		accepted := *s.state.Accepted
		accepted.Recovered, s.state.Accepted = true, &accepted
	case "copy-disk":
		s.disks[first] = s.at(addressOf(first)).copyDisk()
	case "rewind":
		s.rewind(s.at(addressOf(first)), s.disks[first])
	case "clone":
		clone := s.at(addressOf(first)).copyDisk()
		clone.address = s.at(addressOf(more)).address
		s.machines[addressOf(more)] = clone
	default:
		return false
	}
	return true
}
