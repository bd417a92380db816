package state

import "fmt"

// Storage is what is unfinished with the Ceph daemons of one host. It is kept
// apart from the host's record, which a rollback deletes.
type Storage struct {
	// Parked are the Deployments that may be scaled to zero, as they were before.
	Parked []Deployment `json:"parked,omitempty"`
	// Awaited have been put back, and Ceph has not been seen healthy since.
	Awaited []Deployment `json:"awaited,omitempty"`
	// Out are the OSDs that Keelson may have marked out.
	Out []OSD `json:"out,omitempty"`
	// Wiped is set when the host has joined with a blank disk, until its OSDs are back or purged.
	Wiped bool `json:"wiped,omitempty"`
	// Lost are the OSDs that did not come back then.
	Lost []OSD `json:"lost,omitempty"`
}

// IsZero reports whether nothing is unfinished.
func (s Storage) IsZero() bool {
	return len(s.Parked)+len(s.Awaited)+len(s.Out)+len(s.Lost) == 0 && !s.Wiped
}

// Deployment is one of Rook's, as Keelson found it.
type Deployment struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// UID tells it from a later one of the same name.
	UID      string `json:"uid"`
	Replicas int32  `json:"replicas"`
	// Fenced is set when someone else had already told the operator to leave it alone.
	Fenced bool `json:"fenced,omitempty"`
	// Ready is set when its pod was.
	Ready bool `json:"ready,omitempty"`
}

// OSD is one of the disks of the Ceph in a namespace.
type OSD struct {
	Namespace string `json:"namespace"`
	ID        int    `json:"id"`
	// UUID tells it from a later one: Ceph gives the ID of a purged OSD to the next.
	UUID string `json:"uuid,omitempty"`
	// WasOut is set when it was out before Keelson marked it so.
	WasOut bool `json:"wasOut,omitempty"`
}

func (o OSD) String() string { return fmt.Sprintf("osd.%d", o.ID) }

// SameID reports whether both have one ID in one Ceph.
func (o OSD) SameID(other OSD) bool { return o.Namespace == other.Namespace && o.ID == other.ID }

// WithStorage returns the cluster with this as a host's unfinished work on Ceph.
func (c Cluster) WithStorage(host string, work Storage) Cluster {
	c.Storage = withEntry(c.Storage, host, work, !work.IsZero())
	return c
}
