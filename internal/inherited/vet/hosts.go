package vet

import (
	"maps"
	"path"
	"slices"
	"strings"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/inherited"
	"keelson.dev/keelson/spec"
)

const manifestDir = "/etc/kubernetes/manifests"

// hosts judges each host by itself, and reports whether all were read and none is missing.
func (c *check) hosts() (whole bool) {
	whole = true
	for _, host := range c.seen.Hosts {
		whole = c.host(host) && whole
	}
	if whole && len(c.servers()) == 0 {
		c.refuse(Layout, "", "name a control-plane host of a cluster that kubeadm, Kubespray or RKE has made",
			"no host runs kube-apiserver")
		return false
	}
	missing := c.seen.Missing()
	for _, machine := range missing {
		switch {
		case machine.Node != "":
			c.refuse(Unlisted, "", "add it to hosts, or delete the Node if its machine is gone for good",
				"the cluster has the Node %s at %s, which the file lacks", machine.Node, machine.Address)
		case whole:
			c.refuse(Unlisted, "", "add it to hosts, or remove the member if its machine is gone for good",
				"the cluster has an etcd member at %s, which the file lacks", machine.Address)
		}
	}
	return whole && len(missing) == 0
}

// host reports whether one was read, and runs a part of another installer's cluster under its own name.
func (c *check) host(host inherited.Host) bool {
	name := host.Entry.Name
	switch {
	case host.Problem != "":
		c.refuse(Unread, name, "", "it cannot be read: %s", host.Problem)
	case host.Marked:
		c.refuse(Layout, name, "use that cluster's state, or rebuild it with `keelson state recover`",
			"it belongs to a cluster of Keelson's already")
	case len(host.Components) == 0:
		c.refuse(Layout, name, "start its kubelet or etcd, or check its address; "+
			"add a new host only once the adoption has begun", "no kubelet and no etcd runs there")
	case host.Registers() && host.NodeName() != name:
		c.refuse(Nodes, name, "give the host its Node's name, or check its address",
			"the machine at %s is the Node %s", host.Entry.Address, host.NodeName())
	default:
		c.layout(host)
		c.containers(host)
		c.hiddenFiles(host)
		c.runtimeSettings(host)
		c.leftovers(host)
		return true
	}
	return false
}

// layout refuses what the scripts that take a host down and give it back would not find.
func (c *check) layout(host inherited.Host) {
	name := host.Entry.Name
	for _, component := range host.Repeated {
		c.refuse(Layout, name, "stop the other, or move the copy of its manifest out of the directory",
			"%s has several processes or manifests there", component)
	}
	for _, component := range slices.Sorted(maps.Keys(host.Components)) {
		process := host.Components[component]
		if !isKnownForm(host.Installer, component, process) {
			c.refuse(Layout, name, "run it as kubeadm or Kubespray does by default first",
				"%s runs as %s, which Keelson cannot stop and give back", component,
				strings.TrimSpace("a "+string(process.Form)+" "+process.Source))
		}
		if process.Sidecars > 0 {
			c.refuse(Layout, name, "give them a static pod of their own first",
				"the pod of %s has other containers, which would stop with it", component)
		}
		if len(process.HostAliases) > 0 {
			c.warn(Layout, name, "put them in the host's /etc/hosts before its turn, and in that of each new host",
				"the pod of %s has hostAliases for %s", component, strings.Join(process.HostAliases, ", "))
		}
		if provider := process.Flags.Get("cloud-provider"); provider != "" {
			c.refuse(Controllers, name, "move the workloads to a new cluster instead",
				"the cluster uses a cloud provider (--cloud-provider=%s), which Keelson does not adopt", provider)
		}
	}
	plane := []spec.ComponentName{spec.ComponentAPIServer, spec.ComponentControllerManager, spec.ComponentScheduler}
	for _, component := range plane {
		if !host.Runs(component) && slices.ContainsFunc(plane, host.Runs) {
			c.refuse(Layout, name, "repair the host first", "a part of the control plane runs there, and %s does not",
				component)
		}
	}
}

// runtimeSettings refuses those that Keelson would replace, to the harm of the pods there.
func (c *check) runtimeSettings(host inherited.Host) {
	name, found := host.Entry.Name, host.CNIDirectories()
	for _, own := range [][2]string{{"conf_dir", component.NetworksDir}, {"bin_dir", component.CNIDir}} {
		if directory := found[own[0]]; directory != "" && directory != own[1] {
			c.refuse(Network, name, "move the network plugin's files to "+own[1]+" first, and point containerd there",
				"its containerd has the CNI %s %s, and Keelson's would not look there", own[0], directory)
		}
	}
	if host.SparesPodsSELinux() {
		setting := "enable_selinux = true in its containerd"
		if host.Installer == inherited.RKE {
			setting = `"selinux-enabled": true in its Docker`
		}
		c.refuse(Layout, name, "set "+setting+" first, and see that the workloads run",
			"SELinux is enforcing there and does not confine its pods, as it would under Keelson")
	}
	if host.Components[spec.ComponentEtcd].Flags.On("force-new-cluster") {
		c.refuse(Etcd, name, "take that flag out first",
			"its etcd has --force-new-cluster, and so would drop its peers if it were given back")
	}
}

func isKnownForm(installer inherited.Installer, name spec.ComponentName, process inherited.Component) bool {
	isUnit := process.Form == inherited.Unit && process.Source == string(name)+".service"
	isPod := process.Form == inherited.StaticPod && path.Dir(process.Source) == manifestDir
	switch {
	case installer == inherited.RKE:
		return process.Form == inherited.Container
	case name == spec.ComponentKubelet:
		return isUnit
	case name == spec.ComponentEtcd:
		return isUnit || isPod
	}
	return isPod && name != spec.ComponentKubeProxy
}

// leftovers warns of what stays on a host after its installer has gone.
func (c *check) leftovers(host inherited.Host) {
	name := host.Entry.Name
	for _, timer := range host.Timers {
		if strings.HasSuffix(timer, ".timer") {
			c.warn(Controllers, name, "Keelson stops it when it takes the host over, and renews certificates itself",
				"%s runs the old installer", timer)
		} else {
			c.warn(Controllers, name, "remove the job before the host's turn: it would overwrite Keelson's files",
				"the cron file %s runs the old installer", timer)
		}
	}
	for _, manifest := range host.OtherStaticPods {
		c.warn(Controllers, name, "no new host gets it, and any list of servers that it has is yours to keep up",
			"the static pod %s stays as it is", manifest)
		if strings.Contains(string(host.Files[manifest]), "admin.conf") {
			c.warn(Controllers, name, "if it holds the API's address, move to api.virtualIP before that expires",
				"the static pod %s uses kubeadm's kubeconfig, whose certificate Keelson does not renew", manifest)
		}
	}
}
