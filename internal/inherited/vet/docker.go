package vet

import (
	"maps"
	"slices"
	"strings"

	"keelson.dev/keelson/internal/inherited"
	"keelson.dev/keelson/spec"
)

// containers refuses what the script that takes RKE down would not find, since that goes by the containers' names.
func (c *check) containers(host inherited.Host) {
	for _, name := range slices.Sorted(maps.Keys(host.Components)) {
		switch process := host.Components[name]; {
		case host.Installer != inherited.RKE || process.Form != inherited.Container || process.Source == string(name):
		case process.Source == "":
			c.refuse(Layout, host.Entry.Name, "make `sudo docker ps` work there, on Docker's usual socket",
				"Docker does not describe RKE's containers")
		default:
			c.refuse(Layout, host.Entry.Name, c.withRKEUp("see why RKE has not finished there"),
				"%s runs in the container %s", name, process.Source)
		}
	}
}

// withRKEUp ends a remedy that needs RKE to make its containers anew.
func (c *check) withRKEUp(remedy string) string {
	if c.begun {
		return "run `keelson adopt undo`, since `rke up` destroys adopted hosts; then " + remedy + ", and run `rke up`"
	}
	return remedy + ", and run `rke up`"
}

// hiddenFiles refuses data that pods would no longer see.
func (c *check) hiddenFiles(host inherited.Host) {
	if len(host.Docker.HiddenFiles) == 0 {
		return
	}
	then := "add that to the kubelet's extra_binds, and run `rke up`"
	if c.begun {
		then = "delete it with `docker exec kubelet rm`, and start the pod again only once the host is adopted"
	}
	c.refuse(Layout, host.Entry.Name, "stop the pod whose subPath that is, copy its volume to the same path on "+
		"the host with `docker cp`, "+then,
		"the container kubelet has files that the host lacks, such as %s", strings.Join(host.Docker.HiddenFiles, ", "))
}

// leavingDocker finds what pods have under RKE and would lose, and that the proof's pod does not need.
func (c *check) leavingDocker(host inherited.Host, entry spec.Host, want *spec.Cluster) {
	if !host.KubeletInDocker() {
		return
	}
	kubelet := host.Components[spec.ComponentKubelet]
	for _, volume := range c.seen.Volumes {
		if source := kubelet.OnHost(volume.Path); source != volume.Path {
			c.refuse(Layout, entry.Name, c.withRKEUp("mount the one at the other on the host, give the kubelet's "+
				"extra_binds the same path on both sides"),
				"%s is at %s, for which RKE's kubelet has the host's %s", volume.Owner, volume.Path, source)
		}
		helper := volume.Helper
		lacks := slices.Contains(host.Docker.MissingHelpers, helper.Command)
		if lacks && entry.Has(spec.RoleWorker) && !brings(want.PackagesOf(entry, entry.Roles), helper.Package) {
			c.refuse(Layout, entry.Name,
				"list "+helper.Package.Debian+", or on RHEL "+helper.Package.RHEL+", under packages.worker",
				"%s needs %s, which only the image of RKE's kubelet has", volume.Owner, helper.Command)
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
