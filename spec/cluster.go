// Package spec is the cluster file: its types, parsing, defaults and
// validation. It does no I/O and imports nothing else of Keelson.
//
// The first paragraph of a field's comment describes its key to users, and may
// end in a line that starts with "Default:". `go test ./spec -update` makes
// cluster.schema.json and the tables of docs/cluster-file.md from those.
package spec

import (
	"cmp"
	"net/netip"
)

// The header of every cluster file.
const (
	APIVersion = "keelson.dev/v1"
	Kind       = "Cluster"
)

// Cluster is a cluster file. Parse returns it with defaults filled in, hosts
// sorted by name and roles in the order of Roles, so that two files with the
// same meaning give equal values.
type Cluster struct {
	// Always `keelson.dev/v1`.
	APIVersion string `json:"apiVersion"`
	// Always `Cluster`.
	Kind string `json:"kind"`
	// The cluster's name: up to 63 letters, digits and dashes. Fixed at creation.
	Name string `json:"name"`
	// Another cluster of the repository, which must have completed a commit and be healthy before this one takes it.
	After string `json:"after,omitempty"`
	// The Kubernetes release.
	Kubernetes Kubernetes `json:"kubernetes"`
	// The etcd release and its scheduled snapshots.
	Etcd Etcd `json:"etcd,omitzero"`
	// A release of containerd for every Node, in place of the host's own.
	Containerd Runtime `json:"containerd,omitzero"`
	// A release of runc for every Node, in place of the host's own.
	Runc Runtime `json:"runc,omitzero"`
	// How to log in to the hosts.
	SSH SSH `json:"ssh,omitzero"`
	// How clients outside the cluster reach the API servers.
	API API `json:"api,omitzero"`
	// The pod and Service network.
	Network Network `json:"network,omitzero"`
	// The built-in cluster DNS.
	CoreDNS CoreDNS `json:"coredns,omitzero"`
	// The container images that Keelson itself runs.
	Images Images `json:"images,omitzero"`
	// `cis` sets what the [CIS Kubernetes benchmark](cis.md) asks of an installer.
	// Default: `none`
	Profile Profile `json:"profile,omitempty"`
	// Flags, variables, configuration and files for Kubernetes' components, etcd and containerd.
	Components Components `json:"components,omitempty"`
	// Where data stands on the hosts. Fixed at creation.
	DataDirs DataDirs `json:"dataDirs,omitzero"`
	// The cluster's certificates.
	Certificates Certificates `json:"certificates,omitzero"`
	// How Nodes are emptied.
	Drain Drain `json:"drain,omitzero"`
	// The pace of changes to workers.
	Rollout Rollout `json:"rollout,omitzero"`
	// Care for the data that pods keep on the hosts.
	Storage Storage `json:"storage,omitzero"`
	// The checks that refuse a commit.
	Guards Guards `json:"guards,omitzero"`
	// Which commits wait for a person even when no other guard objects.
	// Default: `never`
	Approval Approval `json:"approval,omitempty"`
	// Makes work that disturbs a running host wait for a window.
	Maintenance *Maintenance `json:"maintenance,omitempty"`
	// How containerd and the package manager reach the outside through a proxy.
	Proxy *Proxy `json:"proxy,omitempty"`
	// Mirrors, CAs and logins for image registries.
	Registries []Registry `json:"registries,omitempty"`
	// Any one-line name for the hosts' system image. The first only records; a change reimages them with the `reimage`
	// hook.
	Image string `json:"image,omitempty"`
	// System packages to install, by role.
	Packages Packages `json:"packages,omitzero"`
	// Your own scripts, run around events in the file's order.
	Hooks []Hook `json:"hooks,omitempty"`
	// Kubernetes objects from the repository.
	Addons []Addon `json:"addons,omitempty"`
	// The machines, in any order.
	Hosts []Host `json:"hosts"`
}

// Kubernetes selects the Kubernetes release.
type Kubernetes struct {
	// From 1.30 to 1.38, with all three numbers. A change upgrades the cluster.
	Version Version `json:"version"`
}

// Runtime selects a release of containerd or runc.
type Runtime struct {
	// With all three numbers. A change drains each Node in turn, and restarts containerd there.
	// Default: the host's own, if it has one that works
	Version Version `json:"version,omitzero"`
}

