// Package spec is the cluster file: its types, parsing, defaults and
// validation. It does no I/O and imports nothing else of Keelson.
package spec

import (
	"encoding/json"
	"net/netip"
	"slices"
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
	APIVersion   string       `json:"apiVersion"`
	Kind         string       `json:"kind"`
	Name         string       `json:"name"`
	Kubernetes   Kubernetes   `json:"kubernetes"`
	Etcd         Etcd         `json:"etcd,omitzero"`
	SSH          SSH          `json:"ssh,omitzero"`
	API          API          `json:"api,omitzero"`
	Network      Network      `json:"network,omitzero"`
	Images       Images       `json:"images,omitzero"`
	Components   Components   `json:"components,omitempty"`
	DataDirs     DataDirs     `json:"dataDirs,omitzero"`
	Certificates Certificates `json:"certificates,omitzero"`
	Drain        Drain        `json:"drain,omitzero"`
	Rollout      Rollout      `json:"rollout,omitzero"`
	Storage      Storage      `json:"storage,omitzero"`
	Guards       Guards       `json:"guards,omitzero"`
	Approval     Approval     `json:"approval,omitempty"`
	Maintenance  *Maintenance `json:"maintenance,omitempty"`
	Proxy        *Proxy       `json:"proxy,omitempty"`
	Registries   []Registry   `json:"registries,omitempty"`
	// Image names the hosts' operating system image. A change reimages them.
	Image    string   `json:"image,omitempty"`
	Packages Packages `json:"packages,omitzero"`
	Hooks    []Hook   `json:"hooks,omitempty"`
	Addons   []Addon  `json:"addons,omitempty"`
	Hosts    []Host   `json:"hosts"`
}

// Kubernetes selects the Kubernetes release.
type Kubernetes struct {
	Version Version `json:"version"`
}

// Etcd selects the etcd release and its scheduled snapshots.
type Etcd struct {
	// Version stays zero when the file is silent: a new cluster then gets
	// DefaultEtcdVersion, and a running one keeps what it has.
	Version   Version    `json:"version,omitzero"`
	Snapshots *Snapshots `json:"snapshots,omitempty"`
}

// Snapshots schedules snapshots on the etcd hosts.
type Snapshots struct {
	// Schedule is a systemd calendar expression.
	Schedule string `json:"schedule,omitempty"`
	// Keep is how many scheduled snapshots each place holds.
	Keep int `json:"keep,omitempty"`
	S3   *S3 `json:"s3,omitempty"`
}

// S3 is a bucket that gets a copy of every snapshot.
type S3 struct {
	// Endpoint is an http or https URL.
	Endpoint  string `json:"endpoint"`
	Bucket    string `json:"bucket"`
	Prefix    string `json:"prefix,omitempty"`
	Region    string `json:"region,omitempty"`
	AccessKey Secret `json:"accessKey"`
	SecretKey Secret `json:"secretKey"`
}

// SSH says how to log in. What is left empty comes from ~/.ssh/config, and
// then from SSH's own defaults.
type SSH struct {
	User string `json:"user,omitempty"`
	Port int    `json:"port,omitempty"`
	// Bastion is [user@]host[:port], or several with commas, as in ProxyJump.
	Bastion string `json:"bastion,omitempty"`
}

// API says how clients outside the cluster reach the API servers.
type API struct {
	// Endpoint is the name or address of a balancer.
	Endpoint string `json:"endpoint,omitempty"`
	// Port is the balancer's port.
	Port int `json:"port,omitempty"`
	// ExtraNames are more names and addresses for the API servers' certificates.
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
	PodCIDR     netip.Prefix  `json:"podCIDR,omitzero"`
	ServiceCIDR netip.Prefix  `json:"serviceCIDR,omitzero"`
	DNSDomain   string        `json:"dnsDomain,omitempty"`
	Plugin      NetworkPlugin `json:"plugin,omitempty"`
	// KubeProxy is never nil after Parse.
	KubeProxy *bool       `json:"kubeProxy,omitempty"`
	DNS       DNSProvider `json:"dns,omitempty"`
}

// NodePrefixBits is the size of each Node's pod range.
const NodePrefixBits = 24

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
	Pause   string `json:"pause,omitempty"`
	CoreDNS string `json:"coredns,omitempty"`
}

