package diff

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/state"
)

// This file is Ceph's part of the disruption path:
//
//	a host that returns   ceph-stop, drain, act, release, ceph-start, ceph-wait
//	a host that leaves    ceph-out, ceph-stop, drain, ceph-purge, ceph-start, remove
//	a dead host           ceph-purge, remove

func (p *planner) carry(name string, edit op.StorageEdit) { p.state.Apply(edit.On(p.state, name)) }

// stopCeph scales a host's daemons to zero, ahead of its drain.
func (p *planner) stopCeph(h *host, work state.Work, down []facts.Daemon) *step.Step {
	daemons := p.ceph(h.name()).daemons
	if len(daemons) == 0 || !p.drainable(h) {
		return nil
	}
	s := p.emit(h, &step.Step{
		Op:     &op.CephStop{Down: down},
		Work:   work,
		Reason: "stop " + vitalNames(daemons) + " once Ceph is healthy and can spare them",
	}, p.chain, p.cephChain)
	p.carry(h.name(), op.Parking(daemons))
	return s
}

// startCeph puts back what was scaled down, and waits until Ceph is whole again.
func (p *planner) startCeph(h *host) {
	if p.ceph(h.name()).parked() {
		p.putBack(h, h.name(), &op.CephStart{MarkIn: true})
		p.awaitCeph(h)
	}
}

// putBack undoes what was done to a host's daemons. The host is nil when its name is all that is left of it.
func (p *planner) putBack(h *host, name string, how *op.CephStart) {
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
	p.cephChain = p.emit(h, &step.Step{
		Op:     how,
		Target: op.Target{Host: name},
		Work:   state.WorkStorage,
		Reason: strings.Join(parts, "; "),
	})
}

func (p *planner) awaitCeph(h *host) {
	if p.spec.Storage.Ceph.On() && p.ceph(h.name()).awaited() {
		p.cephChain = p.emit(h, &step.Step{
			Op:     &op.CephWait{},
			Work:   state.WorkStorage,
			Reason: "wait for its daemons, and for Ceph to be healthy",
		}, p.cephChain)
	}
}

// vacate takes a leaving host's data and pods off it, and returns the first step of that.
func (p *planner) vacate(h *host, drain func() *step.Step) (first *step.Step) {
	name, before := h.name(), p.ceph(h.name())
	if !before.stores() || p.handsOverOSDs(h) {
		return drain()
	}
	osds := before.bound
	var down []facts.Daemon
	if before.hasOSDDown() {
		// Ceph will not be healthy until such hosts have gone.
		down = p.doomedAndDown()
	}
	if len(osds) > 0 && !p.dead(h) {
		first = p.emit(h, &step.Step{
			Op:     &op.CephOut{OSDs: osds, Down: down},
			Work:   state.WorkRemove,
			Reason: "mark " + osdNames(osds) + " out, and wait for Ceph to move the data",
		}, p.chain, p.cephChain)
		p.carry(name, op.MarkingOut(osds))
	}
	first = cmp.Or(first, p.stopCeph(h, state.WorkRemove, down), drain())
	if len(osds) > 0 {
		first = cmp.Or(first, p.purge(h, name, state.WorkRemove, &op.CephPurge{OSDs: osds, ForGood: true}))
	}
	if p.ceph(name).parked() {
		p.putBack(h, name, &op.CephStart{ForGood: true})
	}
	p.cephLeft[name] = true
	return first
}

func (p *planner) purge(h *host, name string, work state.Work, what *op.CephPurge) *step.Step {
	// The guard must see every purge, whatever has led to it.
	what.Down, p.doomed[name] = slices.Concat(p.in.Seen.Storage.DaemonsOn(name), p.doomedAndDown()), what.OSDs
	p.cephChain = p.emit(h, &step.Step{
		Op:     what,
		Target: op.Target{Host: name},
		Work:   work,
		Reason: "purge " + osdNames(what.OSDs) + " once Ceph says that no data would be lost",
	}, p.chain, p.cephChain)
	return p.cephChain
}

// doomedAndDown lists the daemons that do not run on the hosts whose OSDs are to be purged.
func (p *planner) doomedAndDown() (down []facts.Daemon) {
	for _, name := range slices.Sorted(maps.Keys(p.doomed)) {
		down = append(down, p.in.Seen.Storage.DaemonsOn(name)...)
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