// SSH says how to log in. What is left empty comes from ~/.ssh/config, and
// then from SSH's own defaults.
type SSH struct {
	// A user with sudo.
	// Default: from `~/.ssh/config`, else your own
	User string `json:"user,omitempty"`
	// The SSH server's port.
	// Default: from `~/.ssh/config`, else 22
	Port int `json:"port,omitempty"`
	// `[USER@]HOST[:PORT]`, or several with commas and no spaces, as in ProxyJump.
	// Default: from `~/.ssh/config`
	Bastion string `json:"bastion,omitempty"`
}

// API says how clients outside the cluster reach the API servers.
type API struct {
	// A free IPv4 address on the control plane's network segment. One host whose API server is ready holds it.
	VirtualIP netip.Addr `json:"virtualIP,omitzero"`
	// The name or address of a `loadbalancer` host, of a balancer of your own, or of `api.virtualIP`.
	Endpoint string `json:"endpoint,omitempty"`
	// The balancer's port.
	// Default: 6443; 8443 if a `loadbalancer` host also has `controlplane`
	Port int `json:"port,omitempty"`
	// More names, wildcards and addresses for the API servers' certificates.
	ExtraNames []string `json:"extraNames,omitempty"`
}

// Ports that the file cannot change.
const (
	// APIServerPort is where each API server listens.
	APIServerPort = 6443
	// LocalProxyPort is the loopback port at which each Node reaches the API servers.
	LocalProxyPort = 6445
)

// Images names the container images that Keelson itself runs.
type Images struct {
	// The sandbox image.
	// Default: `registry.k8s.io/pause`, [by Kubernetes release](artifacts.md#versions)
	Pause string `json:"pause,omitempty"`
	// The CoreDNS image.
	// Default: `registry.k8s.io/coredns/coredns`, likewise
	CoreDNS string `json:"coredns,omitempty"`
}

// SecretPrefix starts the name of every variable that a cluster file may read.
const SecretPrefix = "KEELSON_SECRET_"

// Secret names a variable of Keelson's environment.
type Secret struct {
	// A variable in Keelson's environment, whose name starts with `KEELSON_SECRET_`.
	FromEnv string `json:"fromEnv"`
}

// DataDirs places data on the hosts. They cannot change after creation.
type DataDirs struct {
	// etcd's data directory.
	// Default: `/var/lib/etcd`
	Etcd string `json:"etcd,omitempty"`
	// The kubelet's data directory.
	// Default: `/var/lib/kubelet`
	Kubelet string `json:"kubelet,omitempty"`
	// containerd's data directory.
	// Default: the host's own setting
	//
	// It stays empty when the file is silent.
	Containerd string `json:"containerd,omitempty"`
}

// Images is where containerd keeps images, unless the host's own settings say otherwise.
func (d DataDirs) Images() string { return cmp.Or(d.Containerd, "/var/lib/containerd") }

// Certificates sets the life of leaf certificates.
type Certificates struct {
	// The life of leaf certificates, at least `1m`. They are renewed with a third left.
	// Default: `8760h`
	Lifetime Duration `json:"lifetime,omitzero"`
}

// Drain limits how long a Node may take to empty.
type Drain struct {
	// How long a Node may take to empty.
	// Default: `5m`
	Timeout Duration `json:"timeout,omitzero"`
}

// Rollout paces changes to workers.
type Rollout struct {
	// How many workers may be down during a rollout, counting those that already are.
	// Default: `1`
	MaxUnavailable Share `json:"maxUnavailable,omitzero"`
}

// Guards tunes the checks that refuse a commit.
type Guards struct {
	// How many of a role's hosts may lose it, or be reimaged, without approval.
	// Default: a third
	//
	// It stays zero when the file is silent.
	MaxRemoval Share `json:"maxRemoval,omitzero"`
}

// Approval says which commits wait for a person, beyond those that a guard stops.
type Approval string

// The policies, from the loosest. An empty one is ApproveNever.
const (
	ApproveNever       Approval = "never"
	ApproveDestructive Approval = "destructive"
	ApproveAlways      Approval = "always"
)
