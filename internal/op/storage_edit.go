package op

import (
	"slices"

	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/state"
)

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
	return slices.DeleteFunc(slices.Clone(osds), func(osd state.OSD) bool {
		return slices.ContainsFunc(dropped, osd.SameID)
	})
}
