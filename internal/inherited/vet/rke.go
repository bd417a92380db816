package vet

import (
	"maps"
	"slices"

	"keelson.dev/keelson/internal/inherited"
)

// rancher refuses a cluster whose hosts Rancher manages. One that it has only imported has no agent on each Node.
func (c *check) rancher() {
	if slices.ContainsFunc(c.seen.API.Workloads, func(w inherited.Workload) bool {
		return w.Namespace == "cattle-system" && w.Name == "cattle-node-agent"
	}) {
		c.refuse(Controllers, "", "move the workloads to a new cluster instead",
			"Rancher provisioned this cluster, and its agent cattle-system/cattle-node-agent would bring RKE's "+
				"containers back")
	}
}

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