// ComponentName names a piece of a host's software.
type ComponentName string

// The components that the file can adjust.
const (
	ComponentEtcd              ComponentName = "etcd"
	ComponentAPIServer         ComponentName = "kube-apiserver"
	ComponentControllerManager ComponentName = "kube-controller-manager"
	ComponentScheduler         ComponentName = "kube-scheduler"
	ComponentKubelet           ComponentName = "kubelet"
	ComponentKubeProxy         ComponentName = "kube-proxy"
)

// Components adjusts components by name.
type Components map[ComponentName]Component

// Component adjusts one component.
type Component struct {
	// ExtraArgs are flags without their dashes. They replace Keelson's own of the same name.
	ExtraArgs map[string]ArgValues `json:"extraArgs,omitempty"`
	// Config is merged into the configuration file of the kubelet, kube-proxy or kube-scheduler.
	Config map[string]json.RawMessage `json:"config,omitempty"`
	Files  []File                     `json:"files,omitempty"`
}

// ArgValues is a scalar or a list in the file; the flag is given once for each.
type ArgValues []string

// File is put on the hosts that run a component, which restarts when it changes.
type File struct {
	// Path is the absolute path on the host.
	Path string `json:"path"`
	// Source is a file of the same commit. Exactly one of Source and FromEnv is set.
	Source  string `json:"source,omitempty"`
	FromEnv string `json:"fromEnv,omitempty"`
}

// SecretPrefix starts the name of every variable that a cluster file may read.
const SecretPrefix = "KEELSON_SECRET_"

// Secret names a variable of Keelson's environment.
type Secret struct {
	FromEnv string `json:"fromEnv"`
}

// DataDirs places data on the hosts. They cannot change after creation.
type DataDirs struct {
	Etcd    string `json:"etcd,omitempty"`
	Kubelet string `json:"kubelet,omitempty"`
	// Containerd stays empty when the file is silent, which leaves the host's own setting.
	Containerd string `json:"containerd,omitempty"`
}

// Certificates sets the life of leaf certificates.
type Certificates struct {
	Lifetime Duration `json:"lifetime,omitzero"`
}

// Drain limits how long a Node may take to empty.
type Drain struct {
	Timeout Duration `json:"timeout,omitzero"`
}

// Rollout paces changes to workers.
type Rollout struct {
	// MaxUnavailable counts workers that are already down too.
	MaxUnavailable Share `json:"maxUnavailable,omitzero"`
}

// Guards tunes the checks that refuse a commit.
type Guards struct {
	// MaxRemoval is how many of a role's hosts may lose it without approval.
	// It stays zero when the file is silent, which means a third.
	MaxRemoval Share `json:"maxRemoval,omitzero"`
}

// Packages lists operating system packages by role.
type Packages struct {
	All          []Package `json:"all,omitempty"`
	LoadBalancer []Package `json:"loadbalancer,omitempty"`
	Etcd         []Package `json:"etcd,omitempty"`
	ControlPlane []Package `json:"controlplane,omitempty"`
	Worker       []Package `json:"worker,omitempty"`
}

// Package is a package's name in each family. A bare name in the file sets both.
type Package struct {
	Debian string `json:"debian,omitempty"`
	RHEL   string `json:"rhel,omitempty"`
}

// For lists the packages of a host with these roles.
func (p Packages) For(roles []Role) []Package {
	byRole := map[Role][]Package{
		RoleLoadBalancer: p.LoadBalancer, RoleEtcd: p.Etcd, RoleControlPlane: p.ControlPlane, RoleWorker: p.Worker,
	}
	packages := slices.Clone(p.All)
	for _, role := range roles {
		packages = append(packages, byRole[role]...)
	}
	return packages
}

// Addon is a manifest, a folder of manifests or a kustomization of the same commit.
type Addon struct {
	// Name is never empty after Parse: it defaults to the last part of Path.
	Name string `json:"name,omitempty"`
	Path string `json:"path"`
	// Prune is never nil after Parse. When false, objects that leave the commit stay in the cluster.
	Prune *bool `json:"prune,omitempty"`
}
