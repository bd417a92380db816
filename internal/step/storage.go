package step

import (
	"slices"

	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/state"
)

// Ceph says what a step has to do with Rook's daemons.
type Ceph struct {
	// OSDs are those that CephOut empties, or that CephPurge purges.
	OSDs []state.OSD
	// Down are daemons that are to go, and do not run. The warnings that their absence causes hold up nothing.
	Down []facts.Daemon
	// ForGood is set when the host leaves, so that its daemons are not waited for.
	ForGood bool
	// MarkIn is set when CephStart also takes back the OSDs that were marked out.
	MarkIn bool
	// Wiped is set when a name that has OSDs may be left without their disks: it passes to a blank machine, or its former one is cleaned.
	Wiped bool
	// Ignored is set on the Drain of a rollback, which no step on Ceph precedes.
	Ignored bool
}

// StorageEdit changes the record of a host's unfinished work on Ceph.
type StorageEdit func(*state.Storage)

// On gives the edit as a change to a state.
func (edit StorageEdit) On(current *state.State, host string) state.Change {
	work := current.Cluster.Storage[host]
	edit(&work)
	cluster := current.Cluster.WithStorage(host, work)
	return state.Change{Cluster: &cluster}
}

// Parking records daemons before they are scaled down. What was recorded first is what is put back.
func Parking(daemons []facts.Daemon) StorageEdit {
	return func(work *state.Storage) {
		for _, d := range daemons {
			same := func(recorded state.Deployment) bool { return recorded.UID == d.UID }
			if !slices.ContainsFunc(work.Parked, same) {
				work.Parked = append(slices.Clip(work.Parked), state.Deployment{
					Namespace: d.Namespace, Name: d.Name, UID: d.UID, Replicas: d.Replicas, Fenced: d.Fenced,
					Ready: d.Ready || d.Parked || slices.ContainsFunc(work.Awaited, same),
				})
			}
		}
		work.Awaited = nil
	}
}

// MarkingOut records OSDs before they are marked out.
func MarkingOut(osds []state.OSD) StorageEdit {
	return func(work *state.Storage) { work.Out = slices.Concat(work.Out, except(osds, work.Out)) }
}

// MarkedIn records that these OSDs are no longer out by Keelson's doing.
func MarkedIn(osds []state.OSD) StorageEdit {
	return func(work *state.Storage) { work.Out = except(work.Out, osds) }
}

// Losing records the OSDs that have not come back to a wiped host.
func Losing(osds []state.OSD) StorageEdit {
	return func(work *state.Storage) { work.Lost = osds }
}

func except(osds, dropped []state.OSD) []state.OSD {
	return slices.DeleteFunc(slices.Clone(osds), func(osd state.OSD) bool { return slices.ContainsFunc(dropped, osd.SameID) })
}

// storageDone is the outcome of a step on Ceph, or nil for any other step.
func (s *Step) storageDone() StorageEdit {
	switch s.Action {
	case CephStart:
		return func(work *state.Storage) {
			ran := slices.DeleteFunc(slices.Clone(work.Parked), func(d state.Deployment) bool { return !d.Ready })
			if work.Parked, work.Awaited = nil, slices.Concat(work.Awaited, ran); s.Ceph.ForGood {
				work.Awaited = nil
			}
			if s.Ceph.MarkIn {
				work.Out = nil
			}
		}
	case CephWait:
		return func(work *state.Storage) { work.Awaited, work.Wiped, work.Lost = nil, false, nil }
	case CephPurge:
		return func(work *state.Storage) {
			work.Out, work.Lost, work.Wiped = except(work.Out, s.Ceph.OSDs), except(work.Lost, s.Ceph.OSDs), work.Wiped && !s.Ceph.ForGood
		}
	}
	return nil
}
