package world

import (
	"cmp"
	"slices"

	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/state"
)

// CephHost is how Ceph stands on one host, once the steps so far have run.
type CephHost struct {
	// Storage is the record of Keelson's work on it.
	state.Storage
	// Daemons are those that need care. Without an OSD or a monitor, none do.
	Daemons []facts.Daemon
	// Bound are the OSDs whose disks go with the machine.
	Bound []state.OSD
}

// Ceph says what Ceph has on a host.
func (w *World) Ceph(name string) CephHost {
	c := CephHost{Storage: w.State.Cluster.Storage[name]}
	if !w.Spec.Storage.Ceph.On() {
		return c
	}
	daemons := w.In.Seen.Storage.DaemonsOn(name)
	if !w.CephLeft[name] && slices.ContainsFunc(daemons, facts.Daemon.Vital) {
		c.Daemons = daemons
	}
	// A purge that was cut short may have deleted their Deployments.
	c.Bound = slices.Clone(c.Out)
	for _, osd := range facts.BoundOSDs(c.Daemons) {
		if !slices.ContainsFunc(c.Bound, osd.SameID) {
			c.Bound = append(c.Bound, osd)
		}
	}
	slices.SortFunc(c.Bound, func(a, b state.OSD) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), a.ID-b.ID)
	})
	return c
}

// Stores reports whether Ceph has daemons there, or Keelson a record of some.
func (c CephHost) Stores() bool { return len(c.Daemons) > 0 || !c.IsZero() }

// IsParked reports whether Keelson has scaled its daemons down.
func (c CephHost) IsParked() bool { return len(c.Parked) > 0 }

// IsAwaited reports whether its daemons have yet to be seen back at work.
func (c CephHost) IsAwaited() bool { return len(c.Awaited) > 0 || c.Wiped }

// Runs reports whether the OSD has a pod there that is ready.
func (c CephHost) Runs(osd state.OSD) bool {
	return slices.ContainsFunc(c.Daemons, func(d facts.Daemon) bool {
		other, isOSD := d.OSD()
		return isOSD && d.Ready && osd.SameID(other)
	})
}

// HasOSDDown reports whether an OSD that is bound to the host does not run.
func (c CephHost) HasOSDDown() bool {
	return slices.ContainsFunc(c.Bound, func(osd state.OSD) bool { return !c.Runs(osd) })
}

// HandsOverOSDs reports whether a dead host's name goes to another machine.
// Its disks may have gone with it, so its OSDs are given the chance to come back there.
func (w *World) HandsOverOSDs(h *Host) bool {
	return h.Successor != nil && h.Successor.Name() == h.Name() && w.Dead(h)
}
