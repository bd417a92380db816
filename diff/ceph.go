package diff

import (
	"cmp"
	"maps"
	"slices"

	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// cephHost is how Ceph stands on one host, once the steps so far have run.
type cephHost struct {
	// Storage is the record of Keelson's work on it.
	state.Storage
	// daemons are those that need care. Without an OSD or a monitor, none do.
	daemons []facts.Daemon
	// bound are the OSDs whose disks go with the machine.
	bound []state.OSD
}

func (p *planner) ceph(name string) cephHost {
	c := cephHost{Storage: p.state.Cluster.Storage[name]}
	if !p.spec.Storage.Ceph.On() {
		return c
	}
	if daemons := p.in.Seen.Storage.DaemonsOn(name); !p.cephLeft[name] && slices.ContainsFunc(daemons, facts.Daemon.Vital) {
		c.daemons = daemons
	}
	// A purge that was cut short may have deleted their Deployments.
	c.bound = slices.Clone(c.Out)
	for _, osd := range facts.BoundOSDs(c.daemons) {
		if !slices.ContainsFunc(c.bound, osd.SameID) {
			c.bound = append(c.bound, osd)
		}
	}
	slices.SortFunc(c.bound, func(a, b state.OSD) int { return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), a.ID-b.ID) })
	return c
}

func (c cephHost) stores() bool { return len(c.daemons) > 0 || !c.IsZero() }

// parked reports whether Keelson has scaled its daemons down.
func (c cephHost) parked() bool { return len(c.Parked) > 0 }

// awaited reports whether its daemons have yet to be seen back at work.
func (c cephHost) awaited() bool { return len(c.Awaited) > 0 || c.Wiped }

func (c cephHost) runs(osd state.OSD) bool {
	return slices.ContainsFunc(c.daemons, func(d facts.Daemon) bool {
		other, isOSD := d.OSD()
		return isOSD && d.Ready && osd.SameID(other)
	})
}

func (c cephHost) hasOSDDown() bool {
	return slices.ContainsFunc(c.bound, func(osd state.OSD) bool { return !c.runs(osd) })
}

// shedsPods reports whether the commit takes the host's pods from it for good.
func (h *host) shedsPods() bool {
	return h.record.Node && (!spec.IsNode(h.wanted) || h.holdsRole(spec.RoleWorker) && !h.wants(spec.RoleWorker))
}

// handsOverOSDs reports whether a dead host's name goes to another machine.
// Its disks may have gone with it, so its OSDs are given the chance to come back there.
func (p *planner) handsOverOSDs(h *host) bool {
	return h.successor != nil && h.successor.name() == h.name() && p.dead(h)
}

// storageUnknown is an obstacle to disturbing a Node whose data cannot be seen.
func (p *planner) storageUnknown(h *host) obstacle {
	if problem := p.in.Seen.Storage.Problem(); problem != "" && h.record.Node {
		return waiting("what it stores is unknown (%s)", problem)
	}
	return obstacle{}
}

// storageBusy keeps to one storage host at a time. A dead one is down already.
// No host has its turn to lose its data in a plan that only repairs.
func (p *planner) storageBusy(h *host) obstacle {
	own := p.ceph(h.name())
	losesData := len(own.bound) > 0 && !p.handsOverOSDs(h) || len(p.in.Seen.Storage.VolumesOn(h.name())) > 0
	if p.in.RepairOnly && losesData && h.shedsPods() {
		return p.unapproved()
	}
	if len(own.daemons) == 0 || own.parked() || p.dead(h) {
		return obstacle{}
	}
	// Another host's wait for health cannot end while this one has an OSD down that is to go.
	inTheWay := h.shedsPods() && own.hasOSDDown()
	for _, name := range slices.Sorted(maps.Keys(p.state.Cluster.Storage)) {
		// Nothing but its removal ends the wait of a host that is to leave.
		other, leaves := p.ceph(name), slices.ContainsFunc(p.hosts, func(o *host) bool { return o.name() == name && o.shedsPods() })
		if name != h.name() && (other.parked() || other.awaited() && !leaves && !inTheWay) {
			return waiting("Ceph has yet to get over the work on %s", name)
		}
	}
	return obstacle{}
}

// betweenRoles keeps a storage host's old role until its new one has joined: with neither, it would lose its daemons.
func (p *planner) betweenRoles(h *host) obstacle {
	if lacks := p.lacks(h); len(lacks) > 0 && p.ceph(h.name()).stores() && !h.shedsPods() {
		return waiting("it stores data, and has not joined as %s yet", roleList(lacks))
	}
	return obstacle{}
}
