package inherited

import (
	"cmp"
	"net/netip"
	"path"
	"strings"

	"keelson.dev/keelson/spec"
)

// Host is one machine as its installer left it.
type Host struct {
	// Entry says how it was reached, and gives it its name.
	Entry spec.Host
	// Problem says why it could not be read. All that follows is then empty.
	Problem string
	// Installer is empty on a machine where no component runs.
	Installer Installer
	// Marked is set when it carries Keelson's marker.
	Marked    bool
	Hostname  string
	Addresses []netip.Addr
	// CgroupDriver is the one that has made the pods' cgroups. It is empty where that cannot be told.
	CgroupDriver string
	// Components has those that run. kube-proxy is among them unless it is a DaemonSet's pod.
	Components map[spec.ComponentName]Component
	// Repeated lists the components that have several processes, or several manifests.
	Repeated []spec.ComponentName
	// StaticPodDir is empty where the kubelet has none. OtherStaticPods are the paths of the manifests there that
	// run no component, such as kube-vip's.
	StaticPodDir    string
	OtherStaticPods []string
	// Timers are the systemd timers and cron files that run the old installer, as to renew certificates.
	Timers []string
	// SandboxImage is empty unless containerd's configuration names one.
	SandboxImage string
	// Docker is empty unless the kubelet runs in a container.
	Docker Docker
	// Files has the content of the files that the components read, and of the keys, by the path under which the
	// component knows each. One that does not exist is left out.
	Files map[string]Content
}

// Docker is what the pods of a host owe to Docker, and to their kubelet's container.
type Docker struct {
	// MissingHelpers are the commands for volumes that the host lacks, and the kubelet's image may have.
	MissingHelpers []string
	// HiddenFiles are the first that pods have written into the kubelet's container.
	HiddenFiles []string
	// SELinux is set where Docker confines pods.
	SELinux bool
}

// Form is how a component is run.
type Form string

// The forms.
const (
	StaticPod Form = "static-pod"
	Unit      Form = "unit"
	Container Form = "container"
)

// Component is a running process of Kubernetes or etcd.
type Component struct {
	Form Form
	// Source is the path of its manifest, the name of its unit, or that of its container.
	Source string
	// PID is the process through which its files are read.
	PID int
	// Image is empty for a unit.
	Image string
	// Version is zero where it is not known.
	Version spec.Version
	// Flags are the process's. etcd's also have what its ETCD_ variables set.
	Flags Flags
	// Env has the variables that its installer or its user gave it.
	Env map[string]Content
	// Mounts maps paths in its container to those on the host.
	Mounts map[string]string
	// Sidecars counts the other containers of its pod.
	Sidecars int
	// HostAliases are the names that only its pod resolves.
	HostAliases []string
	// Problem says why an API server does not answer to the cluster's keys.
	Problem string
}

// Runs reports whether the component runs on the host.
func (h Host) Runs(name spec.ComponentName) bool {
	_, runs := h.Components[name]
	return runs
}

// Registers reports whether the host has a kubelet that is a Node. That of an etcd host may only run static pods.
func (h Host) Registers() bool {
	return h.Components[spec.ComponentKubelet].Flags.Get("kubeconfig") != ""
}

// KubeletInDocker reports whether the kubelet has a file system of its own, as RKE's does.
func (h Host) KubeletInDocker() bool { return h.Components[spec.ComponentKubelet].Form == Container }

// NodeName is the name under which the host's kubelet registers, or would.
func (h Host) NodeName() string {
	override := h.Components[spec.ComponentKubelet].Flags.Get("hostname-override")
	return strings.ToLower(strings.TrimSpace(cmp.Or(override, h.Hostname)))
}

// File is the content of the file that a component's flag names.
func (h Host) File(name spec.ComponentName, flag string) Content {
	return h.Files[h.Components[name].Flags.Get(flag)]
}

// EtcdDataDir is where the host has its member's data. It is empty without a member.
func (h Host) EtcdDataDir() string {
	etcd := h.Components[spec.ComponentEtcd]
	return etcd.OnHost(etcd.Flags.Get("data-dir"))
}

// KubeletDataDir is where the kubelet keeps its pods.
func (h Host) KubeletDataDir() string {
	kubelet := h.Components[spec.ComponentKubelet]
	return kubelet.OnHost(cmp.Or(kubelet.Flags.Get("root-dir"), "/var/lib/kubelet"))
}

// OnHost gives the host's path for one that the component uses.
func (c Component) OnHost(name string) string {
	if !path.IsAbs(name) {
		return name
	}
	name = path.Clean(name)
	for directory := name; directory != "/"; directory = path.Dir(directory) {
		if source, mounted := c.Mounts[directory]; mounted {
			return path.Join(source, name[len(directory):])
		}
	}
	return name
}
