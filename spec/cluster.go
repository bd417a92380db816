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

// Etcd selects the etcd release and its scheduled snapshots.
type Etcd struct {
	// From 3.4 to 3.7. Without this key, a running cluster keeps its version.
	// Default: 3.5.36 at creation
	//
	// It stays zero when the file is silent: a new cluster then gets DefaultEtcdVersion.
	Version Version `json:"version,omitzero"`
	// Snapshots of etcd: their schedule, and a bucket for copies.
	//
	// It is never nil after Parse. It is in a spec that was accepted before snapshots were on by default.
	Snapshots *Snapshots `json:"snapshots,omitempty"`
}

// Scheduled reports whether the etcd hosts take snapshots on a timer.
func (e Etcd) Scheduled() bool {
	return e.Snapshots != nil && (e.Snapshots.Enabled == nil || *e.Snapshots.Enabled)
}

// Snapshots schedules snapshots on the etcd hosts.
type Snapshots struct {
	// Set `false` to take no snapshots on a timer. Those before a change and by hand go on, and so do their copies to
	// S3.
	// Default: `true`
	Enabled *bool `json:"enabled,omitempty"`
	// A systemd calendar expression, in quotes if it starts with `*`. Cron lines are refused.
	// Default: `*-*-* 00/6:00:00`
	Schedule string `json:"schedule,omitempty"`
	// How many scheduled snapshots each place holds.
	// Default: `8`
	Keep int `json:"keep,omitempty"`
	// Copies each snapshot to S3, encrypted. It needs an age key.
	S3 *S3 `json:"s3,omitempty"`
}

// S3 is a bucket that gets a copy of every snapshot.
type S3 struct {
	// An http or https URL, with no path or credentials.
	Endpoint string `json:"endpoint"`
	// The bucket that gets a copy of each snapshot.
	Bucket string `json:"bucket"`
	// What the objects' names start with, such as `clusters/prod`.
	Prefix string `json:"prefix,omitempty"`
	// The bucket's region, such as `eu-west-1`.
	Region string `json:"region,omitempty"`
	// The access key's ID.
	AccessKey Secret `json:"accessKey"`
	// The secret access key.
	SecretKey Secret `json:"secretKey"`
	// The session token that goes with temporary keys.
	SessionToken Secret `json:"sessionToken,omitzero"`
	// The certificates of a private CA, as PEM text, to trust beside the system's.
	CABundle string `json:"caBundle,omitempty"`
	// Whether the bucket's name goes in the URL's path, or in its host name.
	// Default: `virtual-host` for the clouds that need it, else `path`
	Addressing Addressing `json:"addressing,omitempty"`
}

// Addressing is how a request names its bucket.
type Addressing string

// The ways of addressing.
const (
	AddressByPath Addressing = "path"
	AddressByHost Addressing = "virtual-host"
)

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

// Network is the pod and Service network.
type Network struct {
	// The pods' addresses: an IPv4 range, and for dual stack an IPv6 one after it. Each Node gets a part, so the
	// defaults hold 256 Nodes. Fixed at creation.
	// Default: `10.244.0.0/16`; none with `allocateNodeCIDRs: false`
	PodCIDR Ranges `json:"podCIDR,omitzero"`
	// Set `false` where a plugin of your own hands out addresses by itself. Nodes then get no part of `podCIDR`, which
	// only tells kube-proxy what a pod's address is. Fixed at creation.
	// Default: `true`
	//
	// It stays nil for the default. AllocatesNodeCIDRs gives the value in force.
	AllocateNodeCIDRs *bool `json:"allocateNodeCIDRs,omitempty"`
	// The prefix length of each Node's IPv4 part: from 16 to 28, or with `plugin: none` from 8 to 32. Fixed at
	// creation.
	// Default: `24`
	//
	// It stays zero for the default. NodeBits gives the size in force.
	NodeMaskSize int `json:"nodeMaskSize,omitempty"`
	// The Services' addresses: an IPv4 range from /12 to /28, and for dual stack an IPv6 one from /108 to /124.
	// Fixed at creation.
	// Default: `10.96.0.0/12`
	ServiceCIDR Ranges `json:"serviceCIDR,omitzero"`
	// The IPv4 address of the cluster DNS Service, within `serviceCIDR`. Fixed at creation.
	// Default: the tenth of `serviceCIDR`, as for IPv6
	//
	// It stays zero for the default. DNSAddress gives the address in force.
	DNSServiceAddress netip.Addr `json:"dnsAddress,omitzero"`
	// The domain of the Services' names. Fixed at creation.
	// Default: `cluster.local`
	DNSDomain string `json:"dnsDomain,omitempty"`
	// `routed` is a bridge and one route for each Node. With `none`, bring a plugin as an add-on. A running
	// cluster can move from `routed` to `none` with approval, and not the other way.
	// Default: `routed`
	Plugin NetworkPlugin `json:"plugin,omitempty"`
	// How `routed` carries pods' packets between Nodes: directly, or in VXLAN, which crosses routers and networks that
	// filter source addresses. `auto` is what the cluster was created with, and tries direct routes first.
	// Default: `auto`
	//
	// It stays empty for the default.
	Encapsulation Encapsulation `json:"encapsulation,omitempty"`
	// Settings for VXLAN.
	VXLAN VXLAN `json:"vxlan,omitzero"`
	// Set `false` where the plugin replaces kube-proxy.
	// Default: `true`
	//
	// It is never nil after Parse.
	KubeProxy *bool `json:"kubeProxy,omitempty"`
	// What answers cluster DNS.
	// Default: `coredns`
	DNS DNSProvider `json:"dns,omitempty"`
}

// APIServiceAddress is that of the Service kubernetes.
func (n Network) APIServiceAddress() netip.Addr { return n.ServiceCIDR.IPv4.Masked().Addr().Next() }

// NetworkPlugin is what connects pods.
type NetworkPlugin string

// The network plugins.
const (
	PluginRouted NetworkPlugin = "routed"
	PluginNone   NetworkPlugin = "none"
)

// DNSProvider is what answers cluster DNS.
type DNSProvider string

// The DNS providers.
const (
	DNSCoreDNS DNSProvider = "coredns"
	DNSNone    DNSProvider = "none"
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
