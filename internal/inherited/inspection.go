// Package inherited is what another installer has left on a running cluster's hosts and in its API, and that
// cluster's keys. It does no I/O and reads no clock. Its package carry says the same as a cluster file, and vet
// refuses what cannot be adopted safely.
package inherited

import (
	"net/netip"
	"slices"
	"strings"

	"keelson.dev/keelson/internal/clusterdns"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// Installer is what set a cluster up.
type Installer = state.Installer

// The installers. KubeOne runs kubeadm, and leaves the same layout.
const (
	Kubeadm   = state.Kubeadm
	Kubespray = state.Kubespray
	RKE       = state.RKE
)

// Inspection is one look at a cluster that Keelson does not manage yet.
type Inspection struct {
	// Hosts are sorted by name.
	Hosts []Host
	// Etcd has the members and alarms. Its Problem says why etcd did not answer to the old keys.
	Etcd facts.Etcd
	// EtcdAuth is set when etcd has users and roles of its own.
	EtcdAuth bool
	// API is nil when no API server answered to the old keys, and APIProblem then says why.
	API        *API
	APIProblem string
	// Volumes are listed only where a kubelet finds them from within a container.
	Volumes []Volume
	// GivenKeys, unless nil, gives the keys of an installer that keeps them off the hosts. As a function, it neither
	// prints nor encodes.
	GivenKeys func() pki.Found `json:"-"`
}

// API is what the Kubernetes API shows of the installer's work.
type API struct {
	Nodes map[string]Node
	// Endpoint is the HOST:PORT that kubeadm gives to clients and new Nodes, if it has one.
	Endpoint string
	// ClusterName is kubeadm's.
	ClusterName string
	DNS         clusterdns.Found
	// KubeProxy is nil where kube-proxy is no DaemonSet.
	KubeProxy *KubeProxy
	// Workloads are the Deployments and DaemonSets of all namespaces.
	Workloads []Workload
}

// Node is a Kubernetes Node, with what only an adoption needs to know of it.
type Node struct {
	facts.Node
	// OS is linux or windows, and Runtime is as in containerd://1.7.24.
	OS, Runtime string
	// ExternalAddress is empty unless the Node reports one.
	ExternalAddress string
	// KubeletConfig is what the running kubelet gives at /configz, with its defaults. It is nil if it gave nothing.
	KubeletConfig Content
}

// RunsContainerd reports whether the Node has the runtime that Keelson's have.
func (n Node) RunsContainerd() bool { return strings.HasPrefix(n.Runtime, "containerd:") }

// KubeProxy is the DaemonSet kube-system/kube-proxy.
type KubeProxy struct {
	Image string
	Flags Flags
	// Config is the file that --config names, as JSON.
	Config Content
}

// Workload is a Deployment or a DaemonSet.
type Workload struct {
	Kind, Namespace, Name string
	Images                []string
	// Env has the names of its containers' environment variables.
	Env []string
	// Idle is set while it is to have no pods, and Down while it is to have some and none is ready.
	Idle, Down bool
}

// Host finds a host by name.
func (i *Inspection) Host(name string) (Host, bool) {
	index := slices.IndexFunc(i.Hosts, func(h Host) bool { return h.Entry.Name == name })
	if index < 0 {
		return Host{}, false
	}
	return i.Hosts[index], true
}

// Running lists the hosts on which a component runs.
func (i *Inspection) Running(name spec.ComponentName) []Host {
	return slices.DeleteFunc(slices.Clone(i.Hosts), func(h Host) bool { return !h.Runs(name) })
}

// Installer is that of the control plane. It is empty where no API server was found.
func (i *Inspection) Installer() Installer {
	if servers := i.Running(spec.ComponentAPIServer); len(servers) > 0 {
		return servers[0].Installer
	}
	return ""
}

// Node is the one under which a host's kubelet registers.
func (i *Inspection) Node(host Host) (Node, bool) {
	if i.API == nil || !host.Registers() {
		return Node{}, false
	}
	node, found := i.API.Nodes[host.NodeName()]
	return node, found
}

// Member is the etcd member that runs on a host. Its name need not be the host's.
func (i *Inspection) Member(host Host) (facts.Member, bool) {
	etcd, runs := host.Components[spec.ComponentEtcd]
	index := slices.IndexFunc(i.Etcd.Members, func(member facts.Member) bool {
		if address, isAddress := member.Address(); isAddress {
			return slices.Contains(host.Addresses, address)
		}
		return member.Name == etcd.Flags.Get("name")
	})
	if !runs || index < 0 {
		return facts.Member{}, false
	}
	return i.Etcd.Members[index], true
}

// Address is the one at which the cluster knows a host: its Node's, or else its member's.
func (i *Inspection) Address(host Host) netip.Addr {
	if node, found := i.Node(host); found && node.Address.IsValid() {
		return node.Address
	}
	member, _ := i.Member(host)
	address, _ := member.Address()
	return address
}
