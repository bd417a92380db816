package state

import "keelson.dev/keelson/spec"

// WorkPurge deletes leftovers. It belongs to no host.
const WorkPurge Work = "purge"

// Leftover is the etcd data and the snapshots on a machine that has lost the etcd role.
// It is recorded before the data is moved aside, and stays until the data is deleted.
type Leftover struct {
	ClusterID string    `json:"clusterID"`
	Host      spec.Host `json:"host"`
	EtcdDir   string    `json:"etcdDir"`
	// Purge is set by `destroy --purge`. Nothing else deletes the data of a cluster that has ended.
	Purge bool `json:"purge,omitempty"`
}

// Same reports whether both are one cluster's on one machine, whatever its name.
func (l Leftover) Same(other Leftover) bool {
	return l.ClusterID == other.ClusterID && l.Host.Address == other.Host.Address && l.Host.SSH.Port == other.Host.SSH.Port
}

// Destruction is how a destroy that is under way was asked for.
type Destruction struct {
	// From is the phase that a failed hook returns the cluster to. It is empty once there is no way back.
	From      Phase `json:"from,omitempty"`
	SkipHooks bool  `json:"skipHooks,omitempty"`
}
