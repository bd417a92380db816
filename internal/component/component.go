// Package component renders each piece of a host's software as data, and
// compares it with what the host has. It does no I/O and reads no clock.
package component

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"io/fs"
	"net/netip"
	"slices"

	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// Name names a component.
type Name string

// The components.
const (
	Identity          Name = "marker"
	System            Name = "system"
	Containerd        Name = Name(spec.ComponentContainerd)
	LoadBalancer      Name = "loadbalancer"
	Etcd              Name = Name(spec.ComponentEtcd)
	Snapshots         Name = "snapshots"
	APIServer         Name = Name(spec.ComponentAPIServer)
	ControllerManager Name = Name(spec.ComponentControllerManager)
	Scheduler         Name = Name(spec.ComponentScheduler)
	VirtualIP         Name = "virtual-ip"
	Proxy             Name = "proxy"
	Routes            Name = "routes"
	Kubelet           Name = Name(spec.ComponentKubelet)
	KubeProxy         Name = Name(spec.ComponentKubeProxy)
)

// All lists the components in the order in which they start.
func All() []Name {
	return []Name{
		Identity, System, Containerd, LoadBalancer, Etcd, Snapshots,
		APIServer, ControllerManager, Scheduler, VirtualIP, Proxy, Routes, Kubelet, KubeProxy,
	}
}

// OfRole lists what a role adds to a host, beside what every Node has.
func OfRole(role spec.Role) []Name {
	switch role {
	case spec.RoleLoadBalancer:
		return []Name{LoadBalancer}
	case spec.RoleEtcd:
		return []Name{Etcd, Snapshots}
	case spec.RoleControlPlane:
		return []Name{APIServer, ControllerManager, Scheduler}
	}
	return nil
}

// Runtime lists what a Node needs before it can hold images.
func Runtime() []Name { return []Name{System, Containerd} }

// Agents lists what makes a host a Node.
func Agents() []Name { return []Name{Proxy, Routes, Kubelet, KubeProxy} }

// Unit is the systemd unit that runs the component, if one does.
func (n Name) Unit() string {
	switch n {
	case Identity:
		return ""
	case Snapshots:
		return "keelson-snapshots.timer"
	case System, LoadBalancer, VirtualIP, Proxy, Routes:
		return "keelson-" + string(n) + ".service"
	}
	return string(n) + ".service"
}

// Places on a host.
const (
	// UnitDir is not /etc/systemd/system, where a unit could not be masked.
	UnitDir       = "/usr/local/lib/systemd/system"
	BinaryDir     = "/opt/keelson/bin"
	ScriptDir     = "/opt/keelson/libexec"
	ConfigDir     = "/etc/keelson"
	KubernetesDir = "/etc/kubernetes"
	PKIDir        = KubernetesDir + "/pki"
	WorkDir       = "/var/lib/keelson"
	CNIDir        = "/opt/cni/bin"
	NetworksDir   = "/etc/cni/net.d"
	MarkerPath    = ConfigDir + "/marker.json"
	// SpareMarkerPath keeps a host from looking reinstalled when someone deletes the marker.
	SpareMarkerPath = WorkDir + "/marker.json"
)

// Component is one piece of a host's software. Only Render makes one, and nothing edits it afterwards.
type Component struct {
	Name     Name
	Version  spec.Version
	Binaries []Binary
	Files    []File
	Leaves   []Leaf
	// Copies are put in place only where nothing stands, and are never compared.
	Copies []Copy
	// Reloads is set when the unit takes new files without a restart.
	Reloads bool
	Health  Health
	// Routes must stand in the live table. The map is shared, and holds the host's own range too.
	Routes map[netip.Prefix]netip.Addr
	// Restored names the last restore, for components that must start afresh after one.
	Restored string
	// User is the account that the unit runs as, unless that is root's. It is made where the host lacks it.
	User string
	// Settings are the cluster file's for containerd, which passes over keys that it does not know.
	Settings []spec.ContainerdSetting

	// These follow from the rest. Every comparison needs them, so they are worked out once.
	digest, unit       string
	paths, binaryPaths []string
	// marker is what the files of Identity say.
	marker *facts.Marker
	// virtualIP is the address that the files of VirtualIP name.
	virtualIP netip.Addr
	// transport is what the files of Routes say.
	transport state.Transport
}

// Binary is a program of an upstream release.
type Binary struct {
	Project string
	Version spec.Version
	Name    string
}

// Path is where the binary stands on a host. Releases stand side by side, so
// that one can be staged while another runs.
func (b Binary) Path() string {
	return BinaryDir + "/" + b.Project + "/v" + b.Version.String() + "/" + b.Name
}

// File is a file that a component owns.
type File struct {
	Path    string
	Mode    fs.FileMode
	Content []byte
	Sum     string
	// Passive files are rewritten without a restart.
	Passive bool
	// Ours stands in for Sum in the digest of a file that others write to as well.
	Ours string
}

func newFile(path string, mode fs.FileMode, content []byte) File {
	return File{Path: path, Mode: mode, Content: content, Sum: Sum(content)}
}

func publicFile(path string, content []byte) File  { return newFile(path, 0o644, content) }
func privateFile(path string, content []byte) File { return newFile(path, 0o600, content) }

func (f File) passive() File {
	f.Passive = true
	return f
}

// Sum is the SHA-256 of content, as sha256sum prints it.
func Sum(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}

// Leaf is a certificate with its key.
type Leaf struct {
	pki.Leaf
	// Base is the path without .crt or .key.
	Base string
	// ServedAt is the port that presents it, if one does.
	ServedAt int
	// ServedOn is set where that port is open on one address alone.
	ServedOn netip.Addr

	certificatePath, keyPath string
}

// CertificatePath is where the certificate stands.
func (l Leaf) CertificatePath() string { return l.certificatePath }

// KeyPath is where the key stands.
func (l Leaf) KeyPath() string { return l.keyPath }

// Copy is a file that is copied within the host.
type Copy struct{ From, To string }

// Health is how a running component is checked.
type Health = facts.Health

// Digest covers the inputs whose change needs a restart. Certificates are
// compared by meaning, and so are not among them.
func (c Component) Digest() string { return c.digest }

// Paths lists the files that the component owns. The list is shared.
func (c Component) Paths() []string { return c.paths }

// Owns reports whether path is one of the component's files.
func (c Component) Owns(path string) bool { return slices.Contains(c.paths, path) }

// seal works out what follows from the component's parts.
func (c *Component) seal() {
	c.unit = c.Name.Unit()
	inputs := make([]byte, 0, 1024)
	c.paths = make([]string, 0, len(c.Files)+2*len(c.Leaves))
	for _, file := range c.Files {
		c.paths = append(c.paths, file.Path)
		if !file.Passive {
			inputs = append(inputs, file.Path+" "+cmp.Or(file.Ours, file.Sum)+"\n"...)
		}
	}
	c.digest = Sum(append(inputs, c.Restored+"\n"...))[:32]
	for _, leaf := range c.Leaves {
		c.paths = append(c.paths, leaf.keyPath, leaf.certificatePath)
	}
	for _, binary := range c.Binaries {
		c.binaryPaths = append(c.binaryPaths, binary.Path())
	}
}
