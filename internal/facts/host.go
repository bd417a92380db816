// Package facts is what Keelson sees of hosts, Nodes and etcd, and the reader
// of the host probe's output. It does no I/O and judges nothing.
package facts

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"

	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// Endpoint is where SSH finds a machine. Facts are kept by endpoint, not by
// name, because only the marker says which host the machine is.
type Endpoint struct {
	Address string
	Port    int
}

// EndpointOf is where a host's entry points.
func EndpointOf(host spec.Host) Endpoint {
	if host.SSH.Port == 22 {
		return Endpoint{Address: host.Address}
	}
	return Endpoint{host.Address, host.SSH.Port}
}

// Access is how far the probe got.
type Access int

// The degrees of access.
const (
	Unreachable Access = iota
	// Denied means that something answered, but its key, the login or sudo was not right.
	Denied
	Reachable
)

// Host is a machine as the probe found it.
type Host struct {
	Access Access
	// Problem says why the machine is not Reachable.
	Problem string
	// LoginRefused is set when the server took no key, or gave no shell.
	LoginRefused bool
	// NoRoot is set when the login worked, and sudo did not.
	NoRoot            bool
	System            System
	BootID, MachineID string
	// ContainerdFile changes whenever the host's own containerd does, so that its version need not be asked each time.
	ContainerdFile string
	// ImageStore is the same for Images.
	ImageStore string
	// Fitness is nil for a machine with a marker, unless the probe was asked for it. It is never edited.
	Fitness *Fitness
	// Addresses are the machine's own IPv4 ones; the one to use by default is first.
	Addresses []netip.Addr
	// IPv6 has its addresses of that family. It is never edited.
	IPv6   []IPv6Address
	Marker *Marker
	Epoch  state.Epoch
	// Twin is set when the machine lacks the address in its marker, and another runs this host's services there.
	Twin bool
	// AcceptedLoginProblem is set when the facts come by a login that only the newest commit names.
	AcceptedLoginProblem string
	// Rewound is set when its disk is older than it has been, so that its etcd data must not be believed.
	Rewound bool
	// Foreign names a trace of another installer.
	Foreign string
	// Saved is the installer whose files an adoption has saved there, if any. TakenDown is set once its components
	// have stopped for good, and until Keelson's have gone again.
	Saved     state.Installer
	TakenDown bool
	// Commands and Packages hold those that are installed, of the ones asked about.
	Commands, Packages map[string]bool
	// Binaries holds the paths of Keelson's intact binaries.
	Binaries map[string]bool
	// Images holds the checksums of archives that were imported, and Archives of those that wait for it.
	Images, Archives map[string]bool
	Stamps           map[string]Stamp
	Units            map[string]Unit
	// Files holds the SHA-256 of each file that a stamp lists, by path.
	Files        map[string]string
	Certificates map[string]Certificate
	// Exposed lists those of the files that others than their owner can read or write. It is never edited.
	Exposed []string
	// Copies holds the paths of the network plugins that are in place.
	Copies map[string]bool
	// Routes is nil in facts that were assumed, not probed. It is never edited.
	Routes *PodRoutes
	// Floating is nil without a floating address, and in facts that were assumed. It is never edited.
	Floating *Floating
	// Transport is how the routed plugin is set up there.
	Transport state.Transport
	// EtcdData is set when the data directory holds a member.
	EtcdData bool
	// EtcdLostLog is set when etcd has crashed because its peers remember more of its log than it has.
	EtcdLostLog bool
	// Snapshots has CLUSTER-ID/NAME for each snapshot of etcd on its disk. It is never edited.
	Snapshots []string
	// CPUPolicy and MemoryPolicy are those of the kubelet's checkpoints.
	CPUPolicy, MemoryPolicy string
	// Unhealthy says, by component, why its health check failed.
	Unhealthy map[string]string
	// Lost says, by component, what it has set outside its files and the host no longer has.
	Lost map[string]string
	// PodFault is what breaks its pods, if the probe has found that.
	PodFault PodFault
	// Unchecked says why health checks could not be made: no tunnel opens. Their results are then unknown.
	Unchecked string
	// RebootRequired is set when the system asks for a reboot, as after an update of its kernel.
	RebootRequired bool
	// Busy is set when a script of Keelson's was changing the machine as it was probed.
	Busy bool
}

// PodRoutes is how the live routes differ from the file that lists them. A route with the wrong gateway is in both
// lists.
type PodRoutes struct {
	// Missing has the host's own range too, which is in the file and needs no route.
	Missing, Stray []netip.Prefix
}

