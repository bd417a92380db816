package facts

import (
	"cmp"
	"strconv"

	"keelson.dev/keelson/state"
)

// Storage is what the Kubernetes API shows of the data on Nodes.
type Storage struct {
	// Daemons lists Rook's Deployments by Node.
	Daemons Observed[map[string][]Daemon]
	// Volumes names, by Node, the bound PersistentVolumes whose data is on it. Only Nodes that may go are asked about.
	Volumes Observed[map[string][]string]
}

// NoStorage is a cluster that is known to keep no data on its Nodes.
func NoStorage() Storage {
	return Storage{Daemons: Known(map[string][]Daemon{}), Volumes: Known(map[string][]string{})}
}

// Problem says why a part is unknown, if one is. Work that could lose data must ask this first.
func (s Storage) Problem() string { return cmp.Or(s.Daemons.Why(), s.Volumes.Why()) }

// DaemonsOn lists the daemons that are known to be on a Node.
func (s Storage) DaemonsOn(node string) []Daemon { return s.Daemons.value[node] }

// VolumesOn lists the volumes that are known to be on a Node.
func (s Storage) VolumesOn(node string) []string { return s.Volumes.value[node] }

// DaemonKind is what a Deployment of Rook's runs.
type DaemonKind string

// The kinds that are bound to a Node.
const (
	OSD      DaemonKind = "osd"
	Monitor  DaemonKind = "mon"
	Exporter DaemonKind = "exporter"
)

// Daemon is a Deployment of Rook's.
type Daemon struct {
	Namespace, Name, UID string
	Kind                 DaemonKind
	// ID is an OSD's number, or a monitor's letter.
	ID string
	// Portable is set for an OSD whose volume follows its pod to another Node.
	Portable bool
	// Replicas and Fenced are what others have set. Where Parked is set, they are what Keelson found before it scaled
	// it down.
	Replicas int32
	Fenced   bool
	Parked   bool
	// Pods counts those that have not gone. Ready and Crashing tell how they do.
	Pods            int
	Ready, Crashing bool
}

// Vital reports whether Ceph's data or quorum depends on the daemon.
func (d Daemon) Vital() bool { return d.Kind == OSD || d.Kind == Monitor }

// OSD names the daemon as the state does, if it is one.
func (d Daemon) OSD() (osd state.OSD, isOSD bool) {
	id, err := strconv.Atoi(d.ID)
	return state.OSD{Namespace: d.Namespace, ID: id}, err == nil && d.Kind == OSD
}

// String gives Ceph's name for the daemon, such as osd.3 or mon.a.
func (d Daemon) String() string {
	if d.Vital() {
		return string(d.Kind) + "." + d.ID
	}
	return d.Name
}

// BoundOSDs lists those of the daemons whose disks go with their machine.
func BoundOSDs(daemons []Daemon) (osds []state.OSD) {
	for _, d := range daemons {
		if osd, isOSD := d.OSD(); isOSD && !d.Portable {
			osds = append(osds, osd)
		}
	}
	return osds
}
