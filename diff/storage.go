package diff

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// This file is Ceph's part of the disruption path:
//
//	a host that returns   ceph-stop, drain, act, release, ceph-start, ceph-wait
//	a host that leaves    ceph-out, ceph-stop, drain, ceph-purge, ceph-start, remove
//	a dead host           ceph-purge, remove

// daemons lists the Ceph daemons that need care on a Node. Without an OSD or a monitor, none do.
func (p *planner) daemons(name string) []facts.Daemon {
	daemons := p.in.Seen.Storage.Daemons[name]
	if !p.spec.Storage.Ceph.On() || p.cephLeft[name] || !slices.ContainsFunc(daemons, facts.Daemon.Vital) {
		return nil
	}
	return daemons
}

func (p *planner) storesCeph(h *host) bool {
	return len(p.daemons(h.name())) > 0 || !p.state.Cluster.Storage[h.name()].IsZero()
}

// boundOSDs lists the OSDs whose disks go with the machine.
func (p *planner) boundOSDs(name string) (osds []state.OSD) {
	if p.spec.Storage.Ceph.On() {
		// A purge that was cut short may have deleted their Deployments.
		osds = slices.Clone(p.state.Cluster.Storage[name].Out)
	}
	for _, osd := range facts.BoundOSDs(p.daemons(name)) {
		if !slices.ContainsFunc(osds, osd.SameID) {
			osds = append(osds, osd)
		}
	}
	slices.SortFunc(osds, func(a, b state.OSD) int { return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), a.ID-b.ID) })
	return osds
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
	if problem := p.in.Seen.Storage.Problem; problem != "" && h.record.Node {
		return waiting("what it stores is unknown (%s)", problem)
	}
	return obstacle{}
}

// storageBusy keeps to one storage host at a time. A dead one is down already.
func (p *planner) storageBusy(h *host) obstacle {
	if len(p.daemons(h.name())) == 0 || p.dead(h) {
		return obstacle{}
	}
	work := p.state.Cluster.Storage
	if own := work[h.name()]; len(own.Parked) > 0 {
		return obstacle{}
	}
	// Another host's wait for health cannot end while this one has an OSD down that is to go.
	inTheWay := h.shedsPods() && p.hasOSDDown(h.name())
	for _, name := range slices.Sorted(maps.Keys(work)) {
		// Nothing but its removal ends the wait of a host that is to leave.
		other, leaves := work[name], slices.ContainsFunc(p.hosts, func(o *host) bool { return o.name() == name && o.shedsPods() })
		awaited := (len(other.Awaited) > 0 || other.Wiped) && !leaves && !inTheWay
		if name != h.name() && (len(other.Parked) > 0 || awaited) {
			return waiting("Ceph has yet to get over the work on %s", name)
		}
	}
	return obstacle{}
}

// betweenRoles keeps a storage host's old role until its new one has joined: with neither, it would lose its daemons.
func (p *planner) betweenRoles(h *host) obstacle {
	if lacks := p.lacks(h); len(lacks) > 0 && p.storesCeph(h) && !h.shedsPods() {
		return waiting("it stores data, and has not joined as %s yet", roleList(lacks))
	}
	return obstacle{}
}

// emitCeph adds a step on Ceph. The host is nil when its name is all that is left of it.
func (p *planner) emitCeph(h *host, name string, s *step.Step, needs ...*step.Step) *step.Step {
	s.Host = name
	return p.emit(h, s, needs...)
}

func (p *planner) carry(name string, edit step.StorageEdit) { p.state.Apply(edit.On(p.state, name)) }

// stopCeph scales a host's daemons to zero, ahead of its drain.
func (p *planner) stopCeph(h *host, work state.Work, down []facts.Daemon) *step.Step {
	daemons := p.daemons(h.name())
	if len(daemons) == 0 || !p.drainable(h) {
		return nil
	}
	s := p.emit(h, &step.Step{
		Action: step.CephStop, Work: work, Ceph: step.Ceph{Down: down},
		Reason: "stop " + vitalNames(daemons) + " once Ceph is healthy and can spare them",
	}, p.chain, p.cephChain)
	p.carry(h.name(), step.Parking(daemons))
	return s
}

