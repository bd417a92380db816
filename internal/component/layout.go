package component

import (
	"encoding/json"
	"errors"
	"net/netip"
	"slices"
	"sync"

	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// Layout is what rendering needs to know of the whole cluster. Do not change
// it after its first use: what all hosts share is rendered once.
type Layout struct {
	Spec      *spec.Cluster
	ClusterID string
	Keys      *pki.Keys
	// Files holds the commit's files by their names in the cluster file, and Secrets the variables that it reads.
	Files   map[string][]byte
	Secrets map[string]string
	// Etcd and APIServers are those that clients are pointed at.
	Etcd, APIServers []Server
	// OnOwnMember names the hosts whose API servers use only their own host's member. The others use all.
	OnOwnMember []string
	// OldAllocator is set while an API server from before 1.33 may hand out the addresses of Services.
	OldAllocator bool
	// Balancers are the addresses of the loadbalancer hosts.
	Balancers []string
	// Routes maps each Node's pod CIDR to its address, in each family.
	Routes map[netip.Prefix]netip.Addr
	// Transport is how pods' packets travel along them.
	Transport state.Transport
	// PluginMove is set while Nodes are being moved to another plugin, or back. Chained is as in the state.
	PluginMove, Chained bool
	// Restored names the last restore.
	Restored string
	// AsInstalled is set while this release's rendering is not accepted: repairs then keep the files that hosts have.
	AsInstalled bool
	// Adopting is set while hosts can go back to this installer, whose bootstrap tokens must work until then.
	Adopting state.Installer
	// UnverifiedKubelets is set while that installer's kubelets may serve certificates of their own.
	UnverifiedKubelets bool

	once   sync.Once
	shared sharedFiles
	groups hostGroups
}

// Server is a host that others connect to.
type Server struct {
	Name    string
	Address netip.Addr
}

type sharedFiles struct {
	ca, routeTable, routeTableIPv6, routeScript, proxyConfig File
}

// Machine is what rendering needs to know of one host.
type Machine struct {
	// Entry has its internal address filled in.
	Entry spec.Host
	// Roles are those that it holds.
	Roles                                          []spec.Role
	PodCIDR                                        netip.Prefix
	EtcdVersion, ControlPlaneVersion, AgentVersion spec.Version
	Image                                          string
	System                                         facts.System
	// OffRoutes is set where an unfinished move has taken it off the routed plugin.
	OffRoutes bool
	// KeptTaints, unless nil, are put on the Node in place of the entry's.
	KeptTaints []spec.Taint
	// Member is set where another installer added its etcd member.
	Member state.Member
	// Peers are the other machines that may hold the floating address, in order.
	Peers []netip.Addr
}

// Names lists the components of a host with these roles, in the order in which they start.
func Names(cluster *spec.Cluster, roles []spec.Role) []Name {
	node := spec.IsNode(roles)
	return slices.DeleteFunc(All(), func(name Name) bool {
		wanted := name == Identity || node && (slices.Contains(Runtime(), name) || slices.Contains(Agents(), name)) ||
			slices.ContainsFunc(roles, func(role spec.Role) bool { return slices.Contains(OfRole(role), name) }) ||
			name == VirtualIP && floats(cluster, roles) ||
			name == System && len(roles) > 0 && balancersHaveSysctls(cluster)
		return !wanted ||
			name == Snapshots && !cluster.Etcd.Scheduled() ||
			name == Routes && cluster.Network.Plugin != spec.PluginRouted ||
			name == KubeProxy && !*cluster.Network.KubeProxy
	})
}

// Renderer gives the components of one host.
type Renderer func(Name) (Component, error)

// For renders for one machine, whose maps and lists must not be edited afterwards.
func (l *Layout) For(machine Machine) Renderer {
	l.once.Do(l.renderShared)
	like := l.like(machine)
	return func(name Name) (Component, error) {
		if whole, shared := like.whole[name]; shared {
			return whole()
		}
		return l.render(name, machine, like)
	}
}

// Render gives one component of a host.
func (l *Layout) Render(name Name, machine Machine) (Component, error) { return l.For(machine)(name) }

func (l *Layout) render(name Name, machine Machine, like *likeHosts) (Component, error) {
	var component Component
	var err error
	switch name {
	case Identity:
		component = l.identity(machine)
	case System:
		component = l.system(machine)
	case Containerd:
		component, err = l.containerd(machine)
	case LoadBalancer:
		component = l.loadBalancer(machine)
	case Etcd:
		component = l.etcd(machine)
	case Snapshots:
		component = l.snapshots(machine)
	case APIServer:
		component = l.apiServer(machine)
	case ControllerManager:
		component = l.controllerManager(machine)
	case Scheduler:
		component = l.scheduler(machine)
	case VirtualIP:
		component = l.virtualIP(machine)
	case Proxy:
		component = l.proxy(machine)
	case Routes:
		component = l.pinned(l.routes(machine, like.routesUnit()))
	case Kubelet:
		component = l.kubelet(machine, like.kubelet())
	case KubeProxy:
		component = l.kubeProxy(machine, like.kubeProxy())
	}
	component.Name = name
	custom := l.custom(machine, name)
	for _, file := range custom.Files {
		component.Files = append(component.Files, privateFile(file.Path, file.Bytes(l.Files, l.Secrets)))
	}
	if len(custom.ExtraEnv) > 0 {
		file, unfit := l.envFile(name, custom)
		component.Files = append(component.Files, file)
		err = errors.Join(err, unfit)
	}
	component.seal()
	return component, err
}

func (l *Layout) renderShared() {
	l.shared = sharedFiles{
		ca:             publicFile(PKIDir+"/ca.crt", l.Keys.Rings[pki.KubernetesCA].Bundle()),
		routeTable:     l.routeTable(),
		routeTableIPv6: l.routeTableIPv6(),
		routeScript:    l.routeScript(),
		proxyConfig:    l.haproxyConfig(Proxy, "127.0.0.1", spec.LocalProxyPort),
	}
}

func (l *Layout) custom(machine Machine, name Name) spec.Component {
	return l.Spec.Component(machine.Entry, spec.ComponentName(name))
}

func (l *Layout) identity(machine Machine) Component {
	marker := &facts.Marker{
		FormatVersion: facts.MarkerFormat, ClusterID: l.ClusterID, Name: machine.Entry.Name, ClusterName: l.Spec.Name,
		KeyGeneration: l.Keys.Generation, Roles: slices.Clone(machine.Roles), Address: machine.Entry.InternalAddress,
		PodCIDR: machine.PodCIDR, Image: machine.Image, Restored: l.Restored, DataDirs: l.Spec.DataDirs,
		Network: l.Spec.Network.Fixed(), Adopting: l.Adopting, Member: machine.Member,
		AddressIPv6: machine.Entry.InternalAddressIPv6,
	}
	marker.Network.Plugin, marker.PluginMove = l.PluginOf(machine), l.PluginMove
	// Nothing in a marker can fail to encode.
	text, _ := json.Marshal(marker)
	return Component{
		Files:  []File{publicFile(MarkerPath, text).passive(), publicFile(SpareMarkerPath, text).passive()},
		marker: marker,
	}
}

func (l *Layout) leaf(base string, leaf pki.Leaf) Leaf {
	leaf.Lifetime = l.Spec.Certificates.Lifetime.Duration
	leaf.Names = canonicalNames(leaf.Names)
	base = PKIDir + "/" + base
	return Leaf{Leaf: leaf, Base: base, certificatePath: base + ".crt", keyPath: base + ".key"}
}

// canonicalNames gives a certificate's names as they are compared.
func canonicalNames(given []string) []string {
	names := make([]string, 0, len(given))
	for _, name := range given {
		if address, err := netip.ParseAddr(name); err == nil {
			name = address.Unmap().String()
		}
		if name != "" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (l Leaf) servedAt(port int) Leaf {
	l.ServedAt = port
	return l
}
