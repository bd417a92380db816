package spec

import "cmp"

// CgroupDriver is how the kubelet and containerd make cgroups. The two must agree.
type CgroupDriver string

// The cgroup drivers.
const (
	CgroupSystemd CgroupDriver = "systemd"
	// CgroupFS is for Nodes that another installer has set up with it.
	CgroupFS CgroupDriver = "cgroupfs"
)

const cgroupDriverNames = "--cgroup-driver cgroupDriver"

// CgroupDriver is that of the host's kubelet, which containerd follows.
func (c *Cluster) CgroupDriver(host Host) CgroupDriver {
	given := c.Component(host, ComponentKubelet).lastValue(splitNames(cgroupDriverNames)...)
	return cmp.Or(CgroupDriver(given), CgroupSystemd)
}