// startCeph puts back what was scaled down, and waits until Ceph is whole again.
func (p *planner) startCeph(h *host) {
	if len(p.state.Cluster.Storage[h.name()].Parked) > 0 {
		p.putBack(h, h.name(), step.Ceph{MarkIn: true})
		p.awaitCeph(h)
	}
}

func (p *planner) putBack(h *host, name string, how step.Ceph) {
	work := p.state.Cluster.Storage[name]
	var parts []string
	switch {
	case len(work.Parked) == 0:
	case how.ForGood:
		parts = append(parts, "hand its Deployments back to Rook, which fails a monitor over")
	default:
		parts = append(parts, "scale its Deployments up again, and hand them back to Rook")
	}
	if how.MarkIn && len(work.Out) > 0 {
		parts = append(parts, "mark "+osdNames(work.Out)+" in again")
	}
	p.cephChain = p.emitCeph(h, name, &step.Step{Action: step.CephStart, Work: state.WorkStorage, Reason: strings.Join(parts, "; "), Ceph: how})
}

func (p *planner) awaitCeph(h *host) {
	if work := p.state.Cluster.Storage[h.name()]; p.spec.Storage.Ceph.On() && (len(work.Awaited) > 0 || work.Wiped) {
		p.cephChain = p.emit(h, &step.Step{Action: step.CephWait, Work: state.WorkStorage, Reason: "wait for its daemons, and for Ceph to be healthy"}, p.cephChain)
	}
}

// vacate takes a leaving host's data and pods off it, and returns the first step of that.
func (p *planner) vacate(h *host, drain func() *step.Step) (first *step.Step) {
	if !p.storesCeph(h) || p.handsOverOSDs(h) {
		return drain()
	}
	name, osds := h.name(), p.boundOSDs(h.name())
	var down []facts.Daemon
	if p.hasOSDDown(name) {
		// Ceph will not be healthy until such hosts have gone.
		down = p.doomedAndDown()
	}
	if len(osds) > 0 && !p.dead(h) {
		first = p.emit(h, &step.Step{
			Action: step.CephOut, Work: state.WorkRemove, Ceph: step.Ceph{OSDs: osds, Down: down},
			Reason: "mark " + osdNames(osds) + " out, and wait for Ceph to move the data",
		}, p.chain, p.cephChain)
		p.carry(name, step.MarkingOut(osds))
	}
	first = cmp.Or(first, p.stopCeph(h, state.WorkRemove, down), drain())
	if len(osds) > 0 {
		first = cmp.Or(first, p.purge(h, name, state.WorkRemove, step.Ceph{OSDs: osds, ForGood: true}))
	}
	if len(p.state.Cluster.Storage[name].Parked) > 0 {
		p.putBack(h, name, step.Ceph{ForGood: true})
	}
	p.cephLeft[name] = true
	return first
}

func (p *planner) purge(h *host, name string, work state.Work, what step.Ceph) *step.Step {
	// The guard must see every purge, whatever has led to it.
	what.Down, p.doomed[name] = slices.Concat(p.in.Seen.Storage.Daemons[name], p.doomedAndDown()), what.OSDs
	p.cephChain = p.emitCeph(h, name, &step.Step{
		Action: step.CephPurge, Work: work, Ceph: what, Reason: "purge " + osdNames(what.OSDs) + " once Ceph says that no data would be lost",
	}, p.chain, p.cephChain)
	return p.cephChain
}

// doomedAndDown lists the daemons that do not run on the hosts whose OSDs are to be purged.
func (p *planner) doomedAndDown() (down []facts.Daemon) {
	for _, name := range slices.Sorted(maps.Keys(p.doomed)) {
		down = append(down, p.in.Seen.Storage.Daemons[name]...)
	}
	return slices.DeleteFunc(down, func(d facts.Daemon) bool { return d.Ready })
}

func vitalNames(daemons []facts.Daemon) string {
	var names []string
	for _, d := range daemons {
		if d.Vital() {
			names = append(names, d.String())
		}
	}
	return strings.Join(names, ", ")
}

func osdNames(osds []state.OSD) string {
	names := make([]string, len(osds))
	for i, osd := range osds {
		names[i] = osd.String()
	}
	return strings.Join(names, ", ")
}
