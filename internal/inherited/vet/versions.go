package vet

import (
	"cmp"
	"maps"
	"slices"

	"keelson.dev/keelson/internal/inherited"
	"keelson.dev/keelson/spec"
)

const finishUpgrade = "bring all to one version with the old installer first"

func (c *check) versions() {
	first := c.servers()[0]
	release := first.Components[spec.ComponentAPIServer].Version
	if oldest := spec.KubernetesSeries()[0].Minor; release.Minor < oldest {
		c.refuse(Versions, "", "upgrade it with the old installer first",
			"the cluster runs Kubernetes %s, and Keelson needs 1.%d or later", release, oldest)
	}
	for _, host := range c.seen.Hosts {
		c.release(host, release, "the API server of "+first.Entry.Name+" is")
	}
	if proxy := c.seen.API.KubeProxy; proxy != nil && cmp.Or(inherited.VersionOf(proxy.Image), release) != release {
		c.warn(Versions, "", "Keelson's has the version of the cluster", "kube-proxy's image is %s", proxy.Image)
	}
	members := c.seen.Etcd.Members
	for _, member := range members {
		if member.Healthy && members[0].Healthy && member.Version != members[0].Version {
			c.refuse(Versions, "", finishUpgrade, "the etcd member %s is %s, and %s is %s",
				member.Label(), member.Version, members[0].Label(), members[0].Version)
		}
	}
}

// release refuses a host whose parts of Kubernetes are not all of one release. whose says who has that.
func (c *check) release(host inherited.Host, release spec.Version, whose string) {
	for _, name := range slices.Sorted(maps.Keys(host.Components)) {
		version := host.Components[name].Version
		if node, found := c.seen.Node(host); found && name == spec.ComponentKubelet {
			version = node.Version
		}
		if name != spec.ComponentEtcd && !version.IsZero() && version != release {
			c.refuse(Versions, host.Entry.Name, finishUpgrade, "its %s is %s, and %s %s", name, version, whose, release)
		}
	}
}