// NewHost is a reachable machine with nothing on it.
func NewHost() Host {
	return Host{
		Access: Reachable, Commands: map[string]bool{}, Packages: map[string]bool{}, Binaries: map[string]bool{},
		Images: map[string]bool{}, Archives: map[string]bool{}, Stamps: map[string]Stamp{}, Units: map[string]Unit{},
		Files: map[string]string{}, Certificates: map[string]Certificate{}, Copies: map[string]bool{},
		Routes: &PodRoutes{}, Unhealthy: map[string]string{}, Lost: map[string]string{},
	}
}

// Clone returns facts that can be edited without changing these.
func (h Host) Clone() Host {
	h.Commands, h.Packages, h.Binaries = maps.Clone(h.Commands), maps.Clone(h.Packages), maps.Clone(h.Binaries)
	h.Images, h.Archives, h.Copies = maps.Clone(h.Images), maps.Clone(h.Archives), maps.Clone(h.Copies)
	h.Stamps, h.Units, h.Files = maps.Clone(h.Stamps), maps.Clone(h.Units), maps.Clone(h.Files)
	h.Certificates, h.Unhealthy, h.Lost = maps.Clone(h.Certificates), maps.Clone(h.Unhealthy), maps.Clone(h.Lost)
	return h
}

// Is reports whether the machine's marker names this cluster and host.
func (h Host) Is(clusterID, name string) bool {
	return h.Marker != nil && h.Marker.ClusterID == clusterID && h.Marker.Name == name
}

// Inherits reports whether the machine is an inherited host's. One that has neither its marker nor any trace of the
// old installer was reinstalled.
func (h Host) Inherits(clusterID string, record state.Host) bool {
	if h.Marker != nil {
		return record.Inherited() && h.Is(clusterID, record.Entry.Name)
	}
	return record.Inherited() && (h.Foreign != "" || h.Saved != "" || h.EtcdData)
}

// Identity tells clones apart, even containers that share a kernel and its boot ID.
func (h Host) Identity() string {
	return fmt.Sprint(h.MachineID, h.BootID, slices.SortedFunc(slices.Values(h.Addresses), netip.Addr.Compare))
}

// Family is a family of distributions.
type Family string

// The families whose package manager Keelson can use.
const (
	Debian Family = "debian"
	RHEL   Family = "rhel"
)

// UsualMTU is Ethernet's.
const UsualMTU = 1500

// System is what rendering needs to know of a machine.
type System struct {
	// Arch is amd64 or arm64, or what uname said of any other.
	Arch   string
	Family Family
	// Systemd is set when systemd runs the machine.
	Systemd   bool
	Container bool
	// Restricted is set without CAP_SYS_RESOURCE: limits cannot be raised, nor OOM scores lowered.
	Restricted bool
	// ResolvedStub is set when resolv.conf points at systemd-resolved, which pods cannot reach.
	ResolvedStub bool
	SELinux      bool
	// MissingModules cannot be loaded. Kernel is the running release, and is known only where some are missing.
	MissingModules []string
	Kernel         string
	// Containerd is the version of the host's own containerd, if it has one with a unit.
	Containerd spec.Version
	Runc       bool
	// CNIDir is where the host's own CNI plugins are.
	CNIDir string
	// ContainerdConfig is the text of containerd's configuration file.
	ContainerdConfig string
	// ContainerdMerged is the text of the record of what the cluster file has put there.
	ContainerdMerged string
	// VirtualIP is the floating address that the host has been given, whichever host holds it.
	VirtualIP netip.Addr
	// SmallMTUs has the MTU of each address whose link carries less than UsualMTU. It is never edited.
	SmallMTUs map[netip.Addr]int
}

// Stamp is the note that a host keeps of an installed component.
type Stamp struct {
	// Digest is that of the inputs with which it last passed its health check.
	// It is empty from the start of a change until then.
	Digest  string
	Version spec.Version
	// Paths are the files that it owns.
	Paths  []string
	Health Health
}

// Health is a check on the host's loopback address. Without a path, an open port is enough.
type Health struct {
	Port int
	Path string
	TLS  bool
}

// String is the check as a stamp holds it.
func (h Health) String() string { return fmt.Sprintf("%d %t %s", h.Port, h.TLS, h.Path) }

// Unit is a systemd unit.
type Unit struct{ Running, Enabled, Masked, Failed bool }

// Certificate is the meaning of a leaf certificate.
type Certificate struct {
	// Issuer is the key ID of the CA that signed it.
	Issuer              string
	CommonName, Group   string
	Names               []string
	NotBefore, NotAfter time.Time
	// KeySum is the SHA-256 of the key file that it was issued with.
	KeySum string
	// Epoch is how many rotations of all leaves came before it.
	Epoch int
}
