package vet

import (
	"slices"
	"strings"

	"keelson.dev/keelson/internal/inherited"
)

// controllers finds what else works on the hosts or on etcd.
func (c *check) controllers() {
	const ownProxy = "kube-system/kube-proxy"
	for _, workload := range c.seen.API.Workloads {
		title := "the " + workload.Kind + " " + workload.Namespace + "/" + workload.Name
		runs := func(image string) bool {
			return slices.ContainsFunc(workload.Images, func(have string) bool {
				return strings.Contains(have+":", "/"+image+":") || strings.Contains(have, "/"+image+"@")
			})
		}
		switch {
		case workload.Idle:
		case runs("machine-controller") || runs("operating-system-manager"):
			c.refuse(Controllers, "", "move its workers to static hosts, and remove it, first",
				"%s creates and replaces machines", title)
		case workload.Name == "calico-node" && slices.Contains(workload.Env, "ETCD_ENDPOINTS"):
			c.refuse(Controllers, "", "move Calico to the Kubernetes datastore first",
				"%s keeps its data in etcd, with certificates and addresses that Keelson would not keep up", title)
		case runs("kube-proxy") && workload.Kind == "DaemonSet" && workload.Namespace+"/"+workload.Name != ownProxy:
			c.refuse(Controllers, "", "run it as "+ownProxy+" first",
				"%s runs kube-proxy, which Keelson would not find", title)
		case workload.Down && workload.Namespace+"/"+workload.Name == "kube-system/coredns":
			c.refuse(DNS, "", "repair it first, since each host is tried with a name after its turn",
				"%s has no pod that is ready", title)
		case runs("kured"):
			c.warn(Controllers, "", "stop it until the adoption is finished",
				"%s drains and reboots hosts, beside Keelson's rollout", title)
		}
	}
}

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
