// Package storage plans the work on Rook's Ceph around a host that is disturbed or leaves.
package storage

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/state"
)

// This file is Ceph's part of the disruption path:
//
//	a host that returns   ceph-stop, drain, act, uncordon, ceph-start, ceph-wait
//	a host that leaves    ceph-out, ceph-stop, drain, ceph-purge, ceph-start, remove
//	a dead host           ceph-purge, remove

func carry(b *graph.Builder, name string, edit op.StorageEdit) { b.State.Apply(edit.On(b.State, name)) }

// StopCeph scales a host's daemons to zero, ahead of its drain.
func StopCeph(b *graph.Builder, h *world.Host, work state.Work, down []facts.Daemon) *step.Step {
	daemons := b.Ceph(h.Name()).Daemons
	if len(daemons) == 0 || !b.Drainable(h) {
		return nil
	}
	s := b.Emit(h, &step.Step{
		Op:     &op.CephStop{Down: down},
		Work:   work,
		Reason: "stop " + vitalNames(daemons) + " once Ceph is healthy and can spare them",
	}, b.Chain, b.CephChain)
	carry(b, h.Name(), op.Parking(daemons))
	return s
}

// StartCeph puts back what was scaled down, and waits until Ceph is whole again.
func StartCeph(b *graph.Builder, h *world.Host) {
	if b.Ceph(h.Name()).IsParked() {
		putBack(b, h, h.Name(), &op.CephStart{MarkIn: true})
		awaitCeph(b, h)
	}
}

// putBack undoes what was done to a host's daemons. The host is nil when its name is all that is left of it.
func putBack(b *graph.Builder, h *world.Host, name string, how *op.CephStart) {
	work := b.State.Cluster.Storage[name]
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
	b.CephChain = b.Emit(h, &step.Step{
		Op:     how,
		Target: op.Target{Host: name},
		Work:   state.WorkStorage,
		Reason: strings.Join(parts, "; "),
	})
}

func awaitCeph(b *graph.Builder, h *world.Host) {
	if b.Spec.Storage.Ceph.On() && b.Ceph(h.Name()).IsAwaited() {
		b.CephChain = b.Emit(h, &step.Step{
			Op:     &op.CephWait{},
			Work:   state.WorkStorage,
			Reason: "wait for its daemons, and for Ceph to be healthy",
		}, b.CephChain)
	}
}

// Vacate takes a leaving host's data and pods off it, and returns the first step of that.
func Vacate(b *graph.Builder, h *world.Host, drain func() *step.Step) (first *step.Step) {
	name, before := h.Name(), b.Ceph(h.Name())
	if !before.Stores() || b.HandsOverOSDs(h) {
		return drain()
	}
	osds := before.Bound
	var down []facts.Daemon
	if before.HasOSDDown() {
		// Ceph will not be healthy until such hosts have gone.
		down = downAndToPurge(b)
	}
	if len(osds) > 0 && !b.Dead(h) {
		first = b.Emit(h, &step.Step{
			Op:     &op.CephOut{OSDs: osds, Down: down},
			Work:   state.WorkRemove,
			Reason: "mark " + osdNames(osds) + " out, and wait for Ceph to move the data",
		}, b.Chain, b.CephChain)
		carry(b, name, op.MarkingOut(osds))
	}
	first = cmp.Or(first, StopCeph(b, h, state.WorkRemove, down), drain())
	if len(osds) > 0 {
		first = cmp.Or(first, purge(b, h, name, state.WorkRemove, &op.CephPurge{OSDs: osds, ForGood: true}))
	}
	if b.Ceph(name).IsParked() {
		putBack(b, h, name, &op.CephStart{ForGood: true})
	}
	b.CephLeft[name] = true
	return first
}

func purge(b *graph.Builder, h *world.Host, name string, work state.Work, what *op.CephPurge) *step.Step {
	// The guard must see every purge, whatever has led to it.
	what.Down, b.ToPurge[name] = slices.Concat(b.In.Seen.Storage.DaemonsOn(name), downAndToPurge(b)), what.OSDs
	b.CephChain = b.Emit(h, &step.Step{
		Op:     what,
		Target: op.Target{Host: name},
		Work:   work,
		Reason: "purge " + osdNames(what.OSDs) + " once Ceph says that no data would be lost",
	}, b.Chain, b.CephChain)
	return b.CephChain
}

// downAndToPurge lists the daemons that do not run on the hosts whose OSDs are to be purged.
func downAndToPurge(b *graph.Builder) (down []facts.Daemon) {
	for _, name := range slices.Sorted(maps.Keys(b.ToPurge)) {
		down = append(down, b.In.Seen.Storage.DaemonsOn(name)...)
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
