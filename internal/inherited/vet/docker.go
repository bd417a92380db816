package vet

import (
	"path"
	"slices"
	"strings"

	"keelson.dev/keelson/internal/inherited"
	"keelson.dev/keelson/spec"
)

// helperPackages bring the commands that mount volumes.
var helperPackages = map[string]spec.Package{
	"mount.nfs":  {Debian: "nfs-common", RHEL: "nfs-utils"},
	"iscsiadm":   {Debian: "open-iscsi", RHEL: "iscsi-initiator-utils"},
	"rbd":        {Debian: "ceph-common", RHEL: "ceph-common"},
	"mount.ceph": {Debian: "ceph-common", RHEL: "ceph-common"},
}

// hiddenFiles refuses data that pods would no longer see, and that would be deleted with the kubelet's container.
func (c *check) hiddenFiles(host inherited.Host) {
	if files := host.Docker.HiddenFiles; len(files) > 0 {
		c.refuse(Layout, host.Entry.Name, "stop the pod whose subPath that is, copy its volume to the same path on "+
			"the host with `docker cp`, add that to the kubelet's extra_binds, and run `rke up`",
			"the container kubelet has files that the host lacks, such as %s", strings.Join(files, ", "))
	}
}

// leavingDocker finds what pods have under RKE and would lose, and that the proof's pod does not need.
func (c *check) leavingDocker(host inherited.Host, entry spec.Host, want *spec.Cluster) {
	kubelet := host.Components[spec.ComponentKubelet]
	for _, volume := range c.seen.API.Volumes {
		if source := kubelet.OnHost(volume.Path); volume.Path != "" && source != path.Clean(volume.Path) {
			c.refuse(Layout, entry.Name, "mount the one at the other on the host, give the kubelet's extra_binds "+
				"the same path on both sides, and run `rke up`",
				"%s is at %s, for which RKE's kubelet has the host's %s", volume.Owner, volume.Path, source)
		}
	}
	for _, helper := range host.Docker.MissingHelpers {
		user := slices.IndexFunc(c.seen.API.Volumes, func(v inherited.Volume) bool { return v.Helper == helper })
		wanted := helperPackages[helper]
		if user >= 0 && entry.Has(spec.RoleWorker) && !brings(want.PackagesOf(entry, entry.Roles), wanted) {
			c.refuse(Layout, entry.Name, "list "+wanted.Debian+", or on RHEL "+wanted.RHEL+", under packages.worker",
				"%s needs %s, which only the image of RKE's kubelet has", c.seen.API.Volumes[user].Owner, helper)
		}
	}
	const lowPorts = "enable_unprivileged_ports"
	if !slices.ContainsFunc(want.ContainerdSettings(entry), func(setting spec.ContainerdSetting) bool {
		return slices.Contains(setting.Key, lowPorts)
	}) {
		c.warn(Settings, entry.Name, "give containerd "+lowPorts+", as `keelson import rke` does",
			"Docker lets any user in a pod listen below port 1024, and containerd before 2.0 only root")
	}
}

func brings(packages []spec.Package, wanted spec.Package) bool {
	return slices.ContainsFunc(packages, func(given spec.Package) bool {
		debian, _ := spec.SplitPin(given.Debian)
		rhel, _ := spec.SplitPin(given.RHEL)
		return debian == wanted.Debian || rhel == wanted.RHEL
	})
}
