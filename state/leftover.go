package state

import (
	"cmp"
	"slices"
	"time"

	"keelson.dev/keelson/spec"
)

// Leftover is the etcd data and the snapshots on a machine that has lost the etcd role.
// It is recorded as the role ends, and stays until the data is deleted.
type Leftover struct {
	ClusterID string    `json:"clusterID"`
	Host      spec.Host `json:"host"`
	EtcdDir   string    `json:"etcdDir"`
	// Purge is set by `destroy --purge`. Nothing else deletes the data of a cluster that has ended.
	Purge bool `json:"purge,omitempty"`
	// KeepUntil is set where etcd was started anew without this data, which may then have writes that the cluster
	// lacks.
	KeepUntil time.Time `json:"keepUntil,omitzero"`
}

// Same reports whether both are one cluster's on one machine, whatever its name.
func (l Leftover) Same(other Leftover) bool {
	return l.ClusterID == other.ClusterID && l.Host.Address == other.Host.Address &&
		l.Host.SSH.Port == other.Host.SSH.Port
}

// WithLeftover returns the cluster with the leftover recorded. A purge that was asked for stays so.
func (c Cluster) WithLeftover(leftover Leftover) Cluster {
	if !slices.ContainsFunc(c.Leftovers, leftover.Same) {
		c.Leftovers = append(slices.Clone(c.Leftovers), leftover)
	}
	return c
}

// WithoutLeftover returns the cluster once the leftover has been deleted.
func (c Cluster) WithoutLeftover(leftover Leftover) Cluster {
	c.Leftovers = slices.DeleteFunc(slices.Clone(c.Leftovers), leftover.Same)
	return c
}

// WithLeftoverMoved returns the cluster with a leftover at the address where its machine has turned up.
func (c Cluster) WithLeftoverMoved(from spec.Host, to Leftover) Cluster {
	old := Leftover{ClusterID: to.ClusterID, Host: from}
	if i := slices.IndexFunc(c.Leftovers, old.Same); i >= 0 {
		to.Purge = c.Leftovers[i].Purge
		to.KeepUntil = cmp.Or(c.Leftovers[i].KeepUntil, to.KeepUntil)
	}
	return c.WithoutLeftover(old).WithLeftover(to)
}

// Forgetting returns the cluster without the pending cleanups and the leftovers of these hosts.
func (c Cluster) Forgetting(names []string) Cluster {
	named := func(host spec.Host) bool { return slices.Contains(names, host.Name) }
	c.Cleanups = slices.DeleteFunc(slices.Clone(c.Cleanups), func(cleanup Cleanup) bool { return named(cleanup.Host) })
	c.Leftovers = slices.DeleteFunc(slices.Clone(c.Leftovers), func(l Leftover) bool { return named(l.Host) })
	return c
}

// Cleanup is a cleanup that waits for its machine to return.
type Cleanup struct {
	ClusterID string        `json:"clusterID"`
	Host      spec.Host     `json:"host"`
	DataDirs  spec.DataDirs `json:"dataDirs"`
	Since     time.Time     `json:"since"`
	Failures  Failures      `json:"failures,omitempty"`
}

// Same reports whether both are for one machine.
func (c Cleanup) Same(other Cleanup) bool {
	return c.ClusterID == other.ClusterID && c.Host.Name == other.Host.Name &&
		c.Host.Address == other.Host.Address && c.Host.SSH.Port == other.Host.SSH.Port
}
